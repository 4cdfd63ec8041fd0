/* Reductions. `dims` has one bit for each dimension to reduce (see tc_wrap_dims). */
#pragma once

#include "backend/backend.h"

enum { TC_ALL_DIMS = (1 << TC_MAX_DIMS) - 1 };

/* With TC_NO_DTYPE, integers give int64 and floats keep their dtype. */
tc_tensor *tc_sum(tc_call *c, tc_tensor *t, int dims, bool keepdim, tc_dtype dtype);
tc_tensor *tc_mean(tc_call *c, tc_tensor *t, int dims, bool keepdim, tc_dtype dtype);
tc_tensor *tc_prod(tc_call *c, tc_tensor *t, int dims, bool keepdim, tc_dtype dtype);

tc_tensor *tc_any(tc_call *c, tc_tensor *t, int dims, bool keepdim);
tc_tensor *tc_all(tc_call *c, tc_tensor *t, int dims, bool keepdim);

/* `which` is TC_MIN or TC_MAX. Equal extremes share the gradient. So do NaNs with `nan_wins`, as in PyTorch's max;
   without it, as in its amax, every element that is reduced to a NaN has a NaN gradient. */
tc_tensor *tc_extreme(tc_call *c, tc_reducer which, tc_tensor *t, int dims, bool keepdim, bool nan_wins);
/* Also gives the first position of each, in row-major order among `dims`; it alone gets the gradient. */
tc_tensor *tc_extreme_at(tc_call *c, tc_reducer which, tc_tensor *t, int dims, bool keepdim, tc_tensor **positions);

/* Undoes broadcasting from that shape. */
tc_tensor *tc_sum_to(tc_call *c, tc_tensor *t, int ndim, const int64_t *shape);
/* How many elements are reduced to each result. */
int64_t tc_reduced_count(int ndim, const int64_t *shape, int dims);
/* The shape with a 1 for each of `dims`. */
tc_ints tc_kept_shape(int ndim, const int64_t *shape, int dims);
/* Takes those dimensions out of a tensor that has just been made. */
void tc_drop_dims(tc_tensor *t, int dims);
