/* Eigenvalues of symmetric matrices, and singular values. */
#include "backend/compute.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/grad/record.h"
#include "ops/linalg/lapack.h"
#include "ops/shape/diagonal.h"

/* Item i of a batch that has no gaps, whose items have `ndim` dimensions. */
static tc_tensor *item_of(tc_call *c, const tc_tensor *t, int ndim, int64_t i) {
  if (!t) return NULL;
  const int64_t *shape = t->shape + t->ndim - ndim, length = ndim == 1 ? shape[0] : shape[0] * shape[1];
  return tc_alias_as(c, t, ndim, shape, t->stride + t->ndim - ndim, t->offset + i * length);
}

/* Gives the status of matrix i, run by itself from a fresh copy. */
static int run_alone(tc_call *c, tc_linalg_job job, tc_linalg_operands all, const tc_tensor *fresh, int64_t i) {
  tc_scope scope = tc_scope_open(c);
  tc_linalg_operands one = {.a = tc_copy_(c, item_of(c, all.a, 2, i), item_of(c, fresh, 2, i)),
                            .b = item_of(c, all.b, 2, i),
                            .vt = item_of(c, all.vt, 2, i),
                            .values = item_of(c, all.values, 1, i)};
  const tc_tensor *status = tc_on_host(c, tc_run_linalg(c, job, one));
  int result = status ? *(const int *)tc_data(status) : 1;
  tc_scope_close(c, scope, NULL);
  return result;
}

/* with.a starts as a copy of `source`. A GPU takes a batch of small matrices by Jacobi's method, which can run out of
   sweeps on an ill-conditioned one; a lone matrix gets a surer method, so each that fails is tried again alone. */
static bool converge(tc_call *c, tc_linalg_job job, tc_linalg_operands with, tc_tensor *source) {
  tc_tensor *status = tc_on_host(c, tc_run_linalg(c, job, with)), *fresh = NULL;
  for (int64_t i = 0; status && status->numel > 1 && i < status->numel && !c->failed; i++) {
    int *failed = (int *)tc_data(status) + i;
    if (*failed && !fresh) fresh = tc_by_columns(c, source);
    if (*failed && (*failed = run_alone(c, job, with, fresh, i))) break;
  }
  return !c->failed && tc_refuse_flagged(c, status, "made the iteration fail to converge");
}

static tc_tensor *as_row(tc_call *c, tc_tensor *values) { return tc_unsqueeze(c, values, -2); }
static tc_tensor *as_column(tc_call *c, tc_tensor *values) { return tc_unsqueeze(c, values, -1); }

/* values[j] - values[i] at [i, j], with 1 on the diagonal, where there is nothing to divide. */
static tc_tensor *gaps(tc_call *c, tc_tensor *values) {
  if (!values) return NULL;
  return TC_APPLY(c, add, TC_APPLY(c, sub, as_row(c, values), as_column(c, values)),
                  tc_identity_for(c, values, values->shape[values->ndim - 1]));
}

/* basis^T g - g^T basis: the part of a gradient of orthonormal columns that rotates them among themselves. */
static tc_tensor *skew_of(tc_call *c, tc_tensor *basis, tc_tensor *g) {
  tc_tensor *x = tc_matmul(c, tc_mT(c, basis), g);
  return TC_APPLY(c, sub, x, tc_mT(c, x));
}

/* Either may be NULL for none. */
static tc_tensor *plus(tc_call *c, tc_tensor *a, tc_tensor *b) { return a && b ? TC_APPLY(c, add, a, b) : a ? a : b; }

static tc_tensor *eigh_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  tc_tensor *values = tc_saved_tensor(c, node, 0), *vectors = tc_saved_tensor(c, node, 1);
  tc_tensor *middle = g[0] ? tc_diag_embed(c, g[0], 0) : NULL;
  tc_tensor *skew = g[1] ? skew_of(c, vectors, g[1]) : NULL;
  if (skew) middle = plus(c, middle, TC_APPLY(c, div, skew, TC_APPLY(c, mul, gaps(c, values), tc_int(c, 2))));
  return tc_matmul(c, tc_matmul(c, vectors, middle), tc_mT(c, vectors));
}

bool tc_eigh(tc_call *c, tc_tensor *a, bool upper, tc_tensor *results[2]) {
  if (!tc_check_square(c, a)) return false;
  results[0] = tc_new_vectors(c, a, tc_height(a), a->dtype);
  tc_tensor *lower = upper ? tc_mT(c, a) : a;
  results[1] = tc_tril(c, tc_by_columns(c, lower), 0, true);
  return tc_check_finite_matrices(c, results[1]) &&
         converge(c, (tc_linalg_job){.routine = TC_EIGH}, (tc_linalg_operands){.a = results[1], .values = results[0]},
                  lower) &&
         tc_record_many(c, 2, results,
                        &(tc_recipe){.gradient = eigh_gradient, TC_INPUTS(a), TC_SAVE(results[0], results[1])});
}

tc_tensor *tc_eigvalsh(tc_call *c, tc_tensor *a, bool upper) {
  tc_tensor *parts[2];
  if (!tc_check_square(c, a)) return NULL;
  if (tc_is_recorded(c, a)) return tc_eigh(c, a, upper, parts) ? parts[0] : NULL;
  tc_tensor *lower = upper ? tc_mT(c, a) : a;
  tc_linalg_operands with = {.a = tc_tril(c, tc_by_columns(c, lower), 0, true),
                             .values = tc_new_vectors(c, a, tc_height(a), a->dtype)};
  tc_linalg_job job = {.routine = TC_EIGH, .values_only = true};
  return tc_check_finite_matrices(c, with.a) && converge(c, job, with, lower) ? with.values : NULL;
}

/* The columns of a full U beyond the first n are any basis of what is left, so their gradient is ignored. */
static tc_tensor *tall_svd_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  tc_tensor *u = tc_saved_tensor(c, node, 0), *s = tc_saved_tensor(c, node, 1), *vt = tc_saved_tensor(c, node, 2);
  if (c->failed) return NULL;
  int64_t n = tc_height(vt);
  bool is_tall = tc_height(u) > n;
  tc_tensor *gu = tc_narrow(c, g[0], -1, 0, n);
  u = tc_narrow(c, u, -1, 0, n);
  tc_tensor *skews = plus(c, gu ? TC_APPLY(c, mul, skew_of(c, u, gu), as_row(c, s)) : NULL,
                          g[2] ? TC_APPLY(c, mul, skew_of(c, tc_mT(c, vt), tc_mT(c, g[2])), as_column(c, s)) : NULL);
  tc_tensor *middle = plus(c, g[1] ? tc_diag_embed(c, g[1], 0) : NULL,
                           skews ? TC_APPLY(c, div, skews, gaps(c, TC_APPLY(c, square, s))) : NULL);
  tc_tensor *left = tc_matmul(c, u, middle);
  if (gu && is_tall) {
    tc_tensor *outside = TC_APPLY(c, sub, gu, tc_matmul(c, u, tc_matmul(c, tc_mT(c, u), gu)));
    left = TC_APPLY(c, add, left, TC_APPLY(c, div, outside, as_row(c, s)));
  }
  return tc_matmul(c, left, vt);
}

/* Nothing is recorded. */
static bool square_svd(tc_call *c, tc_tensor *a, tc_tensor *results[3]) {
  int64_t n = tc_height(a);
  tc_linalg_operands with = {.a = tc_by_columns(c, a)};
  results[0] = with.b = tc_new_matrices(c, a, n, n);
  results[1] = with.values = tc_new_vectors(c, a, n, a->dtype);
  results[2] = with.vt = tc_new_matrices(c, a, n, n);
  return tc_check_finite_matrices(c, with.a) && converge(c, (tc_linalg_job){.routine = TC_SVD}, with, a);
}

/* By way of QR, which is faster for all but nearly square matrices, and leaves a GPU's batched routine a small one.
   A NaN or an infinity in a matrix reaches its R. Nothing is recorded. */
static bool svd_by_qr(tc_call *c, tc_tensor *a, bool full, tc_tensor *results[3]) {
  tc_tensor *qr[2];
  int64_t n = tc_width(a);
  if (!tc_qr(c, tc_alias(c, a), full ? TC_QR_COMPLETE : TC_QR_REDUCED, qr)) return false;
  tc_tensor *r = tc_narrow(c, qr[1], -2, 0, n), *first = tc_narrow(c, qr[0], -1, 0, n);
  if (!r || !square_svd(c, r, results)) return false;
  tc_tensor *u = tc_matmul(c, first, results[0]);
  results[0] = tc_alias(c, !full ? u : tc_copy_(c, first, u) ? qr[0] : NULL);
  return results[0];
}

static bool tall_svd(tc_call *c, tc_tensor *a, bool full, tc_tensor *results[3]) {
  if (!a || !(tc_height(a) == tc_width(a) ? square_svd(c, a, results) : svd_by_qr(c, a, full, results))) return false;
  tc_recipe recipe = {.gradient = tall_svd_gradient, TC_INPUTS(a), TC_SAVE(results[0], results[1], results[2])};
  return tc_record_many(c, 3, results, &recipe);
}

bool tc_svd(tc_call *c, tc_tensor *a, bool full, tc_tensor *results[3]) {
  if (!tc_check_matrix(c, a)) return false;
  if (tc_height(a) >= tc_width(a)) return tall_svd(c, a, full, results);
  tc_tensor *transposed[3];
  if (!tall_svd(c, tc_mT(c, a), full, transposed)) return false;
  results[0] = tc_mT(c, transposed[2]);
  results[1] = transposed[1];
  results[2] = tc_mT(c, transposed[0]);
  return !c->failed;
}

tc_tensor *tc_singular_values(tc_call *c, tc_tensor *a) {
  enum { FEW = 16 }; /* up to so many, the vectors cost little, and a batch has faster kernels that give them */
  tc_tensor *parts[3];
  if (!tc_check_matrix(c, a)) return NULL;
  int64_t n = tc_int_min(tc_height(a), tc_width(a));
  if (a->device != TC_CPU || n <= FEW || tc_is_recorded(c, a)) return tc_svd(c, a, false, parts) ? parts[1] : NULL;
  if (tc_height(a) != tc_width(a)) {
    if (!tc_qr(c, tc_height(a) == n ? tc_mT(c, a) : a, TC_QR_R_ONLY, parts)) return NULL;
    a = parts[1];
  }
  tc_linalg_operands with = {.a = tc_by_columns(c, a), .values = tc_new_vectors(c, a, n, a->dtype)};
  return tc_check_finite_matrices(c, with.a) && converge(c, (tc_linalg_job){.routine = TC_SVD}, with, a) ? with.values
                                                                                                         : NULL;
}
