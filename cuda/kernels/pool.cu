/* Max pooling. Forward, a thread scans its window. Backward, it gathers the gradients of the windows that its pixel
   has won, which takes no atomics and no fill. Settings, beside those of pixels.cuh:

   BACKWARD  whether the image is written */
#include "cuda/kernels/include/pixels.cuh"
#include "portable/pool.h"

TC_INLINE void pool(const tc_pool_arguments &a, const pixel &p) {
  tc_range rows = tc_pool_window(&a.down, p.row), columns = tc_pool_window(&a.across, p.column);
  uint32_t width = a.across.image;
  T best[LANES], x[LANES];
  int32_t where[LANES];
#pragma unroll
  for (int k = 0; k < LANES; k++) {
    best[k] = -(T)__int_as_float(0x7F800000);
    where[k] = (uint32_t)rows.first * width + (uint32_t)columns.first + 1;
  }
#pragma unroll 1
  for (uint32_t h = rows.first; h < (uint32_t)rows.end; h += (uint32_t)a.down.dilation) {
#pragma unroll 1
    for (uint32_t w = columns.first; w < (uint32_t)columns.end; w += (uint32_t)a.across.dilation) {
      read_lanes<IN>(a.work.in, p, h, w, x);
#pragma unroll
      for (int k = 0; k < LANES; k++)
        if (x[k] > best[k] || x[k] != x[k]) best[k] = x[k], where[k] = h * width + w + 1;
    }
  }
  write_lanes<OUT>(a.work.out, p, best);
  if (a.positions.data) write_lanes<TC_INT32>(a.positions, p, where);
}

/* The windows that span a position. A position and the padding each fit in 31 bits. */
TC_INLINE tc_range windows_over(const tc_conv_axis &a, uint32_t position) {
  uint32_t padded = position + (uint32_t)a.padding, stride = a.stride;
  int64_t beyond = padded - (a.taps - 1) * a.dilation - 1;
  return {beyond < 0 ? 0 : (uint32_t)beyond / stride + 1, min(padded / stride + 1, (uint32_t)a.output)};
}

TC_INLINE void unpool(const tc_pool_arguments &a, const pixel &p) {
  tc_range rows = windows_over(a.down, p.row), columns = windows_over(a.across, p.column);
  int32_t own = p.row * (uint32_t)a.across.image + p.column + 1, where[LANES];
  T sum[LANES] = {}, g[LANES];
#pragma unroll 1
  for (uint32_t h = rows.first; h < (uint32_t)rows.end; h++) {
#pragma unroll 1
    for (uint32_t w = columns.first; w < (uint32_t)columns.end; w++) {
      read_lanes<TC_INT32>(a.positions, p, h, w, where);
      read_lanes<IN>(a.work.in, p, h, w, g);
#pragma unroll
      for (int k = 0; k < LANES; k++)
        if (where[k] == own) sum[k] += g[k];
    }
  }
  write_lanes<OUT>(a.work.out, p, sum);
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_pool(const tc_pool_arguments a) {
  GRID_LOOP(thread, a.work.threads) {
    if constexpr (BACKWARD)
      unpool(a, pixel_of(a.work, thread));
    else
      pool(a, pixel_of(a.work, thread));
  }
}
