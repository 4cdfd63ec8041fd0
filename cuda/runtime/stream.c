/* Streams, which are created on first use, and the pool of events. */
#include "cuda/runtime/stream.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(CUstream) streams[TC_MAX_GPUS][TC_STREAM_COUNT];
/* An event may be recorded again while a stream still waits for its last recording, so any spare one will do. */
static tc_event *spare[TC_MAX_GPUS];

CUresult tc_gpu_stream(const tc_gpu *gpu, tc_stream stream, CUstream *handle) {
  _Atomic(CUstream) *known = &streams[gpu->device][stream];
  *handle = stream == TC_COMPUTE_STREAM ? gpu->stream : *known;
  if (stream == TC_COMPUTE_STREAM || *handle) return CUDA_SUCCESS;
  pthread_mutex_lock(&lock);
  *handle = *known;
  CUresult result = *handle ? CUDA_SUCCESS : TC_IN_CONTEXT(gpu, tc_cuda.cuStreamCreate(handle, CU_STREAM_NON_BLOCKING));
  if (!result) *known = *handle;
  pthread_mutex_unlock(&lock);
  return result;
}

CUresult tc_event_new(const tc_gpu *gpu, tc_event **event) {
  pthread_mutex_lock(&lock);
  tc_event *e = spare[gpu->device];
  if (e) spare[gpu->device] = e->next;
  pthread_mutex_unlock(&lock);
  *event = NULL;
  if (!e) {
    e = malloc(sizeof *e);
    if (!e) return CUDA_ERROR_OUT_OF_MEMORY;
    *e = (tc_event){.gpu = gpu};
    CUresult result = TC_IN_CONTEXT(gpu, tc_cuda.cuEventCreate(&e->handle, CU_EVENT_DISABLE_TIMING));
    if (result) {
      free(e);
      return result;
    }
  }
  e->references = 1;
  *event = e;
  return CUDA_SUCCESS;
}

CUresult tc_event_record(tc_event *event, tc_stream stream) {
  CUstream handle;
  event->stream = stream;
  CUresult result = tc_gpu_stream(event->gpu, stream, &handle);
  if (!result) result = TC_IN_CONTEXT(event->gpu, tc_cuda.cuEventRecord(event->handle, handle));
  if (result) (void)tc_gpu_wait_idle(event->gpu);
  return result;
}

CUresult tc_event_record_new(const tc_gpu *gpu, tc_stream stream, tc_event **event) {
  CUresult result = tc_event_new(gpu, event);
  if (!result) result = tc_event_record(*event, stream);
  if (!result) return CUDA_SUCCESS;
  tc_event_release(*event);
  *event = NULL;
  return result;
}

tc_event *tc_event_retain(tc_event *event) {
  if (event) event->references++;
  return event;
}

void tc_event_release(tc_event *event) {
  while (event && !tc_gpu_forked && --event->references == 0) {
    tc_event *snapshot = event->snapshot;
    event->snapshot = NULL;
    pthread_mutex_lock(&lock);
    event->next = spare[event->gpu->device];
    spare[event->gpu->device] = event;
    pthread_mutex_unlock(&lock);
    event = snapshot;
  }
}

bool tc_event_is_complete(const tc_event *event) {
  return !event || TC_IN_CONTEXT(event->gpu, tc_cuda.cuEventQuery(event->handle)) == CUDA_SUCCESS;
}

CUresult tc_event_wait(const tc_event *event) {
  return event ? TC_IN_CONTEXT(event->gpu, tc_cuda.cuEventSynchronize(event->handle)) : CUDA_SUCCESS;
}

/* If the stream cannot be told to wait, the host does. */
CUresult tc_stream_wait_event(const tc_gpu *gpu, tc_stream stream, const tc_event *event) {
  if (!event || (event->gpu == gpu && event->stream == stream)) return CUDA_SUCCESS;
  CUstream handle;
  CUresult result = tc_gpu_stream(gpu, stream, &handle);
  if (!result) result = TC_IN_CONTEXT(gpu, tc_cuda.cuStreamWaitEvent(handle, event->handle, 0));
  return result ? tc_event_wait(event) : CUDA_SUCCESS;
}

tc_event *tc_event_take_spares(const tc_gpu *gpu) {
  pthread_mutex_lock(&lock);
  tc_event *all = spare[gpu->device];
  spare[gpu->device] = NULL;
  pthread_mutex_unlock(&lock);
  return all;
}

CUresult tc_gpu_join_streams(const tc_gpu *gpu) {
  CUresult result = CUDA_SUCCESS;
  for (tc_stream stream = TC_UPLOAD_STREAM; !result && stream < TC_STREAM_COUNT; stream++) {
    tc_event *end = NULL;
    if (streams[gpu->device][stream]) result = tc_event_record_new(gpu, stream, &end);
    if (!result) result = tc_stream_wait_event(gpu, TC_COMPUTE_STREAM, end);
    tc_event_release(end);
  }
  return result;
}

/* A wait for a whole context ends every capture in it with an error, so none may begin during one. */
static pthread_rwlock_t idle_locks[TC_MAX_GPUS] = {[0 ... TC_MAX_GPUS - 1] = PTHREAD_RWLOCK_INITIALIZER};
static atomic_int captures[TC_MAX_GPUS];

/* A library's handle may go on naming such a stream, so none is destroyed. */
typedef struct capture_stream {
  struct capture_stream *next;
  CUstream handle;
  bool is_taken;
} capture_stream;

static capture_stream *capture_streams[TC_MAX_GPUS];

static CUresult add_capture_stream(const tc_gpu *gpu, capture_stream **end) {
  capture_stream *s = calloc(1, sizeof *s);
  if (!s) return CUDA_ERROR_OUT_OF_MEMORY;
  CUresult result = TC_IN_CONTEXT(gpu, tc_cuda.cuStreamCreate(&s->handle, CU_STREAM_NON_BLOCKING));
  if (result)
    free(s);
  else
    *end = s;
  return result;
}

CUresult tc_gpu_take_capture_stream(const tc_gpu *gpu, CUstream *stream) {
  pthread_rwlock_wrlock(&idle_locks[gpu->device]);
  capture_stream **link = &capture_streams[gpu->device];
  while (*link && (*link)->is_taken) link = &(*link)->next;
  CUresult result = *link ? CUDA_SUCCESS : add_capture_stream(gpu, link);
  if (*link) {
    (*link)->is_taken = true;
    *stream = (*link)->handle;
    captures[gpu->device]++;
  }
  pthread_rwlock_unlock(&idle_locks[gpu->device]);
  return result;
}

void tc_gpu_give_capture_stream(const tc_gpu *gpu, CUstream stream) {
  pthread_rwlock_wrlock(&idle_locks[gpu->device]);
  for (capture_stream *s = capture_streams[gpu->device]; s; s = s->next) s->is_taken &= s->handle != stream;
  captures[gpu->device]--;
  pthread_rwlock_unlock(&idle_locks[gpu->device]);
}

bool tc_gpu_has_captures(tc_device device) { return captures[device] > 0; }

static CUresult wait_for_our_streams(tc_device device) {
  CUresult result = CUDA_SUCCESS;
  for (tc_stream stream = 0; !result && stream < TC_STREAM_COUNT; stream++) {
    CUstream handle = streams[device][stream];
    if (handle || stream == TC_COMPUTE_STREAM) result = tc_cuda.cuStreamSynchronize(handle);
  }
  return result;
}

CUresult tc_gpu_wait_idle(const tc_gpu *gpu) {
  tc_device device = gpu->device;
  pthread_rwlock_rdlock(&idle_locks[device]);
  CUresult result = TC_IN_CONTEXT(gpu, captures[device] ? wait_for_our_streams(device) : tc_cuda.cuCtxSynchronize());
  pthread_rwlock_unlock(&idle_locks[device]);
  return result;
}
