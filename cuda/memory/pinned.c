/* The cache of pinned blocks, by size class. Each class is a queue, so its first block is the likeliest to be idle.
   While that one is busy the class grows, but only so far: a program that runs ahead of its copies then waits for
   them. */
#include "cuda/memory/pinned.h"

#include "backend/gpu.h"
#include "cuda/jobs.h"
#include "cuda/memory/size_classes.h"

#include <pthread.h>
#include <stdlib.h>

enum { MAX_BUSY_BLOCKS = 64, MAX_BUSY_BYTES = 32 << 20, MAX_CACHED_BYTES = 1 << 30 };

typedef struct queue {
  tc_pinned *first, *last;
  size_t count;
} queue;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static queue cached[TC_CLASS_COUNT];
static atomic_size_t cached_bytes;

static tc_pinned *pop(queue *q) {
  tc_pinned *b = q->first;
  q->first = b->next;
  q->count--;
  cached_bytes -= b->bytes;
  return b;
}

static bool is_full(const queue *q) {
  return q->count >= MAX_BUSY_BLOCKS || (q->count >= 2 && q->count * q->first->bytes >= MAX_BUSY_BYTES);
}

/* A block whose copy cannot be waited for stays in the cache. */
static tc_pinned *reuse(size_t bytes, bool even_if_busy) {
  queue *q = &cached[tc_class_of(bytes)];
  pthread_mutex_lock(&lock);
  bool is_idle = q->first && tc_event_is_complete(q->first->copy);
  tc_pinned *b = is_idle || (q->first && (even_if_busy || is_full(q))) ? pop(q) : NULL;
  pthread_mutex_unlock(&lock);
  if (!b) return NULL;
  if (!is_idle && tc_event_wait(b->copy)) {
    tc_pinned_give(b);
    return NULL;
  }
  tc_event_release(b->copy);
  b->copy = NULL;
  return b;
}

static tc_pinned *create(const tc_gpu *gpu, size_t bytes) {
  if (cached_bytes > MAX_CACHED_BYTES) tc_pinned_trim();
  tc_pinned *b = malloc(sizeof *b);
  void *data = NULL;
  if (!b || TC_IN_CONTEXT(gpu, tc_cuda.cuMemHostAlloc(&data, bytes, CU_MEMHOSTALLOC_PORTABLE))) {
    free(b);
    return NULL;
  }
  *b = (tc_pinned){.data = data, .bytes = bytes};
  return b;
}

tc_pinned *tc_pinned_take(const tc_gpu *gpu, size_t bytes) {
  if (bytes > SIZE_MAX / 4) return NULL;
  bytes = tc_class_size(tc_granular(bytes));
  tc_pinned *b = reuse(bytes, false);
  if (!b) b = create(gpu, bytes);
  return b ? b : reuse(bytes, true);
}

void tc_pinned_give(tc_pinned *b) {
  if (!b || tc_gpu_forked) {
    free(b);
    return;
  }
  queue *q = &cached[tc_class_of(b->bytes)];
  b->next = NULL;
  pthread_mutex_lock(&lock);
  if (q->first)
    q->last->next = b;
  else
    q->first = b;
  q->last = b;
  q->count++;
  cached_bytes += b->bytes;
  pthread_mutex_unlock(&lock);
}

static const tc_gpu *any_gpu(void) {
  const tc_gpu *gpu = NULL;
  for (tc_device device = 0; !gpu && device < TC_MAX_GPUS; device++) gpu = tc_gpu_if_open(device);
  return gpu;
}

tc_device tc_gpu_for_pinning(tc_device current) {
  const tc_gpu *gpu = any_gpu();
  return gpu ? gpu->device : current;
}

/* Errors go unreported, as in the trimming of a GPU's own memory. */
void tc_pinned_trim(void) {
  const tc_gpu *gpu = any_gpu();
  for (queue *q = cached; gpu && q < cached + TC_CLASS_COUNT;) {
    pthread_mutex_lock(&lock);
    tc_pinned *b = q->first ? pop(q) : NULL;
    pthread_mutex_unlock(&lock);
    if (!b) {
      q++;
      continue;
    }
    (void)tc_event_wait(b->copy);
    (void)TC_IN_CONTEXT(gpu, tc_cuda.cuMemFreeHost(b->data));
    tc_event_release(b->copy);
    free(b);
  }
}

static void release(tc_storage *s) {
  tc_pinned *b = s->owner;
  b->copy = tc_event_of(s);
  tc_pinned_give(b);
}

bool tc_gpu_allocate_pinned(tc_call *c, tc_storage *s) {
  (void)c;
  const tc_gpu *gpu = any_gpu();
  tc_pinned *b = gpu ? tc_pinned_take(gpu, s->bytes) : NULL;
  if (!b) return false;
  s->data = b->data;
  s->pinned = true;
  s->owner = b;
  s->release = release;
  return true;
}
