/* One backlog serves the process, as the default stream does, so the work of all Lua states keeps its order. */
#include "cuda/runtime/backlog.h"

#include <pthread.h>
#include <stdlib.h>

enum { MAX_LENGTH = 4096, ROOM_BYTES = 512 << 20 };

typedef struct work {
  struct work *next;
  const tc_gpu *gpu;
  const char *op;
  tc_postponed *start;
  size_t tail; /* where that begins in `bytes` */
  max_align_t bytes[];
} work;

atomic_int tc_gpu_backlog_length;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static work *first, *last;
static tc_call attempt; /* the latest at the head */
static atomic_bool has_ended;
static _Thread_local bool is_clearing;

bool tc_gpu_is_clearing_backlog(void) { return is_clearing; }

bool tc_gpu_has_room_for_backlog(const tc_gpu *gpu, size_t bytes) {
  size_t room, total;
  return !TC_AHEAD_OF_BACKLOG(gpu, tc_cuda.cuMemGetInfo_v2(&room, &total)) && room >= bytes + ROOM_BYTES;
}

static bool accepts(const tc_gpu *gpu) {
  if (has_ended || gpu->is_capturing || attempt.failed || tc_gpu_backlog_length >= MAX_LENGTH) return false;
  return (first && last->gpu == gpu) || tc_gpu_has_room_for_backlog(gpu, 0);
}

bool tc_gpu_may_postpone(const tc_gpu *gpu) {
  pthread_mutex_lock(&lock);
  bool may = accepts(gpu);
  pthread_mutex_unlock(&lock);
  return may;
}

bool tc_gpu_postpone(const tc_call *c, const tc_gpu *gpu, tc_postponed *start, tc_bytes head, tc_bytes tail) {
  size_t offset = (head.size + sizeof(max_align_t) - 1) / sizeof(max_align_t);
  work *w = malloc(sizeof *w + offset * sizeof(max_align_t) + tail.size);
  if (!w) return false;
  *w = (work){.gpu = gpu, .op = c->op, .start = start, .tail = offset};
  memcpy(w->bytes, head.data, head.size);
  memcpy(w->bytes + offset, tail.data, tail.size);
  pthread_mutex_lock(&lock);
  bool is_accepted = accepts(gpu);
  if (is_accepted) {
    *(first ? &last->next : &first) = w;
    last = w;
    tc_gpu_backlog_length++;
  }
  pthread_mutex_unlock(&lock);
  if (!is_accepted) free(w);
  return is_accepted;
}

/* The length falls only once a piece of work has been started, so until then other threads come here and wait. */
CUresult tc_gpu_clear_backlog(void) {
  if (is_clearing || tc_gpu_forked) return CUDA_SUCCESS;
  pthread_mutex_lock(&lock);
  is_clearing = true;
  for (work *w; (w = first); free(w)) {
    tc_call_begin(&attempt, NULL, w->op);
    if (!w->start(&attempt, w->gpu, w->bytes, w->bytes + w->tail)) break;
    first = w->next;
    tc_gpu_backlog_length--;
  }
  CUresult result = first ? TC_BACKLOG_IS_STUCK : CUDA_SUCCESS;
  is_clearing = false;
  pthread_mutex_unlock(&lock);
  return result;
}

bool tc_gpu_fail_for_backlog(tc_call *c) {
  pthread_mutex_lock(&lock);
  tc_fail(c, "an earlier %s cannot be started (with TOCHA_COMPILE_THREADS=0 it would fail by itself): %s",
          attempt.failed_op, attempt.message);
  pthread_mutex_unlock(&lock);
  return false;
}

bool tc_gpu_start_postponed(tc_call *c) { return !tc_gpu_clear_backlog() || tc_gpu_fail_for_backlog(c); }

bool tc_gpu_stop_postponing(tc_call *c) {
  has_ended = true;
  return tc_gpu_start_postponed(c);
}
