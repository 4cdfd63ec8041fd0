/* Sums of products in Einstein's notation. */
#pragma once

#include "core/tensor.h"

tc_tensor *tc_einsum(tc_call *c, const char *equation, int count, tc_tensor *const *operands);
