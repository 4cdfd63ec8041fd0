/* The layers that are a step or two of other operations. */
#ifndef TC_OPS_NN_SIMPLE_LAYERS_H
#define TC_OPS_NN_SIMPLE_LAYERS_H

#include "core/tensor.h"

/* t weight^T + bias. `bias` may be NULL. */
tc_tensor *tc_linear(tc_call *c, tc_tensor *t, tc_tensor *weight, tc_tensor *bias);

/* The rows of `weight` that the ids name. Row `padding`, counted from 0, gets no gradient; -1 is none. */
tc_tensor *tc_embedding(tc_call *c, tc_tensor *ids, tc_tensor *weight, int64_t padding);

/* Zeroes each element with probability p, and scales the rest to keep the mean. */
tc_tensor *tc_dropout(tc_call *c, tc_generator *generator, tc_tensor *t, double p, bool in_place);

#endif
