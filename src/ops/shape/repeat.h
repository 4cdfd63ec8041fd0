/* Copies whose elements are repeated or reordered. Dimensions count from 0, or from the end when negative. */
#pragma once

#include "core/tensor.h"

/* The shorter of `times` and t's shape gets leading ones. */
tc_tensor *tc_tile_copies(tc_call *c, tc_tensor *t, const tc_ints *times);
/* `repeats` is a number, or integers: one for all slices along the dimension, or one for each. A GPU that holds them
   is waited for. */
tc_tensor *tc_repeat_interleave(tc_call *c, tc_tensor *t, tc_tensor *repeats, int64_t dim);
/* Each position of the vector, as often as its element says. */
tc_tensor *tc_repeat_positions(tc_call *c, tc_tensor *repeats);

tc_tensor *tc_flip(tc_call *c, tc_tensor *t, const tc_ints *dims);
/* With no dimensions, one shift moves the elements in row-major order. */
tc_tensor *tc_roll(tc_call *c, tc_tensor *t, const tc_ints *shifts, const tc_ints *dims);
/* Quarter turns from the first of two dimensions towards the second. */
tc_tensor *tc_rot90(tc_call *c, tc_tensor *t, int64_t turns, const tc_ints *dims);
