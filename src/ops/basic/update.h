/* Changes tensors in place by elementwise programs, as an optimizer's step does: all of them, or
   none. Nothing is recorded. */
#pragma once

#include "backend/jobs/multi_tensor.h"

/* For a parameter, its state and its gradient, in that order. It sets `compute`, and may put a copy
   in the gradient's place. */
bool tc_check_update(tc_call *c, tc_update *update);

/* Gives the results of running the updates in order. What can fail comes before the first write. */
bool tc_apply_updates(tc_call *c, size_t count, const tc_update *updates);
/* The same behind a gate: while a failed check awaits its report on one of their GPUs, or on one
   whose data has reached those, the GPUs skip every update. The host does not wait to find out. */
bool tc_run_updates(tc_call *c, size_t count, const tc_update *updates);

/* A tensor of one element, and its copies on the other devices whose updates need it. */
typedef struct tc_replicas {
  tc_tensor *source, *on[1 + TC_MAX_GPUS];
} tc_replicas;

/* NULL when there is no source, and after a failure. */
tc_tensor *tc_replica_on(tc_call *c, tc_replicas *replicas, tc_device device);
