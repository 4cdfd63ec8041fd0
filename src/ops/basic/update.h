/* Changes tensors in place by elementwise programs, as an optimizer's step does: all of them, or none. Nothing is
   recorded. */
#pragma once

#include "core/tensor.h"
#include "elementwise/program.h"

enum { TC_MAX_UPDATED = TC_MAX_REWRITTEN + 2, TC_MAX_SETTINGS = 8 };

/* The program's inputs are the tensors and then the settings, and its outputs are the first of those tensors. */
typedef struct tc_update {
  const tc_program *program;
  tc_dtype compute;
  int tensor_count;
  tc_tensor *tensors[TC_MAX_UPDATED]; /* of one shape, on one device */
  double settings[TC_MAX_SETTINGS];
  tc_tensor *skips; /* NULL, or an int64 on that device, which counts the times that a GPU has skipped the update */
} tc_update;

/* For a parameter, its state and its gradient, in that order. It sets `compute`, and may put a copy in the gradient's
   place. */
bool tc_check_update(tc_call *c, tc_update *update);

/* What can fail comes before the first write. While a failed check awaits its report on one of their GPUs, or on one
   whose data has reached those, the GPUs skip every update; the host does not wait to find out. */
bool tc_run_updates(tc_call *c, size_t count, const tc_update *updates);
