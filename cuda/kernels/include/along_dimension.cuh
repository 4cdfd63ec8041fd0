/* How a block's threads share the slices of a tc_statistic_arguments. A slice is the elements along the dimension at
   one position of the others, and its threads are its lanes. Settings:

   DTYPE  of the input
   WIDTH  how many neighbouring elements of a slice one access takes */
#pragma once

#include "cuda/kernels/include/along_dimension.h"
#include "cuda/kernels/include/block.cuh"
#include "cuda/kernels/include/packet.cuh"

using S = stored<DTYPE>;
using T = either<DTYPE == TC_FLOAT64, double, float>;

/* Elements that a thread has in flight, and the loads that bring them. */
#ifndef RUN_LENGTH
#define RUN_LENGTH 8
#endif
constexpr int run_length = RUN_LENGTH, loads = run_length / WIDTH;

/* A thread's loads from a slice are `next`, `next + step`, ... below `length`. All but `slice` count loads. */
struct share {
  index_t slice, start, stride, next, step, length;

  __device__ bool has(index_t i) const { return i < length; }
  __device__ index_t offset(index_t i) const { return start + i * stride; }

  /* Elements past the end of the slice are `absent`. */
  __device__ void read(const char *data, index_t first, T absent, T (&x)[run_length]) const {
#pragma unroll
    for (int j = 0; j < loads; j++) {
      index_t i = first + j * step;
      auto loaded = packet<DTYPE, WIDTH>::load(data, offset(i), has(i));
#pragma unroll
      for (int k = 0; k < WIDTH; k++) x[j * WIDTH + k] = has(i) ? loaded[k] : absent;
    }
  }
};

/* Calls work(share, lane) for each slice of the thread. Whole blocks go round together, so that `work` may hold a
   barrier; a thread past the last slice gets an empty share. */
template <class Work> TC_INLINE void each_share(const tc_statistic_arguments &a, Work work) {
  const tc_launch_layout layout = a.layout;
  unsigned lane = digit(layout.lane_step, layout.lanes), column = digit(layout.column_step, layout.columns);
  index_t slices = a.slices, length = a.length / WIDTH, inner = a.inner;
#pragma unroll 1
  for (index_t first = (index_t)blockIdx.x * layout.columns; first < slices;
       first += (index_t)gridDim.x * layout.columns) {
    index_t slice = first + column, start = slice / inner * length * inner + slice % inner;
    work(share{slice, start, inner, blockIdx.y * layout.lanes + lane, gridDim.y * layout.lanes,
               slice < slices ? length : 0},
         lane);
  }
}
