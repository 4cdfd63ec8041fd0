/* Attention is defined by its composition from other operations, with strong zeros (see strong_matmul.h). A backend
   may also have a fused kernel, which lets a masked infinity or NaN through as NaN. So a fused result that holds a NaN
   is computed again by composition. */
#include "ops/nn/attention.h"

#include "backend/compute.h"
#include "backend/jobs/attention.h"
#include "core/hidden_layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/basic/random.h"
#include "ops/grad/record.h"
#include "ops/linalg/matmul.h"
#include "ops/linalg/strong_matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/shape/diagonal.h"

#include <inttypes.h>
#include <math.h>

/* A node's inputs, and what it saves. */
enum { QUERY, KEY, VALUE, MASK };

typedef struct settings {
  bool causal;
  double scale;
} settings;

static bool has_batch_of(const tc_tensor *t, const tc_tensor *query) {
  return t->ndim == query->ndim && memcmp(t->shape, query->shape, (size_t)(t->ndim - 2) * sizeof *t->shape) == 0;
}

static bool can_fuse(const tc_call *c, const tc_attention *a) {
  const tc_tensor *q = a->query, *k = a->key, *v = a->value;
  return tc_offers_attend(q->device) && a->dropout == 0 && q->ndim <= 4 && q->numel && v->numel && has_batch_of(k, q) &&
         has_batch_of(v, q) && !(a->mask && tc_is_recorded(c, a->mask));
}

/* These two count dimensions from the end, and broadcast. */
static int64_t size_at(const tc_tensor *t, int back) { return t->ndim < back ? 1 : t->shape[t->ndim - back]; }
static int64_t stride_at(const tc_tensor *t, int back) { return size_at(t, back) == 1 ? 0 : t->stride[t->ndim - back]; }

static tc_heads heads_of(const tc_tensor *t) {
  if (!t) return (tc_heads){0};
  return (tc_heads){.data = tc_data(t),
                    .sample_stride = stride_at(t, 4),
                    .head_stride = stride_at(t, 3),
                    .row_stride = stride_at(t, 2),
                    .column_stride = stride_at(t, 1)};
}

static tc_heads by_rows(tc_call *c, tc_tensor *t) {
  bool fits = !t || tc_width(t) == 1 || stride_at(t, 1) == 1;
  tc_heads heads = heads_of(fits ? t : tc_copy_of(c, t, t->dtype, t->device, TC_LOGICAL_ORDER));
  heads.column_stride = 1;
  return heads;
}

/* Heads that were split from the features of each position stay side by side, so joining them copies nothing. */
static tc_tensor *empty_as(tc_call *c, const tc_tensor *like, int64_t width) {
  tc_tensor scratch;
  like = tc_as_shown(like, &scratch);
  tc_ints shape = tc_with_matrix(tc_batch_of(like), tc_height(like), width);
  tc_tensor *t = tc_empty(c, shape.count, shape.at, like->dtype, like->device);
  if (t && stride_at(like, 3) > 0 && stride_at(like, 3) < stride_at(like, 2)) {
    t->stride[t->ndim - 3] = width;
    t->stride[t->ndim - 2] = size_at(t, 3) * width;
  }
  return t;
}

/* `gradients` is NULL, or receives those of the query, the key and the value, given that of the result in `out`. */
static tc_outcome run(tc_call *c, const tc_attention *a, tc_tensor *out, tc_tensor *const *gradients) {
  const tc_tensor *q = a->query;
  tc_attention_job job = {.dtype = q->dtype,
                          .samples = size_at(q, 4),
                          .heads = size_at(q, 3),
                          .queries = tc_height(q),
                          .keys = tc_height(a->key),
                          .width = tc_width(q),
                          .value_width = tc_width(a->value),
                          .query = by_rows(c, a->query),
                          .key = by_rows(c, a->key),
                          .value = by_rows(c, a->value),
                          .mask = heads_of(a->mask),
                          .causal = a->causal,
                          .scale = a->scale,
                          .out = by_rows(c, out)};
  if (gradients) {
    job.query_gradient = by_rows(c, gradients[QUERY]);
    job.key_gradient = by_rows(c, gradients[KEY]);
    job.value_gradient = by_rows(c, gradients[VALUE]);
  }
  return c->failed ? TC_FAILED : tc_launch_attend(c, q->device, &job);
}

static bool has_nan(tc_call *c, tc_tensor *t) {
  tc_tensor *largest = tc_extreme(c, TC_MAX, t, TC_ALL_DIMS, false, true);
  tc_scalar value;
  return largest && tc_read_element(c, largest, 0, &value) && isnan(value.real);
}

static tc_tensor *causal_mask(tc_call *c, const tc_tensor *scores) {
  tc_tensor *square = tc_empty(c, 2, scores->shape + scores->ndim - 2, scores->dtype, scores->device);
  return tc_triu(c, tc_filled(c, square, tc_real(-INFINITY)), 1, false);
}

/* Whether each query sees no key. */
static tc_tensor *fully_masked_queries(tc_call *c, tc_tensor *mask) {
  return tc_all(c, TC_APPLY(c, eq, mask, tc_float(c, -INFINITY)), mask->ndim ? 1 << (mask->ndim - 1) : 0, true);
}

static tc_tensor *zero_where(tc_call *c, tc_tensor *fully_masked, tc_tensor *t) {
  return fully_masked ? TC_APPLY(c, where, fully_masked, tc_int(c, 0), t) : t;
}

/* A fully masked query gets equal weights. The caller zeroes them or, which is less work, the result that they give. */
static tc_tensor *compose_weights(tc_call *c, const tc_attention *a, tc_tensor **fully_masked) {
  *fully_masked = a->mask ? fully_masked_queries(c, a->mask) : NULL;
  tc_scope scope = tc_scope_open(c);
  tc_tensor *scaled = TC_APPLY(c, mul, a->query, tc_float(c, a->scale));
  tc_tensor *scores = tc_matmul_with_strong_gradients(c, scaled, tc_mT(c, a->key));
  if (scores && (a->mask || a->causal)) {
    tc_tensor *hidden = tc_cast(c, zero_where(c, *fully_masked, tc_float(c, -INFINITY)), scores->dtype);
    scores = TC_APPLY(c, masked_score, scores, a->mask ? a->mask : causal_mask(c, scores), hidden);
  }
  return tc_scope_close(c, scope, tc_softmax(c, tc_scope_close(c, scope, scores), -1, TC_NO_DTYPE));
}

static tc_tensor *compose(tc_call *c, const tc_attention *a, tc_tensor **weights) {
  tc_tensor *fully_masked, *probabilities = compose_weights(c, a, &fully_masked);
  if (a->dropout > 0) probabilities = tc_dropout(c, &c->state->generator, probabilities, a->dropout, false);
  if (!weights) return zero_where(c, fully_masked, tc_strong_matmul(c, probabilities, a->value));
  *weights = zero_where(c, fully_masked, probabilities);
  return tc_strong_matmul(c, *weights, a->value);
}

static bool compose_gradients(tc_call *c, const tc_attention *a, tc_tensor *g, tc_tensor **results) {
  tc_tensor *fully_masked, *weights = compose_weights(c, a, &fully_masked);
  g = zero_where(c, fully_masked, g);
  tc_tensor *of_weights = tc_strong_matmul(c, g, tc_mT(c, a->value));
  tc_tensor *mean =
      tc_sum(c, TC_APPLY(c, strong_mul, weights, of_weights), 1 << (a->query->ndim - 1), true, TC_NO_DTYPE);
  tc_tensor *scores = TC_APPLY(c, strong_mul, weights, TC_APPLY(c, sub, of_weights, mean));
  results[QUERY] = TC_APPLY(c, mul, tc_strong_matmul(c, scores, a->key), tc_float(c, a->scale));
  results[KEY] = TC_APPLY(c, mul, tc_strong_matmul(c, tc_mT(c, scores), a->query), tc_float(c, a->scale));
  results[VALUE] = tc_strong_matmul(c, tc_mT(c, weights), g);
  return !c->failed;
}

/* They are composed too when they are to be differentiated again. */
static bool gradients(tc_call *c, const tc_node *node, tc_tensor *const *g, const bool *wanted, tc_tensor **results) {
  (void)wanted;
  const settings *s = node->data;
  tc_tensor *saved[MASK + 1];
  for (int i = QUERY; i <= MASK; i++) saved[i] = tc_saved_tensor(c, node, i);
  if (c->failed) return false;
  tc_attention a = {.query = saved[QUERY],
                    .key = saved[KEY],
                    .value = saved[VALUE],
                    .mask = saved[MASK],
                    .causal = s->causal,
                    .scale = s->scale};
  if (c->grad_enabled) return compose_gradients(c, &a, g[0], results);
  for (int i = QUERY; i <= VALUE; i++) results[i] = empty_as(c, saved[i], tc_width(saved[i]));
  tc_outcome outcome = run(c, &a, g[0], results);
  if (outcome != TC_DONE) return outcome == TC_DECLINED && compose_gradients(c, &a, g[0], results);
  /* A NaN in the value's gradient comes with one in the query's. */
  bool any_nan = has_nan(c, results[QUERY]) || has_nan(c, results[KEY]);
  return any_nan ? compose_gradients(c, &a, g[0], results) : !c->failed;
}

static tc_tensor *attend_fused(tc_call *c, const tc_attention *a) {
  tc_tensor *out = empty_as(c, a->query, tc_width(a->value));
  tc_outcome outcome = run(c, a, out, NULL);
  if (outcome == TC_FAILED) return NULL;
  if (outcome == TC_DECLINED || has_nan(c, out)) return compose(c, a, NULL);
  settings s = {a->causal, a->scale};
  tc_recipe recipe = {.gradients = gradients,
                      TC_INPUTS(a->query, a->key, a->value),
                      TC_SAVE(a->query, a->key, a->value, a->mask),
                      TC_DATA(s)};
  return tc_record(c, out, &recipe);
}

static bool check_operands(tc_call *c, const tc_tensor *q, const tc_tensor *k, const tc_tensor *v) {
  if (!tc_is_float(q->dtype) || k->dtype != q->dtype || v->dtype != q->dtype)
    return tc_fail(c, "query, key and value must have one floating-point dtype, not %s, %s and %s",
                   tc_dtype_name(q->dtype), tc_dtype_name(k->dtype), tc_dtype_name(v->dtype));
  if (q->ndim < 2 || k->ndim < 2 || v->ndim < 2 || tc_width(q) != tc_width(k) || tc_height(k) != tc_height(v))
    return tc_fail(
        c, "query, key and value must end in the sizes {queries, E}, {keys, E} and {keys, V}, but are %s, %s and %s",
        tc_shape_text(q).s, tc_shape_text(k).s, tc_shape_text(v).s);
  return tc_check_same_device(c, q->device, k->device) && tc_check_same_device(c, q->device, v->device);
}

static bool check_mask(tc_call *c, const tc_attention *a) {
  int64_t queries = tc_height(a->query), keys = tc_height(a->key);
  if (a->causal && a->mask) return tc_fail(c, "give attn_mask or is_causal, not both");
  if (a->causal && queries != keys)
    return tc_fail(c,
                   "is_causal needs as many queries as keys, not %" PRId64 " and %" PRId64
                   "; say which keys each query sees with attn_mask",
                   queries, keys);
  tc_ints batch;
  if (!a->mask || !tc_common_batch(c, a->query, a->key, &batch)) return !c->failed;
  tc_ints scores = tc_with_matrix(batch, queries, keys);
  if (!tc_broadcasts_to(a->mask, scores.count, scores.at))
    return tc_fail(c, "attn_mask's shape %s does not broadcast to %s, which ends in queries and keys",
                   tc_shape_text(a->mask).s, tc_sizes_text(scores.count, scores.at).s);
  return tc_is_host_scalar(a->mask) || tc_check_same_device(c, a->query->device, a->mask->device);
}

tc_tensor *tc_attend(tc_call *c, tc_attention a, tc_tensor **weights) {
  if (c->failed || !check_operands(c, a.query, a.key, a.value) || !check_mask(c, &a)) return NULL;
  tc_dtype compute = tc_compute_dtype(a.query->dtype);
  a.query = tc_cast(c, a.query, compute);
  a.key = tc_cast(c, a.key, compute);
  a.value = tc_cast(c, a.value, compute);
  a.mask = tc_cast(c, a.mask, compute);
  if (c->failed) return NULL;
  return !weights && can_fuse(c, &a) ? attend_fused(c, &a) : compose(c, &a, weights);
}
