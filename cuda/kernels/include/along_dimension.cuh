/* How the lanes of a team share the lines of a tc_statistic_arguments. Settings:

   DTYPE  of every operand
   WIDTH  how many neighbouring elements of a line one access takes */
#pragma once

#include "cuda/kernels/include/along_dimension.h"
#include "cuda/kernels/include/layout.cuh"

using S = stored<DTYPE>;
using T = either<DTYPE == TC_FLOAT64, double, float>;

/* Elements that a thread has in flight, and the loads that bring them. */
constexpr int run_length = 8, loads = run_length / WIDTH;

/* A thread's loads from a line are `next`, `next + step`, ... below `length`. All but `line` count loads. */
struct share {
  index_t line, start, stride, next, step, length;

  __device__ bool has(index_t i) const { return i < length; }
  __device__ uint64_t offset(index_t i) const { return (uint64_t)(start + i * stride) * sizeof(run<DTYPE, WIDTH>); }

  /* Elements past the end of the line are `absent`. */
  __device__ void read(const char *data, index_t first, T absent, T (&x)[run_length]) const {
#pragma unroll
    for (int j = 0; j < loads; j++) {
      index_t i = first + j * step;
      run<DTYPE, WIDTH> loaded = {};
      if (has(i)) loaded = load_run<DTYPE, WIDTH>(data + offset(i));
#pragma unroll
      for (int k = 0; k < WIDTH; k++) x[j * WIDTH + k] = has(i) ? convert<T>(loaded.at[k]) : absent;
    }
  }
};

/* Calls work(share, lane) for each line of the thread. Whole blocks go round together, so that `work` may hold a
   barrier; a thread past the last line gets an empty share. */
template <class Work> TC_INLINE void each_share(const tc_statistic_arguments &a, Work work) {
  const tc_launch_layout team = a.team;
  unsigned lane = digit(team.lane_step, team.lanes), column = digit(team.column_step, team.columns);
  index_t lines = a.lines, length = a.length / WIDTH, inner = a.inner;
#pragma unroll 1
  for (index_t first = (index_t)blockIdx.x * team.columns; first < lines; first += (index_t)gridDim.x * team.columns) {
    index_t line = first + column, start = line / inner * length * inner + line % inner;
    work(share{line, start, inner, blockIdx.y * team.lanes + lane, gridDim.y * team.lanes, line < lines ? length : 0},
         lane);
  }
}
