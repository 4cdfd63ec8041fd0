/* Replaying a graph (backend/graph.h). `tensors` has a tensor for each of its subjects, the arguments first, and NULL
   for one that no longer exists. */
#pragma once

#include "backend/graph.h"

typedef enum tc_fitness {
  TC_FITS,
  TC_STALE,           /* a tensor that it used is gone, and it can never be replayed */
  TC_OTHER_SETTINGS,  /* requires_grad differs somewhere */
  TC_OTHER_GRADIENTS, /* a .grad differs */
  TC_OTHER_ARGUMENTS, /* an argument that it uses in place is not the one that it was */
  TC_NOT_THIS_CALL    /* no graph could do what the function would: it must be called */
} tc_fitness;

/* Allocates nothing. */
tc_fitness tc_check_graph(const tc_graph *g, tc_tensor *const *tensors);
/* Whether a graph's gates see all the checks that bear on the device. */
bool tc_has_own_checks_only(const tc_state *state, tc_device device);

/* Replays a graph that has just been found to fit, and gives its `results`. `advance` is called once nothing but the
 * driver can fail. */
bool tc_replay(tc_call *c, tc_graph *g, tc_tensor *const *tensors, bool (*advance)(tc_call *c), tc_tensor **results);
/* Gives the results of the recording's own call. */
bool tc_copy_results(tc_call *c, const tc_graph *g, tc_tensor **results);
