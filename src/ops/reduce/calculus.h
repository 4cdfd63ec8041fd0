/* Derivatives and integrals of sampled functions. A dimension counts from 0, or from the end when negative. */
#pragma once

#include "core/tensor.h"

/* Central differences, with one-sided ones of order 1 or 2 at the ends. `spacing` is the step, or a vector with the
   coordinate of each sample. */
tc_tensor *tc_sampled_gradient(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *spacing, int64_t edge_order);
/* The trapezoidal rule, over the coordinates `x`, or with NULL for them in steps of `dx`. */
tc_tensor *tc_trapezoid(tc_call *c, tc_tensor *y, tc_tensor *x, double dx, int64_t dim, bool cumulative);
