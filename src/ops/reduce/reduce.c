/* sum, mean, prod, any, all, min and max, and their gradients. */
#include "ops/reduce/reduce.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/shape/join.h"
#include "ops/shape/views.h"

int64_t tc_reduced_count(int ndim, const int64_t *shape, int dims) {
  int64_t count = 1;
  for (int d = 0; d < ndim; d++)
    if (dims >> d & 1) count *= shape[d];
  return count;
}

tc_ints tc_kept_shape(int ndim, const int64_t *shape, int dims) {
  tc_ints kept;
  kept.count = ndim;
  for (int d = 0; d < ndim; d++) kept.at[d] = dims >> d & 1 ? 1 : shape[d];
  return kept;
}

void tc_drop_dims(tc_tensor *t, int dims) {
  int ndim = 0;
  for (int d = 0; d < t->ndim; d++) {
    if (dims >> d & 1) continue;
    t->shape[ndim] = t->shape[d];
    t->stride[ndim++] = t->stride[d];
  }
  t->ndim = ndim;
}

typedef struct reduction {
  tc_reducer reducer;
  int dims;
  bool keepdim, average, nan_wins;
} reduction;

static tc_tensor *reduce(tc_call *c, const reduction *r, tc_tensor *t, tc_dtype dtype, tc_tensor **positions) {
  int64_t count = tc_reduced_count(t->ndim, t->shape, r->dims);
  if (count == 0 && (r->reducer == TC_MIN || r->reducer == TC_MAX))
    return tc_fail(c, "shape %s has no elements to choose among", tc_shape_text(t).s);
  tc_ints shape = tc_kept_shape(t->ndim, t->shape, r->dims);
  tc_tensor *out = tc_empty(c, shape.count, shape.at, dtype, t->device);
  tc_tensor *at = out && positions ? tc_empty(c, shape.count, shape.at, TC_INT64, t->device) : NULL;
  if (!out || (positions && !at)) return NULL;
  tc_scalar identity = r->average ? tc_real(NAN) : tc_integer(r->reducer == TC_PROD || r->reducer == TC_ALL);
  if (!(t->numel ? tc_reduce(c, r->reducer, t, out, at, r->average ? count : 1) : tc_fill_elements(c, out, identity)))
    return NULL;
  if (!r->keepdim) tc_drop_dims(out, r->dims);
  if (!r->keepdim && at) tc_drop_dims(at, r->dims);
  if (positions) *positions = at;
  return out;
}

/* A result or its gradient, with its reduced dimensions back as 1s. */
static tc_tensor *with_kept_dims(tc_call *c, const tc_node *node, tc_tensor *t) {
  const tc_slot *slot = tc_input_slot(node, 0);
  tc_ints shape = tc_kept_shape(slot->ndim, slot->shape, ((const reduction *)node->data)->dims);
  return tc_reshape(c, t, &shape);
}

static tc_tensor *sum_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  const reduction *r = node->data;
  const tc_slot *slot = tc_input_slot(node, input);
  tc_ints shape = tc_slot_shape(slot);
  tc_tensor *share =
      r->average ? TC_APPLY(c, div, g[0], tc_int(c, tc_reduced_count(slot->ndim, slot->shape, r->dims))) : g[0];
  return tc_expand(c, with_kept_dims(c, node, tc_cast(c, share, slot->dtype)), &shape);
}

/* For each element of a matrix's rows, the product of the others. Halving needs no division, so zeros are no special
   case, in any derivative. */
static tc_tensor *product_of_others(tc_call *c, tc_tensor *rows) {
  if (!rows) return NULL;
  int64_t n = rows->shape[1], half = (n + 1) / 2;
  if (n % 2) {
    tc_tensor *ones =
        tc_filled(c, tc_empty(c, 2, (int64_t[]){rows->shape[0], 1}, rows->dtype, rows->device), tc_integer(1));
    if (n == 1) return ones;
    rows = tc_cat(c, 2, (tc_tensor *[]){rows, ones}, 1);
  }
  tc_tensor *left = tc_narrow(c, rows, 1, 0, half), *right = tc_narrow(c, rows, 1, half, half);
  tc_tensor *rest = product_of_others(c, TC_APPLY(c, mul, left, right));
  tc_tensor *halves[] = {TC_APPLY(c, mul, rest, right), TC_APPLY(c, mul, rest, left)};
  return tc_narrow(c, tc_cat(c, 2, halves, 1), 1, 0, n);
}

static tc_tensor *prod_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  int dims = ((const reduction *)node->data)->dims;
  tc_tensor *t = tc_cast(c, tc_saved_tensor(c, node, 0), tc_compute_dtype(g[0]->dtype));
  if (!t || t->numel == 0) return tc_zeros_for(c, tc_input_slot(node, input));
  tc_ints order = {0}, back = {.count = t->ndim}, shape = {.count = t->ndim};
  for (int reduced = 0; reduced < 2; reduced++)
    for (int d = 0; d < t->ndim; d++) {
      if ((dims >> d & 1) != reduced) continue;
      shape.at[order.count] = t->shape[d];
      back.at[d] = order.count;
      order.at[order.count++] = d;
    }
  tc_tensor *rows =
      tc_reshape(c, tc_permute(c, t, &order), &(tc_ints){2, {-1, tc_reduced_count(t->ndim, t->shape, dims)}});
  return TC_APPLY(c, strong_mul, with_kept_dims(c, node, g[0]),
                  tc_permute(c, tc_reshape(c, product_of_others(c, rows), &shape), &back));
}

static tc_tensor *accumulate(tc_call *c, const reduction *r, tc_tensor *t, tc_dtype dtype) {
  if (!t) return NULL;
  if (dtype == TC_NO_DTYPE) dtype = tc_is_inexact(t->dtype) ? t->dtype : TC_INT64;
  if (tc_promote(t->dtype, dtype) != dtype || tc_is_complex(t->dtype) != tc_is_complex(dtype)) t = tc_cast(c, t, dtype);
  if (!t) return NULL;
  bool sums = r->reducer == TC_SUM;
  tc_recipe recipe = {
      .gradient = sums ? sum_gradient : prod_gradient, TC_INPUTS(t), TC_SAVE(sums ? NULL : t), TC_DATA(*r)};
  return tc_record(c, reduce(c, r, t, dtype, NULL), &recipe);
}

tc_tensor *tc_sum(tc_call *c, tc_tensor *t, int dims, bool keepdim, tc_dtype dtype) {
  return accumulate(c, &(reduction){TC_SUM, dims, .keepdim = keepdim}, t, dtype);
}

tc_tensor *tc_mean(tc_call *c, tc_tensor *t, int dims, bool keepdim, tc_dtype dtype) {
  if (!t || (dtype == TC_NO_DTYPE && !tc_is_complex(t->dtype) && !tc_check_float(c, t))) return NULL;
  if (dtype != TC_NO_DTYPE && !tc_is_inexact(dtype))
    return tc_fail(c, "needs a floating-point dtype, not %s", tc_dtype_name(dtype));
  return accumulate(c, &(reduction){TC_SUM, dims, keepdim, .average = true}, t, dtype);
}

tc_tensor *tc_prod(tc_call *c, tc_tensor *t, int dims, bool keepdim, tc_dtype dtype) {
  return accumulate(c, &(reduction){TC_PROD, dims, .keepdim = keepdim}, t, dtype);
}

static tc_tensor *any_or_all(tc_call *c, tc_reducer reducer, tc_tensor *t, int dims, bool keepdim) {
  if (t && tc_is_complex(t->dtype)) t = tc_cast(c, t, TC_BOOL);
  if (!t) return NULL;
  /* Bytes give bytes. The CPU reads them fastest for a bool result. */
  tc_dtype dtype = t->dtype == TC_UINT8 ? TC_UINT8 : TC_BOOL;
  reduction r = {reducer, dims, .keepdim = keepdim};
  return tc_cast(c, reduce(c, &r, t, t->device == TC_CPU ? TC_BOOL : dtype, NULL), dtype);
}

tc_tensor *tc_any(tc_call *c, tc_tensor *t, int dims, bool keepdim) { return any_or_all(c, TC_ANY, t, dims, keepdim); }
tc_tensor *tc_all(tc_call *c, tc_tensor *t, int dims, bool keepdim) { return any_or_all(c, TC_ALL, t, dims, keepdim); }

static tc_tensor *extreme_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  const reduction *r = node->data;
  tc_tensor *compared[] = {tc_saved_tensor(c, node, 0), with_kept_dims(c, node, tc_saved_tensor(c, node, 1))};
  tc_tensor *wins = tc_apply(c, r->nan_wins ? TC_OP_same_value : TC_OP_eq, compared, false);
  tc_tensor *ties = tc_sum(c, wins, r->dims, true, tc_compute_dtype(g[0]->dtype));
  tc_tensor *whole = with_kept_dims(c, node, g[0]), *rest = tc_int(c, 0);
  if (!r->nan_wins) rest = TC_APPLY(c, strong_zero, whole, TC_APPLY(c, div, rest, ties));
  return TC_APPLY(c, where, wins, TC_APPLY(c, div, tc_widen(c, whole), ties), rest);
}

tc_tensor *tc_extreme(tc_call *c, tc_reducer which, tc_tensor *t, int dims, bool keepdim, bool nan_wins) {
  reduction r = {which, dims, keepdim, .nan_wins = nan_wins};
  tc_tensor *y = t ? reduce(c, &r, t, t->dtype, NULL) : NULL;
  return tc_record(c, y, &(tc_recipe){.gradient = extreme_gradient, TC_INPUTS(t), TC_SAVE(t, y), TC_DATA(r)});
}

static tc_tensor *extreme_at_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  int dims = ((const reduction *)node->data)->dims;
  const tc_slot *slot = tc_input_slot(node, input);
  tc_ints along = tc_kept_shape(slot->ndim, slot->shape, ~dims);
  tc_tensor *every = tc_view(c, tc_positions(c, tc_reduced_count(slot->ndim, slot->shape, dims), slot->device), &along);
  tc_tensor *wins = TC_APPLY(c, eq, every, with_kept_dims(c, node, tc_saved_tensor(c, node, 0)));
  return TC_APPLY(c, where, wins, with_kept_dims(c, node, g[0]), tc_int(c, 0));
}

tc_tensor *tc_extreme_at(tc_call *c, tc_reducer which, tc_tensor *t, int dims, bool keepdim, tc_tensor **positions) {
  reduction r = {which, dims, .keepdim = keepdim};
  *positions = NULL;
  tc_tensor *y = t ? reduce(c, &r, t, t->dtype, positions) : NULL;
  return tc_record(c, y, &(tc_recipe){.gradient = extreme_at_gradient, TC_INPUTS(t), TC_SAVE(*positions), TC_DATA(r)});
}

tc_tensor *tc_sum_to(tc_call *c, tc_tensor *t, int ndim, const int64_t *shape) {
  if (!t || tc_has_shape(t, ndim, shape)) return t;
  int added = t->ndim - ndim, dims = (1 << added) - 1, ones = 0;
  for (int d = 0; d < ndim; d++)
    if (shape[d] != t->shape[added + d]) ones |= 1 << (added + d);
  tc_tensor *sum = tc_sum(c, t, dims | ones, false, t->dtype);
  tc_ints whole = tc_kept_shape(ndim, shape, 0);
  return ones ? tc_reshape(c, sum, &whole) : sum;
}
