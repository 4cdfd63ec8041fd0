/* Tensors with a border around their last dimensions. */
#pragma once

#include "core/tensor.h"
#include "portable/pad.h"

/* `amounts` has the widths before and after the last dimension, then those of the one before it, and so on.
   A negative width crops. Only TC_PAD_CONSTANT uses `value`. */
tc_tensor *tc_pad(tc_call *c, tc_tensor *t, int64_t count, const int64_t *amounts, tc_pad_mode mode, tc_scalar value);
/* Rolls each dimension of t by its own shift, which is from 0 to below its size. */
tc_tensor *tc_roll_each(tc_call *c, tc_tensor *t, const tc_ints *shifts);
