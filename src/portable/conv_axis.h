/* One spatial dimension of a convolution. */
#ifndef TC_PORTABLE_CONV_AXIS_H
#define TC_PORTABLE_CONV_AXIS_H

#include "portable/portable.h"

/* `image`, `taps` and `output` are the lengths of the input, the filter and the output; a tap is one element of the
   filter. `padding` is what precedes the image. What follows it is implied by the lengths. */
typedef struct tc_conv_axis {
  int64_t image, taps, output;
  int64_t stride, dilation, padding;
} tc_conv_axis;

/* The position in the image that an output element meets through a tap, or -1 when that lies outside. */
TC_INLINE int64_t tc_image_at(const tc_conv_axis *a, int64_t output, int64_t tap) {
  int64_t at = output * a->stride + tap * a->dilation - a->padding;
  return at >= 0 && at < a->image ? at : -1;
}

/* The output element that meets a position in the image through a tap, or -1 when none does. */
TC_INLINE int64_t tc_output_at(const tc_conv_axis *a, int64_t image, int64_t tap) {
  int64_t reach = image + a->padding - tap * a->dilation, at = a->stride == 1 ? reach : reach / a->stride;
  return reach >= 0 && at < a->output && at * a->stride == reach ? at : -1;
}

#endif
