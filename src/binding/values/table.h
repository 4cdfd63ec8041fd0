/* Tensors from nested Lua tables, and back. */
#pragma once

#include "binding/frame.h"

/* A new tensor from a number, a boolean, or nested sequences of those and of tensors. TC_NO_DTYPE follows the data.
   TC_NO_DEVICE follows the tensors in it, or else is the default device. Gradients flow to those tensors. */
tc_tensor *tc_from_data(tc_frame *f, int index, const char *name, tc_dtype dtype, tc_device device);

int tc_return_table(tc_frame *f, tc_tensor *t);
