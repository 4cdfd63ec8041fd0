/* Losses. Weights may be NULL. */
#pragma once

#include "ops/nn/fused_cross_entropy.h"

/* Classes lie along the second dimension, or along the only one. t holds log-probabilities, and the target a label,
   from 1, for each sample. */
tc_tensor *tc_nll_loss(tc_call *c, tc_tensor *t, tc_tensor *target, const tc_class_loss *options);
/* Here the target may also have a probability for each class. */
tc_tensor *tc_cross_entropy(tc_call *c, tc_tensor *logits, tc_tensor *target, const tc_class_loss *options);

tc_tensor *tc_mse_loss(tc_call *c, tc_tensor *t, tc_tensor *target, tc_reduction reduction);
/* With a beta of 0 this is the L1 loss. */
tc_tensor *tc_smooth_l1_loss(tc_call *c, tc_tensor *t, tc_tensor *target, double beta, tc_reduction reduction);

tc_tensor *tc_binary_cross_entropy(tc_call *c, tc_tensor *t, tc_tensor *target, tc_tensor *weight,
                                   tc_reduction reduction);
tc_tensor *tc_binary_cross_entropy_with_logits(tc_call *c, tc_tensor *t, tc_tensor *target, tc_tensor *weight,
                                               tc_tensor *positive_weight, tc_reduction reduction);
