/* A GPU's streams, and marks, by which one stream or the host waits for another. Nothing here collects. */
#ifndef TC_CUDA_RUNTIME_STREAM_H
#define TC_CUDA_RUNTIME_STREAM_H

#include "cuda/runtime/context.h"

/* Kernels and blocking copies run on the first, which is gpu->stream. The others carry the copies that overlap them,
   one for each direction, and follow nothing unless they are told to. */
typedef enum tc_stream { TC_WORK, TC_INWARD, TC_OUTWARD, TC_STREAM_COUNT } tc_stream;

CUresult tc_gpu_stream(const tc_gpu *gpu, tc_stream lane, CUstream *stream);

/* A place in a lane, which is reached when all that was queued there before it is done. */
typedef struct tc_event {
  tc_pending pending; /* for the storages whose copy it follows */
  tc_state *state;    /* that they belong to */
  const tc_gpu *gpu;
  tc_stream lane;
  CUevent event;
  atomic_int references;
  struct tc_pinned *verdict; /* see tc_gpu_snapshot_faults */
  struct tc_event *witness;  /* an earlier mark that has a verdict, held by this one; or NULL */
  struct tc_event *next;
} tc_event;

/* These give the caller one reference, or NULL on failure. A blank mark has no place until it is set. */
CUresult tc_event_blank(const tc_gpu *gpu, tc_event **mark);
CUresult tc_event_now(const tc_gpu *gpu, tc_stream lane, tc_event **mark);
/* On failure it waits for the GPU instead, so that what the mark was to guard is safe all the same. */
CUresult tc_event_set(tc_event *mark, tc_stream lane);

/* These two call no driver function, so they are safe on any thread and at exit. Each of the five takes NULL. */
tc_event *tc_event_retain(tc_event *mark);
void tc_event_release(tc_event *mark);
bool tc_event_is_reached(const tc_event *mark);
/* The host waits; or a lane's later work does. */
CUresult tc_event_wait(const tc_event *mark);
CUresult tc_event_follow(const tc_gpu *gpu, tc_stream lane, const tc_event *mark);

/* Empties the pool of unused events, and gives them, linked by `next`, to be destroyed. */
tc_event *tc_event_take_spares(const tc_gpu *gpu);

/* The GPU's later work follows every copy that its other lanes hold now. */
CUresult tc_gpu_join(const tc_gpu *gpu);

/* The mark of the copy that is pending in a storage, or NULL. */
static inline tc_event *tc_event_of(const tc_storage *s) { return (tc_event *)s->pending; }

#endif
