/* Casts of many weights, or of their gradients, in few launches. */
#pragma once

#include "core/tensor.h"

/* tc_cast of a leaf that has a node, by way of the cache (autograd/casts.h). */
tc_tensor *tc_cast_weight(tc_call *c, tc_tensor *weight, tc_dtype dtype);

/* Makes unrecorded copies of tensors on one device. Each has the layout of its model, and that dtype, or with
   TC_NO_DTYPE its model's. */
bool tc_copy_each(tc_call *c, int count, tc_tensor *const *sources, tc_tensor *const *models, tc_dtype dtype,
                  tc_tensor **copies);
