/* Random choices. One generator state gives the same ones on every device. */
#ifndef TC_OPS_BASIC_SAMPLING_H
#define TC_OPS_BASIC_SAMPLING_H

#include "core/tensor.h"

/* The positions 1 to n, shuffled. */
tc_tensor *tc_randperm(tc_call *c, tc_generator *generator, int64_t n, tc_dtype dtype, tc_device device);

/* Ones and zeros in the place of t's elements. `p`, the probability of a one, broadcasts to t. */
tc_tensor *tc_bernoulli(tc_call *c, tc_generator *generator, tc_tensor *t, tc_tensor *p, bool in_place);

/* Positions in a vector of weights, or in each row of a matrix. Checking the weights waits for a GPU. */
tc_tensor *tc_multinomial(tc_call *c, tc_generator *generator, tc_tensor *weights, int64_t count, bool replacement);

/* Zeroes each element with probability p, and scales the rest to keep the mean. */
tc_tensor *tc_dropout(tc_call *c, tc_generator *generator, tc_tensor *t, double p, bool in_place);

#endif
