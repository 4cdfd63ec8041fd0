/* The pseudoinverse, the rank and least squares. No gradient passes through the SVD's, which fails at equal values. */
#include "ops/basic/arithmetic.h"
#include "ops/basic/compare.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/linalg/lapack.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/statistics.h"
#include "ops/shape/join.h"

#include <math.h>

/* The pseudoinverse is left times right. Nothing here is recorded. */
typedef struct inverse {
  tc_tensor *left, *right;
  tc_tensor *values, *kept; /* the singular values, and which of them count */
} inverse;

static bool decompose(tc_call *c, tc_tensor *a, bool symmetric, tc_tensor *parts[3]) {
  if (!symmetric) return tc_svd(c, a, false, parts);
  if (!tc_eigh(c, a, false, parts + 1)) return false;
  parts[0] = parts[2];
  return (parts[2] = tc_mT(c, parts[0])) != NULL;
}

static double relative_cutoff(const tc_tensor *a, tc_cutoff cutoff) {
  return cutoff.relative < 0 ? tc_epsilon(a->dtype) * fmax((double)tc_height(a), (double)tc_width(a)) : cutoff.relative;
}

static bool invert(tc_call *c, tc_tensor *a, tc_cutoff cutoff, bool symmetric, inverse *p) {
  tc_tensor *parts[3];
  if (!decompose(c, tc_alias(c, a), symmetric, parts)) return false;
  cutoff.relative = relative_cutoff(a, cutoff);
  tc_tensor *sizes = TC_APPLY(c, abs, parts[1]);
  tc_tensor *largest = a->numel ? tc_extreme(c, TC_MAX, sizes, tc_row_dims(sizes), true, true) : sizes;
  tc_tensor *limit =
      TC_APPLY(c, maximum, TC_APPLY(c, mul, largest, tc_float(c, cutoff.relative)), tc_float(c, cutoff.absolute));
  p->values = parts[1];
  p->kept = TC_APPLY(c, gt, sizes, limit);
  tc_tensor *divisors = tc_where(c, p->kept, p->values, tc_float(c, INFINITY));
  p->left = TC_APPLY(c, div, tc_mT(c, parts[2]), tc_unsqueeze(c, divisors, -2));
  p->right = tc_mT(c, parts[0]);
  return !c->failed;
}

/* Of a, given its pseudoinverse p and p's gradient. No product is larger than a. */
static tc_tensor *through_inverse(tc_call *c, tc_tensor *a, tc_tensor *p, tc_tensor *g) {
  if (c->failed) return NULL;
  if (tc_height(a) < tc_width(a)) return tc_mT(c, through_inverse(c, tc_mT(c, a), tc_mT(c, p), tc_mT(c, g)));
  tc_tensor *pt = tc_mT(c, p), *gt = tc_mT(c, g), *pg = tc_matmul(c, p, gt);
  tc_tensor *beyond_range = tc_matmul(c, TC_APPLY(c, sub, gt, tc_matmul(c, a, pg)), tc_matmul(c, p, pt));
  tc_tensor *beyond_rows = TC_APPLY(c, sub, pg, tc_matmul(c, pg, tc_matmul(c, p, a)));
  return TC_APPLY(c, add, beyond_range, tc_matmul(c, pt, TC_APPLY(c, sub, beyond_rows, tc_mT(c, pg))));
}

static tc_tensor *pinv_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  return through_inverse(c, tc_saved_tensor(c, node, 0), tc_saved_tensor(c, node, 1), g[0]);
}

static tc_tensor *pseudoinverse(tc_call *c, tc_tensor *a, tc_tensor *left, tc_tensor *right) {
  tc_tensor *p = tc_alias(c, tc_matmul(c, left, right));
  return tc_record(c, p, &(tc_recipe){.gradient = pinv_gradient, TC_INPUTS(a), TC_SAVE(a, p)});
}

tc_tensor *tc_pinv(tc_call *c, tc_tensor *a, tc_cutoff cutoff, bool symmetric) {
  inverse p;
  return tc_check_matrix(c, a) && invert(c, a, cutoff, symmetric, &p) ? pseudoinverse(c, a, p.left, p.right) : NULL;
}

tc_tensor *tc_matrix_rank(tc_call *c, tc_tensor *a, tc_tensor *absolute, tc_tensor *relative, bool symmetric) {
  if (!tc_check_matrix(c, a)) return NULL;
  tc_tensor *plain = tc_alias(c, a);
  tc_tensor *sizes = symmetric ? TC_APPLY(c, abs, tc_eigvalsh(c, plain, false)) : tc_singular_values(c, plain);
  if (!sizes || a->numel == 0) return tc_count_nonzero(c, sizes, tc_row_dims(sizes), false);
  if (!absolute) absolute = tc_float(c, 0);
  if (!relative) {
    tc_tensor *usual = tc_float(c, relative_cutoff(a, (tc_cutoff){.relative = -1}));
    relative = tc_where(c, TC_APPLY(c, gt, absolute, tc_int(c, 0)), tc_int(c, 0), usual);
  }
  tc_tensor *largest = tc_extreme(c, TC_MAX, sizes, tc_row_dims(sizes), false, true);
  tc_tensor *limit = TC_APPLY(c, maximum, TC_APPLY(c, mul, largest, relative), absolute);
  tc_tensor *kept = TC_APPLY(c, gt, sizes, tc_unsqueeze(c, limit, -1));
  return tc_count_nonzero(c, kept, tc_row_dims(kept), false);
}

static tc_tensor *solution_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  tc_tensor *a = tc_saved_tensor(c, node, 0);
  tc_tensor *p = pseudoinverse(c, a, tc_saved_tensor(c, node, 2), tc_saved_tensor(c, node, 3));
  if (input == 1) return tc_matmul(c, tc_mT(c, p), g[0]);
  return through_inverse(c, a, p, tc_matmul(c, g[0], tc_mT(c, tc_saved_tensor(c, node, 1))));
}

static tc_tensor *record_solution(tc_call *c, tc_tensor *x, tc_tensor *a, const inverse *p, tc_tensor *b) {
  tc_recipe recipe = {.gradient = solution_gradient, TC_INPUTS(a, b), TC_SAVE(a, b, p->left, p->right)};
  return tc_record(c, tc_alias(c, x), &recipe);
}

/* Applying the factors in turn leaves a far smaller residual than applying their product would. */
static tc_tensor *solution(tc_call *c, tc_tensor *a, const inverse *p, tc_tensor *b) {
  return record_solution(c, tc_matmul(c, p->left, tc_matmul(c, p->right, tc_alias(c, b))), a, p, b);
}

/* r^-1 b, or that of r's transpose, for a column-major upper triangle. A singular one gives infinities. */
static tc_tensor *substitute(tc_call *c, tc_tensor *r, tc_tensor *b, bool transposed) {
  tc_linalg_job job = {.routine = TC_TRIANGULAR_SOLVE, .upper = true, .transposed = transposed};
  return tc_run_solver(c, job, r, NULL, b);
}

static tc_tensor *by_rows(tc_call *c, tc_tensor *t) { return t ? tc_packed(c, t, t->dtype, t->device) : NULL; }

static tc_tensor *frobenius(tc_call *c, tc_tensor *t) { return tc_norm(c, t, 2, tc_matrix_dims(t), true); }

/* A bound on the largest singular value, as a share of the Frobenius norm: that of the 8-norm of the values. */
static tc_tensor *spectral_share(tc_call *c, tc_tensor *t) {
  tc_tensor *unit = TC_APPLY(c, div, t, frobenius(c, t)), *gram = tc_matmul(c, tc_mT(c, unit), unit);
  return TC_APPLY(c, sqrt, TC_APPLY(c, sqrt, frobenius(c, tc_matmul(c, gram, gram))));
}

static bool all_below(tc_call *c, tc_tensor *t, double limit) {
  tc_tensor *all = tc_all(c, TC_APPLY(c, lt, t, tc_float(c, limit)), TC_ALL_DIMS, false);
  return all && tc_truth(c, all);
}

/* Whether the condition numbers are so far from the cutoff that the SVD would keep every value. */
static bool has_full_rank(tc_call *c, tc_tensor *r, tc_tensor *r_inverse, double cutoff) {
  double limit = 0.75 / fmax(cutoff, tc_epsilon(r->dtype) * (double)tc_width(r));
  tc_tensor *bound = TC_APPLY(c, mul, frobenius(c, r), frobenius(c, r_inverse));
  if (all_below(c, bound, limit)) return true;
  if (!all_below(c, bound, limit * (double)tc_width(r))) return false;
  bound = TC_APPLY(c, mul, bound, TC_APPLY(c, mul, spectral_share(c, r), spectral_share(c, r_inverse)));
  return all_below(c, bound, limit);
}

/* The first n rows of the R of t's QR factorization. A very tall matrix is reduced in blocks that fit the cache, which
   threads share, and then their triangles are. */
static tc_tensor *upper_rows(tc_call *c, tc_tensor *t, int64_t n) {
  enum { BLOCK_ELEMENTS = 1 << 15 };
  if (!t) return NULL;
  int64_t width = tc_width(t), rows = tc_int_max(8 * n, BLOCK_ELEMENTS / width), blocks = tc_height(t) / rows;
  if (t->ndim == 2 && blocks > 1) {
    tc_tensor *stack = tc_reshape(c, tc_narrow(c, t, 0, 0, blocks * rows), &(tc_ints){3, {blocks, rows, width}});
    tc_tensor *parts[] = {tc_flatten(c, upper_rows(c, stack, n), 0, 1),
                          tc_narrow(c, t, 0, blocks * rows, tc_height(t) - blocks * rows)};
    return c->failed ? NULL : upper_rows(c, tc_cat(c, 2, parts, 0), n);
  }
  tc_tensor *qr[2];
  return tc_qr(c, t, TC_QR_R_ONLY, qr) ? tc_narrow(c, qr[1], -2, 0, n) : NULL;
}

static bool has_same_batch(const tc_tensor *a, const tc_tensor *b) {
  return a->ndim == b->ndim && !memcmp(a->shape, b->shape, (size_t)(a->ndim - 2) * sizeof *a->shape);
}

/* By QR, which takes a fraction of the SVD's time. Gives NULL, with no failure, unless the rank is surely full. The R
   of a with b beside it holds Q^T b, so Q is formed only for a gradient, a wide matrix or many right-hand sides. */
static tc_tensor *solution_by_qr(tc_call *c, tc_tensor *a, tc_tensor *b, tc_cutoff cutoff) {
  bool is_wide = tc_height(a) < tc_width(a), is_recorded = tc_is_recorded(c, a) || tc_is_recorded(c, b);
  int64_t n = is_wide ? tc_height(a) : tc_width(a);
  tc_tensor *qr[2] = {0}, *plain[] = {tc_alias(c, a), tc_alias(c, b)}, *projected = NULL;
  if (c->failed) return NULL;
  if (!is_wide && !is_recorded && tc_width(b) <= n && has_same_batch(a, b)) {
    tc_tensor *both = upper_rows(c, tc_cat(c, 2, plain, -1), n);
    qr[1] = tc_narrow(c, both, -1, 0, n);
    projected = tc_narrow(c, both, -1, n, tc_width(b));
  } else if (!tc_qr(c, is_wide ? tc_mT(c, plain[0]) : plain[0], TC_QR_REDUCED, qr)) {
    return NULL;
  }
  tc_tensor *r = tc_by_columns(c, qr[1]), *r_inverse = substitute(c, r, tc_identity_for(c, r, n), false);
  if (!r_inverse || !has_full_rank(c, r, r_inverse, relative_cutoff(a, cutoff))) return NULL;
  if (projected) return by_rows(c, substitute(c, r, projected, false));
  if (is_wide) {
    inverse p = {.left = qr[0], .right = tc_mT(c, r_inverse)};
    return record_solution(c, tc_matmul(c, p.left, substitute(c, r, plain[1], true)), a, &p, b);
  }
  inverse p = {.left = r_inverse, .right = tc_mT(c, qr[0])};
  return record_solution(c, by_rows(c, substitute(c, r, tc_matmul(c, p.right, plain[1]), false)), a, &p, b);
}

static tc_tensor *residuals(tc_call *c, tc_tensor *a, tc_tensor *x, tc_tensor *b) {
  tc_tensor *squares = TC_APPLY(c, square, TC_APPLY(c, sub, tc_matmul(c, a, x), b));
  return tc_sum(c, squares, tc_row_dims(squares) >> 1, false, TC_NO_DTYPE);
}

static tc_tensor *nothing(tc_call *c, tc_dtype dtype, tc_device device) {
  return tc_empty(c, 1, &(int64_t){0}, dtype, device);
}

bool tc_lstsq(tc_call *c, tc_tensor *a, tc_tensor *b, tc_cutoff cutoff, tc_driver driver, tc_tensor *results[4]) {
  if (!b || !tc_check_matrix(c, a)) return false;
  bool vectors = tc_holds_vectors(a, b);
  if (vectors) b = tc_unsqueeze(c, b, -1);
  if (!tc_check_system(c, a, b, true)) return false;
  bool gives_values = driver == TC_GELSD || driver == TC_GELSS;
  bool tries_qr = a->device == TC_CPU && a->numel && b->numel && !gives_values && cutoff.absolute == 0;
  tc_scope scope = tc_scope_open(c);
  tc_tensor *x = tc_scope_close(c, scope, tries_qr ? solution_by_qr(c, a, b, cutoff) : NULL);
  inverse p = {0};
  if (x)
    p.kept = tc_filled(c, tc_new_vectors(c, a, tc_int_min(tc_height(a), tc_width(a)), TC_BOOL), tc_boolean(true));
  else if (!c->failed && invert(c, a, cutoff, false, &p))
    x = solution(c, a, &p, b);
  if (c->failed) return false;
  bool gives_residuals = tc_height(a) > tc_width(a) && driver != TC_GELSY;
  if (gives_residuals && gives_values) {
    tc_tensor *full_rank = tc_all(c, p.kept, TC_ALL_DIMS, false);
    gives_residuals = full_rank && tc_truth(c, full_rank);
  }
  results[0] = vectors ? tc_squeeze(c, x, &(tc_ints){1, {-1}}) : x;
  results[1] = gives_residuals ? residuals(c, a, x, b) : nothing(c, a->dtype, a->device);
  results[2] =
      driver == TC_GELS ? nothing(c, TC_INT64, a->device) : tc_sum(c, p.kept, tc_row_dims(p.kept), false, TC_INT64);
  results[3] = gives_values ? p.values : nothing(c, a->dtype, a->device);
  return !c->failed;
}
