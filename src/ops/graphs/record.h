/* Recording a graph (backend/graph.h): its arguments, its results, and what its work did to tensors. */
#pragma once

#include "backend/graph.h"

/* The strides of the buffer to which an argument is copied. They are the argument's, less most of each gap, so the
   two allow the same views. */
void tc_buffer_strides(const tc_tensor *t, int64_t *stride);

/* Copies between tensors of one shape, either of which may be expanded as the other is. */
bool tc_copy_argument(tc_call *c, tc_tensor *target, tc_tensor *source);

/* Before the recording starts. Gives what the function is to get: a copy, or t itself if it is to be used `in_place`
   or is not on the graph's device. */
tc_tensor *tc_add_argument(tc_call *c, tc_graph *g, tc_tensor *t, bool in_place);
/* During the recording. */
bool tc_add_result(tc_call *c, tc_graph *g, tc_tensor *t);

/* Stops the recording, and launches what has been captured, whether or not the function has returned: its Lua code has
   run, so its work must too. */
bool tc_finish_recording(tc_call *c, tc_graph *g, tc_tensor *const *arguments);
/* After a collection: stops watching the local storages that have been freed, and holds the rest. */
void tc_forget_temporaries(tc_graph *g);
