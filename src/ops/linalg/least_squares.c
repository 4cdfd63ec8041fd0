/* The pseudoinverse and least squares. Their gradients do not pass through the SVD's, which fails at equal values. */
#include "ops/basic/arithmetic.h"
#include "ops/basic/compare.h"
#include "ops/basic/elementwise.h"
#include "ops/grad/record.h"
#include "ops/linalg/lapack.h"
#include "ops/reduce/reduce.h"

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

static bool invert(tc_call *c, tc_tensor *a, tc_cutoff cutoff, bool symmetric, inverse *p) {
  tc_tensor *parts[3];
  if (!decompose(c, tc_alias(c, a), symmetric, parts)) return false;
  if (cutoff.relative < 0) cutoff.relative = tc_epsilon(a->dtype) * fmax((double)tc_height(a), (double)tc_width(a));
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

static tc_tensor *solution_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  tc_tensor *a = tc_saved_tensor(c, node, 0);
  tc_tensor *p = pseudoinverse(c, a, tc_saved_tensor(c, node, 2), tc_saved_tensor(c, node, 3));
  if (input == 1) return tc_matmul(c, tc_mT(c, p), g[0]);
  return through_inverse(c, a, p, tc_matmul(c, g[0], tc_mT(c, tc_saved_tensor(c, node, 1))));
}

/* Applying the factors in turn leaves a far smaller residual than applying their product would. */
static tc_tensor *solution(tc_call *c, tc_tensor *a, const inverse *p, tc_tensor *b) {
  tc_tensor *x = tc_alias(c, tc_matmul(c, p->left, tc_matmul(c, p->right, tc_alias(c, b))));
  return tc_record(c, x,
                   &(tc_recipe){.gradient = solution_gradient, TC_INPUTS(a, b), TC_SAVE(a, b, p->left, p->right)});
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
  inverse p;
  if (!tc_check_system(c, a, b, true) || !invert(c, a, cutoff, false, &p)) return false;
  tc_tensor *x = solution(c, a, &p, b);
  bool gives_values = driver == TC_GELSD || driver == TC_GELSS;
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
