/* Reductions beyond sums and extremes. `dims` has one bit for each dimension to reduce, as in reduce.h. */
#pragma once

#include "core/tensor.h"

/* The divisor is the count less `correction`, or 0 if that is negative. */
tc_tensor *tc_var(tc_call *c, tc_tensor *t, int dims, bool keepdim, double correction);
tc_tensor *tc_std(tc_call *c, tc_tensor *t, int dims, bool keepdim, double correction);
/* The vector norm of order p, which may be infinite. */
tc_tensor *tc_norm(tc_call *c, tc_tensor *t, double p, int dims, bool keepdim);
/* That norm of a - b. */
tc_tensor *tc_dist(tc_call *c, tc_tensor *a, tc_tensor *b, double p);
/* Scales down each slice along `dim` whose norm is above the limit. */
tc_tensor *tc_renorm(tc_call *c, tc_tensor *t, double p, int64_t dim, double limit, bool in_place);
tc_tensor *tc_logsumexp(tc_call *c, tc_tensor *t, int dims, bool keepdim);
/* A power of two near the largest magnitude over `dims`. Dividing by it is exact, and leaves squares that neither
   overflow nor underflow. The dimensions are kept, and nothing is recorded. */
tc_tensor *tc_unit_of(tc_call *c, tc_tensor *t, int dims);

tc_tensor *tc_nansum(tc_call *c, tc_tensor *t, int dims, bool keepdim, tc_dtype dtype);
tc_tensor *tc_nanmean(tc_call *c, tc_tensor *t, int dims, bool keepdim, tc_dtype dtype);
tc_tensor *tc_count_nonzero(tc_call *c, tc_tensor *t, int dims, bool keepdim);

/* A matrix's rows are the variables, and its columns the observations. A vector is one variable. Either weights may be
   NULL; checking their values waits for a GPU. */
tc_tensor *tc_cov(tc_call *c, tc_tensor *t, int64_t correction, tc_tensor *fweights, tc_tensor *aweights);
tc_tensor *tc_corrcoef(tc_call *c, tc_tensor *t);
