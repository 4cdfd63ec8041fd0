/* Pooling and resampling, as a backend sees them. */
#ifndef TC_PORTABLE_POOL_H
#define TC_PORTABLE_POOL_H

#include "portable/conv_axis.h"

/* The greatest element in each window of a dense image of the shape {outer, height, width, inner}, and its position
   in the plane, counted from 1. The first of equals wins, and the last NaN. Every window meets the image.
   `backward` writes the image instead: each element is the sum of the outputs whose position it has. */
typedef struct tc_pool_job {
  int64_t outer, inner;
  tc_conv_axis down, across;
  char *image, *output; /* float64 if `doubles`, and otherwise float32 */
  int32_t *positions;   /* laid out as the output is */
  bool doubles, backward;
} tc_pool_job;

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

typedef struct tc_tap {
  int64_t source;
  double weight;
} tc_tap;

/* From dense memory of the shape {outer, from, inner} to {outer, to, inner}: element j along the middle dimension is
   the weighted sum that the taps from starts[j] up to starts[j + 1] describe. The tables are on the job's device. */
typedef struct tc_resample_job {
  int64_t outer, from, to, inner, tap_count;
  const int64_t *starts;
  const tc_tap *taps;
  const char *in; /* float64 if `doubles`, and otherwise float32 */
  char *out;
  bool doubles;
} tc_resample_job;

#endif
