/* Variance, standard deviation, norms, logsumexp, the sums that skip NaN, and covariance. */
#include "ops/reduce/statistics.h"

#include "backend/compute.h"
#include "backend/jobs/along_dimension.h"
#include "ops/basic/arithmetic.h"
#include "ops/basic/compare.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/linalg/matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/diagonal.h"
#include "ops/shape/views.h"

#include <inttypes.h>

typedef struct measure {
  tc_statistic statistic;
  int dims;
  double parameter; /* a variance's divisor, or a norm's order */
} measure;

/* A node's input, result and incoming gradient, with as many dimensions as the input. */
typedef struct saved_values {
  tc_tensor *x, *y, *g;
} saved_values;

static bool load_saved(tc_call *c, const tc_node *node, tc_tensor *g, saved_values *p) {
  const tc_slot *slot = tc_input_slot(node, 0);
  tc_ints shape = tc_kept_shape(slot->ndim, slot->shape, ((const measure *)node->data)->dims);
  p->x = tc_saved_tensor(c, node, 0);
  p->y = tc_reshape(c, tc_saved_tensor(c, node, 1), &shape);
  p->g = tc_reshape(c, g, &shape);
  return !c->failed;
}

/* A divisor that gives 0 where t is 0: at a corner, 0 is a subgradient. */
static tc_tensor *divisor_from(tc_call *c, tc_tensor *t) {
  return TC_APPLY(c, where, TC_APPLY(c, logical_not, t), tc_float(c, INFINITY), t);
}

static tc_tensor *variance_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  const measure *m = node->data;
  saved_values p;
  if (!load_saved(c, node, g[0], &p)) return NULL;
  tc_tensor *mean = tc_mean(c, p.x, m->dims, true, TC_NO_DTYPE);
  if (m->statistic == TC_VARIANCE) return TC_APPLY(c, weighted_ratio, p.x, mean, tc_float(c, m->parameter / 2), p.g);
  return TC_APPLY(c, weighted_ratio, p.x, mean, divisor_from(c, p.y),
                  TC_APPLY(c, strong_mul, p.g, tc_float(c, 1 / m->parameter)));
}

/* A softmax. Far from 0 the result has lost the logarithm to rounding, so it serves only as the shift. */
static tc_tensor *logsumexp_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  saved_values p;
  if (!load_saved(c, node, g[0], &p)) return NULL;
  tc_tensor *shares = TC_APPLY(c, exp_below, p.x, tc_alias(c, p.y));
  tc_tensor *total = tc_sum(c, shares, ((const measure *)node->data)->dims, true, TC_NO_DTYPE);
  return TC_APPLY(c, weighted_ratio, shares, tc_int(c, 0), divisor_from(c, total), p.g);
}

static tc_tensor *norm_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  double order = ((const measure *)node->data)->parameter;
  saved_values p;
  if (order == 0) return tc_zeros_for(c, tc_input_slot(node, 0));
  if (!load_saved(c, node, g[0], &p)) return NULL;
  if (order == 2) return TC_APPLY(c, weighted_ratio, p.x, tc_int(c, 0), divisor_from(c, p.y), p.g);
  tc_tensor *share = TC_APPLY(c, div, TC_APPLY(c, abs, p.x), divisor_from(c, p.y));
  tc_tensor *zero = TC_APPLY(c, logical_not, share);
  tc_tensor *slope = tc_pow(c, TC_APPLY(c, where, zero, tc_int(c, 1), share), tc_float(c, order - 1), false);
  return TC_APPLY(c, where, zero, tc_int(c, 0),
                  TC_APPLY(c, strong_mul, TC_APPLY(c, mul, slope, TC_APPLY(c, sign, p.x)), p.g));
}

static tc_tensor *record(tc_call *c, tc_gradient_fn *gradient, const measure *m, tc_tensor *t, tc_tensor *y) {
  tc_tensor *needed = m->statistic == TC_VARIANCE ? NULL : y;
  return tc_record(c, y, &(tc_recipe){.gradient = gradient, TC_INPUTS(t), TC_SAVE(t, needed), TC_DATA(*m)});
}

static bool takes_prologue(tc_call *c, const tc_tensor *t) {
  return t->device == TC_CPU && t->numel > 0 && tc_is_float(t->dtype) && !tc_is_recorded(c, t);
}

/* A sum or an extreme of op(t), or of op(t, t), which the CPU stores only for a gradient. A sum may be in t's compute
   type. */
static tc_tensor *reduce_mapped_to(tc_call *c, tc_reducer reducer, tc_op_id op, tc_tensor *t, int dims, bool keepdim,
                                   tc_dtype dtype) {
  if (!takes_prologue(c, t)) {
    t = tc_apply(c, op, (tc_tensor *[]){t, t}, false);
    return reducer == TC_SUM ? tc_sum(c, t, dims, keepdim, dtype) : tc_extreme(c, reducer, t, dims, keepdim, true);
  }
  tc_ints shape = tc_kept_shape(t->ndim, t->shape, dims);
  tc_tensor *y = tc_empty(c, shape.count, shape.at, dtype, t->device);
  if (!y || !tc_reduce_mapped(c, reducer, op, t, y)) return NULL;
  if (!keepdim) tc_drop_dims(y, dims);
  return y;
}

static tc_tensor *reduce_mapped(tc_call *c, tc_reducer reducer, tc_op_id op, tc_tensor *t, int dims, bool keepdim) {
  return t ? reduce_mapped_to(c, reducer, op, t, dims, keepdim, t->dtype) : NULL;
}

tc_tensor *tc_unit_of(tc_call *c, tc_tensor *t, int dims) {
  if (!t || t->numel == 0) return t ? tc_int(c, 1) : NULL;
  return TC_APPLY(c, unit, reduce_mapped(c, TC_MAX, TC_OP_abs, tc_alias(c, t), dims, true));
}

/* With the slices' largest magnitudes, or NULL. Scaling changes nothing in a slice of zeros, of moderate elements, or
   with a NaN. */
static bool are_in_safe_range(const tc_tensor *results, const tc_tensor *largest) {
  const double *y = (const double *)tc_data(results), *x = (const double *)tc_data_or_null(largest);
  for (int64_t i = 0; i < results->numel; i++) {
    if (y[i] > 1e-140 && y[i] < INFINITY) continue;
    if (!x || (x[i] > 0 && x[i] < 1e-100) || x[i] > 1e100) return false;
  }
  return true;
}

/* Squares of float64 have no wider type to be summed in, so where the results show the need, the input is scaled and
   reduced again. A GPU's kernel scales as it goes. */
static bool reduce_squares(tc_call *c, const measure *m, tc_tensor *t, tc_tensor *y) {
  if (!tc_reduce_slices(c, m->statistic, t, y, m->parameter) || are_in_safe_range(y, NULL)) return !c->failed;
  tc_tensor *largest = reduce_mapped(c, TC_MAX, TC_OP_abs, tc_alias(c, t), m->dims, true);
  if (!largest || are_in_safe_range(y, largest)) return !c->failed;
  tc_tensor *unit = TC_APPLY(c, unit, largest), *scaled = TC_APPLY(c, div, tc_alias(c, t), unit);
  if (!scaled || !tc_reduce_slices(c, m->statistic, scaled, y, m->parameter)) return false;
  return TC_APPLY_(c, mul, y, unit) && (m->statistic != TC_VARIANCE || TC_APPLY_(c, mul, y, unit));
}

static bool reduce(tc_call *c, const measure *m, tc_tensor *t, tc_tensor *y) {
  if (t->numel == 0)
    return tc_filled(c, y, tc_real(m->statistic == TC_LOGSUMEXP ? -INFINITY : m->statistic == TC_LENGTH ? 0 : NAN));
  if (t->device == TC_CPU && t->dtype == TC_FLOAT64 && TC_IS_MOMENT(m->statistic)) return reduce_squares(c, m, t, y);
  return tc_reduce_slices(c, m->statistic, t, y, m->parameter);
}

/* Gradients come from the result, which is then kept in float32 for a half. */
static tc_tensor *reduce_statistic(tc_call *c, tc_gradient_fn *gradient, measure m, tc_tensor *t, bool keepdim) {
  tc_ints shape = tc_kept_shape(t->ndim, t->shape, m.dims);
  tc_tensor *x = tc_is_recorded(c, t) ? tc_widen(c, t) : t;
  tc_tensor *y = x ? tc_empty(c, shape.count, shape.at, x->dtype, x->device) : NULL;
  if (!y || !reduce(c, &m, x, y)) return NULL;
  if (!keepdim) tc_drop_dims(y, m.dims);
  return tc_cast(c, record(c, gradient, &m, x, y), t->dtype);
}

static tc_tensor *dispersion(tc_call *c, tc_statistic statistic, tc_tensor *t, int dims, bool keepdim,
                             double correction) {
  if (!t || !tc_check_float(c, t)) return NULL;
  double divisor = (double)tc_reduced_count(t->ndim, t->shape, dims) - correction;
  return reduce_statistic(c, variance_gradient, (measure){statistic, dims, divisor < 0 ? 0 : divisor}, t, keepdim);
}

tc_tensor *tc_var(tc_call *c, tc_tensor *t, int dims, bool keepdim, double correction) {
  return dispersion(c, TC_VARIANCE, t, dims, keepdim, correction);
}

tc_tensor *tc_std(tc_call *c, tc_tensor *t, int dims, bool keepdim, double correction) {
  return dispersion(c, TC_DEVIATION, t, dims, keepdim, correction);
}

tc_tensor *tc_logsumexp(tc_call *c, tc_tensor *t, int dims, bool keepdim) {
  if (t && !tc_is_float(t->dtype)) t = tc_cast(c, t, c->state->default_dtype);
  return t ? reduce_statistic(c, logsumexp_gradient, (measure){TC_LOGSUMEXP, dims, 0}, t, keepdim) : NULL;
}

/* t has no history. Magnitudes are taken as shares of the one that counts most, whose powers stay in range. */
static tc_tensor *norm_of_any_order(tc_call *c, tc_tensor *t, double p, int dims, bool keepdim) {
  if (!t || p == 0 || t->numel == 0) return tc_count_nonzero(c, t, dims, keepdim);
  tc_tensor *sizes = TC_APPLY(c, abs, t), *scale = tc_extreme(c, p > 0 ? TC_MAX : TC_MIN, sizes, dims, true, true);
  scale = TC_APPLY(c, where, TC_APPLY(c, logical_and, scale, TC_APPLY(c, isfinite, scale)), scale, tc_int(c, 1));
  tc_tensor *sum = tc_sum(c, tc_pow(c, TC_APPLY_(c, div, sizes, scale), tc_float(c, p), true), dims, true, TC_NO_DTYPE);
  tc_tensor *norm = TC_APPLY_(c, mul, tc_pow(c, sum, tc_float(c, 1 / p), true), scale);
  if (norm && !keepdim) tc_drop_dims(norm, dims);
  return norm;
}

tc_tensor *tc_norm(tc_call *c, tc_tensor *t, double p, int dims, bool keepdim) {
  if (!t || !tc_check_float(c, t)) return NULL;
  measure m = {TC_LENGTH, dims, p};
  if (p == 2) return reduce_statistic(c, norm_gradient, m, t, keepdim);
  if (p == 1) return reduce_mapped(c, TC_SUM, TC_OP_abs, t, dims, keepdim);
  if (isinf(p)) return reduce_mapped(c, p > 0 ? TC_MAX : TC_MIN, TC_OP_abs, t, dims, keepdim);
  if (p < 0 && tc_reduced_count(t->ndim, t->shape, dims) == 0)
    return tc_fail(c, "shape %s has no elements for a norm of negative order", tc_shape_text(t).s);
  tc_tensor *x = tc_widen(c, t), *norm = norm_of_any_order(c, tc_alias(c, x), p, dims, keepdim);
  return tc_cast(c, record(c, norm_gradient, &m, x, tc_cast(c, norm, tc_compute_dtype(t->dtype))), t->dtype);
}

tc_tensor *tc_dist(tc_call *c, tc_tensor *a, tc_tensor *b, double p) {
  if (!a || !b || !tc_check_float(c, tc_is_float(b->dtype) ? b : a)) return NULL;
  tc_tensor *norm = tc_norm(c, TC_APPLY_WIDE(c, sub, a, b), p, TC_ALL_DIMS, false);
  return tc_cast(c, norm, tc_common_dtype(c, 2, (tc_tensor *[]){a, b}));
}

tc_tensor *tc_renorm(tc_call *c, tc_tensor *t, double p, int64_t dim, double limit, bool in_place) {
  if (!t || !tc_check_float(c, t)) return NULL;
  if (t->ndim < 2) return tc_fail(c, "needs at least 2 dimensions, not shape %s", tc_shape_text(t).s);
  if (!(p > 0)) return tc_fail(c, "p must be above 0, not %s", tc_scalar_text(tc_real(p)).s);
  if (!(limit >= 0)) return tc_fail(c, "maxnorm must be 0 or more, not %s", tc_scalar_text(tc_real(limit)).s);
  int d = tc_wrap_dim(c, dim, t->ndim);
  if (d < 0) return NULL;
  tc_tensor *x = tc_widen(c, in_place && tc_is_recorded(c, t) ? tc_clone(c, t) : t), *most = tc_float(c, limit);
  tc_tensor *norms = tc_norm(c, x, p, TC_ALL_DIMS & ~(1 << d), true);
  tc_tensor *shrink = TC_APPLY(c, div, most, TC_APPLY(c, add, norms, tc_float(c, 1e-7))); /* PyTorch's margin */
  tc_tensor *y = TC_APPLY(c, mul, x, TC_APPLY(c, where, TC_APPLY(c, gt, norms, most), shrink, tc_int(c, 1)));
  return in_place ? tc_copy_(c, t, y) : tc_cast(c, y, t->dtype);
}

tc_tensor *tc_nansum(tc_call *c, tc_tensor *t, int dims, bool keepdim, tc_dtype dtype) {
  if (t && tc_is_float(t->dtype) && dtype == TC_NO_DTYPE)
    return reduce_mapped(c, TC_SUM, TC_OP_nan_to_zero, t, dims, keepdim);
  return tc_sum(c, t && tc_is_float(t->dtype) ? TC_APPLY(c, nan_to_zero, t) : t, dims, keepdim, dtype);
}

tc_tensor *tc_nanmean(tc_call *c, tc_tensor *t, int dims, bool keepdim, tc_dtype dtype) {
  tc_tensor *x = t && tc_check_float(c, t) ? tc_cast(c, t, dtype) : NULL;
  if (!x || !tc_check_float(c, x)) return NULL;
  tc_dtype compute = tc_compute_dtype(x->dtype);
  if (x->device == TC_CPU) {
    tc_tensor *mean = TC_APPLY(c, div, reduce_mapped_to(c, TC_SUM, TC_OP_nan_to_zero, x, dims, keepdim, compute),
                               reduce_mapped_to(c, TC_SUM, TC_OP_eq, x, dims, keepdim, compute));
    if (tc_truth(c, tc_all(c, TC_APPLY(c, isfinite, mean), TC_ALL_DIMS, false))) return tc_cast(c, mean, x->dtype);
  }
  tc_tensor *values = TC_APPLY(c, nan_to_zero, tc_widen(c, x)), *counted = TC_APPLY(c, eq, x, x);
  tc_tensor *mean =
      TC_APPLY(c, div, tc_sum(c, values, dims, keepdim, compute), tc_sum(c, counted, dims, keepdim, compute));
  /* A sum may overflow where a mean does not. */
  tc_tensor *ratio_of_means =
      TC_APPLY(c, div, tc_mean(c, values, dims, keepdim, compute), tc_mean(c, counted, dims, keepdim, compute));
  return tc_cast(c, TC_APPLY(c, where, TC_APPLY(c, isfinite, mean), mean, ratio_of_means), x->dtype);
}

tc_tensor *tc_count_nonzero(tc_call *c, tc_tensor *t, int dims, bool keepdim) {
  return tc_sum(c, tc_cast(c, t, TC_BOOL), dims, keepdim, TC_NO_DTYPE);
}

static tc_tensor *total(tc_call *c, tc_tensor *t) { return tc_sum(c, t, TC_ALL_DIMS, false, TC_NO_DTYPE); }

static tc_dtype result_dtype(const tc_call *c, const tc_tensor *t, const tc_tensor *aweights) {
  tc_dtype dtype = tc_is_float(t->dtype) ? t->dtype : c->state->default_dtype;
  return aweights ? tc_promote(dtype, aweights->dtype) : dtype;
}

/* t as a matrix of floats, in the type that they are computed in. */
static tc_tensor *as_variables(tc_call *c, tc_tensor *t, tc_dtype result) {
  if (t->ndim > 2) return tc_fail(c, "needs at most 2 dimensions, not shape %s", tc_shape_text(t).s);
  if (t->dtype == TC_BOOL) return tc_fail(c, "not defined for bool; convert with :float()");
  t = tc_cast(c, t, tc_compute_dtype(result));
  return t && t->ndim < 2 ? tc_reshape(c, t, &(tc_ints){2, {1, t->numel}}) : t;
}

/* Gives them in the dtype of x. NULL, with no failure, for NULL. */
static tc_tensor *checked_weights(tc_call *c, const char *name, tc_tensor *w, tc_kind kind, const tc_tensor *x) {
  if (!w || c->failed || !tc_check_same_device(c, x->device, w->device)) return NULL;
  if (tc_dtype_kind(w->dtype) != kind)
    return tc_fail(c, "%s must hold %s, not %s", name, kind == TC_KIND_FLOAT ? "floats" : "integers",
                   tc_dtype_name(w->dtype));
  if (w->ndim > 1 || w->numel != x->shape[1])
    return tc_fail(c, "%s must be a vector with one weight for each of %" PRId64 " observations, not of shape %s", name,
                   x->shape[1], tc_shape_text(w).s);
  if (!tc_truth(c, tc_all(c, TC_APPLY(c, ge, w, tc_int(c, 0)), TC_ALL_DIMS, false)))
    return tc_fail(c, "%s must not be negative or NaN", name);
  return tc_cast(c, w, x->dtype);
}

static tc_tensor *deviations(tc_call *c, tc_tensor *x) {
  return TC_APPLY(c, sub, x, tc_mean(c, x, 1 << 1, true, TC_NO_DTYPE));
}

static tc_tensor *products_of_rows(tc_call *c, tc_tensor *a, tc_tensor *b) {
  return tc_matmul(c, a, tc_transpose(c, b, 0, 1));
}

static tc_tensor *weighted(tc_call *c, tc_tensor *x, int64_t correction, tc_tensor *w, tc_tensor *aweights) {
  tc_tensor *sum = total(c, w), *lost = tc_float(c, (double)correction);
  if (!tc_truth(c, sum)) return tc_fail(c, "the weights sum to zero");
  if (aweights) lost = TC_APPLY(c, mul, lost, TC_APPLY(c, div, total(c, TC_APPLY(c, mul, w, aweights)), sum));
  /* An observation with no weight may hold anything. A finite one stays, for the gradient of its weight. */
  x = TC_APPLY(c, where, TC_APPLY(c, logical_or, w, TC_APPLY(c, isfinite, x)), x, tc_int(c, 0));
  tc_tensor *mean = TC_APPLY(c, div, tc_sum(c, TC_APPLY(c, mul, x, w), 1 << 1, true, TC_NO_DTYPE), sum);
  tc_tensor *d = TC_APPLY(c, sub, x, mean);
  return TC_APPLY(c, div, products_of_rows(c, d, TC_APPLY(c, mul, d, w)),
                  TC_APPLY(c, relu, TC_APPLY(c, sub, sum, lost)));
}

static tc_tensor *unweighted(tc_call *c, tc_tensor *x, int64_t correction) {
  double divisor = (double)x->shape[1] - (double)correction;
  tc_tensor *d = deviations(c, x);
  return TC_APPLY(c, div, products_of_rows(c, d, d), tc_float(c, divisor < 0 ? 0 : divisor));
}

/* One variable gives a 0-d result. */
static tc_tensor *finish(tc_call *c, tc_tensor *matrix, tc_dtype dtype) {
  tc_tensor *result = tc_cast(c, matrix, dtype);
  return result && result->numel == 1 ? tc_clone(c, tc_squeeze(c, result, NULL)) : result;
}

/* Each variable is measured in a unit of its own size, so that products overflow only where the result does. */
tc_tensor *tc_cov(tc_call *c, tc_tensor *t, int64_t correction, tc_tensor *fweights, tc_tensor *aweights) {
  if (!t) return NULL;
  tc_dtype dtype = result_dtype(c, t, aweights);
  tc_tensor *x = as_variables(c, t, dtype);
  if (!x) return NULL;
  fweights = checked_weights(c, "fweights", fweights, TC_KIND_INTEGER, x);
  aweights = checked_weights(c, "aweights", aweights, TC_KIND_FLOAT, x);
  if (c->failed) return NULL;
  tc_tensor *w = fweights ? fweights : aweights;
  if (fweights && aweights) w = TC_APPLY(c, mul, fweights, aweights);
  tc_tensor *unit = tc_unit_of(c, w ? TC_APPLY(c, where, w, x, tc_int(c, 0)) : x, 1 << 1);
  if (!(x = TC_APPLY(c, div, x, unit))) return NULL;
  tc_tensor *matrix = w ? weighted(c, x, correction, w, aweights) : unweighted(c, x, correction);
  tc_tensor *across = tc_reverse_dims(c, unit);
  matrix = TC_APPLY(c, mul, matrix, TC_APPLY(c, minimum, unit, across));
  return finish(c, TC_APPLY(c, mul, matrix, TC_APPLY(c, maximum, unit, across)), dtype);
}

/* Rounding can take a coefficient just past 1. */
tc_tensor *tc_corrcoef(tc_call *c, tc_tensor *t) {
  if (!t) return NULL;
  tc_dtype dtype = result_dtype(c, t, NULL);
  tc_tensor *x = as_variables(c, t, dtype), *d = deviations(c, TC_APPLY(c, div, x, tc_unit_of(c, x, 1 << 1)));
  tc_tensor *products = products_of_rows(c, d, d);
  if (!products) return NULL;
  tc_tensor *diagonal = tc_diagonal(c, products, 0, 0, 1), *lengths = TC_APPLY(c, sqrt, diagonal);
  tc_tensor *r = products->numel == 1
                     ? TC_APPLY(c, div, products, products)
                     : TC_APPLY(c, div, TC_APPLY(c, div, products, tc_unsqueeze(c, lengths, 1)), lengths);
  return finish(c, tc_clamp(c, r, tc_int(c, -1), tc_int(c, 1), false), dtype);
}
