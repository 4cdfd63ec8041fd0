/* The kinds of dropout. */
#pragma once

#include "core/tensor.h"

typedef struct tc_dropout_options {
  double p;
  int shared_dims; /* so many of the last dimensions are kept or dropped together */
  bool alpha;      /* drops to SELU's least value, and keeps a mean of 0 and a variance of 1 */
  bool in_place;
} tc_dropout_options;

/* Zeroes each element with probability p, and scales the rest to keep the mean. */
tc_tensor *tc_dropout(tc_call *c, tc_generator *generator, tc_tensor *t, tc_dropout_options o);
