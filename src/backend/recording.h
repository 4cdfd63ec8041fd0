/* What an operation does so that a CUDA graph can repeat it. `c->state->recording` is the graph that cuda.graphed is
   recording, or NULL. A graph freezes its kernels' arguments, so what differs between replays is a variable. */
#pragma once

#include "core/tensor.h"
#include "portable/generate.h"

enum { TC_MAX_VARIABLE_BYTES = 4000 };

/* NULL after a failure, or when nothing is being recorded. Otherwise an address on the GPU, aligned to 16 bytes, where
   later kernels find these values, or in a replay those that tc_set_variable was last given for the `id`. */
const void *tc_add_variable(tc_call *c, tc_device device, const void *values, size_t bytes, int *id);
/* For the actions that precede a replay (lua/tocha/support/replay.lua). */
bool tc_set_variable(tc_call *c, int id, const void *values, size_t bytes);

/* Takes a generator's next counters, for a kernel on that device. It may run the collector, and fail the call. */
tc_philox_key tc_take_counters(tc_call *c, tc_generator *generator, tc_device device, uint64_t count);
/* The first follows the setting of a generator's state. The second precedes a use of that state by the host. */
void tc_note_seeding(tc_call *c, tc_generator *generator);
bool tc_check_host_may_read(tc_call *c, tc_generator *generator);

/* Precedes a change to the .grad of a tensor that the call was not given. */
void tc_note_grad_change(tc_call *c, tc_tensor *t);
/* Precedes the giving of a tensor's address to code outside the library. */
bool tc_check_address_may_leave(tc_call *c, tc_device device);
