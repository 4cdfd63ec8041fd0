/* Losses that ask for a margin between scores or distances. A target of 1 says "higher" or "alike", and -1 the
   opposite. Weights may be NULL. */
#pragma once

#include "ops/loss/losses.h"

tc_tensor *tc_soft_margin_loss(tc_call *c, tc_tensor *t, tc_tensor *target, tc_reduction reduction);
tc_tensor *tc_hinge_embedding_loss(tc_call *c, tc_tensor *t, tc_tensor *target, double margin, tc_reduction reduction);
tc_tensor *tc_margin_ranking_loss(tc_call *c, tc_tensor *a, tc_tensor *b, tc_tensor *target, double margin,
                                  tc_reduction reduction);
tc_tensor *tc_cosine_embedding_loss(tc_call *c, tc_tensor *a, tc_tensor *b, tc_tensor *target, double margin,
                                    tc_reduction reduction);

typedef struct tc_triplet_options {
  double margin, p, eps;
  bool swaps; /* the positive stands in for the anchor where it is nearer to the negative */
  tc_reduction reduction;
} tc_triplet_options;

/* `points` are the anchor, the positive and the negative. */
tc_tensor *tc_triplet_margin_loss(tc_call *c, tc_tensor *const *points, const tc_triplet_options *options);

/* t is {batch, classes} or {classes}, and the target has a label, from 1, for each sample. */
tc_tensor *tc_multi_margin_loss(tc_call *c, tc_tensor *t, tc_tensor *target, int64_t p, double margin,
                                tc_tensor *weight, tc_reduction reduction);
/* The target has t's shape, and lists each sample's labels up to the first -1. */
tc_tensor *tc_multilabel_margin_loss(tc_call *c, tc_tensor *t, tc_tensor *target, tc_reduction reduction);
