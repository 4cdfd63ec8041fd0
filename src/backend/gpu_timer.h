/* Timers for GPU work. cuda/runtime implements this. No CUDA type appears here. */
#pragma once

#include "core/call.h"

typedef struct tc_timer tc_timer;

/* Starts as zeros. */
typedef struct tc_timers {
  tc_timer *running, *oldest, *newest, *spare[TC_MAX_GPUS];
  int64_t waiting; /* stopped, and not yet counted */
  int error;       /* the driver's first, which tc_timers_count reports */
} tc_timers;

/* The time that an open GPU takes, from here in its work until the next stop, is added to *seconds some time later. */
void tc_timers_start(tc_timers *timers, tc_device device, double *seconds);
void tc_timers_stop(tc_timers *timers);
/* Waits for those of the GPUs, a bit each, that are open. A failed check is left for the program's own next wait. */
void tc_timers_wait(tc_timers *timers, uint64_t gpus);
/* Adds up the rest, after a wait for their GPUs. */
bool tc_timers_count(tc_call *c, tc_timers *timers);
void tc_timers_free(tc_timers *timers);
