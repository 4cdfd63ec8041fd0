/* Running reductions, and differences. A dimension counts from 0, or from the end when negative. */
#pragma once

#include "backend/backend.h"

/* Results are contiguous. With TC_NO_DTYPE, integers and bools give int64 and floats keep their dtype. */
tc_tensor *tc_cumsum(tc_call *c, tc_tensor *t, int64_t dim, tc_dtype dtype);
tc_tensor *tc_cumprod(tc_call *c, tc_tensor *t, int64_t dim, tc_dtype dtype);

/* `which` is TC_MIN or TC_MAX. Among equals, and among NaNs, the last position wins. */
tc_tensor *tc_cumulative_extreme(tc_call *c, tc_reducer which, tc_tensor *t, int64_t dim, tc_tensor **positions);
tc_tensor *tc_logcumsumexp(tc_call *c, tc_tensor *t, int64_t dim);
/* `before` and `after`, which may be NULL, are joined to t first. */
tc_tensor *tc_diff(tc_call *c, tc_tensor *t, int64_t order, int64_t dim, tc_tensor *before, tc_tensor *after);
