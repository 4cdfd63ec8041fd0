/* Products along a dimension and of many matrices, and linear equations whose unknowns have several dimensions. */
#include "ops/basic/complex_parts.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/linalg/lapack.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/dimension_views.h"

#include <inttypes.h>

tc_tensor *tc_vecdot(tc_call *c, tc_tensor *a, tc_tensor *b, int64_t dim) {
  a = tc_conj(c, a);
  if (!a || !b || !(tc_is_complex(a->dtype) || tc_check_float(c, a)) || !tc_check_same_dtype(c, a->dtype, b->dtype))
    return NULL;
  if (a->ndim == 1 && tc_same_shape(a, b)) return tc_wrap_dim(c, dim, 1) < 0 ? NULL : tc_matmul(c, a, b);
  tc_tensor *products = TC_APPLY_WIDE(c, mul, a, b);
  int d = products ? tc_wrap_dim(c, dim, products->ndim) : -1;
  return d < 0 ? NULL : tc_cast(c, tc_sum(c, products, 1 << d, false, TC_NO_DTYPE), a->dtype);
}

/* The cheapest way to multiply some neighbouring factors: its multiplications, and the last factor of its left part. */
typedef struct grouping {
  double cost;
  int split;
} grouping;

typedef struct chain {
  int count;
  tc_tensor *const *factors;
  grouping *best; /* of factors i to j, at i * count + j */
} chain;

static grouping *best_of(const chain *s, int first, int last) { return &s->best[(int64_t)first * s->count + last]; }

/* The rows of factor i, or past the end the columns of the last. A vector at either end has one. */
static double side(const chain *s, int i) {
  const tc_tensor *t = s->factors[i < s->count ? i : i - 1];
  return t->ndim == 1 && (i == 0 || i == s->count) ? 1 : (double)t->shape[i == s->count];
}

static void find_groupings(const chain *s) {
  for (int first = s->count - 1; first >= 0; first--) {
    *best_of(s, first, first) = (grouping){0, first};
    for (int last = first + 1; last < s->count; last++)
      for (int split = first; split < last; split++) {
        double cost = best_of(s, first, split)->cost + best_of(s, split + 1, last)->cost +
                      side(s, first) * side(s, split + 1) * side(s, last + 1);
        if (split == first || cost < best_of(s, first, last)->cost) *best_of(s, first, last) = (grouping){cost, split};
      }
  }
}

static tc_tensor *product_of(tc_call *c, const chain *s, int first, int last) {
  if (first == last) return s->count > 2 ? tc_widen(c, s->factors[first]) : s->factors[first];
  tc_scope scope = tc_scope_open(c);
  int split = best_of(s, first, last)->split;
  return tc_scope_close(c, scope, tc_matmul(c, product_of(c, s, first, split), product_of(c, s, split + 1, last)));
}

tc_tensor *tc_multi_dot(tc_call *c, int count, tc_tensor *const *factors) {
  enum { LONGEST_CHAIN = 1000 }; /* the search is cubic, and the product recursive */
  if (count < 2 || count > LONGEST_CHAIN) return tc_fail(c, "needs from 2 to %d tensors, not %d", LONGEST_CHAIN, count);
  for (int i = 0; i < count; i++) {
    const tc_tensor *t = factors[i], *before = i ? factors[i - 1] : NULL;
    if (t->ndim != 2 && (t->ndim != 1 || (i > 0 && i < count - 1)))
      return tc_fail(c, "needs matrices, or a vector at either end, but tensor %d has shape %s", i + 1,
                     tc_shape_text(t).s);
    if (before && before->shape[before->ndim - 1] != t->shape[0])
      return tc_fail(c, "the shapes of tensors %d and %d, %s and %s, do not fit", i, i + 1, tc_shape_text(before).s,
                     tc_shape_text(t).s);
    if (!tc_check_same_dtype(c, factors[0]->dtype, t->dtype)) return NULL;
  }
  chain s = {count, factors, tc_workspace(c, TC_CPU, (size_t)count * (size_t)count * sizeof(grouping))};
  if (!s.best) return NULL;
  find_groupings(&s);
  return tc_cast(c, product_of(c, &s, 0, count - 1), factors[0]->dtype);
}

/* a as a matrix whose rows are its first `split` dimensions. */
static tc_tensor *as_square(tc_call *c, tc_tensor *a, int split) {
  int64_t rows = tc_count_elements(c, split, a->shape),
          columns = tc_count_elements(c, a->ndim - split, a->shape + split);
  if (rows == columns) return tc_reshape(c, a, &(tc_ints){2, {rows, columns}});
  return tc_fail(
      c, "the first %d dimensions of shape %s must have as many elements as the rest (%" PRId64 " ~= %" PRId64 ")",
      split, tc_shape_text(a).s, rows, columns);
}

/* a's shape from dimension `first` on, and then round to its start, for `count` dimensions. */
static tc_ints rotated_shape(const tc_tensor *a, int first, int count) {
  tc_ints shape = {.count = count};
  for (int d = 0; d < count; d++) shape.at[d] = a->shape[(first + d) % a->ndim];
  return shape;
}

tc_tensor *tc_tensorinv(tc_call *c, tc_tensor *a, int64_t split) {
  if (split < 1 || split > a->ndim)
    return tc_fail(c, "ind must be from 1 to the %d dimensions of the tensor, not %" PRId64, a->ndim, split);
  tc_ints shape = rotated_shape(a, (int)split, a->ndim);
  return tc_reshape(c, tc_inv(c, as_square(c, a, (int)split), NULL), &shape);
}

tc_tensor *tc_tensorsolve(tc_call *c, tc_tensor *a, tc_tensor *b, const tc_ints *moved) {
  tc_ints ends = {.count = moved->count};
  for (int i = 0; i < ends.count; i++) ends.at[i] = i - ends.count;
  if (moved->count && !(a = tc_movedim(c, a, moved, &ends))) return NULL;
  if (b->ndim > a->ndim)
    return tc_fail(c, "B has more dimensions than A: shapes %s and %s", tc_shape_text(b).s, tc_shape_text(a).s);
  tc_ints shape = rotated_shape(a, b->ndim, a->ndim - b->ndim);
  tc_tensor *x = tc_solve(c, as_square(c, a, b->ndim), tc_reshape(c, b, &(tc_ints){1, {b->numel}}), true, NULL);
  return tc_reshape(c, x, &shape);
}
