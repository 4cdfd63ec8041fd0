/* Reference-counted memory on a device. */
#pragma once

#include "core/memory.h"

typedef struct tc_reading tc_reading;

/* Host data up to this size shares one allocation with its header. */
enum { TC_INLINE_BYTES = 1024 };

/* The first member of a backend's record of work that is outstanding on a storage: a copy that may still be reading or
   writing it, or random numbers that are yet to be drawn. */
typedef struct tc_pending {
  /* Clears s->pending once the work cannot be overtaken: the host waits for its own memory, and for a GPU's, that GPU's
     later work does. */
  void (*wait)(tc_storage *s);
} tc_pending;

struct tc_storage {
  size_t references;
  char *data;                  /* reached through tc_storage_data; on a GPU, NULL when there are no bytes */
  tc_pending *_Atomic pending; /* or NULL; `release` takes it over */
  size_t bytes;
  tc_device device;
  bool pinned;                    /* host memory that a GPU can copy by itself */
  bool exposed;                   /* code outside the library has its address, so no copy is left pending */
  bool address_given;             /* by data_ptr, which has the same effect on copies and fusion only */
  bool read_only;                 /* a host program's memory, which it lent for reading */
  bool deferred;                  /* it has no bytes until they are computed: see fusion.h */
  bool hidden;                    /* it is movable, and programs see it as if it had been moved */
  _Atomic uint16_t watchers;      /* graphs for which the header outlives the references and the data */
  uint32_t recording;             /* the number of the recording during which it was made, or 0 */
  int64_t channels, pixels;       /* 0 unless it is movable: see hidden_layout.h */
  tc_tensor *tensors;             /* all that lie in a movable storage */
  atomic_size_t holds;            /* from outside the library, of an exposed storage */
  tc_reading *readers;            /* deferred storages that have yet to read this one */
  uint64_t version;               /* counts writes, for autograd */
  void (*release)(tc_storage *s); /* gives the data back; NULL when it lies inside this allocation */
  void *owner;                    /* for whoever set `release` */
};

/* The caller owns the one reference. */
tc_storage *tc_storage_new(tc_call *c, tc_device device, size_t bytes);
/* The same, with memory from that allocator. */
tc_storage *tc_storage_from(tc_call *c, tc_device device, size_t bytes, tc_allocate *source);
void tc_storage_release(tc_storage *s);
/* A hold keeps an exposed storage alive as a reference does, but any thread may let go of it, at any time. */
static inline tc_storage *tc_storage_hold(tc_storage *s) {
  s->holds++;
  return s;
}
void tc_storage_let_go(tc_storage *s);

/* Exchanges the memory of two storages of one size on one GPU. */
void tc_swap_memory(tc_storage *a, tc_storage *b);

enum { TC_MAX_WATCHERS = UINT16_MAX };
/* Undoes s->watchers++, which is for any storage but a small one on the CPU. */
void tc_storage_unwatch(tc_storage *s);

/* Hears of each storage that one thread makes (a small one on the CPU aside), and of each whose bytes it asks for. */
typedef struct tc_listener {
  void (*made)(struct tc_listener *listener, tc_storage *s);
  void (*used)(struct tc_listener *listener, tc_storage *s);
} tc_listener;

/* Sets this thread's listener, or with NULL removes it. */
void tc_listen(tc_listener *listener);
bool tc_is_listening(void);
extern atomic_int tc_listener_count __attribute__((visibility("hidden"))); /* of all threads */

void tc_storage_wait(tc_storage *s) __attribute__((cold));

/* The one way to the bytes, which waits for a copy that involves them. If that copy has failed, so does the call, at
   its end. The address is good until the storage is next given to a copy that overlaps. A call's threads may
   all use it. */
static inline char *tc_storage_data(tc_storage *s) {
  if (s->pending || atomic_load_explicit(&tc_listener_count, memory_order_relaxed)) tc_storage_wait(s);
  return s->data;
}

/* The same for an address that is kept beyond the call. */
static inline char *tc_storage_expose(tc_storage *s) {
  s->exposed = true;
  return tc_storage_data(s);
}

/* Bytes in live storages, for the whole process. */
size_t tc_memory_allocated(tc_device device);
size_t tc_memory_allocated_everywhere(void);
/* For a GPU, the peak since the last reset. */
size_t tc_memory_peak(tc_device device);
void tc_memory_reset_peak(tc_device device);
