/* cov and corrcoef, from a matrix product of deviations from the mean. */
#include "ops/reduce/covariance.h"

#include "ops/basic/arithmetic.h"
#include "ops/basic/compare.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/linalg/matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/statistics.h"
#include "ops/shape/diagonal.h"
#include "ops/shape/views.h"

#include <inttypes.h>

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
