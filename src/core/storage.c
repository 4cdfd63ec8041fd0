/* Allocates and frees storages, and counts the bytes in use on each device. */
#include "core/storage.h"

#include "core/observer.h"
#include "core/small_allocator.h"
#include "core/text.h"

#include <pthread.h>
#include <stdlib.h>

enum { HEADER_BYTES = (sizeof(tc_storage) + 15) / 16 * 16 };

enum { WAIT_LOCKS = 31 };

static atomic_size_t on_host, on_all_gpus;
static struct { atomic_size_t live, peak; } on_gpu[TC_MAX_GPUS];

atomic_int tc_listener_count;
static _Thread_local tc_listener *own_listener;

void tc_listen(tc_listener *listener) {
  tc_listener_count += (listener != NULL) - (own_listener != NULL);
  own_listener = listener;
}

bool tc_is_listening(void) { return own_listener; }

static size_t add(atomic_size_t *counter, size_t bytes) {
  return atomic_fetch_add_explicit(counter, bytes, memory_order_relaxed) + bytes;
}

/* `bytes` wraps around to subtract. */
static void count(tc_device device, size_t bytes) {
  if (device == TC_CPU) {
    add(&on_host, bytes);
    return;
  }
  add(&on_all_gpus, bytes);
  size_t live = add(&on_gpu[device].live, bytes), peak = on_gpu[device].peak;
  while (live > peak && !atomic_compare_exchange_weak(&on_gpu[device].peak, &peak, live)) continue;
}

static bool allocate(tc_call *c, tc_storage *s, tc_allocate *source) {
  if (!tc_may_go_on(c) || !tc_open_device(c, s->device)) return false;
  if (s->bytes == 0) return true;
  c->state->allocated += s->bytes;
  TC_OBSERVE(c->state, allocates, c->state, s->bytes);
  if (source(c, s)) return true;
  if (c->failed) return false;
  tc_reclaim(c);
  if (source(c, s)) return true;
  bool has_dropped = !c->failed && c->state->drop_graphs && c->state->drop_graphs(c->state, s->device);
  if (has_dropped) tc_reclaim(c);
  return (has_dropped && source(c, s)) ||
         tc_fail_as(c, TC_OUT_OF_MEMORY, "out of memory on %s: could not allocate %s, with %s in tensors there",
                    tc_device_text(s->device).s, tc_bytes_text(s->bytes).s,
                    tc_bytes_text(tc_memory_allocated(s->device)).s);
}

_Static_assert(HEADER_BYTES + TC_INLINE_BYTES <= TC_SMALL_SIZES * TC_SMALL_STEP, "a small storage is one small block");

tc_storage *tc_storage_from(tc_call *c, tc_device device, size_t bytes, tc_allocate *source) {
  tc_storage *s = tc_malloc(c, sizeof *s);
  if (!s) return NULL;
  *s = (tc_storage){.references = 1, .bytes = bytes, .device = device, .recording = c->state->recording_number};
  if (!allocate(c, s, source)) {
    free(s);
    return NULL;
  }
  count(device, bytes);
  if (s->recording && own_listener) own_listener->made(own_listener, s);
  return s;
}

tc_storage *tc_storage_new(tc_call *c, tc_device device, size_t bytes) {
  if (device != TC_CPU || bytes > TC_INLINE_BYTES) return tc_storage_from(c, device, bytes, tc_allocator_of(c, device));
  TC_OBSERVE(c->state, allocates, c->state, bytes);
  tc_storage *s = tc_small_new(c, HEADER_BYTES + bytes, bytes);
  if (!s) return NULL;
  *s = (tc_storage){.references = 1, .data = (char *)s + HEADER_BYTES, .bytes = bytes, .device = device};
  s->recording = c->state->recording_number;
  return s;
}

static inline void destroy(tc_storage *s) {
  if (s->bytes <= TC_INLINE_BYTES && !s->release && s->data == (char *)s + HEADER_BYTES) {
    tc_small_free(s, HEADER_BYTES + s->bytes, s->bytes);
    return;
  }
  count(s->device, 0 - s->bytes);
  if (s->release) s->release(s);
  if (!s->watchers || s->watchers-- == 0) free(s);
}

/* The references and the holds together count as one more watcher. */
void tc_storage_unwatch(tc_storage *s) {
  if (s->watchers-- == 0) free(s);
}

void tc_swap_memory(tc_storage *a, tc_storage *b) {
  char *data = a->data;
  void *owner = a->owner;
  void (*release)(tc_storage * s) = a->release;
  a->data = b->data, a->owner = b->owner, a->release = b->release;
  b->data = data, b->owner = owner, b->release = release;
}

/* All the references together count as one more hold. */
void tc_storage_let_go(tc_storage *s) {
  if (s->holds-- == 0) destroy(s);
}

void tc_storage_release(tc_storage *s) {
  if (--s->references == 0 && (!s->exposed || s->holds-- == 0)) destroy(s);
}

/* Several locks, so that Lua states on different threads seldom wait for each other's copies. */
void tc_storage_wait(tc_storage *s) {
  static pthread_mutex_t locks[WAIT_LOCKS] = {[0 ... WAIT_LOCKS - 1] = PTHREAD_MUTEX_INITIALIZER};
  if (own_listener) own_listener->used(own_listener, s);
  if (!s->pending) return;
  pthread_mutex_t *lock = &locks[(uintptr_t)s / sizeof *s % WAIT_LOCKS];
  pthread_mutex_lock(lock);
  tc_pending *pending = s->pending;
  if (pending) pending->wait(s);
  pthread_mutex_unlock(lock);
}

size_t tc_memory_allocated(tc_device device) {
  return device == TC_CPU ? on_host + tc_small_counted() : on_gpu[device].live;
}
size_t tc_memory_allocated_everywhere(void) { return tc_memory_allocated(TC_CPU) + on_all_gpus; }
size_t tc_memory_peak(tc_device device) { return on_gpu[device].peak; }
void tc_memory_reset_peak(tc_device device) { on_gpu[device].peak = on_gpu[device].live; }
