/* The positions in a triangle of a matrix. */
#pragma once

#include "core/tensor.h"

/* An int64 matrix on the CPU: the rows, then the columns, of the elements that tc_triu or tc_tril would keep. */
tc_tensor *tc_triangle_indices(tc_call *c, int64_t rows, int64_t columns, int64_t offset, bool upper);
