/* Checks that fail on a GPU, such as an index out of range. A kernel never traps, which would kill the context: it
   sets an error flag in a fault record, and the host's next wait turns that into an error. Each Lua state has its
   own record, so that none is told of another's mistake. A wait for a GPU also reports on the GPUs whose data it was
   given. */
#pragma once

#include "cuda/kernels/include/arguments.h"
#include "cuda/runtime/stream.h"

/* Prepares a check for a kernel that tests the condition as it works. This and the next may run Lua's collector. */
bool tc_gpu_prepare_check(tc_call *c, const tc_gpu *gpu, const tc_check_job *job, tc_gpu_test *test);
/* Launches a check by itself. A later kernel that is given the guard can tell whether it held. */
bool tc_gpu_start_check(tc_call *c, const tc_gpu *gpu, const tc_check_job *job, tc_gpu_guard *guard);

/* A graph's kernels name its state's record, so the state keeps that one while the graph lives. */
typedef struct tc_graph_checks {
  struct tc_fault_record *record;
  bool was_unverified, has_checks;
} tc_graph_checks;

/* Between the first two the GPU counts as unverified, so that gates are captured. The third precedes each launch. */
bool tc_gpu_begin_graph_checks(tc_call *c, const tc_gpu *gpu, tc_graph_checks *checks);
void tc_gpu_end_graph_checks(tc_state *state, const tc_gpu *gpu, tc_graph_checks *checks);
bool tc_gpu_renew_graph_checks(tc_call *c, const tc_gpu *gpu, const tc_graph_checks *checks);
void tc_gpu_free_graph_checks(tc_graph_checks *checks);

/* Notes that data has been copied from one GPU to another. */
void tc_gpu_inherit_checks(tc_state *state, tc_device to, tc_device from);
/* If this state has asked for a check since its last wait, waits and reports the first that failed. */
bool tc_gpu_verify(tc_call *c, const tc_gpu *gpu);
/* For a wait that covers only the work queued so far: queues a copy of the error flag to the host, on each GPU whose
   checks bear on this one. The snapshot is a chain of events, one after each copy, or NULL with no unreported check. */
CUresult tc_gpu_snapshot_faults(tc_call *c, const tc_gpu *gpu, tc_event **snapshot);
/* A bit for each GPU of the snapshot whose flag may be set. Waits for the events, except the one on `reached`, which
   the caller has waited for. */
uint64_t tc_gpu_flagged(const tc_event *snapshot, const tc_gpu *reached);
