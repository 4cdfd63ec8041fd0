/* Medians and quantiles, by selection. A NaN among the elements is the result, unless they are skipped.
   `dim` counts from 0, or from the end when negative; NULL stands for all the elements. */
#pragma once

#include "core/tensor.h"

/* The lower of two middle elements. Those that equal it share the gradient. */
tc_tensor *tc_median(tc_call *c, tc_tensor *t, bool skips_nan);
/* The same along a dimension, with its position, which alone gets the gradient. */
tc_tensor *tc_median_at(tc_call *c, tc_tensor *t, int64_t dim, bool keepdim, bool skips_nan, tc_tensor **positions);

typedef enum tc_interpolation { TC_LINEAR, TC_LOWER, TC_HIGHER, TC_MIDPOINT, TC_NEAREST } tc_interpolation;

/* A vector `q` gives the result a new first dimension. */
tc_tensor *tc_quantile(tc_call *c, tc_tensor *t, tc_tensor *q, const int64_t *dim, bool keepdim, tc_interpolation how,
                       bool skips_nan);
