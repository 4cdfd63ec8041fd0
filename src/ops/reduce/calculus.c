/* gradient, trapezoid and cumulative_trapezoid. */
#include "ops/reduce/calculus.h"

#include "core/integers.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/scan.h"
#include "ops/shape/join.h"
#include "ops/shape/views.h"

#include <inttypes.h>

/* The result's dtype, for samples and their spacing. */
static tc_dtype float_dtype(tc_call *c, tc_tensor *samples, tc_tensor *spacing) {
  if (samples->dtype == TC_BOOL || spacing->dtype == TC_BOOL) tc_fail(c, "not defined for bool; convert with :float()");
  tc_dtype dtype = tc_common_dtype(c, 2, (tc_tensor *[]){samples, spacing});
  return tc_is_float(dtype) ? dtype : c->state->default_dtype;
}

/* t without its first and its last few elements along a dimension, which counts from the end. */
static tc_tensor *trimmed(tc_call *c, tc_tensor *t, int dim, int64_t front, int64_t back) {
  if (!t) return NULL;
  int64_t size = t->shape[t->ndim + dim];
  return tc_narrow(c, t, dim, tc_int_min(front, size), tc_int_max(size - front - back, 0));
}

static tc_tensor *rise(tc_call *c, tc_tensor *t, int dim, int64_t step) {
  return TC_APPLY(c, sub, trimmed(c, t, dim, step, 0), trimmed(c, t, dim, 0, step));
}

/* The steps between coordinates. A vector is laid along the dimension. Integers are subtracted before any rounding. */
static tc_tensor *steps_of(tc_call *c, tc_tensor *x, const tc_tensor *samples, int dim, tc_dtype dtype) {
  if (x->ndim == 1 ? x->numel != samples->shape[samples->ndim + dim] : x->ndim < -dim)
    return tc_fail(c, "coordinates of shape %s do not fit dimension %d of shape %s", tc_shape_text(x).s,
                   samples->ndim + dim + 1, tc_shape_text(samples).s);
  while (x && x->ndim < -dim) x = tc_unsqueeze(c, x, -1);
  return x ? tc_cast(c, rise(c, tc_cast(c, x, tc_is_float(x->dtype) ? dtype : TC_INT64), dim, 1), dtype) : NULL;
}

/* The slope of a chord is the mean of a parabola's slopes at its ends, which gives the ends of order 2. */
tc_tensor *tc_sampled_gradient(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *spacing, int64_t edge_order) {
  int along = spacing ? tc_existing_dim(c, t, dim) : -1;
  if (along < 0) return NULL;
  int64_t n = t->shape[along];
  if (edge_order != 1 && edge_order != 2) return tc_fail(c, "edge_order must be 1 or 2, not %" PRId64, edge_order);
  if (n <= edge_order)
    return tc_fail(c, "dimension %d of shape %s needs at least %" PRId64 " elements", along + 1, tc_shape_text(t).s,
                   edge_order + 1);
  if (spacing->ndim > 1) return tc_fail(c, "coordinates must be a vector, not shape %s", tc_shape_text(spacing).s);
  int d = along - t->ndim;
  tc_dtype dtype = float_dtype(c, t, spacing), compute = tc_compute_dtype(dtype);
  tc_tensor *y = c->failed ? NULL : tc_cast(c, t, compute), *first, *middle, *last;
  if (spacing->ndim) {
    tc_tensor *steps = steps_of(c, spacing, t, d, compute), *slopes = TC_APPLY(c, div, rise(c, y, d, 1), steps);
    tc_tensor *before = trimmed(c, steps, d, 0, 1), *both = TC_APPLY(c, add, before, trimmed(c, steps, d, 1, 0));
    middle =
        TC_APPLY(c, lerp, trimmed(c, slopes, d, 0, 1), trimmed(c, slopes, d, 1, 0), TC_APPLY(c, div, before, both));
    first = tc_narrow(c, slopes, d, 0, 1);
    last = tc_narrow(c, slopes, d, -1, 1);
  } else {
    middle = TC_APPLY_(c, div, rise(c, y, d, 2), tc_float(c, 2 * tc_scalar_real(tc_value_of(spacing))));
    first = TC_APPLY(c, div, rise(c, tc_narrow(c, y, d, 0, 2), d, 1), spacing);
    last = TC_APPLY(c, div, rise(c, tc_narrow(c, y, d, -2, 2), d, 1), spacing);
  }
  if (edge_order == 2) {
    first = TC_APPLY(c, add, first, TC_APPLY(c, sub, first, tc_narrow(c, middle, d, 0, 1)));
    last = TC_APPLY(c, add, last, TC_APPLY(c, sub, last, tc_narrow(c, middle, d, -1, 1)));
  }
  return c->failed ? NULL : tc_cast(c, tc_cat(c, 3, (tc_tensor *[]){first, middle, last}, d), dtype);
}

static tc_tensor *sum_along(tc_call *c, tc_tensor *t, int dim) {
  return t ? tc_sum(c, t, 1 << (t->ndim + dim), false, TC_NO_DTYPE) : NULL;
}

tc_tensor *tc_trapezoid(tc_call *c, tc_tensor *y, tc_tensor *x, double dx, int64_t dim, bool cumulative) {
  int along = tc_existing_dim(c, y, dim);
  if (along < 0) return NULL;
  int d = along - y->ndim;
  tc_dtype dtype = float_dtype(c, y, x ? x : y), compute = tc_compute_dtype(dtype);
  if (c->failed) return NULL;
  /* As in PyTorch, no samples at all give zeros of their own dtype. */
  if (y->shape[along] == 0 && !cumulative) return tc_cast(c, sum_along(c, y, d), y->dtype);
  tc_tensor *halves = x ? TC_APPLY(c, mul, steps_of(c, x, y, d, compute), tc_float(c, 0.5)) : tc_float(c, dx / 2);
  int64_t n = y->shape[along];
  y = tc_cast(c, y, compute);
  if (!x && !cumulative && n > 1) {
    tc_tensor *ends = TC_APPLY(c, add, tc_select(c, y, d, 0), tc_select(c, y, d, -1));
    tc_tensor *inside = TC_APPLY(c, mul, sum_along(c, trimmed(c, y, d, 1, 1), d), tc_float(c, dx));
    return tc_cast(c, TC_APPLY(c, add_product, inside, ends, halves), dtype);
  }
  tc_tensor *areas = TC_APPLY(c, mul, TC_APPLY(c, add, trimmed(c, y, d, 0, 1), trimmed(c, y, d, 1, 0)), halves);
  return tc_cast(c, cumulative ? tc_cumsum(c, areas, d, TC_NO_DTYPE) : sum_along(c, areas, d), dtype);
}
