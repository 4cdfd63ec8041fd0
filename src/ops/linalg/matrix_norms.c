/* Norms of matrices, from sums of rows or columns or from singular values, and condition numbers. */
#include "ops/basic/arithmetic.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/linalg/lapack.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/statistics.h"
#include "ops/shape/dimension_views.h"

#include <math.h>

/* The largest of no sizes is 0. */
static tc_tensor *extreme_size(tc_call *c, tc_tensor *sizes, double order, int dim) {
  if (!sizes) return NULL;
  if (order > 0 && sizes->shape[dim] == 0) return tc_sum(c, sizes, 1 << dim, true, TC_NO_DTYPE);
  return tc_extreme(c, order > 0 ? TC_MAX : TC_MIN, sizes, 1 << dim, true, true);
}

/* With the matrices in the last two dimensions, which are kept as one. */
static tc_tensor *spectral_norm(tc_call *c, tc_tensor *t, double order, bool nuclear, int rows, int columns) {
  tc_tensor *matrices = tc_movedim(c, t, &(tc_ints){2, {rows, columns}}, &(tc_ints){2, {-2, -1}});
  /* Jacobi's method, which a GPU uses, squares the elements. */
  tc_tensor *unit = tc_unit_of(c, matrices, 3 << (t->ndim - 2));
  tc_tensor *values = tc_singular_values(c, TC_APPLY(c, div, matrices, unit));
  if (!values) return NULL;
  tc_tensor *norm =
      nuclear ? tc_sum(c, values, tc_row_dims(values), true, TC_NO_DTYPE) : extreme_size(c, values, order, t->ndim - 2);
  return TC_APPLY(c, mul, tc_unsqueeze(c, norm, -1), unit);
}

tc_tensor *tc_matrix_norm(tc_call *c, tc_tensor *t, double order, bool nuclear, int rows, int columns, bool keepdim) {
  if (!t || !tc_check_float(c, t)) return NULL;
  tc_tensor *norm, *x = tc_widen(c, t);
  if (!x) return NULL;
  if (nuclear || fabs(order) == 2) {
    norm = spectral_norm(c, x, order, nuclear, rows, columns);
  } else if (fabs(order) == 1 || isinf(order)) {
    int summed = isinf(order) ? columns : rows;
    norm =
        extreme_size(c, tc_sum(c, TC_APPLY(c, abs, x), 1 << summed, true, TC_NO_DTYPE), order, rows + columns - summed);
  } else {
    return tc_fail(c, "a matrix norm's ord is \"fro\", \"nuc\", 1, 2, math.huge or one of their negatives, not %s",
                   tc_scalar_text(tc_real(order)).s);
  }
  tc_ints shape = {0};
  for (int d = 0; d < t->ndim; d++) {
    bool reduced = d == rows || d == columns;
    if (!reduced || keepdim) shape.at[shape.count++] = reduced ? 1 : t->shape[d];
  }
  return tc_cast(c, tc_reshape(c, norm, &shape), t->dtype);
}

tc_tensor *tc_nuclear_norm(tc_call *c, tc_tensor *t, int dims, bool keepdim) {
  unsigned both = (unsigned)dims & ((1U << t->ndim) - 1);
  if (__builtin_popcount(both) != 2)
    return tc_fail(c, "\"nuc\" needs 2 dimensions, not %d; name them with dim", __builtin_popcount(both));
  return tc_matrix_norm(c, t, 0, true, __builtin_ctz(both), __builtin_ctz(both & (both - 1)), keepdim);
}

static tc_tensor *norm_of_each(tc_call *c, tc_tensor *t, double order, bool nuclear, bool frobenius) {
  if (!t || frobenius) return tc_norm(c, t, 2, tc_matrix_dims(t), false);
  return tc_matrix_norm(c, t, order, nuclear, t->ndim - 2, t->ndim - 1, false);
}

tc_tensor *tc_cond(tc_call *c, tc_tensor *a, double order, bool nuclear, bool frobenius) {
  if (!tc_check_matrix(c, a)) return NULL;
  if (a->numel == 0) return tc_sum(c, a, tc_matrix_dims(a), false, TC_NO_DTYPE);
  if (!nuclear && !frobenius && fabs(order) == 2) {
    tc_tensor *values = tc_singular_values(c, a);
    return TC_APPLY(c, div, tc_select(c, values, -1, order > 0 ? 0 : -1), tc_select(c, values, -1, order > 0 ? -1 : 0));
  }
  tc_tensor *info = NULL, *inverse = tc_inv(c, a, &info), *singular = TC_APPLY(c, ne, info, tc_int(c, 0));
  inverse = tc_where(c, tc_unsqueeze(c, tc_unsqueeze(c, singular, -1), -1), tc_int(c, 0), inverse);
  tc_tensor *product = TC_APPLY(c, mul, norm_of_each(c, a, order, nuclear, frobenius),
                                norm_of_each(c, inverse, order, nuclear, frobenius));
  return tc_where(c, singular, tc_float(c, INFINITY), product);
}
