/* Pairwise distances: norms of differences in blocks; for p = 2 a matrix product; for 0 and 1 the CPU's own loop. */
#include "ops/linalg/cdist.h"

#include "core/integers.h"
#include "ops/basic/arithmetic.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/linalg/lapack.h"
#include "ops/linalg/strong_matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/statistics.h"

#include <math.h>

/* Differences are formed so many at a time: few enough for a CPU's cache, and enough to fill a GPU. */
enum { CPU_BLOCK = 1 << 18, GPU_BLOCK = 1 << 24 };

enum { SHORT_POINT = 64, FULL_VECTORS = 16 };

typedef struct metric {
  double p;
  bool by_product;
} metric;

/* Batches of one length: x is [batch, m, k], y [batch, n, k], and the distances and their gradient [batch, m, n]. */
typedef struct pairs {
  metric metric;
  tc_tensor *x, *y, *distances, *g;
} pairs;

/* Gives its result for each row of x. */
typedef tc_tensor *block_fn(tc_call *c, const pairs *block);

static tc_tensor *rows_of(tc_call *c, tc_tensor *t, const int64_t start[2], const int64_t length[2]) {
  return tc_narrow(c, tc_narrow(c, t, 0, start[0], length[0]), 1, start[1], length[1]);
}

static int64_t within(int64_t count, int64_t max) { return tc_int_min(tc_int_max(count, 1), max); }

static tc_tensor *by_blocks(tc_call *c, const pairs *all, int64_t width, block_fn *compute) {
  const tc_tensor *x = all->x;
  int64_t batch = x->shape[0], m = x->shape[1];
  int64_t rows = (x->device == TC_CPU ? CPU_BLOCK : GPU_BLOCK) / (all->y->numel / batch);
  int64_t step[] = {within(rows / m, batch), within(rows, m)};
  if (step[0] == batch && step[1] == m) return compute(c, all);
  tc_tensor *out = tc_empty(c, 3, (int64_t[]){batch, m, width}, x->dtype, x->device);
  for (int64_t i = 0; i < batch && !c->failed; i += step[0]) {
    for (int64_t j = 0; j < m && !c->failed; j += step[1]) {
      tc_scope scope = tc_scope_open(c);
      int64_t start[] = {i, j}, length[] = {within(step[0], batch - i), within(step[1], m - j)};
      pairs block = {.metric = all->metric,
                     .x = rows_of(c, all->x, start, length),
                     .y = tc_narrow(c, all->y, 0, i, length[0]),
                     .distances = rows_of(c, all->distances, start, length),
                     .g = rows_of(c, all->g, start, length)};
      tc_copy_(c, rows_of(c, out, start, length), compute(c, &block));
      tc_scope_close(c, scope, NULL);
    }
  }
  return c->failed ? NULL : out;
}

static tc_tensor *differences(tc_call *c, const pairs *s) {
  return TC_APPLY(c, sub, tc_unsqueeze(c, s->x, 2), tc_unsqueeze(c, s->y, 1));
}

/* A CPU reduces a few coordinates faster if its vectors run across the points. */
static tc_tensor *norms(tc_call *c, const pairs *s) {
  if (c->failed) return NULL;
  bool is_short = tc_width(s->y) < SHORT_POINT && tc_height(s->y) >= SHORT_POINT && tc_height(s->x) > 2;
  if (s->y->device != TC_CPU || !is_short) return tc_norm(c, differences(c, s), s->metric.p, 1 << 3, false);
  tc_tensor *columns = tc_unsqueeze(c, tc_contiguous(c, tc_mT(c, s->y)), 1);
  return tc_norm(c, TC_APPLY(c, sub, tc_unsqueeze(c, s->x, 3), columns), s->metric.p, 1 << 2, false);
}

static tc_tensor *squared_lengths(tc_call *c, tc_tensor *t) {
  return tc_sum(c, TC_APPLY(c, square, t), 1 << 2, false, TC_NO_DTYPE);
}

static tc_tensor *euclidean(tc_call *c, tc_tensor *x, tc_tensor *y) {
  tc_tensor *out = tc_bmm(c, x, tc_mT(c, y)), *x_squares = squared_lengths(c, x), *y_squares = squared_lengths(c, y);
  if (c->failed) return NULL;
  tc_distance_job job = {.dtype = x->dtype,
                         .batch = x->shape[0],
                         .m = tc_height(x),
                         .n = tc_height(y),
                         .k = tc_width(x),
                         .x = tc_data(x),
                         .y = tc_data(y),
                         .x_squares = tc_data(x_squares),
                         .y_squares = tc_data(y_squares),
                         .out = tc_data(out)};
  return tc_launch_distances(c, x->device, &job) ? out : NULL;
}

/* See tc_manhattan_job. */
static tc_tensor *manhattan(tc_call *c, tc_manhattan_job job, tc_tensor *a, tc_tensor *b, tc_tensor *x) {
  a = tc_contiguous(c, a), b = tc_contiguous(c, b), x = tc_contiguous(c, x);
  if (c->failed) return NULL;
  job.dtype = a->dtype, job.batch = a->shape[0], job.m = tc_height(a), job.n = tc_width(b), job.k = tc_width(a);
  tc_tensor *out = tc_empty(c, 3, (int64_t[]){job.batch, job.m, job.n}, a->dtype, a->device);
  if (!out) return NULL;
  job.a = tc_data(a), job.b = tc_data(b), job.x = tc_data_or_null(x), job.out = tc_data(out);
  return tc_launch_manhattan(c, a->device, &job) == TC_DONE ? out : NULL;
}

static tc_tensor *is_zero(tc_call *c, tc_tensor *t) { return TC_APPLY(c, eq, t, tc_int(c, 0)); }
static tc_tensor *one_for_zero(tc_call *c, tc_tensor *t) { return tc_where(c, is_zero(c, t), tc_int(c, 1), t); }

/* The derivative of each distance by each difference. Where a difference is 0, it is taken to be 0. */
static tc_tensor *slopes(tc_call *c, const pairs *s) {
  double p = s->metric.p;
  tc_tensor *difference = differences(c, s), *distance = tc_unsqueeze(c, s->distances, 3);
  if (p == 2) return TC_APPLY(c, div, difference, one_for_zero(c, distance));
  tc_tensor *sign = TC_APPLY(c, sign, difference);
  if (p == 1) return sign;
  tc_tensor *size = TC_APPLY(c, abs, difference);
  if (isinf(p)) return TC_APPLY(c, mul, sign, TC_APPLY(c, eq, size, distance));
  tc_tensor *share = one_for_zero(c, TC_APPLY(c, div, size, one_for_zero(c, distance)));
  return TC_APPLY(c, mul, sign, tc_pow(c, share, tc_float(c, p - 1), false));
}

static tc_tensor *gradient_of_x(tc_call *c, const pairs *s) {
  return tc_sum(c, TC_APPLY(c, strong_mul, slopes(c, s), tc_unsqueeze(c, s->g, 3)), 1 << 2, false, TC_NO_DTYPE);
}

/* Both sides are moved by the first row of y, so that points far from the origin do not cancel. */
static tc_tensor *gradient_by_product(tc_call *c, const pairs *s) {
  tc_tensor *origin = tc_narrow(c, tc_alias(c, s->y), 1, 0, 1);
  origin = tc_where(c, TC_APPLY(c, isfinite, origin), origin, tc_int(c, 0));
  tc_tensor *divisors = tc_where(c, is_zero(c, s->distances), tc_float(c, INFINITY), s->distances);
  tc_tensor *weights = TC_APPLY(c, strong_zero, s->g, TC_APPLY(c, div, s->g, divisors));
  tc_tensor *totals = tc_sum(c, weights, 1 << 2, true, TC_NO_DTYPE);
  return TC_APPLY(c, sub, TC_APPLY(c, strong_mul, TC_APPLY(c, sub, s->x, origin), totals),
                  tc_strong_matmul(c, weights, TC_APPLY(c, sub, s->y, origin)));
}

static tc_tensor *cdist_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  /* The gradient of y is that of x with the two exchanged. */
  pairs s = {.metric = *(const metric *)node->data, .g = input ? tc_mT(c, g[0]) : g[0]};
  s.x = tc_saved_tensor(c, node, input);
  s.y = tc_saved_tensor(c, node, 1 - input);
  s.distances = input ? tc_mT(c, tc_saved_tensor(c, node, 2)) : tc_saved_tensor(c, node, 2);
  if (c->failed) return NULL;
  if (s.metric.p == 0 || s.x->numel == 0 || s.y->numel == 0) return tc_zeros_for(c, tc_input_slot(node, input));
  if (s.metric.p == 1 && !c->grad_enabled && tc_offers_manhattan(s.x->device) && tc_width(s.x) >= FULL_VECTORS)
    return manhattan(c, (tc_manhattan_job){.term = TC_WEIGHED_SIGNS}, s.g, s.y, s.x);
  bool is_small = (double)s.x->numel * (double)tc_height(s.y) <= CPU_BLOCK;
  return s.metric.by_product && !is_small ? gradient_by_product(c, &s) : by_blocks(c, &s, tc_width(s.x), gradient_of_x);
}

static tc_tensor *distances(tc_call *c, tc_tensor *x, tc_tensor *y, metric m) {
  if (!x || !y) return NULL;
  pairs s = {.metric = m, .x = tc_alias(c, x), .y = tc_alias(c, y)};
  if (c->failed) return NULL;
  tc_tensor *out;
  if (x->numel == 0 || y->numel == 0)
    out = tc_zeros(c, 3, (int64_t[]){x->shape[0], tc_height(x), tc_height(y)}, x->dtype, x->device);
  else if ((m.p == 0 || m.p == 1) && tc_offers_manhattan(x->device) && tc_height(x) > 2 && tc_height(y) >= FULL_VECTORS)
    out = manhattan(c, (tc_manhattan_job){.term = m.p == 0 ? TC_MISMATCHES : TC_MAGNITUDES}, s.x, tc_mT(c, s.y), NULL);
  else
    out = m.by_product ? euclidean(c, s.x, s.y) : tc_alias(c, by_blocks(c, &s, tc_height(y), norms));
  return tc_record(c, out, &(tc_recipe){.gradient = cdist_gradient, TC_INPUTS(x, y), TC_SAVE(x, y, out), TC_DATA(m)});
}

static tc_tensor *as_points(tc_call *c, tc_tensor *t, const tc_ints *batch) {
  return tc_contiguous(c, tc_as_batch(c, tc_widen(c, t), batch));
}

tc_tensor *tc_cdist(tc_call *c, tc_tensor *x, tc_tensor *y, double p, bool by_product) {
  if (!x || !y) return NULL;
  if (x->ndim < 2 || y->ndim < 2 || tc_width(x) != tc_width(y))
    return tc_fail(c, "needs matrices whose rows have one length, not shapes %s and %s", tc_shape_text(x).s,
                   tc_shape_text(y).s);
  if (!(p >= 0)) return tc_fail(c, "p must be 0 or more, not %s", tc_scalar_text(tc_real(p)).s);
  tc_ints batch;
  if (!tc_check_float(c, x) || !tc_check_same_dtype(c, x->dtype, y->dtype) ||
      !tc_check_same_device(c, x->device, y->device) || !tc_common_batch(c, x, y, &batch))
    return NULL;
  tc_tensor *out = distances(c, as_points(c, x, &batch), as_points(c, y, &batch), (metric){p, by_product && p == 2});
  tc_ints shape = tc_with_matrix(batch, tc_height(x), tc_height(y));
  return tc_cast(c, tc_view(c, out, &shape), x->dtype);
}
