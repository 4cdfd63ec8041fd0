/* The recursion of CTC. A block takes a sample, with a thread for each state, and meets after each frame. */
#include "cuda/kernels/include/layout.cuh"
#include "portable/ctc.h"

TC_INLINE double arrival(const tc_ctc_lattice &l, int64_t frame, int64_t state) {
  double never = -(double)__int_as_float(0x7F800000);
  double stay = tc_ctc_way(&l, frame, state, 0, never), step = tc_ctc_way(&l, frame, state, 1, never);
  double skip = tc_ctc_way(&l, frame, state, 2, never), shift = tc_ctc_shift(stay, step, skip, never);
  return log(exp(stay - shift) + exp(step - shift) + exp(skip - shift)) + shift;
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK, 2) tc_ctc(const tc_ctc_job a) {
#pragma unroll 1
  for (int64_t sample = blockIdx.x; sample < a.batch; sample += gridDim.x) {
    tc_ctc_lattice l = tc_ctc_lattice_of(&a, sample);
#pragma unroll 1
    for (int64_t frame = 0; frame < l.frames; frame++) {
#pragma unroll 1
      for (int64_t state = threadIdx.x; state < l.states; state += blockDim.x)
        l.arrivals[tc_ctc_cell(&l, frame, state)] = arrival(l, frame, state);
      __syncthreads();
    }
    if (threadIdx.x == 0) a.likelihoods[sample] = arrival(l, l.frames, l.states - 1);
  }
}
