/* A free list for each size class on each thread, in front of malloc. */
#include "core/small_allocator.h"

#include "core/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* AddressSanitizer knows only what malloc and free tell it. */
#ifdef __SANITIZE_ADDRESS__
enum { MAX_SPARE = 0 };
#else
enum { MAX_SPARE = 8192 };
#endif

enum { MAX_UNREPORTED = 64 << 10 };

typedef struct block {
  struct block *next;
} block;

typedef struct pool {
  block *spare[TC_SMALL_SIZES];
  int room;        /* for more spare blocks, in units of TC_SMALL_STEP; 0 until the pool is registered */
  bool registered; /* to be emptied when its thread ends */
  int64_t unreported;
} pool;

/* glibc keeps room for a few such variables in modules that are loaded later; reaching one there takes no call. */
#ifdef __GLIBC__
static _Thread_local pool own __attribute__((tls_model("initial-exec")));
#else
static _Thread_local pool own;
#endif
static _Atomic int64_t reported;
static pthread_key_t at_thread_end;
static bool has_key;

static void report(pool *p) {
  atomic_fetch_add_explicit(&reported, p->unreported, memory_order_relaxed);
  p->unreported = 0;
}

static inline int size_class(size_t bytes) { return (int)((bytes - 1) / TC_SMALL_STEP); }

static inline block *take(pool *p, int size) {
  block *first = p->spare[size];
  p->spare[size] = first->next;
  __builtin_prefetch(first->next, 1);
  p->room += size + 1;
  return first;
}

static void empty(pool *p) {
  for (int size = 0; size < TC_SMALL_SIZES; size++)
    while (p->spare[size]) free(take(p, size));
}

static void retire(void *ending) {
  pool *p = ending;
  empty(p);
  report(p);
  *p = (pool){0};
}

static void make_key(void) { has_key = pthread_key_create(&at_thread_end, retire) == 0; }

/* A pool that cannot be registered caches nothing, and reports its count at once. */
__attribute__((noinline)) static void catch_up(pool *p) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  report(p);
  if (p->registered) return;
  pthread_once(&once, make_key);
  p->registered = has_key && pthread_setspecific(at_thread_end, p) == 0;
  p->room = p->registered ? MAX_SPARE : 0;
}

static inline void count(pool *p, int64_t bytes) {
  p->unreported += bytes;
  if (!p->registered || llabs(p->unreported) > MAX_UNREPORTED) catch_up(p);
}

void *tc_small_new(tc_call *c, size_t bytes, size_t counted) {
  pool *p = &own;
  int size = size_class(bytes);
  size_t whole = (size_t)(size + 1) * TC_SMALL_STEP;
  block *first;
  if (p->spare[size]) {
    first = take(p, size);
    c->state->allocated += whole;
  } else {
    first = tc_malloc(c, MAX_SPARE ? whole : bytes);
  }
  if (first && counted) count(p, (int64_t)counted);
  return first;
}

void tc_small_free(void *freed, size_t bytes, size_t counted) {
  pool *p = &own;
  int size = size_class(bytes);
  if (p->room > size) {
    p->room -= size + 1;
    ((block *)freed)->next = p->spare[size];
    p->spare[size] = freed;
  } else {
    free(freed);
  }
  count(p, -(int64_t)counted);
}

size_t tc_small_counted(void) {
  int64_t bytes = atomic_load_explicit(&reported, memory_order_relaxed) + own.unreported;
  return bytes > 0 ? (size_t)bytes : 0;
}

void tc_small_trim(void) { empty(&own); }
