/* Losses. Weights may be NULL. */
#pragma once

#include "ops/loss/fused_cross_entropy.h"

tc_tensor *tc_reduce_losses(tc_call *c, tc_tensor *losses, tc_reduction reduction);
/* One of the two holds floats, and one broadcasts to the other. {n, 1} against {n} would compare every sample with
 * every target. */
bool tc_check_regression(tc_call *c, const tc_tensor *t, const tc_tensor *target);

/* Classes lie along the second dimension, or along the only one. t holds log-probabilities, and the target a label,
   from 1, for each sample. */
tc_tensor *tc_nll_loss(tc_call *c, tc_tensor *t, tc_tensor *target, const tc_class_loss *options);
/* Here the target may also have a probability for each class. */
tc_tensor *tc_cross_entropy(tc_call *c, tc_tensor *logits, tc_tensor *target, const tc_class_loss *options);

tc_tensor *tc_mse_loss(tc_call *c, tc_tensor *t, tc_tensor *target, tc_tensor *weight, tc_reduction reduction);
tc_tensor *tc_l1_loss(tc_call *c, tc_tensor *t, tc_tensor *target, tc_tensor *weight, tc_reduction reduction);
tc_tensor *tc_smooth_l1_loss(tc_call *c, tc_tensor *t, tc_tensor *target, double beta, tc_reduction reduction);
tc_tensor *tc_huber_loss(tc_call *c, tc_tensor *t, tc_tensor *target, double delta, tc_tensor *weight,
                         tc_reduction reduction);

/* t holds log-probabilities. With `by_batch`, the reduced loss is divided by the size of the first dimension. */
tc_tensor *tc_kl_div(tc_call *c, tc_tensor *t, tc_tensor *target, bool log_target, tc_reduction reduction,
                     bool by_batch);

typedef struct tc_likelihood {
  bool full;  /* with the terms that do not depend on the input */
  double eps; /* keeps a logarithm's argument from 0 */
  tc_reduction reduction;
} tc_likelihood;

tc_tensor *tc_poisson_nll_loss(tc_call *c, tc_tensor *t, tc_tensor *target, bool log_input,
                               const tc_likelihood *options);
/* The variance broadcasts to t, or has its shape without the last dimension. */
tc_tensor *tc_gaussian_nll_loss(tc_call *c, tc_tensor *t, tc_tensor *target, tc_tensor *variance,
                                const tc_likelihood *options);

tc_tensor *tc_multilabel_soft_margin_loss(tc_call *c, tc_tensor *t, tc_tensor *target, tc_tensor *weight,
                                          tc_reduction reduction);
tc_tensor *tc_binary_cross_entropy(tc_call *c, tc_tensor *t, tc_tensor *target, tc_tensor *weight,
                                   tc_reduction reduction);
tc_tensor *tc_binary_cross_entropy_with_logits(tc_call *c, tc_tensor *t, tc_tensor *target, tc_tensor *weight,
                                               tc_tensor *positive_weight, tc_reduction reduction);
