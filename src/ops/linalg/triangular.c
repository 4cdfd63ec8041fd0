/* Triangular systems, and the factorizations that give a triangle: Cholesky's and QR. */
#include "ops/basic/arithmetic.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/grad/record.h"
#include "ops/linalg/lapack.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/diagonal.h"

#include <limits.h>

typedef struct triangle {
  bool upper, unit_diagonal;
} triangle;

static const triangle upper_half = {.upper = true};

static triangle flipped(triangle t) { return (triangle){!t.upper, t.unit_diagonal}; }

static tc_gradient_fn substitution_gradient;

/* a^-1 b. A contiguous a is the column-major form of its transpose, and so is used where it lies, as is the reverse. */
static tc_tensor *substitute(tc_call *c, tc_tensor *a, triangle t, tc_tensor *b) {
  if (!a || !b) return NULL;
  tc_tensor *other_way = tc_mT(c, tc_alias(c, a));
  if (!other_way) return NULL;
  bool fits = a->numel <= INT_MAX, by_rows = fits && tc_is_contiguous(a);
  tc_tensor *stored = by_rows ? other_way : fits && tc_is_contiguous(other_way) ? a : tc_by_columns(c, a);
  tc_linalg_job job = {.routine = TC_TRIANGULAR_SOLVE,
                       .transposed = by_rows,
                       .upper = t.upper != by_rows,
                       .unit_diagonal = t.unit_diagonal};
  tc_tensor *x = tc_run_solver(c, job, stored, NULL, b);
  tc_recipe recipe = {
      .gradient = substitution_gradient, TC_INPUTS(a, b), TC_SAVE(a, tc_requires_grad(a) ? x : NULL), TC_DATA(t)};
  return tc_record(c, x, &recipe);
}

static tc_tensor *substitution_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  triangle t = *(const triangle *)node->data;
  tc_tensor *of_b = substitute(c, tc_mT(c, tc_saved_tensor(c, node, 0)), flipped(t), g[0]);
  if (input == 1) return of_b;
  tc_tensor *whole = tc_matmul(c, TC_APPLY(c, neg, of_b), tc_mT(c, tc_saved_tensor(c, node, 1)));
  return t.upper ? tc_triu(c, whole, t.unit_diagonal, false) : tc_tril(c, whole, -t.unit_diagonal, false);
}

tc_tensor *tc_substitute(tc_call *c, tc_tensor *a, tc_tensor *b, bool upper, bool unit_diagonal) {
  return substitute(c, a, (triangle){upper, unit_diagonal}, b);
}

/* b times the inverse of a's transpose. */
static tc_tensor *divide_by_transpose(tc_call *c, tc_tensor *b, tc_tensor *a, triangle t) {
  return tc_mT(c, substitute(c, a, t, tc_mT(c, b)));
}

static tc_tensor *diagonal_of(tc_call *c, const tc_tensor *t) { return tc_diagonal(c, tc_alias(c, t), 0, -2, -1); }

static bool check_diagonal(tc_call *c, const tc_tensor *a) {
  tc_tensor *zeros = TC_APPLY(c, eq, diagonal_of(c, a), tc_int(c, 0));
  return tc_refuse_flagged(c, tc_any(c, zeros, tc_row_dims(zeros), false), "is singular: it has a 0 on its diagonal");
}

tc_tensor *tc_solve_triangular(tc_call *c, tc_tensor *a, tc_tensor *b, bool upper, bool left, bool unit_diagonal) {
  if (!tc_check_square(c, a) || !tc_check_system(c, a, b, left)) return NULL;
  triangle t = {upper, unit_diagonal};
  tc_tensor *x = left ? substitute(c, a, t, b) : divide_by_transpose(c, b, tc_mT(c, a), flipped(t));
  return x && (unit_diagonal || check_diagonal(c, a)) ? x : NULL;
}

/* The symmetric matrix with t's lower triangle. */
static tc_tensor *mirrored(tc_call *c, tc_tensor *t) {
  return TC_APPLY(c, add, tc_tril(c, t, 0, false), tc_mT(c, tc_tril(c, t, -1, false)));
}

/* The input is taken to be symmetric, so its gradient is too. */
static tc_tensor *cholesky_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  tc_tensor *u = tc_mT(c, tc_saved_tensor(c, node, 0));
  tc_tensor *middle = TC_APPLY(c, mul, mirrored(c, tc_matmul(c, u, g[0])), tc_float(c, 0.5));
  return divide_by_transpose(c, substitute(c, u, upper_half, middle), u, upper_half);
}

/* Libraries differ in whether their status reports a NaN, but it always reaches the diagonal. */
static tc_tensor *with_first_nan(tc_call *c, tc_tensor *status, tc_tensor *diagonal) {
  if (!diagonal || diagonal->numel == 0) return diagonal ? status : NULL;
  tc_tensor *first = NULL;
  tc_tensor *found = tc_extreme_at(c, TC_MAX, TC_APPLY(c, isnan, diagonal), tc_row_dims(diagonal), false, &first);
  tc_tensor *is_unreported = TC_APPLY(c, logical_and, found, TC_APPLY(c, logical_not, status));
  return tc_where(c, is_unreported, tc_cast(c, first, TC_INT32), status);
}

static tc_tensor *lower_cholesky(tc_call *c, tc_tensor *a, tc_tensor **info) {
  tc_tensor *work = tc_by_columns(c, a);
  tc_tensor *status = tc_run_linalg(c, (tc_linalg_job){.routine = TC_CHOLESKY}, (tc_linalg_operands){.a = work});
  tc_tensor *factor = tc_tril(c, work, 0, true);
  if (!tc_report_flagged(c, with_first_nan(c, status, diagonal_of(c, factor)), info, "is not positive definite"))
    return NULL;
  return tc_record(c, factor, &(tc_recipe){.gradient = cholesky_gradient, TC_INPUTS(a), TC_SAVE(factor)});
}

tc_tensor *tc_cholesky(tc_call *c, tc_tensor *a, bool upper, tc_tensor **info) {
  if (!tc_check_square(c, a)) return NULL;
  return upper ? tc_mT(c, lower_cholesky(c, tc_mT(c, a), info)) : lower_cholesky(c, a, info);
}

static tc_gradient_fn definite_solution_gradient;

static tc_tensor *definite_solution(tc_call *c, tc_tensor *lower, tc_tensor *b) {
  tc_tensor *plain = tc_alias(c, lower);
  tc_tensor *x = substitute(c, tc_mT(c, plain), upper_half, substitute(c, plain, flipped(upper_half), tc_alias(c, b)));
  if (!x) return NULL;
  tc_recipe recipe = {
      .gradient = definite_solution_gradient, TC_INPUTS(lower, b), TC_SAVE(lower, tc_requires_grad(lower) ? x : NULL)};
  return tc_record(c, x, &recipe);
}

/* As in PyTorch, the matrix is taken to be the whole factor times its transpose, so both triangles get a gradient. */
static tc_tensor *definite_solution_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  tc_tensor *lower = tc_saved_tensor(c, node, 0), *of_b = definite_solution(c, lower, g[0]);
  if (input == 1) return of_b;
  tc_tensor *half = tc_matmul(c, TC_APPLY(c, neg, of_b), tc_mT(c, tc_saved_tensor(c, node, 1)));
  return tc_matmul(c, TC_APPLY(c, add, half, tc_mT(c, half)), lower);
}

tc_tensor *tc_cholesky_solve(tc_call *c, tc_tensor *factor, tc_tensor *b, bool upper) {
  if (!tc_check_square(c, factor) || !tc_check_system(c, factor, b, true)) return NULL;
  return definite_solution(c, upper ? tc_mT(c, factor) : factor, b);
}

tc_tensor *tc_cholesky_inverse(tc_call *c, tc_tensor *factor, bool upper) {
  if (!tc_check_square(c, factor)) return NULL;
  if (factor->numel == 0) return tc_clone(c, factor);
  tc_tensor *inverse = tc_cholesky_solve(c, factor, tc_identity_for(c, factor, tc_height(factor)), upper);
  return inverse && check_diagonal(c, factor) ? inverse : NULL;
}

static tc_tensor *qr_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  tc_tensor *q = tc_saved_tensor(c, node, 0), *r = tc_saved_tensor(c, node, 1);
  if (c->failed) return NULL;
  const tc_slot *slot = tc_input_slot(node, input);
  if (!q || tc_height(r) > tc_width(r)) return tc_fail(c, "the gradient is implemented for mode = \"reduced\" only");
  tc_tensor *gq = g[0] ? g[0] : tc_zeros_for(c, &node->outputs[0]),
            *gr = g[1] ? g[1] : tc_zeros_for(c, &node->outputs[1]);
  tc_tensor *m = TC_APPLY(c, sub, tc_matmul(c, r, tc_mT(c, gr)), tc_matmul(c, tc_mT(c, gq), q));
  int64_t depth = tc_height(r);
  if (depth == tc_width(r))
    return divide_by_transpose(c, TC_APPLY(c, add, gq, tc_matmul(c, q, mirrored(c, m))), r, upper_half);
  /* Q depends on the first columns of a wide matrix alone. */
  tc_tensor *turn = tc_matmul(c, q, tc_tril(c, TC_APPLY(c, sub, m, tc_mT(c, m)), -1, false));
  tc_tensor *through_q = tc_zeros_for(c, slot);
  tc_copy_(c, tc_narrow(c, through_q, -1, 0, depth),
           divide_by_transpose(c, turn, tc_narrow(c, r, -1, 0, depth), upper_half));
  return TC_APPLY(c, add, through_q, tc_matmul(c, q, gr));
}

tc_tensor *tc_qr_basis(tc_call *c, tc_linalg_operands with, int64_t columns) {
  int64_t rows = tc_height(with.a), depth = with.values->shape[with.values->ndim - 1];
  tc_tensor *q = with.b = tc_new_matrices(c, with.a, rows, columns);
  if (!q || q->numel == 0) return q;
  if (depth == 0) return tc_copy_(c, q, tc_identity_for(c, q, rows));
  tc_filled(c, tc_narrow(c, q, -1, depth, columns - depth), tc_integer(0));
  tc_copy_(c, tc_narrow(c, q, -1, 0, depth), tc_narrow(c, with.a, -1, 0, depth));
  return tc_run_linalg(c, (tc_linalg_job){.routine = TC_QR_BASIS}, with) ? q : NULL;
}

bool tc_qr(tc_call *c, tc_tensor *a, tc_qr_mode mode, tc_tensor *results[2]) {
  if (!tc_check_matrix(c, a)) return false;
  int64_t depth = tc_height(a) < tc_width(a) ? tc_height(a) : tc_width(a);
  int64_t inner = mode == TC_QR_COMPLETE ? tc_height(a) : depth;
  tc_linalg_operands with = {.a = tc_by_columns(c, a), .values = tc_new_vectors(c, a, depth, a->dtype)};
  if (!tc_run_linalg(c, (tc_linalg_job){.routine = TC_QR}, with)) return false;
  tc_tensor *q = mode == TC_QR_R_ONLY ? NULL : tc_qr_basis(c, with, inner);
  results[0] = q ? q : tc_empty(c, 1, &(int64_t){0}, a->dtype, a->device);
  results[1] = tc_triu(c, tc_narrow(c, with.a, -2, 0, inner), 0, false);
  return tc_record_many(c, 2, results, &(tc_recipe){.gradient = qr_gradient, TC_INPUTS(a), TC_SAVE(q, results[1])});
}
