/* im2col and col2im. Neighbouring threads take neighbouring channels, on both sides. Settings:

   DTYPE  float32 or float64
   COL2IM  whether this is col2im, which adds the columns to the image */
#include "cuda/kernels/include/im2col.h"
#include "cuda/kernels/include/layout.cuh"

using T = stored<DTYPE>;

TC_INLINE void im2col(const tc_im2col_arguments &a, index_t thread) {
  index_t i = thread, channel = peel(i, a.channels), s = peel(i, a.across.taps), r = peel(i, a.down.taps);
  index_t n = peel(i, a.count) + (index_t)a.first, group = i;
  int64_t w = tc_image_at(&a.across, peel(n, a.across.output), s);
  int64_t h = tc_image_at(&a.down, peel(n, a.down.output), r);
  uint64_t pixel = (n * a.down.image + h) * a.across.image + w;
  ((T *)a.columns)[thread] =
      h < 0 || w < 0 ? 0 : ((const T *)a.image)[(pixel * a.groups + group) * a.channels + channel];
}

/* Each element gathers its own sum, so the result needs no atomics and is the same in every run. */
TC_INLINE void col2im(const tc_im2col_arguments &a, index_t thread) {
  index_t i = thread, channel = peel(i, a.channels), group = peel(i, a.groups);
  index_t w = peel(i, a.across.image), h = peel(i, a.down.image), n = i + (index_t)a.first_image;
  T sum = 0;
#pragma unroll 1
  for (int64_t r = 0; r < a.down.taps; r++) {
    int64_t p = tc_output_at(&a.down, h, r);
#pragma unroll 1
    for (int64_t s = 0; p >= 0 && s < a.across.taps; s++) {
      int64_t q = tc_output_at(&a.across, w, s);
      uint64_t row = (n * a.down.output + p) * a.across.output + q - a.first;
      uint64_t tap = ((group * a.count + row) * a.down.taps + r) * a.across.taps + s;
      if (q >= 0 && row < a.count) sum += ((const T *)a.columns)[tap * a.channels + channel];
    }
  }
  ((T *)a.image)[a.first_image * a.down.image * a.across.image * a.groups * a.channels + thread] += sum;
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_im2col(const tc_im2col_arguments a) {
  GRID_LOOP(thread, a.threads) COL2IM ? col2im(a, thread) : im2col(a, thread);
}
