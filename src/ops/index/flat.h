/* Positions among a tensor's elements in row-major order. */
#pragma once

#include "core/tensor.h"

/* Writes each element of `source`, which has as many as the index, or adds it. */
tc_tensor *tc_put_flat(tc_call *c, tc_tensor *t, tc_tensor *index, tc_tensor *source, bool accumulate, bool in_place);
/* Sets `by_dim` to the same places as positions along each dimension of that shape. */
bool tc_unravel(tc_call *c, tc_tensor *index, const tc_ints *shape, tc_tensor **by_dim);
/* The first `count` rows of tc_nonzero, and then rows of `filler`. It never waits for a GPU. */
tc_tensor *tc_nonzero_static(tc_call *c, tc_tensor *t, int64_t count, int64_t filler);
/* t with the first elements of `source`, in order, where the mask is true. t and the mask broadcast together. */
tc_tensor *tc_masked_scatter(tc_call *c, tc_tensor *t, tc_tensor *mask, tc_tensor *source);
