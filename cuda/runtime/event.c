/* tocha.cuda.Event: the events by which a program times its work and waits for it. */
#include "core/observer.h"
#include "cuda/runtime/fault.h"

#include <stdlib.h>

struct tc_gpu_event {
  const tc_gpu *gpu;
  CUevent handle;
  tc_event *snapshot; /* of the error flags when it was recorded, or NULL */
};

static tc_gpu_event *create(tc_call *c, const tc_gpu *gpu, unsigned flags) {
  tc_gpu_event *e = malloc(sizeof *e);
  if (!e) return tc_fail_as(c, TC_OUT_OF_MEMORY, "out of memory on cpu");
  *e = (tc_gpu_event){.gpu = gpu};
  if (tc_gpu_ok(c, gpu, TC_IN_CONTEXT(gpu, tc_cuda.cuEventCreate(&e->handle, flags)))) return e;
  free(e);
  return NULL;
}

void tc_gpu_event_free(tc_gpu_event *e) {
  if (!e) return;
  if (!tc_gpu_forked) (void)TC_IN_CONTEXT(e->gpu, tc_cuda.cuEventDestroy_v2(e->handle));
  tc_event_release(e->snapshot);
  free(e);
}

/* The snapshot comes last, so that its copy is not timed. */
bool tc_gpu_event_record(tc_call *c, tc_gpu_event **event, tc_device device, bool timing, bool blocking) {
  const tc_gpu *gpu = tc_gpu_open_to_wait(c, device);
  if (!gpu) return false;
  tc_gpu_event *e = *event;
  if (e && e->gpu != gpu)
    return tc_fail(c, "the event belongs to cuda:%d, where it was first recorded, and the current GPU is cuda:%d",
                   e->gpu->device, device);
  if (!e) e = create(c, gpu, (timing ? 0u : CU_EVENT_DISABLE_TIMING) | (blocking ? CU_EVENT_BLOCKING_SYNC : 0u));
  if (!e) return false;
  CUresult result = tc_gpu_join_streams(gpu);
  if (!result) result = TC_IN_CONTEXT(gpu, tc_cuda.cuEventRecord(e->handle, gpu->stream));
  if (!result) {
    *event = e;
    tc_event_release(e->snapshot);
    result = tc_gpu_snapshot_faults(c, gpu, &e->snapshot);
  }
  if (!*event) tc_gpu_event_free(e);
  return tc_gpu_ok(c, gpu, result);
}

bool tc_gpu_event_query(tc_call *c, const tc_gpu_event *e) {
  if (!tc_gpu_open_to_wait(c, e->gpu->device)) return false;
  CUresult result = TC_IN_CONTEXT(e->gpu, tc_cuda.cuEventQuery(e->handle));
  return result != CUDA_ERROR_NOT_READY && tc_gpu_ok(c, e->gpu, result);
}

bool tc_gpu_event_wait(tc_call *c, const tc_gpu_event *e) {
  if (!tc_gpu_open_to_wait(c, e->gpu->device)) return false;
  TC_OBSERVE(c->state, waits, c->state, e->gpu->device);
  CUresult result = TC_IN_CONTEXT(e->gpu, tc_cuda.cuEventSynchronize(e->handle));
  if (!result) result = tc_event_wait(e->snapshot);
  if (!tc_gpu_ok(c, e->gpu, result)) return false;
  return !e->snapshot || !tc_gpu_flagged(e->snapshot, e->snapshot->gpu) || tc_gpu_verify(c, e->gpu);
}

bool tc_gpu_event_elapsed(tc_call *c, const tc_gpu_event *start, const tc_gpu_event *end, float *milliseconds) {
  const tc_gpu *gpu = start->gpu;
  if (gpu != end->gpu)
    return tc_fail(c, "the events are on cuda:%d and cuda:%d; record both on one GPU", gpu->device, end->gpu->device);
  return tc_gpu_event_wait(c, start) && tc_gpu_event_wait(c, end) &&
         tc_gpu_ok(c, gpu, TC_IN_CONTEXT(gpu, tc_cuda.cuEventElapsedTime(milliseconds, start->handle, end->handle)));
}
