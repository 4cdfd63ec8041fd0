/* einsum, composed from sums, diagonals and matrix products.
   Each term is simplified by itself, then terms are multiplied in pairs until one is left. A simplified term has no
   repeated label, no dimension of size 1, and no label that only it needs. */
#include "ops/linalg/einsum.h"

#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/linalg/einsum_equation.h"
#include "ops/linalg/matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/diagonal.h"

#include <math.h>

/* The best pair is looked for among this many terms, which keeps the search linear in their number. */
enum { MAX_COMPARED = 12 };

typedef struct contraction {
  tc_equation e;
  int holders[TC_LABEL_COUNT]; /* how many terms have the label, and one more if the result has it */
  bool widens;                 /* each step gives float32 for halves */
} contraction;

static void append(tc_labels *labels, int label) { labels->at[labels->count++] = (uint8_t)label; }

static tc_labels without(const tc_labels *labels, int dims) {
  tc_labels rest = {0};
  for (int d = 0; d < labels->count; d++)
    if (!(dims >> d & 1)) append(&rest, labels->at[d]);
  return rest;
}

static void count_holder(contraction *s, const tc_labels *labels, int change) {
  for (int d = 0; d < labels->count; d++) s->holders[labels->at[d]] += change;
}

static void drop_ones(tc_call *c, tc_term *t) {
  int ones = 0;
  for (int d = 0; d < t->labels.count; d++) ones |= (t->tensor->shape[d] == 1) << d;
  if (ones) *t = (tc_term){tc_squeeze(c, t->tensor, NULL), without(&t->labels, ones)};
}

static void take_diagonals(tc_call *c, tc_term *t) {
  for (int d = 1; d < t->labels.count; d++) {
    int label = t->labels.at[d], first = tc_find_label(&t->labels, label);
    if (first == d) continue;
    *t = (tc_term){tc_diagonal(c, t->tensor, 0, first, d), without(&t->labels, 1 << first | 1 << d)};
    append(&t->labels, label);
    d = 0;
  }
}

static int own_dims(const contraction *s, const tc_term *t) {
  int own = 0;
  for (int d = 0; d < t->labels.count; d++) own |= (s->holders[t->labels.at[d]] == 1) << d;
  return own;
}

/* Beside other terms the sum keeps its dtype, which a product needs. */
static void sum_own_labels(tc_call *c, const contraction *s, tc_term *t) {
  int own = own_dims(s, t);
  if (!own || !t->tensor) return;
  tc_dtype dtype = s->e.count > 1 && t->tensor->dtype != TC_BOOL ? t->tensor->dtype : TC_NO_DTYPE;
  if (s->widens && tc_is_float(t->tensor->dtype)) dtype = tc_compute_dtype(t->tensor->dtype);
  *t = (tc_term){tc_sum(c, t->tensor, own, false, dtype), without(&t->labels, own)};
}

/* The term with its dimensions in the order of `labels`, and a size of 1 for each that it lacks. */
static tc_tensor *aligned(tc_call *c, const contraction *s, const tc_term *t, const tc_labels *labels) {
  tc_ints order = {0}, shape = {0};
  bool moves = false;
  for (int d = 0; d < labels->count; d++) {
    int from = tc_find_label(&t->labels, labels->at[d]);
    shape.at[shape.count++] = from < 0 ? 1 : s->e.size[labels->at[d]];
    moves |= from >= 0 && from != order.count;
    if (from >= 0) order.at[order.count++] = from;
  }
  tc_tensor *ordered = moves ? tc_permute(c, t->tensor, &order) : t->tensor;
  return order.count == shape.count ? ordered : tc_view(c, ordered, &shape);
}

/* The labels of two terms, by the part that they play in a batch of matrix products. */
typedef struct roles {
  tc_labels batch, rows, inner, columns;
} roles;

static roles roles_of(const contraction *s, const tc_term *a, const tc_term *b) {
  roles r = {0};
  for (int d = 0; d < a->labels.count; d++) {
    int label = a->labels.at[d];
    tc_labels *if_shared = s->holders[label] > 2 ? &r.batch : &r.inner;
    append(tc_find_label(&b->labels, label) < 0 ? &r.rows : if_shared, label);
  }
  for (int d = 0; d < b->labels.count; d++)
    if (tc_find_label(&a->labels, b->labels.at[d]) < 0) append(&r.columns, b->labels.at[d]);
  return r;
}

static tc_labels joined(tc_labels all, const tc_labels *second, const tc_labels *third) {
  for (int d = 0; d < second->count; d++) append(&all, second->at[d]);
  for (int d = 0; d < third->count; d++) append(&all, third->at[d]);
  return all;
}

static tc_ints sizes_of(const contraction *s, const tc_labels *labels) {
  tc_ints sizes = {.count = labels->count};
  for (int d = 0; d < labels->count; d++) sizes.at[d] = s->e.size[labels->at[d]];
  return sizes;
}

/* Of labels that one term has, so it cannot overflow. */
static int64_t volume(const contraction *s, const tc_labels *labels) {
  int64_t count = 1;
  for (int d = 0; d < labels->count; d++) count *= s->e.size[labels->at[d]];
  return count;
}

static tc_tensor *as_matrices(tc_call *c, const contraction *s, const tc_term *t, const tc_labels *batch,
                              const tc_labels *rows, const tc_labels *columns) {
  tc_labels order = joined(*batch, rows, columns);
  tc_ints shape = {3, {volume(s, batch), volume(s, rows), volume(s, columns)}};
  return tc_reshape(c, aligned(c, s, t, &order), &shape);
}

static bool is_dense_along(const tc_term *t, int label) {
  return t->tensor->stride[tc_find_label(&t->labels, label)] == 1;
}

/* Whether the CPU can multiply the terms' rows where they lie. Its gradient for such products is slower than that of
   elements. */
static bool has_dense_dots(const tc_call *c, const roles *r, const tc_term *a, const tc_term *b) {
  return a->tensor->device == TC_CPU && b->tensor->device == TC_CPU && a->tensor->dtype == b->tensor->dtype &&
         a->tensor->dtype != TC_BOOL && !tc_is_recorded(c, a->tensor) && !tc_is_recorded(c, b->tensor) &&
         r->inner.count == 1 && is_dense_along(a, r->inner.at[0]) && is_dense_along(b, r->inner.at[0]);
}

/* Other batches of dot products are faster as one product of elements and one sum, but halves would round in between.
 */
static bool is_elementwise(const tc_call *c, const contraction *s, const roles *r, const tc_term *left,
                           const tc_term *right) {
  if (has_dense_dots(c, r, left, right)) return false;
  const tc_tensor *a = left->tensor, *b = right->tensor;
  bool keeps_digits = s->widens || (a->dtype == b->dtype && tc_compute_dtype(a->dtype) == a->dtype);
  return r->inner.count == 0 || (r->batch.count && !r->rows.count && !r->columns.count && keeps_digits);
}

static tc_term multiply(tc_call *c, const contraction *s, const tc_term *a, const tc_term *b) {
  roles r = roles_of(s, a, b);
  if (!tc_check_ndim(c, r.batch.count + r.rows.count + r.columns.count)) return (tc_term){0};
  tc_labels labels = joined(r.batch, &r.rows, &r.columns);
  if (is_elementwise(c, s, &r, a, b)) {
    tc_labels all = joined(labels, &r.inner, &(tc_labels){0});
    tc_tensor *left = aligned(c, s, a, &all), *right = aligned(c, s, b, &all);
    tc_tensor *y = TC_APPLY(c, mul, s->widens ? tc_widen(c, left) : left, s->widens ? tc_widen(c, right) : right);
    int inner = (1 << all.count) - (1 << labels.count);
    return (tc_term){inner && y ? tc_sum(c, y, inner, false, y->dtype) : y, labels};
  }
  tc_tensor *y = (s->widens ? tc_wide_bmm : tc_bmm)(c, as_matrices(c, s, a, &r.batch, &r.rows, &r.inner),
                                                    as_matrices(c, s, b, &r.batch, &r.inner, &r.columns));
  tc_ints shape = sizes_of(s, &labels);
  return (tc_term){tc_view(c, y, &shape), labels};
}

/* By how many elements the terms grow when these two are multiplied. */
static double growth(const contraction *s, const tc_term *a, const tc_term *b) {
  roles r = roles_of(s, a, b);
  if (r.batch.count + r.rows.count + r.columns.count > TC_MAX_DIMS) return INFINITY;
  return (double)volume(s, &r.batch) * (double)volume(s, &r.rows) * (double)volume(s, &r.columns) -
         (double)a->tensor->numel - (double)b->tensor->numel;
}

/* Puts the product of the pair that shrinks most in the place of its second term, and drops the first of all. */
static bool multiply_best_pair(tc_call *c, contraction *s) {
  tc_term *terms = s->e.terms, *a = &terms[0], *b = &terms[1];
  double min_growth = INFINITY;
  for (int j = 1; s->e.count > 2 && j < s->e.count && j < MAX_COMPARED; j++) {
    for (int i = 0; i < j; i++) {
      double added = growth(s, &terms[i], &terms[j]);
      if (!(added < min_growth)) continue;
      min_growth = added;
      a = &terms[i];
      b = &terms[j];
    }
  }
  tc_scope scope = tc_scope_open(c);
  tc_term y = multiply(c, s, a, b);
  count_holder(s, &a->labels, -1);
  count_holder(s, &b->labels, -1);
  count_holder(s, &y.labels, 1);
  *b = y;
  *a = terms[0];
  s->e.terms++;
  s->e.count--;
  return tc_scope_close(c, scope, y.tensor);
}

/* Whether a term has a label that the result lacks. */
static bool is_summed(const contraction *s, const tc_term *t) {
  for (int d = 0; d < t->labels.count; d++)
    if (tc_find_label(&s->e.result, t->labels.at[d]) < 0) return true;
  return false;
}

/* Halves that take more than one sum or product keep float32 in between. Gives the dtype to round to, if any. */
static tc_dtype widen_halves(tc_call *c, contraction *s, tc_tensor *const *operands) {
  int steps = s->e.count - 1;
  for (int i = 0; i < s->e.count; i++) steps += own_dims(s, &s->e.terms[i]) != 0;
  tc_dtype common = tc_common_dtype(c, s->e.count, operands);
  if (steps < 2 || !tc_is_float(common)) return TC_NO_DTYPE;
  s->widens = true;
  return common;
}

tc_tensor *tc_einsum(tc_call *c, const char *equation, int count, tc_tensor *const *operands) {
  contraction s = {0};
  if (c->failed || !tc_read_equation(c, equation, count, operands, &s.e) ||
      tc_common_device(c, count, operands) == TC_NO_DEVICE)
    return NULL;
  /* A sum of integers is int64, even if each is of one element. */
  bool sums_integers = count == 1 && !tc_is_inexact(operands[0]->dtype) && is_summed(&s, s.e.terms);
  count_holder(&s, &s.e.result, 1);
  for (int i = 0; i < count; i++) {
    drop_ones(c, &s.e.terms[i]);
    take_diagonals(c, &s.e.terms[i]);
    count_holder(&s, &s.e.terms[i].labels, 1);
  }
  tc_dtype dtype = sums_integers ? TC_INT64 : widen_halves(c, &s, operands);
  for (int i = 0; i < count; i++) sum_own_labels(c, &s, &s.e.terms[i]);
  while (!c->failed && s.e.count > 1) multiply_best_pair(c, &s);
  return c->failed ? NULL : tc_cast(c, aligned(c, &s, s.e.terms, &s.e.result), dtype);
}
