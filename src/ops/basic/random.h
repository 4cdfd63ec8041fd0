/* Random values and choices. One generator state gives the same on every device, and moves on by the same amount. */
#pragma once

#include "core/tensor.h"

/* These fill a dense tensor that has just been made, in memory order. */
tc_tensor *tc_draw_uniform(tc_call *c, tc_generator *generator, tc_tensor *t, double low, double high);
tc_tensor *tc_draw_normal(tc_call *c, tc_generator *generator, tc_tensor *t, double mean, double deviation);
/* `high` is left out. */
tc_tensor *tc_draw_integers(tc_call *c, tc_generator *generator, tc_tensor *t, int64_t low, int64_t high);

/* These write to any tensor, in row-major order. */
tc_tensor *tc_uniform_(tc_call *c, tc_generator *generator, tc_tensor *t, double low, double high);
tc_tensor *tc_normal_(tc_call *c, tc_generator *generator, tc_tensor *t, double mean, double deviation);
tc_tensor *tc_exponential_(tc_call *c, tc_generator *generator, tc_tensor *t, double rate);

/* The positions 1 to n, shuffled. */
tc_tensor *tc_randperm(tc_call *c, tc_generator *generator, int64_t n, tc_dtype dtype, tc_device device);

/* Ones and zeros in the place of t's elements. `p`, the probability of a one, broadcasts to t. */
tc_tensor *tc_bernoulli(tc_call *c, tc_generator *generator, tc_tensor *t, tc_tensor *p, bool in_place);

/* The two broadcast together. As in PyTorch, their gradients are 0. */
tc_tensor *tc_normal(tc_call *c, tc_generator *generator, tc_tensor *mean, tc_tensor *deviation);
tc_tensor *tc_poisson(tc_call *c, tc_generator *generator, tc_tensor *rates);
/* The float64 logarithms of draws from gamma distributions of these shapes and rate 1, with pathwise gradients. */
tc_tensor *tc_draw_log_gamma(tc_call *c, tc_generator *generator, tc_tensor *shapes);

/* Positions in a vector of weights, or in each row of a matrix. Checking the weights waits for a GPU. */
tc_tensor *tc_multinomial(tc_call *c, tc_generator *generator, tc_tensor *weights, int64_t count, bool replacement);
