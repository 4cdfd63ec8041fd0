/* Joins what has been found for one query over several parts of its keys: see `partials` in attention.h. */
#pragma once

#include "cuda/kernels/include/attention.cuh"

/* The whole block calls this, for `count` partials that lie `pitch` apart. It writes their join to `joined`, as one
   more partial, or if that is NULL stores the query's result. */
TC_INLINE void join_partials(const arguments &a, const float *parts, int count, int pitch, float *joined, int sample,
                             int head, int query) {
  const int width = a.value_width;
  float largest = hidden(), total = 0;
#pragma unroll 1
  for (int n = lane_id(); n < count; n += TC_WARP) largest = fmaxf(largest, parts[n * pitch + width]);
  largest = warp_max(largest);
  auto share_of = [&](int n) { return quick_exp(parts[n * pitch + width] - shift_for(largest)); };
#pragma unroll 1
  for (int n = lane_id(); n < count; n += TC_WARP) total += parts[n * pitch + width + 1] * share_of(n);
  total = warp_sum(total);

  int64_t row = row_number(a, sample, head, query);
  float inverse = __frcp_rn(total);
  bool spoiled = false;
#pragma unroll 1
  for (int d = threadIdx.x; d < width; d += blockDim.x) {
    float sum = 0;
#pragma unroll 4
    for (int n = 0; n < count; n++) sum = fmaf(parts[n * pitch + d], share_of(n), sum);
    if (joined) {
      joined[d] = sum;
      continue;
    }
    sum *= inverse;
    spoiled |= is_spoiled(sum);
    row_of(a.out, sample, head, query)[d] = convert<element>(sum);
    if (a.softmax) a.unrounded[row * width + d] = sum;
  }
  if (threadIdx.x == 0 && joined) joined[width] = largest, joined[width + 1] = total;
  if (threadIdx.x == 0 && a.softmax) a.softmax[row] = {largest, inverse};
  mend_results(a, spoiled, sample, head, query, 1);
}
