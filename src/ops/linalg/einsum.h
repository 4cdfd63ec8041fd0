/* Sums of products in Einstein's notation. */
#ifndef TC_OPS_LINALG_EINSUM_H
#define TC_OPS_LINALG_EINSUM_H

#include "core/tensor.h"

tc_tensor *tc_einsum(tc_call *c, const char *equation, int count, tc_tensor *const *operands);

#endif
