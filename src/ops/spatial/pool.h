/* Pooling of {batch, channels} and one, two or three lengths, or of the same with no batch. In two dimensions, results
   and gradients keep the input's layout. */
#pragma once

#include "ops/spatial/windows.h"

/* Checks the input's shape, and gives an axis for each of its lengths. */
bool tc_plan_pooling(tc_call *c, const tc_tensor *input, const tc_window_options *o, tc_conv_axis *axes);
/* The same for windows that spread evenly, where only `image` and `output` are set. `size` has a length for each
   dimension, or TC_SAME_LENGTH. */
bool tc_plan_adaptive_pooling(tc_call *c, const tc_tensor *input, const tc_ints *size, tc_conv_axis *axes);
#define TC_SAME_LENGTH INT64_MIN

/* Unless it is NULL, `positions` receives where each maximum is in its channel, in row-major order from 1. */
tc_tensor *tc_max_pool(tc_call *c, tc_tensor *input, const tc_window_options *o, tc_tensor **positions);
tc_tensor *tc_adaptive_max_pool(tc_call *c, tc_tensor *input, const tc_ints *size, tc_tensor **positions);
/* Zeros, with the input at those positions. `size` is NULL, or ends with the result's lengths. */
tc_tensor *tc_max_unpool(tc_call *c, tc_tensor *input, tc_tensor *positions, const tc_window_options *o,
                         const tc_ints *size);

/* A `divisor` of 0 stands for the number of elements in each window. */
tc_tensor *tc_avg_pool(tc_call *c, tc_tensor *input, const tc_window_options *o, bool counts_padding, int64_t divisor);
tc_tensor *tc_adaptive_avg_pool(tc_call *c, tc_tensor *input, const tc_ints *size);
tc_tensor *tc_lp_pool(tc_call *c, tc_tensor *input, double p, const tc_window_options *o);

/* Divides by (k + alpha m)^beta, where m is the mean square of a window of `size` channels. */
tc_tensor *tc_local_response_norm(tc_call *c, tc_tensor *input, int64_t size, double alpha, double beta, double k);
