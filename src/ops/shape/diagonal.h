/* The diagonals and triangles of matrices. An offset is above the main diagonal when positive, and below when not. */
#pragma once

#include "core/tensor.h"

/* A view, in which the two dimensions give way to a last one. */
tc_tensor *tc_diagonal(tc_call *c, tc_tensor *t, int64_t offset, int64_t dim1, int64_t dim2);
/* Square matrices of zeros, with t's last dimension along a diagonal. */
tc_tensor *tc_diag_embed(tc_call *c, tc_tensor *t, int64_t offset);
/* The same, with the matrices' rows and columns along two dimensions of the result. */
tc_tensor *tc_diag_embed_at(tc_call *c, tc_tensor *t, int64_t offset, int64_t dim1, int64_t dim2);
/* The matrix for a vector, or a copy of a matrix's diagonal. */
tc_tensor *tc_diag(tc_call *c, tc_tensor *t, int64_t offset);

/* Both work on the last two dimensions, and keep the diagonal at `offset`. */
tc_tensor *tc_tril(tc_call *c, tc_tensor *t, int64_t offset, bool in_place);
tc_tensor *tc_triu(tc_call *c, tc_tensor *t, int64_t offset, bool in_place);

tc_tensor *tc_trace(tc_call *c, tc_tensor *t);
/* Fills the elements whose positions are all equal. With `wraps`, a tall matrix starts again after a row of gap. */
tc_tensor *tc_fill_diagonal_(tc_call *c, tc_tensor *t, tc_scalar value, bool wraps);
