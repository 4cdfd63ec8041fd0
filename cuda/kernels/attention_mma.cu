/* Attention on tensor cores, as in FlashAttention-2. A block holds queries, and streams keys and values (see
   attention_mma.cuh). Each query keeps its largest score so far, the sum of its weights and the weighted sum of the
   values, and rescales both sums as the largest grows. No score leaves the registers. */
#include "cuda/kernels/include/attention_mma.cuh"

/* Stores a thread's part of a row of floats. */
TC_INLINE void store_floats(float *row, int width, const float (&x)[WIDTH / 4]) {
  EACH(i, WIDTH / 8) {
    if (element_of_sum(2 * i) < width) *(float2 *)(row + element_of_sum(2 * i)) = {x[2 * i], x[2 * i + 1]};
  }
}

extern "C" __global__ void __launch_bounds__(TC_MMA_THREADS, 2) tc_attention_mma(const __grid_constant__ arguments a) {
  place p = find_place(a.queries, a.heads, true); /* Causal blocks with the most keys start first. */
  int begin = a.splits > 1 ? blockIdx.y * a.span : 0, end = a.splits > 1 ? begin + a.span : a.keys;
  fetch<true>(0, matrix_of(a.query, p.sample, p.head, a.queries, a.width), p.first);

  sums result = {};
  float largest[rows], total[rows] = {}, to_exponent = score_unit(a) * log2_e;
  unsigned seeing = 0;
  EACH(r, rows) largest[r] = hidden();
  stream_keys(a, p, begin, end, held_bytes, [&](int first_key, int keys, int values) {
    patch<false> pairs(a, p.sample, p.head, p.first, first_key);
    if (pairs.is_empty) return;
    scores s;
    pairs.prepare();
    dot_rows(s, 0, keys);
    seeing |= pairs.apply_mask(s);
    EACH(r, rows) {
      float top = largest[r];
      EACH(i, columns) top = fmaxf(top, s[r][i]);
      top = quad_max(top);
      float shift = shift_for(top), faded = power_of_two((largest[r] - shift) * to_exponent);
      largest[r] = top;
      total[r] *= faded;
      EACH(i, WIDTH / 4) result[r][i] *= faded;
      EACH(i, columns) {
        float weight = power_of_two((s[r][i] - shift) * to_exponent);
        total[r] += weight;
        s[r][i] = pairs.if_kept(r, i, weight);
      }
    }
    add_weighted_rows(result, s, values);
  });
  await_copies(); /* A split may have had no step. */

  EACH(r, rows) {
    int query = p.first + first_row() + r;
    int64_t row = row_number(a, p.sample, p.head, query);
    bool sees = !has_mask || quad_sum(seeing >> r & 1) != 0, leads = query < a.queries && quad_lane() == 0;
    float sum = quad_sum(total[r]), top = largest[r] * score_unit(a), inverse = sees ? 1 / sum : 0;
    float factor = (a.splits > 1 ? 1 : inverse) * a.dropout.scale;
    EACH(i, WIDTH / 4) result[r][i] *= factor;
    float *floats = a.unrounded + row * a.value_width;
    if (a.splits > 1) {
      floats = a.partials + (row * a.splits + blockIdx.y) * (a.value_width + 2);
      if (leads) *(float2 *)(floats + a.value_width) = {top, sum};
    } else if (a.softmax && leads) {
      a.softmax[row] = {sees ? top : 0, inverse};
    }
    if (query < a.queries && (a.splits > 1 || a.softmax)) store_floats(floats, a.value_width, result[r]);
  }
  if (a.splits > 1) return;
  bool spoiled = store_sums(matrix_of(a.out, p.sample, p.head, a.queries, a.value_width), p.first, result, 0);
  mend_results(a, spoiled, p.sample, p.head, p.first, HELD);
}
