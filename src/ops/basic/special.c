/* Picks and combines the elementwise operations behind polygamma, logit, nextafter and their kin. */
#include "ops/basic/special.h"

#include "ops/basic/arithmetic.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/views.h"

#include <inttypes.h>
#include <math.h>

tc_tensor *tc_polygamma_of(tc_call *c, tc_tensor *t, int64_t order, bool in_place) {
  if (order < 0) return tc_fail(c, "n must not be negative, but is %" PRId64, order);
  tc_op_id op = order == 0 ? TC_OP_digamma : order == 1 ? TC_OP_trigamma : TC_OP_polygamma;
  return tc_apply(c, op, (tc_tensor *[]){t, tc_int(c, order)}, in_place);
}

tc_tensor *tc_mvlgamma(tc_call *c, tc_tensor *t, int64_t p, bool in_place) {
  if (p < 1) return tc_fail(c, "p must be at least 1, not %" PRId64, p);
  if (!t || (in_place && !tc_check_float(c, t))) return NULL;
  tc_dtype dtype = tc_is_float(t->dtype) ? t->dtype : c->state->default_dtype, compute = tc_compute_dtype(dtype);
  tc_tensor *shifts = tc_linspace(c, 0, -0.5 * (double)(p - 1), p, compute, t->device);
  tc_tensor *terms = TC_APPLY(c, lgamma, TC_APPLY(c, add, tc_unsqueeze(c, tc_cast(c, t, compute), -1), shifts));
  tc_tensor *sum = tc_sum(c, terms, 1 << t->ndim, false, TC_NO_DTYPE);
  sum = tc_cast(c, TC_APPLY(c, add, sum, tc_float(c, (double)p * (double)(p - 1) / 4 * log(M_PI))), dtype);
  return in_place ? tc_copy_(c, t, sum) : sum;
}

tc_tensor *tc_logit(tc_call *c, tc_tensor *t, double eps, bool in_place) {
  return tc_apply(c, eps < 0 ? TC_OP_logit : TC_OP_clamped_logit, (tc_tensor *[]){t, tc_float(c, eps)}, in_place);
}

tc_tensor *tc_float_power(tc_call *c, tc_tensor *base, tc_tensor *exponent, bool in_place) {
  if (!base || !exponent) return NULL;
  if (in_place && base->dtype != TC_FLOAT64)
    return tc_fail(c, "the result is float64, which cannot be stored in place in %s", tc_dtype_name(base->dtype));
  if (base->is_number) base = tc_alias_as(c, base, 0, NULL, NULL, 0);
  return tc_pow(c, tc_cast(c, base, TC_FLOAT64), exponent->is_number ? exponent : tc_cast(c, exponent, TC_FLOAT64),
                in_place);
}

tc_tensor *tc_nextafter(tc_call *c, tc_tensor *from, tc_tensor *to, bool in_place) {
  if (!from || !to) return NULL;
  tc_dtype dtype = tc_common_dtype(c, 2, (tc_tensor *[]){from, to});
  if (!tc_is_float(dtype) || dtype == tc_compute_dtype(dtype))
    return tc_apply(c, TC_OP_next_after, (tc_tensor *[]){from, to}, in_place);
  tc_tensor *digits = tc_int(c, tc_dtypes[dtype].digits), *largest = tc_float(c, tc_largest_float(dtype));
  return tc_apply(c, TC_OP_next_half, (tc_tensor *[]){from, to, digits, largest}, in_place);
}

tc_tensor *tc_frexp(tc_call *c, tc_tensor *t, tc_tensor **exponents) {
  if (!t || !tc_check_float(c, t)) return NULL;
  *exponents = tc_cast(c, TC_APPLY_WIDE(c, binary_exponent, tc_alias(c, t)), TC_INT32);
  return *exponents ? TC_APPLY(c, mantissa, t) : NULL;
}
