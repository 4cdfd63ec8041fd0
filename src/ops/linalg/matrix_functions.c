/* Powers and exponentials of matrices, and the matrix of a vector's powers. */
#include "ops/basic/arithmetic.h"
#include "ops/basic/compare.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/linalg/lapack.h"
#include "ops/reduce/scan.h"
#include "ops/shape/join.h"

#include <inttypes.h>
#include <math.h>

tc_tensor *tc_matrix_power(tc_call *c, tc_tensor *a, int64_t exponent) {
  if (a->ndim < 2 || tc_height(a) != tc_width(a))
    return tc_fail(c, "needs square matrices, not shape %s", tc_shape_text(a).s);
  if (exponent == 1 || a->numel == 0) return tc_contiguous_copy(c, a);
  if (exponent == 0) return tc_copy_(c, tc_contiguous_copy(c, a), tc_identity_for(c, a, tc_height(a)));
  tc_tensor *square = exponent < 0 ? tc_inv(c, a, NULL) : tc_widen(c, a), *power = NULL;
  for (uint64_t bits = exponent < 0 ? -(uint64_t)exponent : (uint64_t)exponent; bits && !c->failed; bits >>= 1) {
    if (bits & 1) power = power ? tc_matmul(c, power, square) : square;
    if (bits > 1) square = tc_matmul(c, square, square);
  }
  return c->failed ? NULL : tc_cast(c, power, a->dtype);
}

/* Up to this 1-norm, Taylor's series to these degrees is exact to the rounding of float32 and of float64. */
static const double TAYLOR_NORM = 1.4;
enum { FLOAT32_DEGREE = 12, FLOAT64_DEGREE = 20 };

/* By Paterson and Stockmeyer's method: Horner's rule in x^STEP, whose coefficients are sums of the lower powers. */
static tc_tensor *taylor_series(tc_call *c, tc_tensor *x, int degree) {
  enum { STEP = 4 };
  if (!x) return NULL;
  tc_tensor *power[STEP + 1] = {tc_identity_for(c, x, tc_height(x)), x};
  for (int i = 2; i <= STEP; i++) power[i] = tc_matmul(c, power[i / 2], power[i - i / 2]);
  double factorial = 1;
  for (int i = 2; i <= degree; i++) factorial *= i;
  tc_tensor *sum = TC_APPLY(c, div, power[STEP], tc_float(c, factorial));
  for (int i = degree - 1; i >= 0 && sum; i--) {
    tc_scope scope = tc_scope_open(c);
    factorial /= i + 1;
    sum = tc_add(c, sum, power[i % STEP], tc_float(c, 1 / factorial), true);
    sum = tc_scope_close(c, scope, i > 0 && i % STEP == 0 ? tc_matmul(c, power[STEP], sum) : sum);
  }
  return sum;
}

/* How often each matrix must be halved to reach the series. One that is not finite never does, and is left alone. */
static tc_tensor *halvings_of(tc_call *c, tc_tensor *a) {
  tc_tensor *norms = tc_matrix_norm(c, tc_alias(c, a), 1, false, a->ndim - 2, a->ndim - 1, true);
  tc_tensor *counts = TC_APPLY(c, ceil, TC_APPLY(c, log2, TC_APPLY(c, div, norms, tc_float(c, TAYLOR_NORM))));
  return tc_nan_to_num(c, TC_APPLY(c, relu, counts), 0, &(double){0}, NULL, false);
}

/* By scaling and squaring: e^A is e^(A / 2^s), squared s times. Each squaring doubles the error, so matrices that are
   small enough for that to cost little are computed in float64. */
tc_tensor *tc_matrix_exp(tc_call *c, tc_tensor *a) {
  enum { WIDENED_ORDER = 32 };
  if (!tc_check_square(c, a)) return NULL;
  if (a->numel == 0 || tc_height(a) == 1) return TC_APPLY(c, exp, a);
  tc_tensor *x = tc_height(a) <= WIDENED_ORDER ? tc_cast(c, a, TC_FLOAT64) : a;
  tc_tensor *halvings = x ? halvings_of(c, x) : NULL;
  tc_scalar min, max;
  if (!halvings || !tc_find_bounds(c, halvings, &min, &max)) return NULL;
  x = TC_APPLY(c, mul, x, tc_pow(c, tc_float(c, 0.5), halvings, false));
  x = taylor_series(c, x, halvings->dtype == TC_FLOAT64 ? FLOAT64_DEGREE : FLOAT32_DEGREE);
  for (int i = 0; i < max.real && x; i++) {
    tc_tensor *square = tc_matmul(c, x, x);
    x = i < min.real ? square : tc_where(c, TC_APPLY(c, gt, halvings, tc_int(c, i)), square, x);
  }
  return tc_cast(c, x, a->dtype);
}

tc_tensor *tc_vander(tc_call *c, tc_tensor *t, int64_t count) {
  if (count < 1) return tc_fail(c, "N must be at least 1, not %" PRId64, count);
  tc_tensor *column = tc_unsqueeze(c, t->ndim ? t : tc_unsqueeze(c, t, 0), -1);
  if (!column) return NULL;
  tc_ints shape = tc_shape_of(column);
  tc_tensor *parts[2] = {tc_filled(c, tc_empty(c, shape.count, shape.at, t->dtype, t->device), tc_integer(1))};
  shape.at[shape.count - 1] = count - 1;
  parts[1] = tc_cumprod(c, tc_expand(c, column, &shape), -1, TC_NO_DTYPE);
  return c->failed ? NULL : tc_cat(c, 2, parts, -1);
}
