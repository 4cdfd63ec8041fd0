/* Max pooling, with a thread for each element that is written. Settings:

   DOUBLES   whether the elements are float64
   BACKWARD  whether the image is written */
#include "cuda/kernels/include/layout.cuh"
#include "portable/pool.h"

using T = either<DOUBLES, double, float>;

TC_INLINE void pool(const tc_pool_job &a, index_t thread) {
  index_t outer = thread, channel = peel(outer, a.inner), q = peel(outer, a.across.output);
  tc_range columns = tc_pool_window(&a.across, q), rows = tc_pool_window(&a.down, peel(outer, a.down.output));
  const T *image = (const T *)a.image + outer * a.down.image * a.across.image * a.inner + channel;
  T best = 0;
  int32_t where = 0;
#pragma unroll 1
  for (uint32_t h = rows.first; h < (uint32_t)rows.end; h += a.down.dilation) {
#pragma unroll 1
    for (uint32_t w = columns.first; w < (uint32_t)columns.end; w += a.across.dilation) {
      index_t at = h * (uint32_t)a.across.image + w;
      T value = image[at * (index_t)a.inner];
      if (value > best || value != value || where == 0) best = value, where = at + 1;
    }
  }
  ((T *)a.output)[thread] = best;
  a.positions[thread] = where;
}

/* The windows that span a position. A position and the padding each fit in 31 bits. */
TC_INLINE tc_range windows_over(const tc_conv_axis &a, uint32_t position) {
  uint32_t padded = position + (uint32_t)a.padding, stride = a.stride;
  int64_t beyond = padded - (a.taps - 1) * a.dilation - 1;
  return {beyond < 0 ? 0 : (uint32_t)beyond / stride + 1, min(padded / stride + 1, (uint32_t)a.output)};
}

/* Each element gathers its own sum, which takes no atomics. */
TC_INLINE void unpool(const tc_pool_job &a, index_t thread) {
  index_t outer = thread, channel = peel(outer, a.inner), w = peel(outer, a.across.image),
          h = peel(outer, a.down.image);
  tc_range rows = windows_over(a.down, h), columns = windows_over(a.across, w);
  int32_t own = h * a.across.image + w + 1;
  T sum = 0;
#pragma unroll 1
  for (index_t p = rows.first; p < (index_t)rows.end; p++) {
#pragma unroll 1
    for (index_t q = columns.first; q < (index_t)columns.end; q++) {
      index_t at = ((outer * a.down.output + p) * a.across.output + q) * a.inner + channel;
      if (a.positions[at] == own) sum += ((const T *)a.output)[at];
    }
  }
  ((T *)a.image)[thread] = sum;
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_pool(const tc_pool_job a) {
  if constexpr (BACKWARD) {
    GRID_LOOP(thread, a.outer * a.down.image * a.across.image * a.inner) unpool(a, thread);
  } else {
    GRID_LOOP(thread, a.outer * a.down.output * a.across.output * a.inner) pool(a, thread);
  }
}
