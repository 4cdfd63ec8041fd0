/* A stopwatch for GPU work. No CUDA type appears here. */
#ifndef TC_CUDA_RUNTIME_TIMER_H
#define TC_CUDA_RUNTIME_TIMER_H

#include "core/call.h"

typedef struct tc_lap tc_lap;

/* Starts as zeros. */
typedef struct tc_laps {
  tc_lap *running, *oldest, *newest, *spare[TC_MAX_GPUS];
  int64_t waiting; /* stopped, and not yet counted */
  int error;       /* the driver's first, which tc_laps_count reports */
} tc_laps;

/* The time that an open GPU takes, from here in its work until the next stop, is added to *seconds some time later. */
void tc_laps_start(tc_laps *laps, tc_device device, double *seconds);
void tc_laps_stop(tc_laps *laps);
/* Waits for those of the GPUs, a bit each, that are open. A failed check is left for the program's own next wait. */
void tc_laps_wait(tc_laps *laps, uint64_t gpus);
/* Adds up the rest, after a wait for their GPUs. */
bool tc_laps_count(tc_call *c, tc_laps *laps);
void tc_laps_free(tc_laps *laps);

#endif
