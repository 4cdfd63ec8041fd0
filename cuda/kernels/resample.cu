/* Resampling along one dimension, with a thread for each result. Settings:

   DOUBLES  whether the elements are float64 */
#include "cuda/kernels/include/layout.cuh"
#include "portable/pool.h"

using T = either<DOUBLES, double, float>;

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_resample(const tc_resample_job a) {
  GRID_LOOP(thread, a.outer * a.to * a.inner) {
    index_t outer = thread, column = peel(outer, a.inner), j = peel(outer, a.to);
    const T *line = (const T *)a.in + outer * a.from * a.inner + column;
    T sum = 0;
#pragma unroll 1
    for (const tc_tap *tap = a.taps + a.starts[j], *end = a.taps + a.starts[j + 1]; tap < end; tap++)
      sum += (T)tap->weight * line[(index_t)tap->source * (index_t)a.inner];
    ((T *)a.out)[thread] = sum;
  }
}
