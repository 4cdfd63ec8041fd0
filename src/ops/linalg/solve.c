/* What comes from the LU factorization: solutions, inverses and determinants. */
#include "ops/basic/arithmetic.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/grad/record.h"
#include "ops/linalg/lapack.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/diagonal.h"

#include <math.h>

/* Gradients solve with the same factors again. They reach the graph through `a` alone. */
typedef struct factors {
  tc_tensor *a, *lu, *pivots, *status;
} factors;

static bool factor(tc_call *c, tc_tensor *a, factors *f) {
  *f = (factors){.a = a, .lu = tc_by_columns(c, a), .pivots = tc_new_vectors(c, a, tc_height(a), TC_INT32)};
  f->status =
      tc_run_linalg(c, (tc_linalg_job){.routine = TC_LU}, (tc_linalg_operands){.a = f->lu, .pivots = f->pivots});
  return f->status;
}

static factors saved_factors(tc_call *c, const tc_node *node) {
  return (factors){
      .a = tc_saved_tensor(c, node, 0), .lu = tc_saved_tensor(c, node, 1), .pivots = tc_saved_tensor(c, node, 2)};
}

static tc_gradient_fn solution_gradient;

static tc_tensor *solution(tc_call *c, const factors *f, tc_tensor *b, bool transposed) {
  tc_tensor *x =
      tc_run_solver(c, (tc_linalg_job){.routine = TC_LU_SOLVE, .transposed = transposed}, f->lu, f->pivots, b);
  if (!x) return NULL;
  bool of_a = tc_requires_grad(f->a);
  tc_recipe recipe = {.gradient = solution_gradient,
                      TC_INPUTS(f->a, b),
                      TC_SAVE(f->a, f->lu, f->pivots, of_a ? x : NULL),
                      TC_DATA(transposed)};
  return tc_record(c, x, &recipe);
}

static tc_tensor *solution_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  bool transposed = *(const bool *)node->data;
  factors f = saved_factors(c, node);
  tc_tensor *of_b = solution(c, &f, g[0], !transposed);
  if (input == 1) return of_b;
  tc_tensor *x = tc_saved_tensor(c, node, 3), *minus = TC_APPLY(c, neg, of_b);
  return transposed ? tc_matmul(c, x, tc_mT(c, minus)) : tc_matmul(c, minus, tc_mT(c, x));
}

static tc_tensor *solve_regular(tc_call *c, tc_tensor *a, tc_tensor *b, bool transposed, tc_tensor **info) {
  factors f;
  if (!factor(c, a, &f)) return NULL;
  tc_tensor *x = solution(c, &f, b, transposed);
  return x && tc_report_flagged(c, f.status, info, "is singular") ? x : NULL;
}

tc_tensor *tc_solve(tc_call *c, tc_tensor *a, tc_tensor *b, bool left, tc_tensor **info) {
  if (!b || !tc_check_square(c, a)) return NULL;
  bool vectors = tc_holds_vectors(a, b);
  if (vectors && !left) return tc_fail(c, "with left = false, B must hold matrices, not shape %s", tc_shape_text(b).s);
  if (vectors) b = tc_unsqueeze(c, b, -1);
  if (!tc_check_system(c, a, b, left)) return NULL;
  if (!left) return tc_mT(c, solve_regular(c, a, tc_mT(c, b), true, info));
  tc_tensor *x = solve_regular(c, a, b, false, info);
  return vectors ? tc_squeeze(c, x, &(tc_ints){1, {-1}}) : x;
}

tc_tensor *tc_inv(tc_call *c, tc_tensor *a, tc_tensor **info) {
  if (!tc_check_square(c, a)) return NULL;
  return solve_regular(c, a, a->numel ? tc_identity_for(c, a, tc_height(a)) : tc_alias(c, a), false, info);
}

static tc_tensor *diagonal_of(tc_call *c, const factors *f) { return tc_diagonal(c, f->lu, 0, -2, -1); }

/* The pivots, each negated if it came by an exchange of rows. Their product is the determinant. */
static tc_tensor *signed_pivots(tc_call *c, const factors *f) {
  tc_tensor *pivots = diagonal_of(c, f);
  if (!pivots || pivots->numel == 0) return pivots;
  tc_tensor *stayed = TC_APPLY(c, eq, f->pivots, tc_positions(c, tc_height(f->lu), f->lu->device));
  return tc_where(c, stayed, pivots, TC_APPLY(c, neg, pivots));
}

static tc_tensor *product_of(tc_call *c, tc_tensor *t) { return tc_prod(c, t, tc_row_dims(t), false, TC_NO_DTYPE); }

/* Adding 0 turns -0 into 0. */
static tc_tensor *plain_zero(tc_call *c, tc_tensor *t) { return TC_APPLY(c, add, t, tc_int(c, 0)); }

/* scale times a's inverse, transposed. */
static tc_tensor *scaled_inverse(tc_call *c, const factors *f, tc_tensor *scale) {
  if (c->failed || f->lu->numel == 0) return tc_alias(c, f->lu);
  scale = tc_unsqueeze(c, tc_unsqueeze(c, scale, -1), -1);
  return solution(c, f, TC_APPLY(c, mul, scale, tc_identity_for(c, f->lu, tc_height(f->lu))), true);
}

/* Replaces each pivot of 0 by one that is negligible beside the least of the others. */
static bool make_regular(tc_call *c, factors *f) {
  f->lu = tc_by_columns(c, f->lu);
  tc_tensor *pivots = diagonal_of(c, f), *zero = TC_APPLY(c, eq, pivots, tc_int(c, 0));
  if (!zero || zero->numel == 0) return zero;
  tc_tensor *sizes = tc_where(c, zero, tc_int(c, 1), TC_APPLY(c, abs, pivots));
  tc_tensor *min = tc_extreme(c, TC_MIN, sizes, tc_row_dims(sizes), true, true);
  return tc_copy_(c, pivots, tc_where(c, zero, TC_APPLY(c, mul, min, tc_float(c, tc_epsilon(pivots->dtype))), pivots));
}

/* The cofactors are continuous, so those of a singular matrix are those of a regular one next to it.
   The derivative of this formula cancels to nothing there. */
static tc_tensor *det_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  factors f = saved_factors(c, node);
  const char *complaint = "is singular, where a second derivative is not implemented";
  if (c->grad_enabled && !tc_refuse_flagged(c, tc_saved_tensor(c, node, 3), complaint)) return NULL;
  if (!c->grad_enabled && !make_regular(c, &f)) return NULL;
  tc_tensor *det = c->grad_enabled ? tc_saved_tensor(c, node, 4) : product_of(c, signed_pivots(c, &f));
  return scaled_inverse(c, &f, TC_APPLY(c, mul, g[0], det));
}

tc_tensor *tc_det(tc_call *c, tc_tensor *a) {
  factors f;
  if (!tc_check_square(c, a) || !factor(c, a, &f)) return NULL;
  tc_tensor *det = plain_zero(c, product_of(c, signed_pivots(c, &f)));
  return tc_record(c, det,
                   &(tc_recipe){.gradient = det_gradient, TC_INPUTS(a), TC_SAVE(a, f.lu, f.pivots, f.status, det)});
}

static tc_tensor *logarithm_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  factors f = saved_factors(c, node);
  return scaled_inverse(c, &f, g[0]);
}

bool tc_slogdet(tc_call *c, tc_tensor *a, tc_tensor *results[2]) {
  factors f;
  if (!tc_check_square(c, a) || !factor(c, a, &f)) return false;
  tc_tensor *pivots = signed_pivots(c, &f), *logarithms = TC_APPLY(c, log, TC_APPLY(c, abs, pivots));
  results[0] = plain_zero(c, product_of(c, TC_APPLY(c, sign, pivots)));
  results[1] = tc_record(c, tc_sum(c, logarithms, tc_row_dims(logarithms), false, TC_NO_DTYPE),
                         &(tc_recipe){.gradient = logarithm_gradient, TC_INPUTS(a), TC_SAVE(a, f.lu, f.pivots)});
  return !c->failed;
}

tc_tensor *tc_logdet(tc_call *c, tc_tensor *a) {
  tc_tensor *parts[2];
  if (!tc_slogdet(c, a, parts)) return NULL;
  return tc_where(c, TC_APPLY(c, lt, parts[0], tc_int(c, 0)), tc_float(c, NAN), parts[1]);
}
