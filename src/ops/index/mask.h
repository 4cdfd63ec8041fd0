/* Selecting and filling by bool masks, which may be on the CPU whatever the tensor's device.
   A result whose length depends on a mask on a GPU waits for that GPU. */
#pragma once

#include "core/tensor.h"

/* An int64 matrix with a row of positions for each element that is not zero, in row-major order. */
tc_tensor *tc_nonzero(tc_call *c, tc_tensor *t);
/* The same as a vector for each dimension, and one for a 0-d tensor. Gives their number. */
int tc_nonzero_by_dim(tc_call *c, tc_tensor *t, tc_tensor **by_dim);
/* Their positions in the flattened tensor, as a vector. */
tc_tensor *tc_flat_nonzero(tc_call *c, tc_tensor *t);

/* That the mask is bool, and on a device that serves t. */
bool tc_check_mask(tc_call *c, const tc_tensor *t, const tc_tensor *mask);
/* The two broadcast together. */
tc_tensor *tc_masked_select(tc_call *c, tc_tensor *t, tc_tensor *mask);
/* `value` is a number, or a 0-d tensor on any device. */
tc_tensor *tc_masked_fill(tc_call *c, tc_tensor *t, tc_tensor *mask, tc_tensor *value, bool in_place);
