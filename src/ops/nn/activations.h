/* The activations that are more than one entry of operations.def. A dimension counts from 0, or from the end. */
#pragma once

#include "core/tensor.h"

/* `slopes` has one value, or one for each channel of the second dimension. */
tc_tensor *tc_prelu(tc_call *c, tc_tensor *t, tc_tensor *slopes);
/* Slopes are drawn from `lower` to `upper`. With no generator, each is the middle of that range. */
tc_tensor *tc_rrelu(tc_call *c, tc_generator *generator, tc_tensor *t, double lower, double upper, bool in_place);
tc_tensor *tc_glu(tc_call *c, tc_tensor *t, int64_t dim);
/* A `hard` result is one-hot, and has the gradient of the soft one. */
tc_tensor *tc_gumbel_softmax(tc_call *c, tc_generator *generator, tc_tensor *logits, double temperature, bool hard,
                             int64_t dim);
