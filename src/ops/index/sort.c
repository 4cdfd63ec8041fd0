/* sort, topk and searchsorted. A backend's job takes contiguous rows, so the dimension is moved last. */
#include "ops/index/sort.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/index/gather.h"
#include "ops/shape/views.h"

#include <inttypes.h>

static tc_key_format key_format(tc_dtype dtype, bool descending) {
  int size = (int)tc_dtype_size(dtype);
  uint64_t top = UINT64_C(1) << (8 * size - 1);
  return (tc_key_format){.sign = tc_is_signed(dtype) ? top : 0,
                         .infinity = tc_is_float(dtype) ? top - (UINT64_C(1) << (tc_dtypes[dtype].digits - 1)) : 0,
                         .flip = descending ? top | (top - 1) : 0,
                         .size = size};
}

/* Part of the order along a dimension. */
typedef struct rank_range {
  int dim;
  bool descending;
  int64_t first, count;
} rank_range;

/* A contiguous tensor with `dim` and the last dimension exchanged. It is its own inverse. */
static tc_tensor *exchanged(tc_call *c, tc_tensor *t, int dim) {
  if (t && dim < t->ndim - 1) t = tc_transpose(c, tc_alias(c, t), dim, -1);
  return t ? tc_packed(c, t, t->dtype, t->device) : NULL;
}

static tc_tensor *restored(tc_call *c, tc_tensor *t, int dim) {
  return dim < t->ndim - 1 && (t = exchanged(c, t, dim)) ? tc_alias(c, t) : t;
}

/* Gives the positions, and the values too unless that is NULL. Nothing is recorded. */
static tc_tensor *find_positions(tc_call *c, tc_tensor *t, rank_range p, tc_tensor **values) {
  tc_tensor *rows = exchanged(c, t, p.dim);
  if (!rows) return NULL;
  tc_ints shape = tc_shape_of(rows);
  if (shape.count) shape.at[shape.count - 1] = p.count;
  tc_tensor *positions = tc_empty(c, shape.count, shape.at, TC_INT64, t->device);
  tc_tensor *sorted = positions && values ? tc_empty(c, shape.count, shape.at, t->dtype, t->device) : NULL;
  if (!positions || (values && !sorted)) return NULL;
  if (positions->numel) {
    tc_sort_job job = {.format = key_format(t->dtype, p.descending),
                       .rows = positions->numel / p.count,
                       .length = tc_size_along(t, p.dim),
                       .first = p.first,
                       .count = p.count,
                       .in = tc_data(rows),
                       .values = tc_data_or_null(sorted),
                       .positions = (int64_t *)tc_data(positions)};
    if (!tc_launch_sort(c, t->device, &job)) return NULL;
  }
  if (values && !(*values = restored(c, sorted, p.dim))) return NULL;
  return restored(c, positions, p.dim);
}

static tc_tensor *sort_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  tc_tensor *zeros = tc_zeros_for(c, tc_input_slot(node, input));
  return tc_scatter(c, zeros, *(const int *)node->data, tc_saved_tensor(c, node, 0), g[0], true);
}

static tc_tensor *take_ranks(tc_call *c, tc_tensor *t, rank_range p, tc_tensor **positions) {
  tc_tensor *values = NULL;
  if (!(*positions = find_positions(c, t, p, &values))) return NULL;
  return tc_record(c, values,
                   &(tc_recipe){.gradient = sort_gradient, TC_INPUTS(t), TC_SAVE(*positions), TC_DATA(p.dim)});
}

tc_tensor *tc_sort(tc_call *c, tc_tensor *t, int64_t dim, bool descending, tc_tensor **positions) {
  int d = t ? tc_wrap_dim(c, dim, t->ndim) : -1;
  return d < 0 ? NULL : take_ranks(c, t, (rank_range){d, descending, 0, tc_size_along(t, d)}, positions);
}

tc_tensor *tc_argsort(tc_call *c, tc_tensor *t, int64_t dim, bool descending) {
  int d = t ? tc_wrap_dim(c, dim, t->ndim) : -1;
  return d < 0 ? NULL : find_positions(c, t, (rank_range){d, descending, 0, tc_size_along(t, d)}, NULL);
}

tc_tensor *tc_topk(tc_call *c, tc_tensor *t, int64_t k, int64_t dim, bool largest, tc_tensor **positions) {
  int d = t ? tc_wrap_dim(c, dim, t->ndim) : -1;
  if (d < 0) return NULL;
  if (k < 0 || k > tc_size_along(t, d))
    return tc_fail(c, "k must be from 0 to %" PRId64 ", the size of dimension %d, not %" PRId64, tc_size_along(t, d),
                   d + 1, k);
  return take_ranks(c, t, (rank_range){d, largest, 0, t->ndim ? k : 1}, positions);
}

tc_tensor *tc_select_ranks(tc_call *c, tc_tensor *t, int64_t first, int64_t count) {
  return t ? find_positions(c, t, (rank_range){t->ndim ? t->ndim - 1 : 0, false, first, count}, NULL) : NULL;
}

static bool check_search(tc_call *c, const tc_tensor *sorted, const tc_tensor *values, const tc_tensor *sorter) {
  if (sorted->ndim == 0) return tc_fail(c, "sorted_sequence needs at least one dimension");
  if (sorter && !tc_same_shape(sorter, sorted))
    return tc_fail(c, "sorter has the shape %s, but sorted_sequence has %s", tc_shape_text(sorter).s,
                   tc_shape_text(sorted).s);
  bool fits = sorted->ndim == 1 || sorted->ndim == values->ndim;
  for (int d = 0; fits && d < sorted->ndim - 1; d++) fits = sorted->shape[d] == values->shape[d];
  return fits || tc_fail(c, "shapes %s and %s may differ only in their last size, unless sorted_sequence is a vector",
                         tc_shape_text(sorted).s, tc_shape_text(values).s);
}

/* A lone value is never wrapped to fit among integers, and they are not rounded to float32 for it. */
static tc_dtype search_dtype(const tc_call *c, tc_tensor *sorted, tc_tensor *values) {
  if (values->ndim || tc_is_float(sorted->dtype)) return tc_common_dtype(c, 2, (tc_tensor *[]){sorted, values});
  if (tc_is_float(values->dtype)) return TC_FLOAT64;
  bool fits =
      values->device == TC_CPU && sorted->dtype != TC_BOOL && tc_scalar_fits(tc_value_of(values), sorted->dtype);
  return fits ? sorted->dtype : tc_promote(sorted->dtype, values->dtype);
}

tc_tensor *tc_searchsorted(tc_call *c, tc_tensor *sorted, tc_tensor *values, bool right, tc_tensor *sorter) {
  if (!sorted || !values || !check_search(c, sorted, values, sorter)) return NULL;
  tc_device device = tc_common_device(c, 2, (tc_tensor *[]){sorted, values});
  tc_tensor *positions = device == TC_NO_DEVICE ? NULL : tc_empty(c, values->ndim, values->shape, TC_INT64, device);
  int64_t length = sorted->shape[sorted->ndim - 1];
  if (!positions || positions->numel == 0 || length == 0) return tc_filled(c, positions, tc_integer(1));
  tc_dtype dtype = search_dtype(c, sorted, values);
  sorted = tc_packed(c, sorter ? tc_gather(c, tc_alias(c, sorted), -1, sorter) : sorted, dtype, device);
  if (!sorted || !(values = tc_packed(c, values, dtype, device))) return NULL;
  tc_search_job job = {.format = key_format(dtype, false),
                       .rows = sorted->numel / length,
                       .length = length,
                       .count = values->numel / (sorted->numel / length),
                       .sorted = tc_data(sorted),
                       .values = tc_data(values),
                       .positions = (int64_t *)tc_data(positions),
                       .right = right};
  return tc_launch_search(c, device, &job) ? positions : NULL;
}
