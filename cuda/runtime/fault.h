/* Checks that fail on a GPU. A kernel never traps, which would kill the context: it fills in a record, and the next
   wait turns that into an error. Each Lua state has its own record, so that none is told of another's mistake.
   A GPU that has been given another's data answers for that one's checks too. */
#ifndef TC_CUDA_RUNTIME_FAULT_H
#define TC_CUDA_RUNTIME_FAULT_H

#include "cuda/kernels/include/arguments.h"
#include "cuda/runtime/stream.h"

/* Prepares a check for a kernel that tests the condition as it works. May collect. */
bool tc_gpu_watch(tc_call *c, const tc_gpu *gpu, const tc_check_job *job, tc_gpu_test *test);
/* Launches a check by itself. A later kernel that is given the guard can tell whether it held. May collect. */
bool tc_gpu_start_check(tc_call *c, const tc_gpu *gpu, const tc_check_job *job, tc_gpu_guard *guard);
/* Notes that data has been copied from one GPU to another. */
void tc_gpu_inherit_checks(tc_state *state, tc_device to, tc_device from);
/* If this state has asked for a check since its last wait, waits and reports the first that failed. */
bool tc_gpu_verify(tc_call *c, const tc_gpu *gpu);
/* For a wait that covers only the work so far. With no check to report on, gives NULL. Otherwise gives a chain of
   marks, one after the work of each GPU that has such checks. */
CUresult tc_gpu_snapshot_faults(tc_call *c, const tc_gpu *gpu, tc_event **witness);
/* A bit for each GPU of that chain where tc_gpu_verify may have had something to say. It waits for the marks, but for
   the one of `reached`, which the caller has waited for. */
uint64_t tc_gpu_suspects(const tc_event *witness, const tc_gpu *reached);

#endif
