/* Mask selection (stream compaction). Each warp walks a span of the mask, 128 elements at a time, and ranks the true
   ones by ballot and popcount. The first launch counts them for each block and warp; the second adds up the earlier
   counts to find where each warp writes. */
#include "cuda/kernels/include/layout.cuh"
#include "cuda/kernels/include/mask.h"

constexpr unsigned ALL_LANES = ~0U;

TC_INLINE uint64_t warp_sum(uint64_t x) {
  for (int distance = TC_WARP / 2; distance; distance /= 2) x += __shfl_xor_sync(ALL_LANES, x, distance);
  return x;
}

template <class S> TC_INLINE void move(const tc_mask_select_arguments &a, index_t to, index_t from) {
  ((S *)a.out)[to] = ((const S *)a.elements)[from];
}

TC_INLINE void write_positions(const tc_mask_select_arguments &a, index_t to, index_t i) {
  int64_t *out = (int64_t *)a.out + ((uint64_t)to + 1) * a.shape.ndim;
#pragma unroll 1
  for (int d = 0; d < a.shape.ndim - 1; d++) {
    index_t outer = (high_product(i, (index_t)a.shape.multiplier[d]) + i) >> a.shape.shift[d];
    *--out = i - outer * (index_t)a.shape.size[d] + 1;
    i = outer;
  }
  *--out = i + 1;
}

TC_INLINE void write(const tc_mask_select_arguments &a, index_t to, index_t from) {
  switch (a.element_size) {
  case 0: write_positions(a, to, from); break;
  case 1: move<uint8_t>(a, to, from); break;
  case 2: move<uint16_t>(a, to, from); break;
  case 4: move<uint32_t>(a, to, from); break;
  default: move<uint64_t>(a, to, from);
  }
}

/* Gives `next`, moved on by the true elements of the warp's span. */
template <bool Writes> TC_INLINE index_t walk(const tc_mask_select_arguments &a, unsigned warp, index_t next) {
  unsigned lane = threadIdx.x % TC_WARP;
  uint64_t begin = warp * a.span, end = min(begin + a.span, a.shape.count);
#pragma unroll 1
  for (uint64_t round = begin; round < end; round += TC_MASK_SELECT_ROUND) {
    index_t first = (index_t)round + lane;
    bool selected[TC_MASK_SELECT_DEPTH];
#pragma unroll
    for (int k = 0; k < TC_MASK_SELECT_DEPTH; k++)
      selected[k] = first + k * TC_WARP < (index_t)end && a.mask[first + k * TC_WARP];
#pragma unroll
    for (int k = 0; k < TC_MASK_SELECT_DEPTH; k++) {
      unsigned ballot = __ballot_sync(ALL_LANES, selected[k]);
      index_t to = next + __popc(ballot & ((1U << lane) - 1));
      if (Writes && selected[k] && to < (index_t)a.room) write(a, to, first + k * TC_WARP);
      next += __popc(ballot);
    }
  }
  return next;
}

TC_INLINE void count(const tc_mask_select_arguments &a, unsigned warp) {
  __shared__ uint64_t found[TC_MASK_SELECT_WARPS];
  index_t own = walk<false>(a, warp, 0);
  if (threadIdx.x % TC_WARP == 0) found[threadIdx.x / TC_WARP] = own;
  __syncthreads();
  if (threadIdx.x) return;
  uint64_t total = 0;
  for (int w = 0; w < TC_MASK_SELECT_WARPS; w++) {
    a.warp_start[warp + w] = total;
    total += found[w];
  }
  a.block_count[blockIdx.x] = total;
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_mask(const tc_mask_select_arguments a) {
  unsigned warp = blockIdx.x * TC_MASK_SELECT_WARPS + threadIdx.x / TC_WARP;
  if (!a.out) return count(a, warp);
  uint64_t before = 0;
  for (unsigned block = threadIdx.x % TC_WARP; block < blockIdx.x; block += TC_WARP) before += a.block_count[block];
  walk<true>(a, warp, (index_t)(warp_sum(before) + a.warp_start[warp]));
}
