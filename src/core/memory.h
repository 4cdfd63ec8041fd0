/* What core asks of a device: memory, and transfers to and from it. Only this module reads a tc_memory. */
#pragma once

#include "core/call.h"

typedef struct tc_storage tc_storage;

/* Sets data, release and owner, for s->bytes (not 0) on s->device. When memory is short it returns false and leaves no
   failure, so that the caller can reclaim and try again. */
typedef bool tc_allocate(tc_call *c, tc_storage *s);
/* Copies bytes between two devices, of which at least one is a GPU. The source may be changed or freed as soon as this
   returns. A copy to the CPU waits for the GPU. */
typedef bool tc_copy_bytes(tc_call *c, tc_device to, void *target, tc_device from, const void *source, size_t bytes);

struct tc_memory {
  tc_allocate *allocate;
  void (*trim)(void); /* gives cached blocks back to the system */
  /* The rest are for GPUs alone, and are described at the functions below. */
  bool (*open)(tc_call *c, tc_device device);
  tc_allocate *allocate_pinned, *allocate_upload;
  tc_copy_bytes *transfer, *transfer_pinned;
  bool (*transfer_later)(tc_call *c, tc_tensor *target, tc_tensor *source, bool fresh);
  void (*report_waits)(tc_call *c);
};

/* Fails with the cause when the device cannot be used. Precedes every other use of it. */
static inline bool tc_open_device(tc_call *c, tc_device device) {
  return device == TC_CPU || c->state->cuda->open(c, device);
}

static inline tc_allocate *tc_allocator_of(const tc_call *c, tc_device device) {
  return (device == TC_CPU ? c->state->cpu : c->state->cuda)->allocate;
}
/* Pinned host memory, once some GPU is open; and a GPU's memory that tc_transfer_later is about to fill. */
tc_allocate tc_allocate_pinned, tc_allocate_upload;
/* Give cached blocks back: the host's to the system, and the GPUs' to the driver. */
void tc_trim_host_memory(tc_call *c);
void tc_trim_gpu_memory(tc_call *c);

/* In the second, the host's end is pinned. */
tc_copy_bytes tc_transfer, tc_transfer_pinned;
/* Copies between dense tensors of one layout on two devices, overlapped with other work, and may leave the copy pending
   in either storage. A target on the CPU is pinned. `fresh` says that it has just come from tc_allocate_upload. */
bool tc_transfer_later(tc_call *c, tc_tensor *target, tc_tensor *source, bool fresh);

/* Fails if an overlapped copy that the call has waited for has failed, or has brought a failed check's results;
   or if a graph that is being recorded has refused the call. */
bool tc_report_waits(tc_call *c);

/* Fails likewise, or if the user has asked to stop. Long work asks now and then, where a failure leaves every argument
   as it was. Allocating a tensor is such a place, and asks by itself. */
static inline bool tc_may_go_on(tc_call *c) {
  return tc_report_waits(c) && (!c->state->interrupted(c->state) || tc_fail_as(c, TC_INTERRUPTED, "interrupted"));
}

/* Frees dead handles and empties the caches: the last resort of an allocation. */
void tc_reclaim(tc_call *c);

/* malloc and realloc that reclaim and try again before they fail. Pair them with free.
   A failed tc_realloc leaves the block as it was. */
void *tc_malloc(tc_call *c, size_t bytes);
void *tc_realloc(tc_call *c, void *block, size_t bytes);
