/* Several tensors as one. Dtypes promote. */
#pragma once

#include "core/tensor.h"

tc_tensor *tc_cat(tc_call *c, int count, tc_tensor *const *parts, int64_t dim);
tc_tensor *tc_stack(tc_call *c, int count, tc_tensor *const *parts, int64_t dim);
