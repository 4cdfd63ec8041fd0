#include "cuda/runtime/stream.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(CUstream) streams[TC_MAX_GPUS][TC_STREAM_COUNT];
/* An event may be recorded again while a stream still waits for its last recording, so any free mark will do. */
static tc_event *spare[TC_MAX_GPUS];

CUresult tc_gpu_stream(const tc_gpu *gpu, tc_stream lane, CUstream *stream) {
  _Atomic(CUstream) *known = &streams[gpu->device][lane];
  *stream = lane == TC_WORK ? gpu->stream : *known;
  if (lane == TC_WORK || *stream) return CUDA_SUCCESS;
  pthread_mutex_lock(&lock);
  *stream = *known;
  CUresult result = *stream ? CUDA_SUCCESS : TC_IN_CONTEXT(gpu, tc_cuda.cuStreamCreate(stream, CU_STREAM_NON_BLOCKING));
  if (!result) *known = *stream;
  pthread_mutex_unlock(&lock);
  return result;
}

CUresult tc_event_blank(const tc_gpu *gpu, tc_event **mark) {
  pthread_mutex_lock(&lock);
  tc_event *m = spare[gpu->device];
  if (m) spare[gpu->device] = m->next;
  pthread_mutex_unlock(&lock);
  *mark = NULL;
  if (!m) {
    m = malloc(sizeof *m);
    if (!m) return CUDA_ERROR_OUT_OF_MEMORY;
    *m = (tc_event){.gpu = gpu};
    CUresult result = TC_IN_CONTEXT(gpu, tc_cuda.cuEventCreate(&m->event, CU_EVENT_DISABLE_TIMING));
    if (result) {
      free(m);
      return result;
    }
  }
  m->references = 1;
  *mark = m;
  return CUDA_SUCCESS;
}

CUresult tc_event_set(tc_event *mark, tc_stream lane) {
  CUstream stream;
  mark->lane = lane;
  CUresult result = tc_gpu_stream(mark->gpu, lane, &stream);
  if (!result) result = TC_IN_CONTEXT(mark->gpu, tc_cuda.cuEventRecord(mark->event, stream));
  if (result) (void)TC_IN_CONTEXT(mark->gpu, tc_cuda.cuCtxSynchronize());
  return result;
}

CUresult tc_event_now(const tc_gpu *gpu, tc_stream lane, tc_event **mark) {
  CUresult result = tc_event_blank(gpu, mark);
  if (!result) result = tc_event_set(*mark, lane);
  if (!result) return CUDA_SUCCESS;
  tc_event_release(*mark);
  *mark = NULL;
  return result;
}

tc_event *tc_event_retain(tc_event *mark) {
  if (mark) mark->references++;
  return mark;
}

void tc_event_release(tc_event *mark) {
  while (mark && !tc_gpu_forked && --mark->references == 0) {
    tc_event *witness = mark->witness;
    mark->witness = NULL;
    pthread_mutex_lock(&lock);
    mark->next = spare[mark->gpu->device];
    spare[mark->gpu->device] = mark;
    pthread_mutex_unlock(&lock);
    mark = witness;
  }
}

bool tc_event_is_reached(const tc_event *mark) {
  return !mark || TC_IN_CONTEXT(mark->gpu, tc_cuda.cuEventQuery(mark->event)) == CUDA_SUCCESS;
}

CUresult tc_event_wait(const tc_event *mark) {
  return mark ? TC_IN_CONTEXT(mark->gpu, tc_cuda.cuEventSynchronize(mark->event)) : CUDA_SUCCESS;
}

/* If the stream cannot be told to wait, the host does. */
CUresult tc_event_follow(const tc_gpu *gpu, tc_stream lane, const tc_event *mark) {
  if (!mark || (mark->gpu == gpu && mark->lane == lane)) return CUDA_SUCCESS;
  CUstream stream;
  CUresult result = tc_gpu_stream(gpu, lane, &stream);
  if (!result) result = TC_IN_CONTEXT(gpu, tc_cuda.cuStreamWaitEvent(stream, mark->event, 0));
  return result ? tc_event_wait(mark) : CUDA_SUCCESS;
}

tc_event *tc_event_take_spares(const tc_gpu *gpu) {
  pthread_mutex_lock(&lock);
  tc_event *all = spare[gpu->device];
  spare[gpu->device] = NULL;
  pthread_mutex_unlock(&lock);
  return all;
}

CUresult tc_gpu_join(const tc_gpu *gpu) {
  CUresult result = CUDA_SUCCESS;
  for (tc_stream lane = TC_INWARD; !result && lane < TC_STREAM_COUNT; lane++) {
    tc_event *end = NULL;
    if (streams[gpu->device][lane]) result = tc_event_now(gpu, lane, &end);
    if (!result) result = tc_event_follow(gpu, TC_WORK, end);
    tc_event_release(end);
  }
  return result;
}
