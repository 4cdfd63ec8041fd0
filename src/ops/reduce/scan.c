/* cumsum, cumprod, cummax, cummin, logcumsumexp and diff, and their gradients. */
#include "ops/reduce/scan.h"

#include "backend/jobs/along_dimension.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/index/gather.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/join.h"
#include "ops/shape/views.h"

#include <inttypes.h>

typedef struct scanning {
  tc_reducer reducer;
  int dim;
  bool reverse;
} scanning;

static tc_gradient_fn sum_gradient, product_gradient;

static tc_tensor *scan(tc_call *c, scanning s, tc_tensor *t, tc_dtype dtype) {
  if (t && tc_promote(t->dtype, dtype) != dtype) t = tc_cast(c, t, dtype);
  tc_tensor *y = tc_scan(c, s.reducer, t, s.dim, s.reverse, tc_is_float(dtype) ? tc_compute_dtype(dtype) : TC_INT64);
  bool sums = s.reducer == TC_SUM;
  tc_gradient_fn *gradient = sums ? sum_gradient : product_gradient;
  return tc_record(c, tc_cast(c, y, dtype),
                   &(tc_recipe){.gradient = gradient, TC_INPUTS(t), TC_SAVE(sums ? NULL : t), TC_DATA(s)});
}

static tc_tensor *sum_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  const scanning *s = node->data;
  return scan(c, (scanning){TC_SUM, s->dim, !s->reverse}, g[0], g[0]->dtype);
}

/* The functions down to product_gradient take tensors of the shape {outer, length, inner}. */
static tc_tensor *one_step_of(tc_call *c, const tc_tensor *t, int64_t value) {
  return tc_filled(c, tc_empty(c, 3, (int64_t[]){t->shape[0], 1, t->shape[2]}, t->dtype, t->device), tc_integer(value));
}

/* Elements first, first + step, ... along the length, and then zeros, `count` in all. At most one zero is needed. */
static tc_tensor *every(tc_call *c, tc_tensor *t, int64_t first, int64_t step, int64_t count) {
  if (!t) return NULL;
  tc_box box;
  tc_whole_box(&box, t);
  box.dim[1].start = first;
  box.dim[1].step = step;
  box.dim[1].length = (t->shape[1] - first + step - 1) / step;
  tc_tensor *some = tc_slice(c, t, &box);
  return box.dim[1].length == count ? some : tc_cat(c, 2, (tc_tensor *[]){some, one_step_of(c, t, 0)}, 1);
}

/* The s for which s[i] = g[i] + a[i] * s[i + 1]. Two steps make one step of a recurrence half as long. */
static tc_tensor *solve_backwards(tc_call *c, tc_tensor *a, tc_tensor *g) {
  if (!a || !g) return NULL;
  int64_t n = g->shape[1], half = (n + 1) / 2;
  if (n == 1) return g;
  tc_scope scope = tc_scope_open(c);
  tc_tensor *a_even = every(c, a, 0, 2, half), *a_odd = every(c, a, 1, 2, half), *g_odd = every(c, g, 1, 2, half);
  tc_tensor *even = solve_backwards(c, TC_APPLY(c, mul, a_even, a_odd),
                                    TC_APPLY(c, add, every(c, g, 0, 2, half), TC_APPLY(c, strong_mul, a_even, g_odd)));
  tc_tensor *odd = TC_APPLY(c, add, g_odd, TC_APPLY(c, strong_mul, a_odd, every(c, even, 1, 1, half)));
  tc_tensor *both = tc_flatten(c, tc_stack(c, 2, (tc_tensor *[]){even, odd}, 2), 1, 2);
  return tc_scope_close(c, scope, tc_narrow(c, both, 1, 0, n));
}

/* The product of what comes before an element, times all that it multiplies afterwards. Nothing is divided, so zeros
   are no special case, in any derivative. */
static tc_tensor *product_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  int dim = ((const scanning *)node->data)->dim;
  if (g[0]->numel == 0) return tc_zeros_for(c, tc_input_slot(node, input));
  tc_dtype dtype = tc_compute_dtype(g[0]->dtype);
  tc_slices l = tc_slices_of(g[0], dim, dim);
  tc_ints slices = {3, {l.outer, l.length, l.inner}}, shape = tc_shape_of(g[0]);
  tc_tensor *x = tc_reshape(c, tc_cast(c, tc_saved_tensor(c, node, 0), dtype), &slices);
  if (!x) return NULL;
  tc_tensor *shifted = tc_cat(c, 2, (tc_tensor *[]){one_step_of(c, x, 1), tc_narrow(c, x, 1, 0, l.length - 1)}, 1);
  tc_tensor *after = solve_backwards(c, every(c, x, 1, 1, l.length), tc_reshape(c, tc_cast(c, g[0], dtype), &slices));
  return tc_reshape(c, TC_APPLY(c, strong_mul, tc_cumprod(c, shifted, 1, dtype), after), &shape);
}

static tc_tensor *accumulate(tc_call *c, tc_reducer reducer, tc_tensor *t, int64_t dim, tc_dtype dtype) {
  int d = t ? tc_wrap_dim(c, dim, t->ndim) : -1;
  if (d < 0) return NULL;
  if (dtype == TC_BOOL) return tc_fail(c, "dtype must be a numeric one, not bool");
  if (dtype == TC_NO_DTYPE) dtype = tc_is_float(t->dtype) ? t->dtype : TC_INT64;
  return scan(c, (scanning){reducer, d, false}, t, dtype);
}

tc_tensor *tc_cumsum(tc_call *c, tc_tensor *t, int64_t dim, tc_dtype dtype) {
  return accumulate(c, TC_SUM, t, dim, dtype);
}

tc_tensor *tc_cumprod(tc_call *c, tc_tensor *t, int64_t dim, tc_dtype dtype) {
  return accumulate(c, TC_PROD, t, dim, dtype);
}

/* The CPU finds the positions as it goes. A GPU scans the places at which an element is the extreme so far. */
static tc_tensor *running_extremes(tc_call *c, tc_reducer which, tc_tensor *t, int dim, tc_tensor **positions) {
  tc_dtype dtype = tc_is_float(t->dtype) ? tc_compute_dtype(t->dtype) : TC_INT64;
  if (t->device == TC_CPU && dtype == TC_INT64 && t->dtype != TC_INT64) dtype = TC_INT32;
  tc_tensor *x = tc_packed(c, tc_alias(c, t), dtype, t->device);
  if (t->device != TC_CPU && t->numel) {
    tc_ints slice = tc_kept_shape(t->ndim, t->shape, ~(1 << dim));
    tc_tensor *y = tc_scan(c, which, x, dim, false, dtype);
    tc_tensor *places = tc_view(c, tc_positions(c, tc_size_along(t, dim), t->device), &slice);
    places = TC_APPLY(c, mul, TC_APPLY(c, same_value, x, y), places);
    return (*positions = tc_scan(c, TC_MAX, places, dim, false, TC_INT64)) ? y : NULL;
  }
  tc_tensor *y = tc_empty(c, t->ndim, t->shape, dtype, t->device);
  *positions = tc_empty(c, t->ndim, t->shape, TC_INT64, t->device);
  if (!x || !y || !*positions) return NULL;
  tc_scan_job job = {.reducer = which,
                     .slices = tc_slices_of(t, dim, dim),
                     .input = dtype,
                     .dtype = dtype,
                     .in = tc_data(x),
                     .out = tc_data(y),
                     .positions = (int64_t *)tc_data(*positions)};
  return t->numel == 0 || tc_launch_scan(c, TC_CPU, &job) ? y : NULL;
}

static tc_tensor *extremes_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  tc_tensor *zeros = tc_zeros_for(c, tc_input_slot(node, input));
  return tc_scatter_add(c, zeros, *(const int *)node->data, tc_saved_tensor(c, node, 0), g[0], true);
}

tc_tensor *tc_cumulative_extreme(tc_call *c, tc_reducer which, tc_tensor *t, int64_t dim, tc_tensor **positions) {
  int d = t ? tc_wrap_dim(c, dim, t->ndim) : -1;
  tc_tensor *y = d < 0 ? NULL : tc_cast(c, running_extremes(c, which, t, d, positions), t->dtype);
  return tc_record(c, y, &(tc_recipe){.gradient = extremes_gradient, TC_INPUTS(t), TC_SAVE(*positions), TC_DATA(d)});
}

/* The sum over j >= i of g[j] * exp(x[i] - y[j]), as a recurrence whose factors are all at most 1. */
static tc_tensor *log_sum_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  int dim = *(const int *)node->data;
  if (g[0]->numel == 0) return tc_zeros_for(c, tc_input_slot(node, input));
  tc_slices l = tc_slices_of(g[0], dim, dim);
  tc_ints slices = {3, {l.outer, l.length, l.inner}}, shape = tc_shape_of(g[0]);
  tc_tensor *x = tc_saved_tensor(c, node, 0), *y = tc_saved_tensor(c, node, 1), *rows = tc_reshape(c, y, &slices);
  tc_tensor *steps =
      TC_APPLY(c, exp_below, tc_narrow(c, rows, 1, 0, l.length - 1), tc_narrow(c, rows, 1, 1, l.length - 1));
  tc_tensor *after = solve_backwards(c, every(c, steps, 0, 1, l.length), tc_reshape(c, g[0], &slices));
  return TC_APPLY(c, strong_mul, TC_APPLY(c, exp_below, x, y), tc_reshape(c, after, &shape));
}

tc_tensor *tc_logcumsumexp(tc_call *c, tc_tensor *t, int64_t dim) {
  int d = t && tc_check_float(c, t) ? tc_wrap_dim(c, dim, t->ndim) : -1;
  tc_tensor *x = d < 0 ? NULL : tc_contiguous(c, tc_widen(c, t));
  if (!x) return NULL;
  tc_tensor *y = tc_scan(c, TC_LOG_SUM, x, d, false, x->dtype);
  tc_recipe recipe = {.gradient = log_sum_gradient, TC_INPUTS(x), TC_SAVE(x, y), TC_DATA(d)};
  return tc_cast(c, tc_record(c, y, &recipe), t->dtype);
}

/* Bools give whether they differ. */
static tc_tensor *difference(tc_call *c, tc_tensor *t, int dim, int64_t step) {
  int64_t length = t->shape[dim] - step;
  tc_tensor *pair[] = {tc_narrow(c, t, dim, step, length), tc_narrow(c, t, dim, 0, length)};
  return tc_apply(c, t->dtype == TC_BOOL ? TC_OP_logical_xor : TC_OP_sub, pair, false);
}

tc_tensor *tc_diff(tc_call *c, tc_tensor *t, int64_t order, int64_t dim, tc_tensor *before, tc_tensor *after) {
  if (!t || c->failed) return NULL;
  if (t->ndim == 0) return tc_fail(c, "needs at least one dimension, not shape {}");
  if (order < 0) return tc_fail(c, "n must not be negative, but is %" PRId64, order);
  int d = tc_wrap_dim(c, dim, t->ndim);
  if (d < 0) return NULL;
  if (order == 0) return tc_clone(c, t);
  if (before && after)
    t = tc_cat(c, 3, (tc_tensor *[]){before, t, after}, d);
  else if (before || after)
    t = tc_cat(c, 2, (tc_tensor *[]){before ? before : t, before ? t : after}, d);
  if (t && (t->numel == 0 || order >= t->shape[d]))
    return difference(c, t, d, order < t->shape[d] ? order : t->shape[d]);
  tc_tensor *y = order > 1 ? tc_widen(c, t) : t;
  tc_scope scope = tc_scope_open(c);
  for (; y && order > 0; order--) y = tc_scope_close(c, scope, difference(c, y, d, 1));
  return y ? tc_cast(c, y, t->dtype) : NULL;
}
