/* Times stretches of GPU work between pairs of events, and makes the host wait for none of them until the end. */
#include "backend/gpu_timer.h"

#include "cuda/runtime/context.h"

#include <stdlib.h>

enum { FIRST_LOOK = 64 }; /* laps that gather before any is asked whether it is over */

struct tc_timer {
  tc_timer *next;
  const tc_gpu *gpu;
  CUevent start, end;
  double *seconds;
};

static void push(tc_timer **list, tc_timer *lap) {
  lap->next = *list;
  *list = lap;
}

static tc_timer *pop(tc_timer **list) {
  tc_timer *lap = *list;
  if (lap) *list = lap->next;
  return lap;
}

static bool succeeds(tc_timers *laps, CUresult result) {
  if (!laps->error) laps->error = (int)result;
  return result == CUDA_SUCCESS;
}

static void count_oldest(tc_timers *laps) {
  tc_timer *lap = pop(&laps->oldest);
  laps->waiting--;
  float milliseconds = 0;
  if (!tc_gpu_forked)
    succeeds(laps, TC_IN_CONTEXT(lap->gpu, tc_cuda.cuEventElapsedTime(&milliseconds, lap->start, lap->end)));
  *lap->seconds += milliseconds / 1e3;
  push(&laps->spare[lap->gpu->device], lap);
}

static bool is_over(const tc_timer *lap) {
  return TC_IN_CONTEXT(lap->gpu, tc_cuda.cuEventQuery(lap->end)) == CUDA_SUCCESS;
}

static CUresult create_events(tc_timer *lap) {
  CUresult result = tc_cuda.cuEventCreate(&lap->start, 0);
  return result ? result : tc_cuda.cuEventCreate(&lap->end, 0);
}

static void destroy(tc_timer *lap) {
  if (lap->start && !tc_gpu_forked) (void)TC_IN_CONTEXT(lap->gpu, tc_cuda.cuEventDestroy_v2(lap->start));
  if (lap->end && !tc_gpu_forked) (void)TC_IN_CONTEXT(lap->gpu, tc_cuda.cuEventDestroy_v2(lap->end));
  free(lap);
}

static tc_timer *obtain(tc_timers *laps, const tc_gpu *gpu) {
  while (laps->waiting >= FIRST_LOOK && !laps->spare[gpu->device] && is_over(laps->oldest)) count_oldest(laps);
  tc_timer *lap = pop(&laps->spare[gpu->device]);
  if (lap) return lap;
  lap = malloc(sizeof *lap);
  if (!lap) {
    succeeds(laps, CUDA_ERROR_OUT_OF_MEMORY);
    return NULL;
  }
  *lap = (tc_timer){.gpu = gpu};
  if (succeeds(laps, TC_IN_CONTEXT(gpu, create_events(lap)))) return lap;
  destroy(lap);
  return NULL;
}

void tc_timers_start(tc_timers *laps, tc_device device, double *seconds) {
  const tc_gpu *gpu = tc_gpu_if_open(device);
  tc_timer *lap = gpu && !laps->error ? obtain(laps, gpu) : NULL;
  if (!lap) return;
  lap->seconds = seconds;
  succeeds(laps, TC_IN_CONTEXT(gpu, tc_cuda.cuEventRecord(lap->start, gpu->stream)));
  push(&laps->running, lap);
}

void tc_timers_stop(tc_timers *laps) {
  for (tc_timer *lap = NULL; (lap = pop(&laps->running)); laps->waiting++) {
    succeeds(laps, TC_IN_CONTEXT(lap->gpu, tc_cuda.cuEventRecord(lap->end, lap->gpu->stream)));
    lap->next = NULL;
    *(laps->oldest ? &laps->newest->next : &laps->oldest) = lap;
    laps->newest = lap;
  }
}

void tc_timers_wait(tc_timers *laps, uint64_t gpus) {
  for (tc_device device = 0; device < TC_MAX_GPUS; device++) {
    const tc_gpu *gpu = gpus >> device & 1 ? tc_gpu_if_open(device) : NULL;
    if (gpu) succeeds(laps, TC_IN_CONTEXT(gpu, tc_cuda.cuCtxSynchronize()));
  }
}

bool tc_timers_count(tc_call *c, tc_timers *laps) {
  while (laps->oldest) count_oldest(laps);
  return !laps->error || tc_fail(c, "CUDA failed: %s", tc_gpu_error_text((CUresult)laps->error).s);
}

void tc_timers_free(tc_timers *laps) {
  while (laps->running) destroy(pop(&laps->running));
  while (laps->oldest) destroy(pop(&laps->oldest));
  for (tc_device device = 0; device < TC_MAX_GPUS; device++)
    while (laps->spare[device]) destroy(pop(&laps->spare[device]));
}
