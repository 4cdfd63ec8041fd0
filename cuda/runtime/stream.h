/* A GPU's streams, and a pool of events, by which one stream or the host waits for another. Nothing here runs Lua's
   garbage collector. */
#pragma once

#include "cuda/runtime/context.h"

/* Kernels and blocking copies run on the compute stream, which is gpu->stream. The other two carry non_blocking
   copies, and wait for nothing unless they are told to. */
typedef enum tc_stream { TC_COMPUTE_STREAM, TC_UPLOAD_STREAM, TC_DOWNLOAD_STREAM, TC_STREAM_COUNT } tc_stream;

CUresult tc_gpu_stream(const tc_gpu *gpu, tc_stream stream, CUstream *handle);

/* A reference-counted CUDA event. It is complete when all that its stream held when it was recorded is done. */
typedef struct tc_event {
  tc_pending pending; /* for the storages whose copy it ends */
  tc_state *state;    /* that they belong to */
  const tc_gpu *gpu;
  tc_stream stream;
  CUevent handle;
  atomic_int references;
  struct tc_pinned *flag_copy; /* a pinned copy of the error flag; see tc_gpu_snapshot_faults */
  struct tc_event *snapshot;   /* an earlier event that has such a copy, held by this one; or NULL */
  struct tc_event *next;
} tc_event;

/* These give the caller one reference, or NULL on failure. The second also records the event. */
CUresult tc_event_new(const tc_gpu *gpu, tc_event **event);
CUresult tc_event_record_new(const tc_gpu *gpu, tc_stream stream, tc_event **event);
/* On failure it waits for the GPU instead, so that what the event was to guard is safe all the same. */
CUresult tc_event_record(tc_event *event, tc_stream stream);

/* These two call no driver function, so they are safe on any thread and at exit. Each of the five takes NULL. */
tc_event *tc_event_retain(tc_event *event);
void tc_event_release(tc_event *event);
bool tc_event_is_complete(const tc_event *event);
/* The first blocks the host. The second holds back the later work of a stream. */
CUresult tc_event_wait(const tc_event *event);
CUresult tc_stream_wait_event(const tc_gpu *gpu, tc_stream stream, const tc_event *event);

/* Empties the pool of unused events, and gives them, linked by `next`, to be destroyed. */
tc_event *tc_event_take_spares(const tc_gpu *gpu);

/* Makes the compute stream wait for every copy that the other streams hold now. */
CUresult tc_gpu_join_streams(const tc_gpu *gpu);

/* Blocks the host until the GPU has done all its work. Unlike cuCtxSynchronize, it is safe beside a capture. */
CUresult tc_gpu_wait_idle(const tc_gpu *gpu);
/* A stream for one capture, which counts as under way until the stream is given back. */
CUresult tc_gpu_take_capture_stream(const tc_gpu *gpu, CUstream *stream);
void tc_gpu_give_capture_stream(const tc_gpu *gpu, CUstream stream);
/* On any thread. */
bool tc_gpu_has_captures(tc_device device);

/* The event of the copy that is pending in a storage, or NULL. */
static inline tc_event *tc_event_of(const tc_storage *s) { return (tc_event *)s->pending; }
