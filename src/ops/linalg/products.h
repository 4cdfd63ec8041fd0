/* Products that are composed from those of matmul.h. */
#pragma once

#include "core/tensor.h"

/* Each gives beta * addend + alpha * a product of a and b, and ignores the addend's values when beta is 0. The products
   are: of a matrix and a vector; of two vectors, outer; of two batches; and the sum of that over the batch. */
typedef tc_tensor *tc_added_product(tc_call *c, tc_tensor *addend, tc_tensor *a, tc_tensor *b, tc_scalar beta,
                                    tc_scalar alpha);
tc_added_product tc_addmv, tc_addr, tc_baddbmm, tc_addbmm;

/* Sums products over those dimensions, in pairs. The other dimensions of a come first, and then those of b. */
tc_tensor *tc_tensordot(tc_call *c, tc_tensor *a, tc_tensor *b, const tc_ints *a_dims, const tc_ints *b_dims);
tc_tensor *tc_kron(tc_call *c, tc_tensor *a, tc_tensor *b);
