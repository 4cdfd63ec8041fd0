/* The Lua values that a graph's function uses while it is recorded. They go in two tables of the graph's own:
   `handles`, with weak values, has the handle of each subject at its position; `generators` is a set, which keeps them
   alive. */
#pragma once

#include "binding/frame.h"

/* Their addresses are the registry's keys of those tables, during a recording. */
extern const char tc_recorded_handles_key, tc_recorded_generators_key;

/* For a tensor that has been read from that index, during a recording. */
bool tc_note_handle(tc_frame *f, int index, tc_tensor *t);
/* For a generator, at any time. */
bool tc_note_generator(tc_frame *f, int index);
