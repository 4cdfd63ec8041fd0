/* The cache of weights that autocast has cast. An entry belongs to its weight's node, so it keeps no weight alive.
   It holds elements alone, with no history, and so serves with gradients on or off. */
#pragma once

#include "core/tensor.h"

typedef struct tc_cached_cast tc_cached_cast;

/* The cast in an entry, which may be NULL, if it has that dtype and nothing has changed it or the weight since.
   A CUDA graph must cast again at each replay, so no entry serves across the start or the end of a recording. */
tc_tensor *tc_find_cast(const tc_call *c, const tc_cached_cast *entry, const tc_tensor *weight, tc_dtype dtype);
/* Puts a new entry in `*place`, which the cache clears when it drops the entry. */
bool tc_keep_cast(tc_call *c, tc_cached_cast **place, const tc_tensor *weight, tc_tensor *cast);
void tc_drop_cast(tc_cached_cast *entry);
void tc_clear_casts(tc_state *state);
