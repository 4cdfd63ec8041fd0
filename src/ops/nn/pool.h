/* Pooling of {batch, channels, height, width} or {channels, height, width}. Results and gradients keep the input's
   layout. Each list has one size for both dimensions, or two; an empty one takes its default. */
#pragma once

#include "core/tensor.h"

typedef struct tc_pool_options {
  tc_ints kernel_size, stride, padding, dilation;
  bool ceil_mode;
} tc_pool_options;

/* Unless it is NULL, `positions` receives where each maximum is in its plane, in row-major order from 1. */
tc_tensor *tc_max_pool(tc_call *c, tc_tensor *input, const tc_pool_options *o, tc_tensor **positions);
/* A `divisor` of 0 stands for the number of elements in each window. */
tc_tensor *tc_avg_pool(tc_call *c, tc_tensor *input, const tc_pool_options *o, bool counts_padding, int64_t divisor);
tc_tensor *tc_adaptive_avg_pool(tc_call *c, tc_tensor *input, const tc_ints *size);
