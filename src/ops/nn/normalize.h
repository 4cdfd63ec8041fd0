/* The normalizations of nn.functional. Halves are worked on in float32, and may have parameters of that dtype. */
#pragma once

#include "ops/nn/fused_norm.h"

tc_tensor *tc_batch_norm(tc_call *c, tc_tensor *input, const tc_running *running, tc_affine affine);
/* Over the last dimensions, which have the given shape. Without `centers` it is rms_norm. */
tc_tensor *tc_layer_norm(tc_call *c, tc_tensor *input, const tc_ints *shape, tc_affine affine, bool centers);
tc_tensor *tc_group_norm(tc_call *c, tc_tensor *input, int64_t groups, tc_affine affine);
/* In training, group_norm with a group for each channel. Otherwise batch_norm. */
tc_tensor *tc_instance_norm(tc_call *c, tc_tensor *input, const tc_running *running, tc_affine affine);
