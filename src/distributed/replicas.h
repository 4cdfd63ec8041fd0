/* What DistributedDataParallel is built from. A replica is one rank's copy of a model, known here by a number. */
#pragma once

#include "core/tensor.h"

typedef struct tc_replica_tensors {
  int parameter_count, buffer_count;
  tc_tensor *const *parameters, *const *buffers;
} tc_replica_tensors;

/* Gives every rank the values of rank 0. */
bool tc_equalize_replicas(tc_call *c, tc_replica_tensors tensors);

/* Follows a forward pass. From now on, a backward pass that reaches these parameters averages their gradients over
   the ranks, and then broadcasts the buffers. The ranks must be in the same `epoch`. */
bool tc_expect_gradients(tc_call *c, int64_t id, tc_replica_tensors tensors, int64_t bucket_bytes, int64_t epoch);
/* Follows a forward pass under no_sync. An earlier one that still waits for its backward pass is averaged all the same.
 */
void tc_keep_gradients_local(const tc_state *state, int64_t id);
/* Undoes tc_expect_gradients. A finalizer may call these. */
void tc_forget_replica(const tc_state *state, int64_t id);
void tc_forget_replicas(void);
