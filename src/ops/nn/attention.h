/* Scaled dot-product attention: softmax(scale query key^T + mask) value.

   A key is hidden from a query where the mask is -inf, or where it comes later and the attention is causal. The two
   then have no effect on each other's results or gradients, whatever they and the value hold. A query from which every
   key is hidden has weights of 0. */
#pragma once

#include "ops/nn/composed_attention.h"

/* Also gives the weights, unless `weights` is NULL. Those of halves are float32, for the caller to round. */
tc_tensor *tc_attend(tc_call *c, tc_attention a, tc_tensor **weights);
