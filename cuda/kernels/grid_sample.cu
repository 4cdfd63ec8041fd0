/* Grid sampling. A thread works out the taps of one point along each axis, and then goes through the channels. The
   transpose adds with atomics. Settings:

   DTYPE       float32 or float64
   DIMS        the number of axes
   TAPS        along each
   TRANSPOSED  whether the samples are added to the image */
#include "cuda/kernels/include/layout.cuh"
#include "portable/grid_sample.h"

using T = stored<DTYPE>;
constexpr int ALL_TAPS = DIMS == 2 ? TAPS * TAPS : TAPS * TAPS * TAPS;

TC_GRID_FORMULAS(T, )

struct axis_taps {
  int32_t offset[TAPS];
  T weight[TAPS];
};

TC_INLINE axis_taps taps_along(const tc_grid_job &a, const tc_grid_axis &axis, T coordinate) {
  ruler r = ruler_of(&a, &axis);
  T away = distance(r, bounded(coordinate)), x = position(r, away), before = TAPS == 1 ? rint(x) : floor(x);
  T sign = direction(r, away, x);
  axis_taps taps;
#pragma unroll
  for (int k = 0; k < TAPS; k++) {
    int32_t at = (int32_t)before - (TAPS == 4) + k;
    int32_t element = tc_grid_element(at, axis.size - 1, a.padding == TC_GRID_REFLECTION, !a.align_corners);
    taps.offset[k] = element * axis.stride;
    taps.weight[k] = a.padding == TC_GRID_ZEROS && element != at ? 0 : sign * cubic(axis.curve[k], x - before);
  }
  return taps;
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK, 1) tc_grid_sample(const tc_grid_job a) {
  GRID_LOOP(thread, a.batch * a.points) {
    index_t sample = thread, point = peel(sample, a.points);
    const T *coordinates = (const T *)a.grid + sample * a.grid_stride + (int64_t)point * DIMS;
    axis_taps along[DIMS];
#pragma unroll
    for (int d = 0; d < DIMS; d++) along[d] = taps_along(a, a.axis[d], coordinates[d]);
    T *image = (T *)a.image + sample * a.batch_stride, *value = (T *)a.samples + sample * a.channels * a.points + point;
#pragma unroll 1
    for (int64_t channel = 0; channel < a.channels; channel++, image += a.channel_stride, value += a.points) {
      T sum = TRANSPOSED ? *value : 0;
#pragma unroll
      for (int k = 0; k < ALL_TAPS; k++) {
        int32_t offset = 0;
        T weight = 1;
#pragma unroll
        for (int d = 0, rest = k; d < DIMS; d++, rest /= TAPS) {
          offset += along[d].offset[rest % TAPS];
          weight *= along[d].weight[rest % TAPS];
        }
        if constexpr (TRANSPOSED) {
          if (weight != 0) atomicAdd(image + offset, weight * sum);
        } else {
          T x = image[offset];
          sum += weight != 0 ? weight * x : 0;
        }
      }
      if (!TRANSPOSED) *value = sum;
    }
  }
}
