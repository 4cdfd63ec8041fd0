/* The cache of weights that autocast has cast. An entry belongs to its weight's node, so it keeps no weight alive.
   It holds elements alone, with no history, and so serves with gradients on or off. Once its cast is freed it still
   tells which weights were last used in one round, between two clearings: they are likely to be wanted together. */
#pragma once

#include "core/tensor.h"

/* A weight is a leaf with a node. Gives its cast, if that has this dtype and nothing has changed either since.
   A CUDA graph must cast again at each replay, so no cast serves across the start or the end of a recording. */
tc_tensor *tc_find_cast(const tc_call *c, const tc_tensor *weight, tc_dtype dtype);
bool tc_keep_cast(tc_call *c, const tc_tensor *weight, tc_tensor *cast);
void tc_note_cast_used(const tc_call *c, const tc_tensor *weight);

/* Lists other weights of the same round and device that lack such a cast, and gives their number. Each has a new
   reference. */
int tc_list_due_weights(const tc_call *c, const tc_tensor *weight, tc_dtype dtype, int room, tc_tensor **weights);

/* Frees every cast, and starts a round. */
void tc_clear_casts(tc_state *state);
