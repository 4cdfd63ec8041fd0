/* The caching allocator for GPU memory. Blocks are kept by size class, since cuMemFree waits for the device and a
   training step repeats its sizes.
   A freed block may still be in use by queued kernels, and by a copy. The compute stream can reuse it at once, after
   waiting for the copy. The upload stream must also wait for the kernels, and waiting for all of them would overlap
   nothing. So each request for an upload buffer records a fence on the compute stream, gives it to the cached blocks
   of its class, and takes a block with an earlier fence. The compute stream takes the newest block, so a class grows
   by no more than the one block that it leaves alone. */
#include "cuda/jobs.h"
#include "cuda/memory/pinned.h"
#include "cuda/memory/size_classes.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct block {
  struct block *next;
  CUdeviceptr address;
  size_t bytes;
  tc_event *copy, *fence; /* held while it is cached; either may be NULL */
} block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static block *cached[TC_MAX_GPUS][TC_CLASS_COUNT];
static atomic_size_t reserved[TC_MAX_GPUS];

static block **list_for(tc_device device, size_t bytes) { return &cached[device][tc_class_of(bytes)]; }

static block *unlink_at(block **link) {
  block *found = link ? *link : NULL;
  if (found) *link = found->next;
  return found;
}

static block *reuse_newest(const tc_gpu *gpu, size_t bytes) {
  pthread_mutex_lock(&lock);
  block **link = list_for(gpu->device, bytes);
  while (*link && (*link)->bytes < bytes) link = &(*link)->next;
  block *found = unlink_at(link);
  pthread_mutex_unlock(&lock);
  return found;
}

/* The fence is set under the lock, so that it follows the last use of every block that gets it. */
static block *reuse_fenced(const tc_gpu *gpu, size_t bytes) {
  pthread_mutex_lock(&lock);
  block **link = list_for(gpu->device, bytes), **oldest = NULL;
  tc_event *fence = NULL;
  if (*link && !(*link)->fence) (void)tc_event_record_new(gpu, TC_COMPUTE_STREAM, &fence);
  for (; *link; link = &(*link)->next) {
    if (!(*link)->fence)
      (*link)->fence = tc_event_retain(fence);
    else if ((*link)->bytes >= bytes)
      oldest = link;
  }
  block *found = unlink_at(oldest);
  pthread_mutex_unlock(&lock);
  tc_event_release(fence);
  return found;
}

static CUresult take(const tc_gpu *gpu, block *b, size_t bytes) {
  *b = (block){.bytes = bytes};
  return TC_IN_CONTEXT(gpu, tc_cuda.cuMemAlloc_v2(&b->address, bytes));
}

/* When the whole class does not fit, the block is only as large as it must be. */
static block *create(tc_call *c, const tc_gpu *gpu, size_t bytes) {
  block *b = malloc(sizeof *b);
  if (!b) return NULL;
  CUresult result = take(gpu, b, tc_class_size(bytes));
  if (result == CUDA_ERROR_OUT_OF_MEMORY && bytes < b->bytes) result = take(gpu, b, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY || !tc_gpu_ok(c, gpu, result)) {
    free(b);
    return NULL;
  }
  reserved[gpu->device] += b->bytes;
  return b;
}

static void keep(tc_device device, block *b) {
  pthread_mutex_lock(&lock);
  block **list = list_for(device, b->bytes);
  b->next = *list;
  *list = b;
  pthread_mutex_unlock(&lock);
}

/* Calls no driver function, so it is safe on any thread and at exit. */
static void release(tc_storage *s) {
  block *b = s->owner;
  b->copy = tc_event_of(s);
  if (tc_gpu_forked)
    free(b);
  else
    keep(s->device, b);
}

static void release_events(block *b) {
  tc_event_release(b->copy);
  tc_event_release(b->fence);
  b->copy = b->fence = NULL;
}

static bool allocate(tc_call *c, tc_storage *s, tc_stream stream) {
  const tc_gpu *gpu = tc_gpu_open(c, s->device);
  if (!gpu || s->bytes > SIZE_MAX / 4) return false;
  size_t bytes = tc_granular(s->bytes);
  block *b = stream == TC_COMPUTE_STREAM ? reuse_newest(gpu, bytes) : reuse_fenced(gpu, bytes);
  if (!b) b = create(c, gpu, bytes);
  if (!b) return false;
  if (!tc_gpu_ok(c, gpu, tc_stream_wait_event(gpu, stream, stream == TC_COMPUTE_STREAM ? b->copy : b->fence))) {
    keep(s->device, b);
    return false;
  }
  /* The copy that is about to fill an upload buffer waits for whatever is pending in it. */
  if (stream == TC_UPLOAD_STREAM) s->pending = (tc_pending *)tc_event_retain(b->copy);
  release_events(b);
  s->data = tc_gpu_pointer(b->address);
  s->owner = b;
  s->release = release;
  return true;
}

bool tc_gpu_allocate(tc_call *c, tc_storage *s) { return allocate(c, s, TC_COMPUTE_STREAM); }
bool tc_gpu_allocate_upload(tc_call *c, tc_storage *s) { return allocate(c, s, TC_UPLOAD_STREAM); }

static block *take_all(tc_device device) {
  block *all = NULL;
  pthread_mutex_lock(&lock);
  for (block **list = cached[device]; list < cached[device] + TC_CLASS_COUNT; list++) {
    while (*list) {
      block *b = *list;
      *list = b->next;
      b->next = all;
      all = b;
    }
  }
  pthread_mutex_unlock(&lock);
  return all;
}

/* Errors go unreported: the driver is shutting down, or the context has failed and the next operation will say so. */
static void free_blocks(const tc_gpu *gpu, block *all) {
  if (all) (void)TC_IN_CONTEXT(gpu, tc_cuda.cuCtxSynchronize());
  while (all) {
    block *b = all;
    all = b->next;
    (void)tc_event_wait(b->copy); /* which another GPU may be running */
    release_events(b);
    (void)TC_IN_CONTEXT(gpu, tc_cuda.cuMemFree_v2(b->address));
    reserved[gpu->device] -= b->bytes;
    free(b);
  }
}

/* The wait is for snapshots of the error flag that are still being copied. */
static void destroy_spare_events(const tc_gpu *gpu) {
  tc_event *all = tc_event_take_spares(gpu);
  if (all) (void)TC_IN_CONTEXT(gpu, tc_cuda.cuCtxSynchronize());
  while (all) {
    tc_event *e = all;
    all = e->next;
    (void)TC_IN_CONTEXT(gpu, tc_cuda.cuEventDestroy_v2(e->handle));
    tc_pinned_give(e->flag_copy);
    free(e);
  }
}

void tc_gpu_trim(void) {
  for (tc_device device = 0; device < TC_MAX_GPUS; device++) {
    const tc_gpu *gpu = tc_gpu_if_open(device);
    if (gpu) free_blocks(gpu, take_all(device));
  }
  /* Pinned blocks hold events, and events hold pinned blocks. */
  tc_pinned_trim();
  for (tc_device device = 0; device < TC_MAX_GPUS; device++) {
    const tc_gpu *gpu = tc_gpu_if_open(device);
    if (gpu) destroy_spare_events(gpu);
  }
  tc_pinned_trim();
}

size_t tc_gpu_memory_reserved(tc_device device) { return tc_gpu_if_open(device) ? reserved[device] : 0; }
