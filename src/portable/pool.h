/* The windows of pooling. */
#ifndef TC_PORTABLE_POOL_H
#define TC_PORTABLE_POOL_H

#include "portable/conv_axis.h"

/* Positions from `first` up to `end`, which is left out. */
typedef struct tc_range {
  int64_t first, end;
} tc_range;

/* The part of the image that a window covers. Its taps lie a dilation apart from the first on. */
TC_INLINE tc_range tc_pool_window(const tc_conv_axis *a, int64_t output) {
  int64_t first = output * a->stride - a->padding, end = first + (a->taps - 1) * a->dilation + 1;
  if (first < 0) first = a->dilation == 1 ? 0 : a->dilation - 1 - (-first - 1) % a->dilation;
  tc_range window = {first, end < a->image ? end : a->image};
  return window;
}

#endif
