/* What the threads of a block, and the blocks of a grid, do together. */
#pragma once

#include "cuda/kernels/include/layout.cuh"

/* A kernel with larger blocks defines this first. */
#ifndef MAX_THREADS
#define MAX_THREADS TC_BLOCK
#endif

/* What the lane whose number differs by the bit `distance` holds. The whole warp calls this. */
template <class V> TC_INLINE V exchange(V mine, unsigned distance) {
  uint32_t word[sizeof(V) / 4];
  memcpy(word, &mine, sizeof mine);
#pragma unroll
  for (uint32_t &each : word) each = __shfl_xor_sync(~0U, each, distance);
  memcpy(&mine, word, sizeof mine);
  return mine;
}

/* Combines the values of each column's lanes in a butterfly: by shuffles within a warp, and through shared memory
   between warps. Lane 0 gets the whole, and so do the others if `combine` commutes. Every thread calls this. */
template <class V, class Combine> TC_INLINE V reduce_lanes(const tc_launch_layout &layout, V mine, Combine combine) {
  __shared__ V of_thread[MAX_THREADS];
#pragma unroll 1
  for (unsigned distance = layout.lanes * layout.lane_step / 2; distance >= layout.lane_step; distance /= 2) {
    V other;
    if (distance >= TC_WARP) {
      of_thread[threadIdx.x] = mine;
      __syncthreads();
      other = of_thread[threadIdx.x ^ distance];
      __syncthreads();
    } else {
      other = exchange(mine, distance);
    }
    mine = combine(mine, other);
  }
  return mine;
}

/* Two sums that are taken together. */
template <class T> struct alignas(2 * sizeof(T)) pair_of_sums { T first, second; };

template <class T> TC_INLINE pair_of_sums<T> join(pair_of_sums<T> a, pair_of_sums<T> b) {
  return {a.first + b.first, a.second + b.second};
}

/* For any V that has a join(). */
template <class V> TC_INLINE V join_lanes(const tc_launch_layout &layout, V mine) {
  return reduce_lanes(layout, mine, [](V a, V b) { return join(a, b); });
}

/* Whether this is the last of so many blocks to come here with that slot, and so can read all that they have written.
   It then adds their partial results in a fixed order, which saves a launch. Every thread of those blocks calls this.

   The last block's count wraps to 0, ready for the next launch. Each kernel has its own counters on each GPU, and two
   launches of it never overlap, since all run in the compute stream's order. */
TC_INLINE bool is_last_block(unsigned slot, unsigned blocks) {
  static __device__ unsigned arrivals[TC_ARRIVAL_SLOTS];
  __threadfence();
  __syncthreads();
  bool is_last = __syncthreads_or(threadIdx.x == 0 && atomicInc(&arrivals[slot], blocks - 1) == blocks - 1);
  if (is_last) __threadfence();
  return is_last;
}
