/* Times stretches of GPU work between pairs of events, and makes the host wait for none of them until the end. */
#include "backend/gpu_timer.h"

#include "cuda/runtime/stream.h"

#include <stdlib.h>

enum { FIRST_POLL = 64 }; /* stopped timers that pile up before any is polled */

struct tc_timer {
  tc_timer *next;
  const tc_gpu *gpu;
  CUevent start, end;
  double *seconds;
};

static void push(tc_timer **list, tc_timer *timer) {
  timer->next = *list;
  *list = timer;
}

static tc_timer *pop(tc_timer **list) {
  tc_timer *timer = *list;
  if (timer) *list = timer->next;
  return timer;
}

static bool succeeds(tc_timers *timers, CUresult result) {
  if (!timers->error) timers->error = (int)result;
  return result == CUDA_SUCCESS;
}

static void count_oldest(tc_timers *timers) {
  tc_timer *timer = pop(&timers->oldest);
  timers->waiting--;
  float milliseconds = 0;
  if (!tc_gpu_forked)
    succeeds(timers, TC_IN_CONTEXT(timer->gpu, tc_cuda.cuEventElapsedTime(&milliseconds, timer->start, timer->end)));
  *timer->seconds += milliseconds / 1e3;
  push(&timers->spare[timer->gpu->device], timer);
}

static bool is_complete(const tc_timer *timer) {
  return TC_IN_CONTEXT(timer->gpu, tc_cuda.cuEventQuery(timer->end)) == CUDA_SUCCESS;
}

static CUresult create_events(tc_timer *timer) {
  CUresult result = tc_cuda.cuEventCreate(&timer->start, 0);
  return result ? result : tc_cuda.cuEventCreate(&timer->end, 0);
}

static void destroy(tc_timer *timer) {
  if (timer->start && !tc_gpu_forked) (void)TC_IN_CONTEXT(timer->gpu, tc_cuda.cuEventDestroy_v2(timer->start));
  if (timer->end && !tc_gpu_forked) (void)TC_IN_CONTEXT(timer->gpu, tc_cuda.cuEventDestroy_v2(timer->end));
  free(timer);
}

static tc_timer *obtain(tc_timers *timers, const tc_gpu *gpu) {
  while (timers->waiting >= FIRST_POLL && !timers->spare[gpu->device] && is_complete(timers->oldest))
    count_oldest(timers);
  tc_timer *timer = pop(&timers->spare[gpu->device]);
  if (timer) return timer;
  timer = malloc(sizeof *timer);
  if (!timer) {
    succeeds(timers, CUDA_ERROR_OUT_OF_MEMORY);
    return NULL;
  }
  *timer = (tc_timer){.gpu = gpu};
  if (succeeds(timers, TC_IN_CONTEXT(gpu, create_events(timer)))) return timer;
  destroy(timer);
  return NULL;
}

void tc_timers_start(tc_timers *timers, tc_device device, double *seconds) {
  const tc_gpu *gpu = tc_gpu_if_open(device);
  tc_timer *timer = gpu && !timers->error ? obtain(timers, gpu) : NULL;
  if (!timer) return;
  timer->seconds = seconds;
  succeeds(timers, TC_IN_CONTEXT(gpu, tc_cuda.cuEventRecord(timer->start, gpu->stream)));
  push(&timers->running, timer);
}

void tc_timers_stop(tc_timers *timers) {
  for (tc_timer *timer = NULL; (timer = pop(&timers->running)); timers->waiting++) {
    succeeds(timers, TC_IN_CONTEXT(timer->gpu, tc_cuda.cuEventRecord(timer->end, timer->gpu->stream)));
    timer->next = NULL;
    if (timers->oldest)
      timers->newest->next = timer;
    else
      timers->oldest = timer;
    timers->newest = timer;
  }
}

void tc_timers_wait(tc_timers *timers, uint64_t gpus) {
  for (tc_device device = 0; device < TC_MAX_GPUS; device++) {
    const tc_gpu *gpu = gpus >> device & 1 ? tc_gpu_if_open(device) : NULL;
    if (gpu) succeeds(timers, tc_gpu_wait_idle(gpu));
  }
}

bool tc_timers_count(tc_call *c, tc_timers *timers) {
  while (timers->oldest) count_oldest(timers);
  return !timers->error || tc_fail(c, "CUDA failed: %s", tc_gpu_error_text((CUresult)timers->error).s);
}

void tc_timers_free(tc_timers *timers) {
  while (timers->running) destroy(pop(&timers->running));
  while (timers->oldest) destroy(pop(&timers->oldest));
  for (tc_device device = 0; device < TC_MAX_GPUS; device++)
    while (timers->spare[device]) destroy(pop(&timers->spare[device]));
}
