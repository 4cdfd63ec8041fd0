/* Lets code above the engine act on each .grad as soon as a backward pass has finished with it. */
#pragma once

#include "core/tensor.h"

typedef struct engine tc_engine;

/* It hears of passes whose gradients go to .grad. */
typedef struct tc_pass_listener {
  /* Says whether the other two are to be called for this pass. It may fail the call. */
  bool (*begin)(tc_call *c, tc_engine *engine);
  bool (*after_node)(tc_call *c, tc_engine *engine);
  bool (*end)(tc_call *c, tc_engine *engine, bool succeeded);
} tc_pass_listener;

/* For all states of the process; NULL at first. */
extern const tc_pass_listener *_Atomic tc_listener_of_passes;

/* Whether the pass has yet to come to a leaf. Once it has, the second function makes that leaf's .grad final. */
bool tc_pass_awaits(const tc_engine *engine, const tc_tensor *leaf);
bool tc_store_waiting_grads(tc_engine *engine);
/* The least serial number of the pass's nodes, other than those of leaves and of their cached casts. */
uint64_t tc_oldest_operation(const tc_engine *engine);
