/* The caching allocator for GPU memory. It takes segments from the driver, and cuts the best fit from them (blocks.h).

   Kernels run in one stream's order, so a freed block can be used again at once. One that a non_blocking copy may
   still be using keeps that copy's event, for which the compute stream waits when the block is wanted.

   The upload stream must also wait for the kernels that used its block, and waiting for all of them would overlap
   nothing. So freed upload buffers are set aside. Each request for one records a fence on the compute stream, gives it
   to the spare buffers that have none, and takes one with an earlier fence.

   In the exact mode each block is a segment of its own, which only a request of its size gets again. */
#include "cuda/jobs.h"
#include "cuda/memory/blocks.h"
#include "cuda/memory/pinned.h"
#include "cuda/memory/pool.h"
#include "cuda/memory/size_classes.h"
#include "cuda/runtime/backlog.h"

#include <pthread.h>
#include <stdlib.h>

enum {
  WORD = 4, /* atomics on narrower elements touch the whole word */
  SMALLEST_SEGMENT = 16 << 10,
  MAX_SPARE_UPLOADS = 32,
};

struct tc_memory_pool {
  tc_arena arena;
  tc_device device;
  bool is_exact;
};

typedef struct cache {
  tc_arena common[2];                         /* the second is for the exact mode */
  tc_block *spare_uploads[MAX_SPARE_UPLOADS]; /* oldest first */
  int spare_count;
  bool has_uploaded; /* since the cache last lacked a block */
  tc_gpu_memory_stats stats;
} cache;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* covers the caches and all pools */
static cache caches[TC_MAX_GPUS];
static _Thread_local tc_memory_pool *pool_in_use;

static atomic_bool exact_mode;

__attribute__((constructor)) static void read_mode(void) {
  const char *mode = getenv("TOCHA_CUDA_ALLOCATOR");
  exact_mode = mode && strcmp(mode, "exact") == 0;
}

bool tc_gpu_use_exact_blocks(bool exact) { return atomic_exchange(&exact_mode, exact); }

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
static size_t larger(size_t a, size_t b) { return a > b ? a : b; }

static tc_block *remove_spare(cache *k, int i) {
  tc_block *b = k->spare_uploads[i];
  memmove(&k->spare_uploads[i], &k->spare_uploads[i + 1], (size_t)(--k->spare_count - i) * sizeof(tc_block *));
  return b;
}

static void free_oldest_spare(cache *k) {
  tc_block *b = remove_spare(k, 0);
  tc_event_release(b->fence);
  b->fence = NULL;
  tc_block_free(b);
}

static void keep(cache *k, tc_block *b) {
  pthread_mutex_lock(&lock);
  if (b->is_upload) {
    if (k->spare_count == MAX_SPARE_UPLOADS) free_oldest_spare(k);
    k->spare_uploads[k->spare_count++] = b;
  } else {
    tc_block_free(b);
  }
  pthread_mutex_unlock(&lock);
}

/* Calls no driver function, so it is safe on any thread and at exit. */
static void release(tc_storage *s) {
  if (tc_gpu_forked) return;
  tc_block *b = s->owner;
  b->copy = tc_event_of(s);
  keep(&caches[s->device], b);
}

/* Makes the compute stream wait for a free block's copy, after which the block merges. Gives what it has become. */
static tc_block *settle(const tc_gpu *gpu, tc_block *b, CUresult *result) {
  CUresult waited = tc_stream_wait_event(gpu, TC_COMPUTE_STREAM, b->copy);
  if (waited) {
    *result = waited;
    return b;
  }
  tc_event_release(b->copy);
  b->copy = NULL;
  tc_block_take(b, b->bytes);
  return tc_block_free(b);
}

static CUresult settle_all(const tc_gpu *gpu, tc_arena *arena) {
  CUresult result = CUDA_SUCCESS;
  for (tc_segment *s = arena->segments; s; s = s->next)
    for (tc_block *b = &s->first; b; b = b->above)
      if (b->is_free && b->copy) b = settle(gpu, b, &result);
  return result;
}

/* Errors go unreported: the driver is shutting down, or the context has failed and the next operation will say so.
   Gives the bytes that it has freed. */
static size_t free_empty_segments(const tc_gpu *gpu, tc_arena *arena) {
  cache *k = &caches[gpu->device];
  size_t bytes = 0;
  pthread_mutex_lock(&lock);
  tc_segment *empty = tc_gpu_has_captures(gpu->device) ? NULL : tc_arena_take_empty(arena);
  for (const tc_segment *s = empty; s; s = s->next) {
    bytes += s->bytes;
    k->stats.frees++;
  }
  k->stats.reserved -= bytes;
  pthread_mutex_unlock(&lock);
  if (empty) (void)tc_gpu_wait_idle(gpu);
  while (empty) {
    tc_segment *s = empty;
    empty = s->next;
    tc_event_release(s->first.copy);
    (void)TC_IN_CONTEXT(gpu, tc_cuda.cuMemFree_v2(s->first.address));
    free(s);
  }
  return bytes;
}

typedef struct request {
  const tc_gpu *gpu;
  tc_arena *arena;
  size_t bytes;
  bool is_exact, is_private;
  CUresult result;
} request;

static tc_block *take_best_fit(request *r) {
  tc_block *b = tc_arena_best_fit(r->arena, r->bytes);
  if (!b || (r->is_exact && b->bytes != r->bytes)) return NULL;
  if (b->copy) b = settle(r->gpu, b, &r->result);
  if (r->result) return NULL;
  tc_block_take(b, r->bytes);
  return b;
}

/* Moves to a private pool the common pool's smallest empty segment that will do. */
static void borrow_segment(const request *r, tc_arena *common) {
  tc_segment *empty = tc_arena_take_empty(common), *best = NULL;
  for (tc_segment *s = empty; s; s = s->next) {
    bool serves = s->kind == TC_SHARED_SEGMENT || s->kind == tc_kind_only_for(r->bytes);
    bool fits = serves && (r->is_exact ? s->bytes == r->bytes : s->bytes >= r->bytes);
    if (fits && (!best || s->bytes < best->bytes)) best = s;
  }
  for (tc_segment *s = empty, *next; s; s = next) {
    next = s->next;
    tc_arena_add(s == best ? r->arena : common, s);
  }
}

/* When nothing fits, blocks that wait for copies may merge into one that does. Spare upload buffers join them unless
   a loop is using them. */
static tc_block *reuse(request *r) {
  cache *k = &caches[r->gpu->device];
  pthread_mutex_lock(&lock);
  tc_block *b = take_best_fit(r);
  if (!b && !r->result && r->is_private) {
    borrow_segment(r, &k->common[r->is_exact]);
    b = take_best_fit(r);
  } else if (!b && !r->result && !r->is_exact) {
    while (!k->has_uploaded && k->spare_count) free_oldest_spare(k);
    k->has_uploaded = false;
    r->result = settle_all(r->gpu, r->arena);
    b = take_best_fit(r);
  }
  pthread_mutex_unlock(&lock);
  return b;
}

/* The fence is set under the lock, so that it follows the last use of every buffer that gets it. */
static tc_block *reuse_spare_upload(const request *r) {
  cache *k = &caches[r->gpu->device];
  tc_block *found = NULL;
  tc_event *fence = NULL;
  pthread_mutex_lock(&lock);
  k->has_uploaded = true;
  for (int i = 0; !found && i < k->spare_count && k->spare_uploads[i]->fence; i++) {
    size_t bytes = k->spare_uploads[i]->bytes;
    if (bytes >= r->bytes && bytes <= (r->is_exact ? 1 : 2) * r->bytes) found = remove_spare(k, i);
  }
  for (int i = k->spare_count - 1; i >= 0 && !k->spare_uploads[i]->fence; i--) {
    if (!fence && tc_event_record_new(r->gpu, TC_COMPUTE_STREAM, &fence)) break;
    k->spare_uploads[i]->fence = tc_event_retain(fence);
  }
  pthread_mutex_unlock(&lock);
  tc_event_release(fence);
  return found;
}

/* The cache grows to a third more than the most that it has had to hold, so the driver is seldom asked. Segments
   that are empty were too small for the request, and are exchanged for the new one. Half of the GPU's free memory is
   left for others, unless the request needs it. */
static size_t plan_segment(const request *r, tc_segment_kind *kind) {
  pthread_mutex_lock(&lock);
  size_t size = r->arena->bytes, peak = r->arena->peak_in_use, room = 0, total;
  pthread_mutex_unlock(&lock);
  size_t goal = larger(peak + peak / 3, size + size / 16);
  if (r->bytes < TC_LARGE_BLOCK && goal > TC_LARGEST_SHARED_SEGMENT) {
    *kind = TC_SMALL_ONLY;
    return tc_granular(smaller(goal / 16, TC_LARGEST_SHARED_SEGMENT));
  }
  size_t wanted = larger(goal - size, SMALLEST_SEGMENT);
  if (!r->is_private && !tc_gpu_backlog_length) wanted += free_empty_segments(r->gpu, r->arena);
  (void)TC_AHEAD_OF_BACKLOG(r->gpu, tc_cuda.cuMemGetInfo_v2(&room, &total));
  wanted = tc_granular(larger(r->bytes, smaller(wanted, room / 2)));
  if (wanted > TC_LARGEST_SHARED_SEGMENT) *kind = tc_kind_only_for(r->bytes);
  return wanted;
}

static CUresult ask_driver(const tc_gpu *gpu, tc_segment *s, size_t bytes) {
  s->bytes = bytes;
  s->first = (tc_block){.segment = s, .bytes = bytes, .is_free = true};
  CUresult result = tc_gpu_backlog_length && !tc_gpu_has_room_for_backlog(gpu, bytes) ? tc_gpu_clear_backlog() : 0;
  return result ? result : TC_AHEAD_OF_BACKLOG(gpu, tc_cuda.cuMemAlloc_v2(&s->first.address, bytes));
}

static tc_block *grow(request *r) {
  tc_segment *s = malloc(sizeof *s);
  if (!s) return NULL;
  s->kind = TC_SHARED_SEGMENT;
  CUresult result = ask_driver(r->gpu, s, r->is_exact ? r->bytes : plan_segment(r, &s->kind));
  if (result == CUDA_ERROR_OUT_OF_MEMORY && r->bytes < s->bytes) result = ask_driver(r->gpu, s, r->bytes);
  if (result) {
    if (result != CUDA_ERROR_OUT_OF_MEMORY) r->result = result;
    free(s);
    return NULL;
  }
  tc_gpu_memory_stats *stats = &caches[r->gpu->device].stats;
  pthread_mutex_lock(&lock);
  tc_arena_add(r->arena, s);
  tc_block_take(&s->first, r->bytes);
  stats->allocations++;
  stats->reserved += s->bytes;
  stats->peak_reserved = larger(stats->peak_reserved, stats->reserved);
  pthread_mutex_unlock(&lock);
  return &s->first;
}

static bool make_request(tc_call *c, const tc_storage *s, request *r) {
  if (!tc_gpu_open(c, s->device) || s->bytes > SIZE_MAX / 4) return false;
  *r = (request){.gpu = tc_gpu_if_open(s->device)}; /* whose stream is never one that is being captured */
  tc_memory_pool *pool = pool_in_use;
  r->is_private = pool && pool->device == s->device;
  r->is_exact = r->is_private ? pool->is_exact : exact_mode;
  r->arena = r->is_private ? &pool->arena : &caches[s->device].common[r->is_exact];
  r->bytes = tc_next_multiple(s->bytes, r->is_exact ? WORD : TC_SMALLEST_BLOCK);
  return true;
}

static bool hand_over(tc_block *b, tc_storage *s) {
  s->data = tc_gpu_pointer(b->address);
  s->owner = b;
  s->release = release;
  return true;
}

bool tc_gpu_allocate(tc_call *c, tc_storage *s) {
  request r;
  if (!make_request(c, s, &r)) return false;
  tc_block *b = reuse(&r);
  if (!b && !r.result) b = grow(&r);
  if (!tc_gpu_ok(c, r.gpu, r.result) || !b) return false;
  b->is_upload = false;
  return hand_over(b, s);
}

/* With no spare buffer, any block will do, after all the kernels so far; and one from the driver, at once. */
bool tc_gpu_allocate_upload(tc_call *c, tc_storage *s) {
  request r;
  if (!make_request(c, s, &r)) return false;
  tc_block *b = r.is_private ? NULL : reuse_spare_upload(&r);
  if (!b && (b = reuse(&r))) r.result = tc_event_record_new(r.gpu, TC_COMPUTE_STREAM, &b->fence);
  if (!b && !r.result) b = grow(&r);
  if (b && !r.result) r.result = tc_stream_wait_event(r.gpu, TC_UPLOAD_STREAM, b->fence);
  bool is_ready = tc_gpu_ok(c, r.gpu, r.result);
  if (!b) return false;
  tc_event_release(b->fence);
  b->fence = NULL;
  b->is_upload = !r.is_private;
  if (!is_ready) {
    keep(&caches[s->device], b);
    return false;
  }
  /* The copy that is about to fill the buffer waits for whatever is pending in it. */
  s->pending = (tc_pending *)b->copy;
  b->copy = NULL;
  return hand_over(b, s);
}

tc_memory_pool *tc_memory_pool_new(const tc_gpu *gpu) {
  tc_memory_pool *pool = malloc(sizeof *pool);
  if (pool) *pool = (tc_memory_pool){.device = gpu->device, .is_exact = exact_mode};
  return pool;
}

void tc_memory_pool_use(tc_memory_pool *pool) { pool_in_use = pool; }

void tc_memory_pool_release(tc_memory_pool *pool) {
  if (!pool || tc_gpu_forked) return;
  pthread_mutex_lock(&lock);
  for (tc_segment *s = pool->arena.segments, *next; s; s = next) {
    next = s->next;
    tc_arena_add(&caches[pool->device].common[pool->is_exact], s);
  }
  pthread_mutex_unlock(&lock);
  free(pool);
}

static void trim_device(const tc_gpu *gpu) {
  cache *k = &caches[gpu->device];
  for (tc_arena *arena = k->common; arena < k->common + 2; arena++) {
    pthread_mutex_lock(&lock);
    while (k->spare_count) free_oldest_spare(k);
    (void)settle_all(gpu, arena);
    arena->peak_in_use = arena->in_use;
    pthread_mutex_unlock(&lock);
    free_empty_segments(gpu, arena);
  }
}

/* The wait is for snapshots of the error flag that are still being copied. */
static void destroy_spare_events(const tc_gpu *gpu) {
  tc_event *all = tc_event_take_spares(gpu);
  if (all) (void)tc_gpu_wait_idle(gpu);
  while (all) {
    tc_event *e = all;
    all = e->next;
    (void)TC_IN_CONTEXT(gpu, tc_cuda.cuEventDestroy_v2(e->handle));
    tc_pinned_give(e->flag_copy);
    free(e);
  }
}

static void on_each_gpu(void (*act)(const tc_gpu *)) {
  for (tc_device device = 0; device < TC_MAX_GPUS; device++) {
    const tc_gpu *gpu = tc_gpu_if_open(device);
    if (gpu) act(gpu);
  }
}

/* To free memory the driver waits, which would break a capture. Work in the backlog may use blocks freed since. */
void tc_gpu_trim(void) {
  if (tc_gpu_is_clearing_backlog() || tc_gpu_clear_backlog()) return;
  on_each_gpu(trim_device);
  for (tc_device device = 0; device < TC_MAX_GPUS; device++)
    if (tc_gpu_has_captures(device)) return;
  /* Pinned blocks hold events, and events hold pinned blocks. */
  tc_pinned_trim();
  on_each_gpu(destroy_spare_events);
  tc_pinned_trim();
}

tc_gpu_memory_stats tc_gpu_memory_stats_of(tc_device device) {
  if (!tc_gpu_if_open(device)) return (tc_gpu_memory_stats){0};
  pthread_mutex_lock(&lock);
  tc_gpu_memory_stats stats = caches[device].stats;
  pthread_mutex_unlock(&lock);
  return stats;
}

void tc_gpu_reset_peak_reserved(tc_device device) {
  if (!tc_gpu_if_open(device)) return;
  pthread_mutex_lock(&lock);
  caches[device].stats.peak_reserved = caches[device].stats.reserved;
  pthread_mutex_unlock(&lock);
}
