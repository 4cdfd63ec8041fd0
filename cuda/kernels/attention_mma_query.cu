/* The gradient of attention's queries, on tensor cores. A block holds queries and their results' gradients, and streams
   keys and values (see attention_mma.cuh). It computes the weights again, and sums the keys by the scores' gradients.
   No other block adds to its rows, so there are no atomics. */
#include "cuda/kernels/include/attention_mma.cuh"

/* An element as the tensor cores see it. Where one key has all the weight, delta must cancel their product. */
TC_INLINE float as_multiplied(element x) {
  return is_tf32 ? tc_bits_float(as_tf32(convert<float>(x)) & 0xffffe000) : convert<float>(x);
}

/* The dot product of a query's result and its gradient. The whole quad calls this. */
TC_INLINE float delta_of(const arguments &a, place p, int query) {
  const element *gradient = row_of(a.out, p.sample, p.head, query);
  const float *result = a.unrounded + row_number(a, p.sample, p.head, query) * a.value_width;
  float sum = 0;
  EACH(part, WIDTH / 16) {
    /* With no branch, all the loads are in flight together. */
    int wanted = 16 * part + 4 * quad_lane(), start = min(wanted, a.value_width - 4);
    auto g = load_run<DTYPE, 4>((const char *)(gradient + start));
    auto y = load_run<TC_FLOAT32, 4>((const char *)(result + start));
    float more = sum;
    EACH(i, 4) more += TC_STRONG_MUL(as_multiplied(g.at[i]), y.at[i]);
    sum = start == wanted ? more : sum;
  }
  return quad_sum(sum);
}

extern "C" __global__ void __launch_bounds__(TC_MMA_THREADS, 2)
    tc_attention_mma_query(const __grid_constant__ arguments a) {
  place p = find_place(a.queries, a.heads, true); /* Causal blocks with the most keys start first. */
  fetch<true>(0, matrix_of(a.query, p.sample, p.head, a.queries, a.width), p.first);
  fetch<true>(held_bytes, matrix_of(a.out, p.sample, p.head, a.queries, a.value_width), p.first);
  tc_row_softmax softmax[rows];
  float delta[rows];
  EACH(r, rows) {
    int query = min(p.first + first_row() + r, a.queries - 1);
    softmax[r] = a.softmax[row_number(a, p.sample, p.head, query)];
    delta[r] = delta_of(a, p, query);
  }
  EACH(r, rows) {
    int query = p.first + first_row() + r;
    if (query < a.queries && quad_lane() == 0) a.delta[row_number(a, p.sample, p.head, query)] = delta[r];
  }

  sums result = {};
  stream_keys(a, p, 0, a.keys, 2 * held_bytes, [&](int first_key, int keys, int values) {
    patch<false> pairs(a, p.sample, p.head, p.first, first_key);
    if (pairs.is_empty) return;
    scores s, gradients;
    pairs.prepare();
    dot_rows(s, 0, keys);
    pairs.apply_mask(s);
    dot_rows(gradients, held_bytes, values);
    EACH(r, rows) { EACH(i, columns) pairs.differentiate(s, gradients, r, i, softmax[r], delta[r]); }
    add_weighted_rows(result, gradients, keys);
  });

  scale_sums(result, a.scale);
  bool spoiled = store_sums(matrix_of(a.query_gradient, p.sample, p.head, a.queries, a.width), p.first, result, 0);
  mend_query_gradients(a, spoiled, p.sample, p.head, p.first, HELD);
}
