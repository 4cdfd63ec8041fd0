/* Max pooling and resampling of {batch, channels, height, width}, in any float dtype. The tensor that is read may have
   any strides. Those that are written are dense, with their channels first or last. Halves are summed in float32. */
#pragma once

#include "core/tensor.h"
#include "portable/filter.h"

/* The greatest element in each window of the image, and its position in the plane, counted from 1. The first of equals
   wins, and the last NaN. Every window meets the image. `backward` writes the image instead: each element is the sum
   of the outputs whose position it has. */
typedef struct tc_pool_job {
  tc_tensor *image, *output;
  tc_tensor *positions; /* int32, with the output's shape and the job's layout; may be NULL unless `backward` */
  tc_conv_axis down, across;
  bool channels_last, backward;
} tc_pool_job;

/* Applies a filter along the height and one along the width, or their transposes, which are their gradient. */
typedef struct tc_resample_job {
  tc_tensor *in, *out; /* of one dtype, or one is a half and the other float32; on the CPU, uint8 too */
  tc_filter_rule rule;
  tc_filter filter[2]; /* at most one is the identity */
  bool channels_last, transposed;
} tc_resample_job;
