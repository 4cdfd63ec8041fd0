/* Softmax and its logarithm. A dimension counts from 0, or from the end when negative. */
#pragma once

#include "core/tensor.h"

/* Results are contiguous. t is cast to `dtype` first, unless that is TC_NO_DTYPE. */
tc_tensor *tc_softmax(tc_call *c, tc_tensor *t, int64_t dim, tc_dtype dtype);
tc_tensor *tc_log_softmax(tc_call *c, tc_tensor *t, int64_t dim, tc_dtype dtype);
