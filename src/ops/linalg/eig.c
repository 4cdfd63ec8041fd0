/* Eigenvalues and eigenvectors of real matrices that need not be symmetric. Both are complex. */
#include "ops/basic/arithmetic.h"
#include "ops/basic/compare.h"
#include "ops/basic/complex.h"
#include "ops/basic/elementwise.h"
#include "ops/grad/record.h"
#include "ops/linalg/lapack.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/diagonal.h"
#include "ops/shape/join.h"
#include "ops/shape/repeat.h"

static tc_tensor *adjoint(tc_call *c, tc_tensor *t) { return tc_conj(c, tc_mT(c, t)); }

static tc_tensor *joined(tc_call *c, tc_tensor *a, tc_tensor *b, int64_t dim) {
  return a && b ? tc_cat(c, 2, (tc_tensor *[]){a, b}, dim) : NULL;
}

/* The real part of a^-1 b, from a real system of twice the order. */
static tc_tensor *real_solution(tc_call *c, tc_tensor *a, tc_tensor *b) {
  tc_tensor *re = tc_real_part(c, a), *im = tc_imag_part(c, a), *info;
  tc_tensor *system = joined(c, joined(c, re, TC_APPLY(c, neg, im), -1), joined(c, im, re, -1), -2);
  tc_tensor *x = tc_solve(c, system, joined(c, tc_real_part(c, b), tc_imag_part(c, b), -2), true, &info);
  return x ? tc_narrow(c, x, -2, 0, tc_height(a)) : NULL;
}

/* What the gradient g of the vectors gives, in their basis. A vector's length is fixed, and its phase is arbitrary. */
static tc_tensor *through_vectors(tc_call *c, tc_tensor *values, tc_tensor *vectors, tc_tensor *g) {
  const double negligible = 1e-2;
  tc_tensor *products = tc_matmul(c, adjoint(c, vectors), g), *along = tc_diagonal(c, products, 0, -2, -1);
  tc_tensor *allowed =
      TC_APPLY(c, mul, TC_APPLY(c, add, TC_APPLY(c, abs, along), tc_int(c, 1)), tc_float(c, negligible));
  tc_tensor *turns = tc_any(c, TC_APPLY(c, gt, TC_APPLY(c, abs, tc_imag_part(c, along)), allowed), TC_ALL_DIMS, false);
  if (turns && tc_truth(c, turns))
    return tc_fail(c, "the loss depends on the phase of an eigenvector, which is arbitrary, so it has no gradient");
  tc_tensor *stretch = TC_APPLY(c, mul, vectors, tc_unsqueeze(c, tc_real_part(c, along), -2));
  tc_tensor *identity = tc_identity_for(c, tc_real_part(c, values), tc_height(vectors));
  tc_tensor *gaps =
      TC_APPLY(c, add, TC_APPLY(c, sub, tc_unsqueeze(c, values, -2), tc_unsqueeze(c, values, -1)), identity);
  tc_tensor *ratios =
      TC_APPLY(c, div, TC_APPLY(c, sub, products, tc_matmul(c, adjoint(c, vectors), stretch)), tc_conj(c, gaps));
  return TC_APPLY(c, mul, ratios, TC_APPLY(c, sub, tc_int(c, 1), identity));
}

static tc_tensor *eig_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  tc_tensor *values = tc_saved_tensor(c, node, 0), *vectors = tc_saved_tensor(c, node, 1);
  if (c->failed) return NULL;
  tc_tensor *middle = g[1] ? through_vectors(c, values, vectors, g[1]) : NULL,
            *diagonal = g[0] ? tc_diag_embed(c, g[0], 0) : NULL;
  middle = g[0] && g[1] ? TC_APPLY(c, add, middle, diagonal) : g[0] ? diagonal : middle;
  return real_solution(c, adjoint(c, vectors), tc_matmul(c, middle, adjoint(c, vectors)));
}

/* LAPACK gives two conjugate vectors as two columns: the real part, and the imaginary part of the first. */
static tc_tensor *unpacked(tc_call *c, tc_tensor *columns, tc_tensor *imaginary) {
  tc_tensor *signs = tc_unsqueeze(c, TC_APPLY(c, sign, imaginary), -2), *second = TC_APPLY(c, lt, signs, tc_int(c, 0));
  tc_tensor *before = tc_roll(c, columns, &(tc_ints){1, {1}}, &(tc_ints){1, {-1}});
  tc_tensor *after = tc_roll(c, columns, &(tc_ints){1, {-1}}, &(tc_ints){1, {-1}});
  return tc_complex_of(c, tc_where(c, second, before, columns),
                       TC_APPLY(c, strong_mul, signs, tc_where(c, second, columns, after)));
}

bool tc_eig(tc_call *c, tc_tensor *a, bool wants_vectors, tc_tensor *results[2]) {
  if (!tc_check_square(c, a)) return false;
  if (a->device != TC_CPU)
    return tc_fail(c, "is for the CPU alone; move the matrix there with :cpu(), or use eigh if it is symmetric");
  int64_t n = tc_height(a);
  wants_vectors = wants_vectors || tc_is_recorded(c, a);
  tc_linalg_operands with = {.a = tc_by_columns(c, a),
                             .b = tc_new_matrices(c, a, n, wants_vectors ? n + 1 : 1),
                             .values = tc_new_vectors(c, a, n, a->dtype)};
  if (!tc_check_finite_matrices(c, with.a) ||
      !tc_refuse_flagged(c, tc_run_linalg(c, (tc_linalg_job){.routine = TC_EIG}, with),
                         "made the iteration fail to converge"))
    return false;
  tc_tensor *imaginary = tc_select(c, with.b, -1, 0);
  results[0] = tc_alias(c, tc_complex_of(c, with.values, imaginary));
  if (!wants_vectors) return results[0];
  results[1] = tc_alias(c, unpacked(c, tc_narrow(c, with.b, -1, 1, n), imaginary));
  return !c->failed &&
         tc_record_many(c, 2, results,
                        &(tc_recipe){.gradient = eig_gradient, TC_INPUTS(a), TC_SAVE(results[0], results[1])});
}
