/* Q as LAPACK stores it: a product of reflectors I - scale v v^T, whose v are the columns of a unit lower triangle V.
   That product is I - V T V^T, where T is (I + diag(scales) N)^-1 diag(scales), and N the part of V^T V above its
   diagonal (Joffrain and others, 2006). So it is applied by a few products of matrices, which have gradients. */
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/linalg/lapack.h"
#include "ops/shape/diagonal.h"

#include <inttypes.h>

static tc_tensor *no_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)node, (void)g, (void)input;
  return tc_fail(c, "has no gradient; linalg.qr has one");
}

bool tc_geqrf(tc_call *c, tc_tensor *a, tc_tensor *results[2]) {
  if (!tc_check_matrix(c, a)) return false;
  results[0] = tc_by_columns(c, a);
  results[1] = tc_new_vectors(c, a, tc_int_min(tc_height(a), tc_width(a)), a->dtype);
  return tc_run_linalg(c, (tc_linalg_job){.routine = TC_QR},
                       (tc_linalg_operands){.a = results[0], .values = results[1]}) &&
         tc_record_many(c, 2, results, &(tc_recipe){.gradient = no_gradient, TC_INPUTS(a)});
}

static bool check_reflectors(tc_call *c, const tc_tensor *a, const tc_tensor *scales) {
  if (!scales || !tc_check_matrix(c, a) || !tc_check_same_dtype(c, a->dtype, scales->dtype) ||
      !tc_check_same_device(c, a->device, scales->device))
    return false;
  int64_t max = tc_int_min(tc_height(a), tc_width(a));
  bool fits = scales->ndim == a->ndim - 1 && scales->shape[a->ndim - 2] <= max;
  for (int d = 0; fits && d < a->ndim - 2; d++) fits = scales->shape[d] == a->shape[d];
  return fits || tc_fail(c, "tau must hold up to %" PRId64 " scales for each matrix of shape %s, not have shape %s",
                         max, tc_shape_text(a).s, tc_shape_text(scales).s);
}

/* Q b, or Q^T b. */
static tc_tensor *reflected(tc_call *c, tc_tensor *a, tc_tensor *scales, tc_tensor *b, bool transposed) {
  int64_t count = scales->shape[scales->ndim - 1];
  tc_tensor *v = TC_APPLY(c, add, tc_tril(c, tc_narrow(c, a, -1, 0, count), -1, false),
                          tc_eye(c, tc_height(a), count, a->dtype, a->device));
  tc_tensor *scaled = TC_APPLY(c, mul, tc_unsqueeze(c, scales, -1), tc_mT(c, v));
  return TC_APPLY(
      c, sub, b,
      tc_matmul(c, v, tc_substitute(c, tc_matmul(c, scaled, v), tc_matmul(c, scaled, b), !transposed, true)));
}

tc_tensor *tc_householder_product(tc_call *c, tc_tensor *a, tc_tensor *scales) {
  if (!check_reflectors(c, a, scales)) return NULL;
  if (tc_height(a) < tc_width(a))
    return tc_fail(c, "needs at least as many rows as columns, not shape %s", tc_shape_text(a).s);
  if (!tc_is_recorded(c, a) && !tc_is_recorded(c, scales) && scales->shape[scales->ndim - 1] == tc_width(a)) {
    tc_linalg_operands with = {.a = a, .values = tc_contiguous(c, scales)};
    return with.values ? tc_qr_basis(c, with, tc_width(a)) : NULL;
  }
  return reflected(c, a, scales, tc_eye(c, tc_height(a), tc_width(a), a->dtype, a->device), false);
}

tc_tensor *tc_ormqr(tc_call *c, tc_tensor *a, tc_tensor *scales, tc_tensor *b, bool left, bool transposed) {
  if (!check_reflectors(c, a, scales) || !tc_check_system(c, a, b, left)) return NULL;
  return left ? reflected(c, a, scales, b, transposed) : tc_mT(c, reflected(c, a, scales, tc_mT(c, b), !transposed));
}
