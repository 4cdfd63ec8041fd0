/* Attention and its gradients as products with strong zeros (see strong_matmul.h) and a softmax. The scores are stored.
 */
#include "ops/nn/composed_attention.h"

#include "backend/compute.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/linalg/matmul.h"
#include "ops/linalg/strong_matmul.h"
#include "ops/nn/dropout.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/shape/diagonal.h"
#include "ops/shape/dimension_views.h"
#include "ops/shape/repeat.h"

#include <math.h>

tc_tensor *tc_added_mask(tc_call *c, tc_tensor *mask, tc_dtype dtype) {
  if (mask && mask->dtype == TC_BOOL) mask = TC_APPLY(c, where, mask, tc_float(c, 0), tc_float(c, -INFINITY));
  return tc_cast(c, mask, dtype);
}

tc_attention tc_widen_attention(tc_call *c, tc_attention a) {
  tc_dtype compute = tc_compute_dtype(a.query->dtype);
  a.query = tc_cast(c, a.query, compute);
  a.key = tc_cast(c, a.key, compute);
  a.value = tc_cast(c, a.value, compute);
  a.mask = tc_added_mask(c, a.mask, compute);
  return a;
}

static int64_t heads_of(const tc_tensor *t) { return t->shape[t->ndim - 3]; }

static tc_tensor *for_each_head(tc_call *c, tc_tensor *t, const tc_tensor *query) {
  if (heads_of(t) == heads_of(query)) return t;
  return tc_repeat_interleave(c, t, tc_int(c, heads_of(query) / heads_of(t)), -3);
}

tc_attention tc_ungroup_attention(tc_call *c, tc_attention a) {
  if (!a.grouped || c->failed) return a;
  a.key = for_each_head(c, a.key, a.query);
  a.value = for_each_head(c, a.value, a.query);
  a.grouped = false;
  return a;
}

static tc_tensor *causal_mask(tc_call *c, const tc_tensor *query) {
  tc_tensor *square = tc_empty(c, 2, (int64_t[]){tc_height(query), tc_height(query)}, query->dtype, query->device);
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
  tc_tensor *mask = a->mask;
  if (mask && a->causal) mask = TC_APPLY(c, masked_score, mask, causal_mask(c, a->query), tc_float(c, -INFINITY));
  *fully_masked = mask ? fully_masked_queries(c, mask) : NULL;
  tc_scope scope = tc_scope_open(c);
  tc_tensor *scaled = TC_APPLY(c, mul, a->query, tc_float(c, a->scale));
  tc_tensor *scores = tc_matmul_with_strong_gradients(c, scaled, tc_mT(c, a->key));
  if (scores && (mask || a->causal)) {
    tc_tensor *hidden = tc_cast(c, zero_where(c, *fully_masked, tc_float(c, -INFINITY)), scores->dtype);
    scores = TC_APPLY(c, masked_score, scores, mask ? mask : causal_mask(c, a->query), hidden);
  }
  return tc_scope_close(c, scope, tc_softmax(c, tc_scope_close(c, scope, scores), -1, TC_NO_DTYPE));
}

tc_tensor *tc_compose_attention(tc_call *c, tc_attention a, tc_tensor **weights) {
  a = tc_ungroup_attention(c, tc_widen_attention(c, a));
  if (c->failed) return NULL;
  tc_tensor *fully_masked, *probabilities = compose_weights(c, &a, &fully_masked);
  if (a.dropout > 0)
    probabilities = tc_dropout(c, &c->state->generator, probabilities, (tc_dropout_options){.p = a.dropout});
  if (!weights) return zero_where(c, fully_masked, tc_strong_matmul(c, probabilities, a.value));
  *weights = zero_where(c, fully_masked, probabilities);
  return tc_strong_matmul(c, *weights, a.value);
}

/* What dropout multiplied the weights by. */
static tc_tensor *dropout_factors(tc_call *c, const tc_tensor *weights, double p, tc_philox_key random) {
  tc_tensor *draws = tc_empty(c, weights->ndim, weights->shape, TC_FLOAT32, weights->device);
  tc_generate_params uniform = {.kind = TC_UNIFORM32, .bits = 24, .key = random, .a = 0, .b = 1};
  if (!draws || !tc_generate(c, draws, &uniform)) return NULL;
  tc_tensor *kept = tc_cast(c, TC_APPLY(c, ge, draws, tc_float(c, p)), weights->dtype);
  return TC_APPLY(c, mul, kept, tc_float(c, p < 1 ? 1 / (1 - p) : 0));
}

static tc_tensor *sum_groups(tc_call *c, tc_tensor *g, const tc_tensor *operand) {
  tc_tensor *groups = tc_unflatten(c, g, -3, &(tc_ints){2, {heads_of(operand), -1}});
  return tc_sum(c, groups, 1 << (operand->ndim - 2), false, TC_NO_DTYPE);
}

bool tc_compose_attention_gradients(tc_call *c, tc_attention given, tc_philox_key random, tc_tensor *g,
                                    tc_tensor **results) {
  tc_attention a = tc_ungroup_attention(c, tc_widen_attention(c, given));
  tc_tensor *fully_masked, *weights = c->failed ? NULL : compose_weights(c, &a, &fully_masked);
  if (!weights) return false;
  g = zero_where(c, fully_masked, tc_widen(c, g));
  tc_tensor *dropped = weights, *of_weights = tc_strong_matmul(c, g, tc_mT(c, a.value));
  if (a.dropout > 0) {
    tc_tensor *factors = dropout_factors(c, weights, a.dropout, random);
    dropped = TC_APPLY(c, strong_mul, weights, factors);
    of_weights = TC_APPLY(c, strong_mul, of_weights, factors);
  }
  tc_tensor *mean =
      tc_sum(c, TC_APPLY(c, strong_mul, weights, of_weights), 1 << (weights->ndim - 1), true, TC_NO_DTYPE);
  tc_tensor *scores = TC_APPLY(c, strong_mul, weights, TC_APPLY(c, sub, of_weights, mean));
  results[0] = TC_APPLY(c, mul, tc_strong_matmul(c, scores, a.key), tc_float(c, a.scale));
  results[1] = TC_APPLY(c, mul, tc_strong_matmul(c, tc_mT(c, scores), a.query), tc_float(c, a.scale));
  results[2] = tc_strong_matmul(c, tc_mT(c, dropped), g);
  for (int i = 1; given.grouped && i <= 2; i++) results[i] = sum_groups(c, results[i], given.key);
  return !c->failed;
}
