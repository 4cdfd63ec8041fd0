/* NumPy's ways to make one tensor of several. */
#pragma once

#include "core/tensor.h"

/* t with at least 1, 2 or 3 dimensions. A vector lies along the second of those. */
tc_tensor *tc_atleast(tc_call *c, tc_tensor *t, int ndim);

typedef enum tc_stacking { TC_HSTACK, TC_VSTACK, TC_DSTACK, TC_COLUMN_STACK } tc_stacking;

/* These two replace the entries of `parts` with views. */
tc_tensor *tc_stack_as(tc_call *c, tc_stacking how, int count, tc_tensor **parts);
bool tc_broadcast_tensors(tc_call *c, int count, tc_tensor **parts);

/* Matrices along a diagonal, among zeros. A vector is a row. Dtypes promote. */
tc_tensor *tc_block_diag(tc_call *c, int count, tc_tensor *const *blocks);

/* Both give a row for each choice of elements, in lexicographic order: one from each vector, or `length` from one. */
tc_tensor *tc_cartesian_prod(tc_call *c, int count, tc_tensor *const *vectors);
tc_tensor *tc_combinations(tc_call *c, tc_tensor *vector, int64_t length, bool with_replacement);
