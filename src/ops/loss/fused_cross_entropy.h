/* Cross entropy against labels as one job of the `cross_entropy` primitive, which stores no log-probabilities. */
#pragma once

#include "core/tensor.h"
#include "portable/cross_entropy.h"

typedef struct tc_class_loss {
  tc_tensor *weight; /* NULL, or one for each class */
  int64_t ignored;   /* the label that counts for nothing */
  double smoothing;
  tc_reduction reduction;
  bool widens; /* halves give a float32 loss */
} tc_class_loss;

/* Classes lie along the second dimension, or along the only one. */
static inline int tc_class_dim(const tc_tensor *t) { return t->ndim > 1; }

/* A value for each class, under a shape that broadcasts over t. */
tc_tensor *tc_by_class(tc_call *c, tc_tensor *values, const tc_tensor *t);

/* The arguments have been checked, the logits are not empty, and the weight needs no gradient. */
tc_tensor *tc_fused_cross_entropy(tc_call *c, tc_tensor *logits, tc_tensor *labels, const tc_class_loss *options);
