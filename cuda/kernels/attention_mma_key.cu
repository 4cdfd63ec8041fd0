/* The gradients of attention's keys and values, on tensor cores. A block holds keys and values, and streams the queries
   of every head that uses them, with their results' gradients (see attention_mma.cuh). Its scores are transposed, so
   they are factors of both sums as they stand. No other block adds to its rows, so there are no atomics. */
#include "cuda/kernels/include/attention_mma.cuh"

/* One step's buffer, in bytes from its start. */
constexpr int gradients_at = step_bytes, softmax_at = 2 * step_bytes,
              delta_at = softmax_at + STEP * sizeof(tc_row_softmax);
constexpr int buffer_bytes = softmax_at + STEP * TC_MMA_STATISTICS_BYTES;

TC_INLINE void fetch_queries(const arguments &a, int buffer, int sample, int head, int first) {
  fetch<false>(buffer, matrix_of(a.query, sample, head, a.queries, a.width), first);
  fetch<false>(buffer + gradients_at, matrix_of(a.out, sample, head, a.queries, a.value_width), first);
  if (threadIdx.x >= STEP) return;
  int query = first + streamed_row(threadIdx.x);
  int64_t row = row_number(a, sample, head, query);
  uint32_t start = shared_address(tiles) + buffer;
  copy_async<8>(start + softmax_at + 8 * threadIdx.x, a.softmax + row, query < a.queries);
  copy_async<4>(start + delta_at + 4 * threadIdx.x, a.delta + row, query < a.queries);
}

extern "C" __global__ void __launch_bounds__(TC_MMA_THREADS, 2)
    tc_attention_mma_key(const __grid_constant__ arguments a) {
  place p = find_place(a.keys, a.heads / a.group, false);
  fetch<true>(0, matrix_of(a.key, p.sample, p.head, a.keys, a.width), p.first);
  fetch<true>(held_bytes, matrix_of(a.value, p.sample, p.head, a.keys, a.value_width), p.first);
  int begin = a.causal ? p.first : 0, first = begin, head = p.head * a.group, end = head + a.group;
  int filled = 2 * held_bytes, spare = filled + buffer_bytes;
  fetch_queries(a, filled, p.sample, head, first);

  sums of_key = {}, of_value = {};
#pragma unroll 1
  while (head < end) {
    patch<true> pairs(a, p.sample, head, first, p.first);
    first += STEP;
    if (first >= a.queries) first = begin, head++;
    await_copies();
    if (head < end) fetch_queries(a, spare, p.sample, head, first);
    int buffer = filled;
    filled = spare;
    spare = buffer;
    if (pairs.is_empty) continue;

    scores s, gradients;
    pairs.prepare();
    dot_rows(s, 0, buffer);
    pairs.apply_mask(s);
    dot_rows(gradients, held_bytes, buffer + gradients_at);
    EACH(i, columns / 2) {
      float4 softmax = ((const float4 *)(tiles + buffer + softmax_at))[4 * i + quad_lane()];
      float2 delta = ((const float2 *)(tiles + buffer + delta_at))[4 * i + quad_lane()];
      EACH(r, rows) {
        pairs.differentiate(s, gradients, r, 2 * i, {softmax.x, softmax.y}, delta.x);
        pairs.differentiate(s, gradients, r, 2 * i + 1, {softmax.z, softmax.w}, delta.y);
      }
    }
    add_weighted_rows(of_value, s, buffer + gradients_at);
    add_weighted_rows(of_key, gradients, buffer);
  }

  scale_sums(of_key, a.scale);
  if (DROPS) scale_sums(of_value, a.dropout.scale);
  bool spoiled = store_sums(matrix_of(a.key_gradient, p.sample, p.head, a.keys, a.width), p.first, of_key, 0);
  spoiled |=
      store_sums(matrix_of(a.value_gradient, p.sample, p.head, a.keys, a.value_width), p.first, of_value, held_bytes);
  mend_key_gradients(a, spoiled, p.sample, p.head, p.first, HELD);
}
