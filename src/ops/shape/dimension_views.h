/* Views that move, divide or add dimensions. Dimensions count from 0, or from the end when negative. */
#pragma once

#include "core/tensor.h"

/* The dimensions that are not named keep their order. */
tc_tensor *tc_movedim(tc_call *c, tc_tensor *t, const tc_ints *source, const tc_ints *destination);
/* One size may be -1. */
tc_tensor *tc_unflatten(tc_call *c, tc_tensor *t, int64_t dim, const tc_ints *sizes);
/* Windows along a dimension, `step` apart. Their elements make a new last dimension. */
tc_tensor *tc_unfold(tc_call *c, tc_tensor *t, int64_t dim, int64_t size, int64_t step);
/* Expands each vector along the dimensions of the others. With `cartesian`, the first two dimensions change places.
   `grids` has room for TC_MAX_DIMS. */
bool tc_meshgrid(tc_call *c, int count, tc_tensor *const *vectors, bool cartesian, tc_tensor **grids);
/* Any view of a contiguous vector that stays inside it. `offset` counts from the start of the storage. */
tc_tensor *tc_as_strided(tc_call *c, tc_tensor *flat, const tc_ints *shape, const tc_ints *strides, int64_t offset);
