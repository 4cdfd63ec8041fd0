/* Streams and events. Work runs as late as CUDA allows: only when a wait depends on it, or when a queue is full.
 * With a `schedule`, streams also run ahead by chance. */
#include "standin.h"

#include <fenv.h>
#include <stdlib.h>
#include <time.h>

enum { QUEUE_JOBS = 1024, QUEUE_BYTES = 64 << 20 };

typedef struct work {
  struct work *next;
  si_job job;
  size_t size;
  si_clock clock;
  max_align_t payload[];
} work;

struct CUstream_st {
  si_handle handle;
  bool blocking; /* ordered against the legacy default stream */
  work *first, *last;
  uint64_t queued, started, polled;
  unsigned slot;
  si_clock clock; /* of its last job */
  size_t bytes;
  CUstream next;
};

/* The moment at which a stream has run its first `count` jobs. */
typedef struct {
  CUstream stream;
  uint64_t count;
} point;

struct CUevent_st {
  si_handle handle;
  unsigned flags;
  point recorded;
  si_clock clock;
  double milliseconds;
};

static si_clock host_clock; /* what the host has waited for, which precedes all that it queues later */

static bool reached(point p) { return !p.stream || p.stream->started >= p.count; }
static point end_of(CUstream stream) { return (point){stream, stream->queued}; }

static CUresult run_dependency(CUcontext context, void *payload);

static CUresult run_job(CUstream stream, work *item) {
  if (item->job == run_dependency) return run_dependency(stream->handle.context, item->payload);
  si_begin_job(&item->clock, stream->slot);
  CUresult result = item->job(stream->handle.context, item->payload), order = si_end_job();
  return result ? result : order;
}

static void run_until(point p) {
  if (reached(p)) return;
  CUstream stream = p.stream;
  CUcontext context = stream->handle.context;
  fenv_t host; /* The host's rounding and flush-to-zero modes are not the device's. */
  fegetenv(&host);
  fesetenv(FE_DFL_ENV);
  while (!reached(p)) {
    work *item = stream->first;
    stream->first = item->next;
    stream->started++;
    stream->bytes -= item->size;
    if (!context->fault) context->fault = run_job(stream, item);
    free(item);
  }
  fesetenv(&host);
}

static void *append(CUstream stream, si_job job, size_t size) {
  static uint64_t jobs;
  si_join(&stream->clock, &host_clock);
  stream->clock.latest[stream->slot] = ++jobs;
  work *item = si_realloc(NULL, sizeof *item + size);
  *item = (work){.job = job, .size = size, .clock = stream->clock};
  *(stream->first ? &stream->last->next : &stream->first) = item;
  stream->last = item;
  stream->queued++;
  stream->bytes += size;
  return item->payload;
}

static CUresult run_dependency(CUcontext context, void *payload) {
  run_until(*(point *)payload);
  return context->fault;
}

static void depend(CUstream stream, point p, const si_clock *clock) {
  si_join(&stream->clock, clock);
  if (p.stream != stream && !reached(p)) *(point *)append(stream, run_dependency, sizeof p) = p;
}

void si_order_after(CUstream stream, CUstream other) { depend(stream, end_of(other), &other->clock); }

/* The legacy stream follows every blocking stream of its context, and each of those follows it. */
static void order_implicitly(CUstream stream) {
  CUstream legacy = stream->handle.context->streams;
  if (stream != legacy) {
    if (stream->blocking) si_order_after(stream, legacy);
    return;
  }
  for (CUstream other = legacy->next; other; other = other->next)
    if (other->blocking) si_order_after(legacy, other);
}

static uint64_t draw(void) {
  static int64_t seed;
  static uint64_t state;
  if (seed != si_settings.schedule) state = (uint64_t)(seed = si_settings.schedule);
  state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return state >> 33;
}

static void run_by_chance(CUcontext context, void *unused) {
  (void)unused;
  for (CUstream s = context->streams; s; s = s->next)
    if (draw() % 4 == 0) run_until((point){s, s->started + draw() % (s->queued - s->started + 1)});
}

static void wait_for(point p, const si_clock *clock) {
  run_until(p);
  si_join(&host_clock, clock);
}

void *si_enqueue(CUstream stream, si_job job, size_t size) {
  void *captured = si_capture(stream, job, size);
  if (captured) return captured;
  if (si_settings.schedule) si_each_context(run_by_chance, NULL);
  while (stream->queued - stream->started >= QUEUE_JOBS || stream->bytes > QUEUE_BYTES)
    run_until((point){stream, stream->started + 1});
  order_implicitly(stream);
  return append(stream, job, size);
}

bool si_run_one(CUstream stream) {
  if (stream->started == stream->queued) return false;
  run_until((point){stream, stream->started + 1});
  return true;
}

CUresult si_wait_stream(CUstream stream) {
  SI_TRY(si_refuse_captured(stream, "cannot wait for a stream that is being captured"));
  if (stream == stream->handle.context->streams) order_implicitly(stream);
  wait_for(end_of(stream), &stream->clock);
  return stream->handle.context->fault;
}

CUresult si_wait_context(CUcontext context) {
  SI_TRY(si_refuse_captures_in(context));
  for (CUstream stream = context->streams; stream; stream = stream->next) wait_for(end_of(stream), &stream->clock);
  return context->fault;
}

int64_t si_pending(CUcontext context) {
  uint64_t count = 0;
  for (CUstream stream = context->streams; stream; stream = stream->next) count += stream->queued - stream->started;
  return (int64_t)count;
}

CUstream si_new_stream(CUcontext context, bool blocking) {
  CUstream stream = si_new_handle(SI_STREAM, context, sizeof *stream);
  static unsigned count;
  stream->blocking = blocking;
  stream->slot = count++ % SI_CLOCK_SLOTS;
  CUstream *place = context->streams ? &context->streams->next : &context->streams;
  stream->next = *place;
  return *place = stream;
}

CUresult si_resolve_stream(CUstream *stream) {
  if (*stream == CU_STREAM_PER_THREAD)
    return si_report(CUDA_ERROR_NOT_SUPPORTED, "the per-thread default stream is not implemented");
  if (!*stream || *stream == CU_STREAM_LEGACY) *stream = si_current()->streams;
  SI_TRY(si_check_owned(*stream, SI_STREAM));
  return si_check_capture(*stream);
}

bool si_is_blocking(CUstream stream) { return stream->blocking; }

/* Says "not ready" once, with nothing done, and runs the work when asked again: a polling loop takes both its paths. */
static CUresult query(point p, const si_clock *clock) {
  if (!reached(p) && p.stream->polled < p.count) {
    p.stream->polled = p.count;
    return CUDA_ERROR_NOT_READY;
  }
  wait_for(p, clock);
  return p.stream ? p.stream->handle.context->fault : CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_REQUIRE(phStream && Flags <= CU_STREAM_NON_BLOCKING);
  *phStream = si_new_stream(si_current(), Flags == CU_STREAM_DEFAULT);
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream) {
  SI_ENTER(SI_NEEDS_INIT);
  SI_REQUIRE(hStream != CU_STREAM_LEGACY && hStream != CU_STREAM_PER_THREAD);
  SI_TRY(si_check_handle(hStream, SI_STREAM));
  si_retire(&hStream->handle);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_TRY(si_resolve_stream(&hStream));
  si_counters.waits++;
  return si_wait_stream(hStream);
}

CUresult cuStreamQuery(CUstream hStream) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_TRY(si_resolve_stream(&hStream));
  SI_TRY(si_refuse_captured(hStream, "cannot query a stream that is being captured"));
  return query(end_of(hStream), &hStream->clock);
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_REQUIRE(Flags == 0);
  SI_TRY(si_resolve_stream(&hStream));
  SI_TRY(si_check_handle(hEvent, SI_EVENT));
  SI_TRY(si_refuse_captured(hStream, "a capture cannot wait for work outside it"));
  depend(hStream, hEvent->recorded, &hEvent->clock);
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_REQUIRE(phEvent && Flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING));
  *phEvent = si_new_handle(SI_EVENT, si_current(), sizeof **phEvent);
  (*phEvent)->flags = Flags;
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent) {
  SI_ENTER(SI_NEEDS_INIT);
  SI_TRY(si_check_handle(hEvent, SI_EVENT));
  si_retire(&hEvent->handle);
  return CUDA_SUCCESS;
}

static CUresult stamp(CUcontext context, void *payload) {
  (void)context;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  (*(CUevent *)payload)->milliseconds = (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_TRY(si_resolve_stream(&hStream));
  SI_TRY(si_check_owned(hEvent, SI_EVENT));
  SI_TRY(si_refuse_captured(hStream, "events in a capture are not implemented"));
  *(CUevent *)si_enqueue(hStream, stamp, sizeof(CUevent)) = hEvent;
  hEvent->recorded = end_of(hStream);
  hEvent->clock = hStream->clock;
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent hEvent) {
  SI_ENTER(SI_NEEDS_INIT);
  SI_TRY(si_check_handle(hEvent, SI_EVENT));
  return query(hEvent->recorded, &hEvent->clock);
}

CUresult cuEventSynchronize(CUevent hEvent) {
  SI_ENTER(SI_NEEDS_INIT);
  SI_TRY(si_check_handle(hEvent, SI_EVENT));
  si_counters.waits++;
  wait_for(hEvent->recorded, &hEvent->clock);
  return hEvent->handle.context->fault;
}

static CUresult check_timed(CUevent event) {
  SI_TRY(si_check_handle(event, SI_EVENT));
  if (event->recorded.stream && !(event->flags & CU_EVENT_DISABLE_TIMING)) return CUDA_SUCCESS;
  return si_report(CUDA_ERROR_INVALID_HANDLE, "an event was never recorded, or was made without timing");
}

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd) {
  SI_ENTER(SI_NEEDS_INIT);
  SI_REQUIRE(pMilliseconds);
  SI_TRY(check_timed(hStart));
  SI_TRY(check_timed(hEnd));
  if (hStart->handle.context != hEnd->handle.context)
    return si_report(CUDA_ERROR_INVALID_HANDLE, "the events belong to different contexts");
  if (!reached(hStart->recorded) || !reached(hEnd->recorded)) return CUDA_ERROR_NOT_READY;
  *pMilliseconds = (float)(hEnd->milliseconds - hStart->milliseconds);
  return CUDA_SUCCESS;
}

/* The name that CUDA 12 drivers know it by. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd) {
  return cuEventElapsedTime_v2(pMilliseconds, hStart, hEnd);
}
