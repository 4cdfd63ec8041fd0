/* What the CPU's inner loops of max pooling and resampling work on: dense memory, in float32 or float64. */
#pragma once

#include "portable/pool.h"

/* A tc_pool_job, whose image has the shape {outer, height, width, inner}. */
typedef struct tc_pool_planes {
  int64_t outer, inner;
  tc_conv_axis down, across;
  char *image, *output;
  int32_t *positions; /* laid out as the output is */
  bool doubles, backward;
} tc_pool_planes;

typedef struct tc_tap {
  int64_t source;
  double weight;
} tc_tap;

/* One filter, from the shape {outer, from, inner} to {outer, to, inner}: element j along the middle dimension is the
   weighted sum that the taps from starts[j] up to starts[j + 1] describe. */
typedef struct tc_resample_pass {
  int64_t outer, from, to, inner;
  const int64_t *starts;
  const tc_tap *taps;
  const char *in;
  char *out;
  bool doubles;
} tc_resample_pass;
