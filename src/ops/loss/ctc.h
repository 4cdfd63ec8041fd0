/* The loss of connectionist temporal classification. */
#pragma once

#include "core/tensor.h"
#include "portable/cross_entropy.h"

typedef struct tc_ctc {
  tc_tensor *log_probs; /* {frames, batch, classes}, or with no batch */
  tc_tensor *targets;   /* a padded row of labels for each sample, or all the labels in one vector */
  tc_tensor *input_lengths, *target_lengths; /* integers, which are read on the host */
  int64_t blank;                             /* counted from 0, or from the end when negative */
  tc_reduction reduction;
  bool zero_infinity;
} tc_ctc;

tc_tensor *tc_ctc_loss(tc_call *c, tc_ctc loss);
