/* The LU factorization as a result of its own: its factors, its permutation, and solving with them. */
#include "backend/compute.h"
#include "ops/basic/arithmetic.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/index/gather.h"
#include "ops/index/sort.h"
#include "ops/linalg/lapack.h"
#include "ops/shape/diagonal.h"
#include "ops/shape/join.h"

static int64_t depth_of(const tc_tensor *t) { return tc_int_min(tc_height(t), tc_width(t)); }

/* A GPU reports a bad pivot only at the next wait, so until then it must be harmless. */
static tc_tensor *checked_pivots(tc_call *c, const tc_tensor *lu, tc_tensor *pivots) {
  tc_ints shape = tc_batch_of(lu);
  shape.at[shape.count++] = depth_of(lu);
  if (pivots->dtype != TC_INT32 || !tc_has_shape(pivots, shape.count, shape.at))
    return tc_fail(c, "the pivots must be int32 of shape %s, as lu_factor gives them, not %s of shape %s",
                   tc_sizes_text(shape.count, shape.at).s, tc_dtype_name(pivots->dtype), tc_shape_text(pivots).s);
  if (!tc_check_same_device(c, lu->device, pivots->device)) return NULL;
  if (pivots->numel == 0) return pivots;
  if (!tc_check(c, pivots, TC_LABEL, tc_height(lu))) return NULL;
  return tc_contiguous(c, tc_clamp(c, pivots, tc_int(c, 1), tc_int(c, tc_height(lu)), false));
}

static tc_tensor *every_other_row(tc_call *c, tc_tensor *t, int64_t first, int64_t count) {
  tc_box box;
  tc_whole_box(&box, t);
  box.dim[t->ndim - 2].start = first;
  box.dim[t->ndim - 2].length = count;
  box.dim[t->ndim - 2].step = 2;
  return tc_slice(c, t, &box);
}

/* `orders` has a column of rows for each vector of pivots. Both are on the host. */
static tc_tensor *exchanged(tc_tensor *orders, const tc_tensor *pivots) {
  if (!orders || !pivots) return NULL;
  int64_t *rows = (int64_t *)tc_data(orders), depth = pivots->shape[pivots->ndim - 1];
  for (const int *p = (const int *)tc_data(pivots), *end = p + pivots->numel; p < end; rows += tc_height(orders))
    for (int64_t i = 0; i < depth; i++, p++) {
      int64_t row = rows[i];
      rows[i] = rows[*p - 1];
      rows[*p - 1] = row;
    }
  return orders;
}

/* Which row of the matrix each row of L U is, as a column. On a GPU each exchange is written out as a permutation, and
   neighbours are composed until one is left, so the number of launches grows only as a logarithm. */
static tc_tensor *row_order(tc_call *c, tc_tensor *pivots, int64_t height) {
  if (!pivots) return NULL;
  tc_tensor *rows = tc_positions(c, height, pivots->device), *from = tc_unsqueeze(c, pivots, -1);
  if (c->failed) return NULL;
  tc_ints shape = tc_with_matrix(tc_batch_of(from), height, 1);
  tc_tensor *unmoved = tc_expand(c, tc_unsqueeze(c, rows, -1), &shape);
  if (pivots->numel == 0) return unmoved;
  if (pivots->device == TC_CPU) return exchanged(tc_contiguous_copy(c, unmoved), tc_contiguous(c, pivots));
  tc_tensor *to = tc_unsqueeze(c, tc_narrow(c, rows, 0, 0, tc_height(from)), -1);
  tc_tensor *orders = tc_where(c, TC_APPLY(c, eq, rows, to), from, tc_where(c, TC_APPLY(c, eq, rows, from), to, rows));
  while (orders && tc_height(orders) > 1) {
    int64_t pairs = tc_height(orders) / 2;
    tc_tensor *parts[] = {tc_gather(c, every_other_row(c, orders, 0, pairs), -1, every_other_row(c, orders, 1, pairs)),
                          tc_narrow(c, orders, -2, -1, 1)};
    orders = c->failed ? NULL : tc_height(orders) % 2 ? tc_cat(c, 2, parts, -2) : parts[0];
  }
  return tc_mT(c, orders);
}

/* Row i of the result is row order[i] of t. Their batches broadcast. */
static tc_tensor *reordered(tc_call *c, tc_tensor *t, tc_tensor *order) {
  while (t && order && order->ndim < t->ndim) order = tc_unsqueeze(c, order, 0);
  return tc_take_along_dim(c, t, order, -2);
}

static tc_tensor *in_first_order(tc_call *c, tc_tensor *t, tc_tensor *order) {
  return reordered(c, t, tc_argsort(c, order, -2, false));
}

static tc_tensor *lower_part(tc_call *c, tc_tensor *t) {
  return tc_tril(c, tc_narrow(c, t, -1, 0, depth_of(t)), -1, false);
}

static tc_tensor *upper_part(tc_call *c, tc_tensor *t) {
  return tc_triu(c, tc_narrow(c, t, -2, 0, depth_of(t)), 0, false);
}

static tc_tensor *lower_factor(tc_call *c, tc_tensor *lu) {
  if (lu->numel == 0) return lower_part(c, lu);
  return TC_APPLY(c, add, lower_part(c, lu), tc_eye(c, tc_height(lu), depth_of(lu), lu->dtype, lu->device));
}

/* `whole`, with `square` added to its top left corner. */
static tc_tensor *plus_corner(tc_call *c, tc_tensor *whole, tc_tensor *square) {
  if (c->failed) return NULL;
  TC_APPLY_(c, add, tc_narrow(c, tc_narrow(c, whole, -1, 0, depth_of(whole)), -2, 0, depth_of(whole)), square);
  return c->failed ? NULL : whole;
}

static tc_tensor *lu_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  tc_tensor *lu = tc_saved_tensor(c, node, 0);
  if (!lu || lu->numel == 0) return g[0];
  int64_t depth = depth_of(lu);
  tc_tensor *corner = tc_narrow(c, tc_narrow(c, lu, -1, 0, depth), -2, 0, depth), *turned = tc_mT(c, corner);
  tc_tensor *gl = lower_part(c, g[0]), *gu = upper_part(c, g[0]), *x;
  tc_tensor *m =
      TC_APPLY(c, sub, tc_matmul(c, tc_mT(c, lower_factor(c, lu)), gl), tc_matmul(c, gu, tc_mT(c, upper_part(c, lu))));
  if (tc_height(lu) > depth) {
    x = plus_corner(c, tc_clone(c, gl),
                    tc_substitute(c, turned, TC_APPLY(c, neg, tc_triu(c, m, 0, false)), true, true));
    x = tc_mT(c, tc_substitute(c, corner, tc_mT(c, x), true, false));
  } else {
    x = tc_mT(c, tc_substitute(c, corner, tc_mT(c, tc_tril(c, m, -1, false)), true, false));
    x = tc_substitute(c, turned, plus_corner(c, tc_clone(c, gu), x), true, true);
  }
  return in_first_order(c, x, row_order(c, tc_saved_tensor(c, node, 1), tc_height(lu)));
}

bool tc_lu_factor(tc_call *c, tc_tensor *a, tc_tensor *results[2], tc_tensor **info) {
  if (!tc_check_matrix(c, a)) return false;
  tc_tensor *lu = results[0] = tc_by_columns(c, a), *pivots = results[1] = tc_new_vectors(c, a, depth_of(a), TC_INT32);
  tc_tensor *status =
      tc_run_linalg(c, (tc_linalg_job){.routine = TC_LU}, (tc_linalg_operands){.a = lu, .pivots = pivots});
  return tc_report_flagged(c, status, info, "is singular; lu_factor_ex and lu take such a matrix") &&
         tc_record(c, lu, &(tc_recipe){.gradient = lu_gradient, TC_INPUTS(a), TC_SAVE(lu, pivots)});
}

static tc_tensor *permutation(tc_call *c, const tc_tensor *lu, tc_tensor *pivots) {
  tc_tensor *order = row_order(c, checked_pivots(c, lu, pivots), tc_height(lu));
  tc_ints shape = tc_with_matrix(tc_batch_of(lu), tc_height(lu), tc_height(lu));
  tc_tensor *zeros = tc_zeros(c, shape.count, shape.at, lu->dtype, lu->device);
  return tc_scatter(c, zeros, -2, tc_mT(c, order), tc_int(c, 1), true);
}

bool tc_lu_unpack(tc_call *c, tc_tensor *lu, tc_tensor *pivots, bool wants_factors, bool wants_permutation,
                  tc_tensor *results[3]) {
  if (!pivots || !tc_check_matrix(c, lu)) return false;
  results[0] = wants_permutation ? permutation(c, lu, pivots) : NULL;
  results[1] = wants_factors ? lower_factor(c, lu) : NULL;
  results[2] = wants_factors ? upper_part(c, lu) : NULL;
  for (int i = 0; i < 3 && !c->failed; i++)
    if (!results[i]) results[i] = tc_empty(c, 1, &(int64_t){0}, lu->dtype, lu->device);
  return !c->failed;
}

/* Step by step, for the sake of the gradients. */
static tc_tensor *recorded_solution(tc_call *c, tc_tensor *lu, tc_tensor *pivots, tc_tensor *b, bool transposed) {
  tc_tensor *order = row_order(c, pivots, tc_height(lu));
  if (transposed) {
    lu = tc_mT(c, lu);
    return in_first_order(c, tc_substitute(c, lu, tc_substitute(c, lu, b, false, false), true, true), order);
  }
  while (b && b->ndim < lu->ndim) b = tc_unsqueeze(c, b, 0);
  return tc_substitute(c, lu, tc_substitute(c, lu, reordered(c, b, order), false, true), true, false);
}

tc_tensor *tc_lu_solve(tc_call *c, tc_tensor *lu, tc_tensor *pivots, tc_tensor *b, bool left, bool transposed) {
  if (!pivots || !tc_check_square(c, lu) || !tc_check_system(c, lu, b, left)) return NULL;
  if (!left) return tc_mT(c, tc_lu_solve(c, lu, pivots, tc_mT(c, b), true, !transposed));
  if (!(pivots = checked_pivots(c, lu, pivots))) return NULL;
  if (tc_is_recorded(c, lu) || tc_is_recorded(c, b)) return recorded_solution(c, lu, pivots, b, transposed);
  tc_tensor *other_way = tc_mT(c, lu), *stored = other_way && tc_is_contiguous(other_way) ? lu : tc_by_columns(c, lu);
  return tc_run_solver(c, (tc_linalg_job){.routine = TC_LU_SOLVE, .transposed = transposed}, stored, pivots, b);
}
