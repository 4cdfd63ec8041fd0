/* median and quantile, from a few ranks of the sorted order of each row. */
#include "ops/reduce/quantile.h"

#include "backend/compute.h"
#include "core/integers.h"
#include "core/layout.h"
#include "ops/basic/compare.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/index/gather.h"
#include "ops/index/sort.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/dimension_views.h"
#include "ops/shape/views.h"

static void *fail_empty(tc_call *c, const tc_tensor *t) {
  return tc_fail(c, "there are no elements to choose from in shape %s", tc_shape_text(t).s);
}

/* What is reduced, as contiguous rows of a matrix, and the shape of one result for each of them. */
static tc_tensor *as_rows(tc_call *c, tc_tensor *t, const int64_t *dim, bool keepdim, tc_ints *shape) {
  int along = !t ? -1 : dim ? tc_wrap_dim(c, *dim, t->ndim) : 0;
  if (along < 0) return NULL;
  tc_ints matrix = {2, {1, 1}};
  shape->count = 0;
  for (int d = 0; d < t->ndim; d++) {
    bool is_kept = dim && d != along;
    matrix.at[!is_kept] *= t->shape[d];
    if (is_kept || keepdim) shape->at[shape->count++] = is_kept ? t->shape[d] : 1;
  }
  if (matrix.at[1] == 0) return fail_empty(c, t);
  if (dim && t->ndim) t = tc_movedim(c, t, &(tc_ints){1, {along}}, &(tc_ints){1, {-1}});
  return tc_contiguous(c, tc_reshape(c, t, &matrix));
}

/* In a row with a NaN, its position takes the place of every other. */
static tc_tensor *or_nan(tc_call *c, tc_tensor *rows, tc_tensor *positions) {
  if (!positions || !tc_is_float(rows->dtype)) return positions;
  tc_tensor *at = NULL, *max = tc_extreme_at(c, TC_MAX, tc_alias(c, rows), 1 << 1, true, &at);
  return TC_APPLY(c, where, TC_APPLY(c, ne, max, max), at, positions);
}

/* Part of each row's order, which starts at place `first`. */
typedef struct ranking {
  tc_tensor *rows, *positions;
  int64_t first;
} ranking;

/* Ranks count from 0, and may be fractions. The CPU can read them, and orders only the places that they touch. */
static bool rank_rows(tc_call *c, tc_tensor *ranks, ranking *r) {
  int64_t count = r->rows->shape[1];
  if (ranks->device == TC_CPU && ranks->numel) {
    tc_scalar min, max;
    if (!tc_find_bounds(c, ranks, &min, &max)) return false;
    r->first = (int64_t)tc_scalar_real(min);
    count = tc_int_min((int64_t)ceil(tc_scalar_real(max)) + 1, count) - r->first;
  }
  return (r->positions = tc_select_ranks(c, r->rows, r->first, count));
}

/* The places are the same for all rows, unless they are a matrix. */
static tc_tensor *positions_at(tc_call *c, const ranking *r, tc_tensor *places) {
  tc_tensor *columns = TC_APPLY(c, add, places, tc_int(c, 1 - r->first));
  if (columns && columns->ndim == 2) return tc_gather(c, r->positions, 1, columns);
  return tc_index_select(c, r->positions, 1, tc_flatten(c, columns, 0, -1));
}

/* A column with the rank of the last element of each row that is not NaN, or of its very last if all are. */
static tc_tensor *last_ranks(tc_call *c, tc_tensor *rows) {
  tc_tensor *counts = tc_sum(c, TC_APPLY(c, eq, rows, rows), 1 << 1, true, TC_NO_DTYPE);
  return TC_APPLY(c, sub, TC_APPLY(c, where, counts, counts, tc_int(c, rows->shape[1])), tc_int(c, 1));
}

static tc_tensor *middle_of(tc_call *c, tc_tensor *rows, bool skips_nan) {
  if (!rows) return NULL;
  if (!skips_nan || !tc_is_float(rows->dtype))
    return or_nan(c, rows, tc_select_ranks(c, rows, (rows->shape[1] - 1) / 2, 1));
  ranking r = {.rows = rows};
  tc_tensor *ranks = TC_APPLY(c, bitwise_right_shift, last_ranks(c, rows), tc_int(c, 1));
  return ranks && rank_rows(c, ranks, &r) ? positions_at(c, &r, ranks) : NULL;
}

/* A tensor of its own, though it is made as a view. */
static tc_tensor *shaped(tc_call *c, tc_tensor *t, const tc_ints *shape) {
  return tc_clone(c, tc_reshape(c, t, shape));
}

tc_tensor *tc_median_at(tc_call *c, tc_tensor *t, int64_t dim, bool keepdim, bool skips_nan, tc_tensor **positions) {
  tc_ints shape;
  tc_tensor *rows = as_rows(c, t, &dim, keepdim, &shape), *column = middle_of(c, rows, skips_nan);
  if (!column || !(*positions = shaped(c, column, &shape))) return NULL;
  return shaped(c, tc_gather(c, rows, 1, column), &shape);
}

static tc_tensor *median_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  tc_tensor *equal = TC_APPLY(c, same_value, tc_saved_tensor(c, node, 0), tc_saved_tensor(c, node, 1));
  tc_tensor *share = TC_APPLY(c, div, tc_widen(c, g[0]), tc_sum(c, equal, TC_ALL_DIMS, false, TC_NO_DTYPE));
  return TC_APPLY(c, where, equal, share, tc_int(c, 0));
}

tc_tensor *tc_median(tc_call *c, tc_tensor *t, bool skips_nan) {
  if (!t) return NULL;
  tc_tensor *positions, *median;
  if (t->numel == 0 && tc_is_float(t->dtype))
    median = tc_filled(c, tc_empty(c, 0, NULL, t->dtype, t->device), tc_real(NAN));
  else
    median = tc_median_at(c, tc_flatten(c, tc_alias(c, t), 0, -1), 0, false, skips_nan, &positions);
  return tc_record(c, median, &(tc_recipe){.gradient = median_gradient, TC_INPUTS(t), TC_SAVE(t, median)});
}

static bool check_levels(tc_call *c, tc_tensor *t, tc_tensor *q) {
  if (!tc_check_float(c, t) || tc_common_device(c, 2, (tc_tensor *[]){t, q}) == TC_NO_DEVICE) return false;
  if (t->numel == 0) return fail_empty(c, t);
  if (q->ndim > 1) return tc_fail(c, "q must be a number or a vector, not of shape %s", tc_shape_text(q).s);
  return tc_check_within(c, q, "q", 0, 1);
}

/* Fractional places in the order, counted from 0. As in PyTorch they are worked out in float32 for float32 elements,
   which decides whether one is whole, unless a row is too long for that. */
static tc_tensor *ranks_of(tc_call *c, tc_tensor *rows, tc_tensor *q, bool skips_nan) {
  int64_t last = rows->shape[1] - 1;
  tc_dtype dtype = last < 1 << 24 ? tc_compute_dtype(rows->dtype) : TC_FLOAT64;
  q = q->is_number ? tc_copy_of(c, q, dtype, TC_CPU, TC_LOGICAL_ORDER) : tc_cast(c, q, dtype);
  return TC_APPLY(c, mul, q, skips_nan ? last_ranks(c, rows) : tc_int(c, last));
}

static tc_tensor *values_at(tc_call *c, const ranking *r, tc_tensor *places) {
  return tc_gather(c, r->rows, 1, positions_at(c, r, places));
}

static tc_tensor *interpolate(tc_call *c, const ranking *r, tc_tensor *ranks, tc_interpolation how) {
  tc_tensor *below = tc_cast(c, tc_alias(c, ranks), TC_INT64), *half = tc_float(c, 0.5);
  if (how == TC_LOWER) return values_at(c, r, below);
  tc_tensor *weight = TC_APPLY(c, sub, ranks, below);
  tc_tensor *above = TC_APPLY(c, add, below, TC_APPLY(c, gt, weight, tc_int(c, 0)));
  if (how == TC_HIGHER) return values_at(c, r, above);
  if (how == TC_NEAREST) {
    tc_tensor *is_odd = TC_APPLY(c, bitwise_and, below, tc_int(c, 1));
    tc_tensor *ties_up = TC_APPLY(c, logical_and, is_odd, TC_APPLY(c, eq, weight, half));
    return values_at(c, r, TC_APPLY(c, add, below, TC_APPLY(c, logical_or, ties_up, TC_APPLY(c, gt, weight, half))));
  }
  tc_tensor *low = tc_cast(c, values_at(c, r, below), ranks->dtype);
  tc_tensor *high = tc_cast(c, values_at(c, r, above), ranks->dtype);
  return tc_cast(c, TC_APPLY(c, lerp, low, high, how == TC_MIDPOINT ? half : weight), r->rows->dtype);
}

tc_tensor *tc_quantile(tc_call *c, tc_tensor *t, tc_tensor *q, const int64_t *dim, bool keepdim, tc_interpolation how,
                       bool skips_nan) {
  if (!t || !q || !check_levels(c, t, q)) return NULL;
  tc_ints shape;
  ranking r = {.rows = as_rows(c, tc_is_recorded(c, t) ? tc_widen(c, t) : t, dim, keepdim, &shape)};
  tc_tensor *ranks = r.rows && tc_check_ndim(c, shape.count + q->ndim) ? ranks_of(c, r.rows, q, skips_nan) : NULL;
  if (!ranks || !rank_rows(c, ranks, &r) || (!skips_nan && !(r.positions = or_nan(c, r.rows, r.positions))))
    return NULL;
  if (q->ndim) {
    memmove(shape.at + 1, shape.at, (size_t)shape.count++ * sizeof *shape.at);
    shape.at[0] = q->numel;
  }
  tc_tensor *by_level = tc_transpose(c, interpolate(c, &r, ranks, how), 0, 1);
  return shaped(c, tc_contiguous(c, tc_cast(c, by_level, t->dtype)), &shape);
}
