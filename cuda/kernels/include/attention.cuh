/* What all kernels of attention share: where rows lie, masks, dropout, and the mending of NaNs.

   The tuned kernels multiply as IEEE says, so a hidden infinity or NaN times its weight of 0 leaves a NaN in a result,
   and a query that sees no key gives 0 / 0. They also divide last, so a sum of huge values may overflow. Each block
   therefore ends with one of the mend functions, which computes the rows that are not finite again, slowly, with strong
   zeros. The host never has to look.

   DTYPE is a setting. So that no more is compiled than can run, a kernel also defines MAX_WIDTH, of a head, and MASKS
   and DROPS: whether the job may have a mask, and dropout. */
#pragma once

#include "cuda/kernels/include/attention.h"
#include "cuda/kernels/include/packet.cuh"

using element = stored<DTYPE>;
using arguments = tc_attention_arguments;

constexpr unsigned all_lanes = 0xffffffff;

#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

/* The score of a key that is hidden: -inf. */
TC_INLINE float hidden() { return tc_bits_float(0xff800000); }

/* What to subtract from scores before exp, given the largest so far. */
TC_INLINE float shift_for(float largest) { return largest == hidden() ? 0 : largest; }

/* `head` counts the tensor's own heads, of which a key or a value has a.heads / a.group. */
TC_INLINE element *row_of(const tc_gpu_heads &t, int sample, int head, int row) {
  return (element *)t.data + sample * t.sample_stride + head * t.head_stride + row * t.row_stride;
}

/* A query's place in `softmax`, `delta`, `unrounded` and `partials`. */
TC_INLINE int64_t row_number(const arguments &a, int sample, int head, int query) {
  return ((int64_t)sample * a.heads + head) * a.queries + query;
}

/* What a mask that has data adds to a score. Both positions must exist. */
TC_INLINE float mask_at(const arguments &a, int sample, int head, int query, int key) {
  const tc_gpu_heads &m = a.mask;
  int64_t i = sample * m.sample_stride + head * m.head_stride + query * m.row_stride + key * a.mask_column_stride;
  if (a.mask_dtype == TC_BOOL) return m.data[i] ? 0 : hidden();
  if (DTYPE == TC_FLOAT32 || a.mask_dtype == TC_FLOAT32) return ((const float *)m.data)[i];
  return convert<float>(((const element *)m.data)[i]);
}

/* The same for any job and any positions: the mask, causality and the ends together. */
TC_INLINE float bias_at(const arguments &a, int sample, int head, int query, int key) {
  if (query >= a.queries || key >= a.keys || (a.causal && key > query)) return hidden();
  return MASKS && a.mask.data ? mask_at(a, sample, head, query, key) : 0;
}

/* A hidden key stays hidden, whatever its product with the query. */
TC_INLINE float biased(float score, float bias) { return bias == hidden() ? bias : score + bias; }

TC_INLINE unsigned kept_of_counter(const tc_gpu_dropout &d, uint64_t counter) {
  tc_philox_key key = tc_resolve_key(d.key);
  tc_words w = tc_philox(key.seed, key.offset + counter);
  return (w.w0 >> 8 >= d.threshold) | (w.w1 >> 8 >= d.threshold) << 1 | (w.w2 >> 8 >= d.threshold) << 2 |
         (w.w3 >> 8 >= d.threshold) << 3;
}

/* Bit j, of four, says whether dropout keeps the weight of key + j, for the query with that row_number. It takes one
   draw if a.keys and `key` are multiples of 4, and otherwise up to two. */
TC_INLINE unsigned kept_keys(const arguments &a, int64_t row, int key) {
  uint64_t i = (uint64_t)row * a.keys + key;
  unsigned bits = 0, skipped = i % 4;
#pragma unroll 1
  for (unsigned n = 0; n <= (skipped != 0); n++) bits |= kept_of_counter(a.dropout, i / 4 + n) << 4 * n;
  return bits >> skipped & 15;
}

/* Mending. A warp takes a row: its lanes each weigh one of 32 other rows, and then share the columns of their sum. */

constexpr int columns_per_lane = (MAX_WIDTH + TC_WARP - 1) / TC_WARP;
using row_share = float[columns_per_lane];

TC_INLINE int lane_id() { return threadIdx.x % TC_WARP; }

TC_INLINE float warp_sum(float x) {
#pragma unroll
  for (int step = 1; step < TC_WARP; step *= 2) x += __shfl_xor_sync(all_lanes, x, step);
  return x;
}

TC_INLINE float warp_max(float x) {
#pragma unroll
  for (int step = 1; step < TC_WARP; step *= 2) x = fmaxf(x, __shfl_xor_sync(all_lanes, x, step));
  return x;
}

TC_INLINE bool is_spoiled(float x) { return !(fabsf(x) < -hidden()); }

TC_INLINE bool is_spoiled(const element *row, int width) {
  bool found = false;
#pragma unroll 1
  for (int d = lane_id(); d < width; d += TC_WARP) found |= is_spoiled(convert<float>(row[d]));
  return __any_sync(all_lanes, found);
}

template <class S> TC_INLINE void store_share(S *row, int width, const row_share &x, float factor) {
#pragma unroll
  for (int j = 0; j < columns_per_lane; j++)
    if (j * TC_WARP + lane_id() < width) row[j * TC_WARP + lane_id()] = convert<S>(x[j] * factor);
}

/* Adds the 32 rows from `first`, each times the weight that its lane gives. One of weight 0 need not exist. */
TC_INLINE void add_rows(row_share &sum, float weight, const element *first, int64_t stride, int width) {
#pragma unroll 1
  for (unsigned left = __ballot_sync(all_lanes, weight != 0); left; left &= left - 1) {
    int source = __ffs(left) - 1;
    float w = __shfl_sync(all_lanes, weight, source);
#pragma unroll
    for (int j = 0; j < columns_per_lane; j++) {
      int d = j * TC_WARP + lane_id();
      float x = d < width ? convert<float>(first[source * stride + d]) : 0;
      if (x != 0) sum[j] = fmaf(w, x, sum[j]);
    }
  }
}

/* A query and a key, and what lies between them. */
struct pair {
  const arguments &a;
  int sample, head, query, key;

  __device__ __forceinline__ float score(float bias) const {
    if (bias == hidden()) return bias;
    const element *q = row_of(a.query, sample, head, query), *k = row_of(a.key, sample, head / a.group, key);
    float dot = 0;
#pragma unroll 1
    for (int d = 0; d < a.width; d++) dot = fmaf(convert<float>(q[d]) * a.scale, convert<float>(k[d]), dot);
    return dot + bias;
  }

  __device__ __forceinline__ float bias() const { return bias_at(a, sample, head, query, key); }

  __device__ __forceinline__ float dropout_factor() const {
    if (!DROPS) return 1;
    bool kept = !a.dropout.threshold || kept_keys(a, row_number(a, sample, head, query), key) & 1;
    return kept ? a.dropout.scale : 0;
  }

  /* The weight after dropout, and the gradient of the score. */
  __device__ __forceinline__ void differentiate(float delta, float &weight, float &gradient) const {
    weight = gradient = 0;
    float b = bias();
    if (b == hidden()) return;
    tc_row_softmax s = a.softmax[row_number(a, sample, head, query)];
    const element *g = row_of(a.out, sample, head, query), *v = row_of(a.value, sample, head / a.group, key);
    float below = score(b) - s.largest, p = quick_exp(below > 0 ? 0 : below) * s.inverse, factor = dropout_factor(),
          dot = 0;
#pragma unroll 1
    for (int d = 0; d < a.value_width; d++) dot += TC_STRONG_MUL(convert<float>(g[d]), convert<float>(v[d]));
    weight = TC_STRONG_MUL(p, factor);
    gradient = TC_STRONG_MUL(p, TC_STRONG_MUL(dot, factor) - delta);
  }
};

/* A lane's part of a row's delta, among `lanes` that share it. */
TC_INLINE float delta_share(const arguments &a, int sample, int head, int query, int lane, int lanes) {
  const element *g = row_of(a.out, sample, head, query);
  const float *result = a.unrounded + row_number(a, sample, head, query) * a.value_width;
  float sum = 0;
#pragma unroll 4
  for (int d = lane; d < a.value_width; d += lanes) sum += TC_STRONG_MUL(convert<float>(g[d]), result[d]);
  return sum;
}

TC_INLINE int keys_seen(const arguments &a, int query) { return a.causal ? query + 1 : a.keys; }

/* One warp computes a query's result: the first pass over its keys finds the softmax, and the second the sum. */
TC_INLINE void attend_slowly(const arguments &a, int sample, int head, int query) {
  float largest = hidden(), total = 0;
  bool sees = false;
  tc_row_softmax s = {};
  row_share sum = {};
#pragma unroll 1
  for (int pass = 0; pass < 2; pass++) {
#pragma unroll 1
    for (int first = 0; first < keys_seen(a, query); first += TC_WARP) {
      pair p = {a, sample, head, query, first + lane_id()};
      float bias = p.bias(), score = p.score(bias);
      if (pass == 0) {
        float before = largest;
        largest = fmaxf(largest, score);
        total = total * quick_exp(before - shift_for(largest)) + quick_exp(score - shift_for(largest));
        sees |= bias != hidden();
      } else {
        float weight = bias == hidden() ? 0 : quick_exp(score - s.largest) * s.inverse, factor = p.dropout_factor();
        const element *values = row_of(a.value, sample, head / a.group, first);
        add_rows(sum, TC_STRONG_MUL(weight, factor), values, a.value.row_stride, a.value_width);
      }
    }
    if (pass == 1 || !__any_sync(all_lanes, sees)) break;
    s.largest = warp_max(largest);
    s.inverse = 1 / warp_sum(total * quick_exp(largest - s.largest));
  }
  int64_t row = row_number(a, sample, head, query);
  store_share(row_of(a.out, sample, head, query), a.value_width, sum, 1);
  if (!a.softmax) return;
  store_share(a.unrounded + row * a.value_width, a.value_width, sum, 1);
  if (lane_id() == 0) a.softmax[row] = s;
}

/* The whole block calls each of the three below, after it has stored `count` rows from `first`, of which the last
   need not exist. `spoiled` says whether this thread stored a number that is_spoiled. Each starts with a barrier. */
#define EACH_SPOILED_ROW(row, limit)                                                                                   \
  if (!__syncthreads_or(spoiled)) return;                                                                              \
  _Pragma("unroll 1") for (int row = first + threadIdx.x / TC_WARP; row < min(first + count, limit);                   \
                           row += blockDim.x / TC_WARP)

TC_INLINE void mend_results(const arguments &a, bool spoiled, int sample, int head, int first, int count) {
  EACH_SPOILED_ROW(query, a.queries) {
    if (is_spoiled(row_of(a.out, sample, head, query), a.value_width)) attend_slowly(a, sample, head, query);
  }
}

/* Reads the `delta` of these queries. */
TC_INLINE void mend_query_gradients(const arguments &a, bool spoiled, int sample, int head, int first, int count) {
  EACH_SPOILED_ROW(query, a.queries) {
    element *target = row_of(a.query_gradient, sample, head, query);
    if (!is_spoiled(target, a.width)) continue;
    float delta = a.delta[row_number(a, sample, head, query)], weight, gradient;
    row_share sum = {};
#pragma unroll 1
    for (int key = 0; key < keys_seen(a, query); key += TC_WARP) {
      pair{a, sample, head, query, key + lane_id()}.differentiate(delta, weight, gradient);
      add_rows(sum, gradient, row_of(a.key, sample, head / a.group, key), a.key.row_stride, a.width);
    }
    store_share(target, a.width, sum, a.scale);
  }
}

TC_INLINE void mend_key_gradients(const arguments &a, bool spoiled, int sample, int key_head, int first, int count) {
  EACH_SPOILED_ROW(key, a.keys) {
    element *of_key = row_of(a.key_gradient, sample, key_head, key);
    element *of_value = row_of(a.value_gradient, sample, key_head, key);
    if (!is_spoiled(of_key, a.width) && !is_spoiled(of_value, a.value_width)) continue;
    row_share key_sum = {}, value_sum = {};
#pragma unroll 1
    for (int head = key_head * a.group; head < (key_head + 1) * a.group; head++) {
#pragma unroll 1
      for (int start = a.causal ? key : 0; start < a.queries; start += TC_WARP) {
        int query = start + lane_id();
        float delta = query < a.queries ? a.delta[row_number(a, sample, head, query)] : 0, weight, gradient;
        pair{a, sample, head, query, key}.differentiate(delta, weight, gradient);
        add_rows(key_sum, gradient, row_of(a.query, sample, head, start), a.query.row_stride, a.width);
        add_rows(value_sum, weight, row_of(a.out, sample, head, start), a.out.row_stride, a.value_width);
      }
    }
    store_share(of_key, a.width, key_sum, a.scale);
    store_share(of_value, a.value_width, value_sum, 1);
  }
}
