/* Reading and writing by tensors of positions, as PyTorch's index and index_put do.

   `by_dim` has an entry for each of t's dimensions: integer positions along it, or NULL for all of it. They broadcast
   together. Their shape takes the place of their dimensions when those are adjacent, and otherwise comes first. */
#pragma once

#include "autograd/graph.h"

tc_tensor *tc_take(tc_call *c, tc_tensor *t, tc_tensor *const *by_dim);
/* `values` may be on any device, and broadcast. */
tc_tensor *tc_put_(tc_call *c, tc_tensor *t, tc_tensor *const *by_dim, tc_tensor *values, bool accumulate);

/* The gradient of any node that has an add_to: zeros, with g added by that. */
tc_gradient_fn tc_selection_gradient;

/* Whether a write to t must first choose among the values for a repeated position: so that one alone gets the gradient,
   or because a GPU writes the parts of a complex128 apart, and might keep those of two. */
bool tc_chooses_among_repeats(const tc_call *c, const tc_tensor *t, tc_tensor *values);
/* Ordinals from 1 to `count` that were scattered and gathered again. After a bad position on a GPU they could be any
   numbers, so this keeps them from causing a second error. */
tc_tensor *tc_kept_ordinals(tc_call *c, tc_tensor *found, int64_t count);

/* Whether additions to t are made in a float32 copy: a half that is rounded after each one stops growing. */
static inline bool tc_adds_wider(const tc_tensor *t) { return t->dtype == TC_FLOAT16 || t->dtype == TC_BFLOAT16; }

/* Integer positions as int64 on a device. They may come from the CPU, and are then checked against `size` at once. */
tc_tensor *tc_positions_on(tc_call *c, tc_tensor *positions, tc_device device, int64_t size);
