/* Device memory and page-locked host memory.
 * A device address is no address on the host: it names a slot in a table and an offset. Slots are far apart and are
 * reused as late as possible, so an overrun or a stale pointer lands in no other allocation. */
#include "standin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SLOT_BITS = 35, SLOTS = 1 << 17, CHUNK = 16 << 10 };
enum { SLOT_MARGIN = (1 << 20) + 256 }; /* aligned to the 256 bytes that CUDA promises, and no better */
#define FIRST_SLOT (UINT64_C(1) << 52)

int64_t si_memory_used[SI_MAX_DEVICES];
static si_allocation *slots[SLOTS], *host_allocations;
static size_t next_slot;

static uint64_t slot_of(CUdeviceptr address) { return (address - FIRST_SLOT) >> SLOT_BITS; }

void si_poison(void *bytes, size_t size) {
  const uint64_t poison = SI_POISON;
  uint8_t *p = bytes;
  for (; size >= sizeof poison; size -= sizeof poison, p += sizeof poison) memcpy(p, &poison, sizeof poison);
  memcpy(p, &poison, size);
}

static si_allocation *map(CUcontext context, size_t size) {
  void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (bytes == MAP_FAILED) return NULL;
  si_allocation *allocation = si_calloc(sizeof *allocation);
  *allocation = (si_allocation){.size = size, .bytes = bytes, .context = context};
  return allocation;
}

si_allocation *si_allocate(CUcontext context, size_t size, bool internal) {
  if (size > (UINT64_C(1) << SLOT_BITS) - SLOT_MARGIN) return NULL;
  if (!internal && si_memory_used[context->device] + (int64_t)size > si_settings.memory) return NULL;
  for (size_t tried = 0; slots[next_slot]; next_slot = (next_slot + 1) % SLOTS)
    if (++tried == SLOTS) return NULL;
  si_allocation *allocation = map(context, size);
  if (!allocation) return NULL;
  allocation->base = FIRST_SLOT + (next_slot << SLOT_BITS) + SLOT_MARGIN;
  allocation->internal = internal;
  allocation->poisoned = si_calloc(size / CHUNK + 1);
  if (!internal) si_memory_used[context->device] += (int64_t)size;
  slots[next_slot] = allocation;
  next_slot = (next_slot + 1) % SLOTS;
  return allocation;
}

static void free_host(si_allocation *allocation) {
  si_allocation **link = &host_allocations;
  while (*link != allocation) link = &(*link)->next;
  *link = allocation->next;
  /* The addresses stay reserved and unreadable, so that a late use cannot hit a newer buffer. */
  (void)mmap(allocation->bytes, allocation->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

static void free_device(si_allocation *allocation) {
  if (!allocation->internal) si_memory_used[allocation->context->device] -= (int64_t)allocation->size;
  slots[slot_of(allocation->base)] = NULL;
  munmap(allocation->bytes, allocation->size);
  free(allocation->poisoned);
}

void si_free(si_allocation *allocation) {
  for (unsigned i = 0; i < SI_TOUCHES; i++) free(allocation->touches[i].granules);
  (allocation->host ? free_host : free_device)(allocation);
  free(allocation);
}

void si_free_all(CUcontext context) {
  for (size_t slot = 0; slot < SLOTS; slot++)
    if (slots[slot] && slots[slot]->context == context) si_free(slots[slot]);
  for (si_allocation *allocation = host_allocations, *next; allocation; allocation = next) {
    next = allocation->next;
    if (allocation->context == context) si_free(allocation);
  }
}

static si_allocation *nearest(CUdeviceptr address) {
  if (slot_of(address) < SLOTS) return slots[slot_of(address)];
  si_allocation *allocation = host_allocations;
  while (allocation && address - allocation->base >= allocation->size) allocation = allocation->next;
  return allocation;
}

static bool holds(const si_allocation *allocation, CUdeviceptr address, size_t size) {
  return size <= allocation->size && address - allocation->base <= allocation->size - size;
}

si_allocation *si_find(CUdeviceptr address, size_t size) {
  si_allocation *allocation = nearest(address);
  return allocation && holds(allocation, address, size) ? allocation : NULL;
}

uint8_t *si_bytes(si_allocation *allocation, CUdeviceptr address, size_t size) {
  size_t offset = address - allocation->base;
  for (size_t chunk = offset / CHUNK; !allocation->host && chunk * CHUNK < offset + size; chunk++) {
    if (allocation->poisoned[chunk]) continue;
    size_t rest = allocation->size - chunk * CHUNK;
    si_poison(allocation->bytes + chunk * CHUNK, rest < CHUNK ? rest : CHUNK);
    allocation->poisoned[chunk] = true;
  }
  return allocation->bytes + offset;
}

uint8_t *si_reach(CUcontext context, CUdeviceptr address, size_t size) {
  si_allocation *allocation = si_find(address, size);
  if (!allocation) return NULL;
  CUcontext owner = allocation->context;
  bool allowed = owner == context || allocation->host || context->peers[owner->device] == owner;
  if (allowed) si_note_touch(allocation, address, size, true);
  return allowed ? si_bytes(allocation, address, size) : NULL;
}

const char *si_explain(CUdeviceptr address, size_t size) {
  static char text[160];
  const si_allocation *allocation = nearest(address);
  if (!allocation)
    snprintf(text, sizeof text, "%zu bytes at 0x%llx are %s", size, address,
             slot_of(address) < SLOTS ? "in freed device memory" : "in neither device memory nor live pinned memory");
  else if (!holds(allocation, address, size))
    snprintf(text, sizeof text, "%zu bytes at offset %lld are out of bounds of an allocation of %zu bytes", size,
             (long long)(address - allocation->base), allocation->size);
  else if (allocation->host)
    snprintf(text, sizeof text, "%zu bytes at 0x%llx are in host memory", size, address);
  else
    snprintf(text, sizeof text, "%zu bytes at 0x%llx belong to another context, on device %d", size, address,
             allocation->context->device);
  return text;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_REQUIRE(dptr && bytesize > 0);
  SI_TRY(si_check_capture_modes());
  const si_allocation *allocation = si_allocate(si_current(), bytesize, false);
  if (!allocation) return CUDA_ERROR_OUT_OF_MEMORY;
  si_counters.allocations++;
  *dptr = allocation->base;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  if (!dptr) return CUDA_SUCCESS;
  si_allocation *allocation = si_find(dptr, 1);
  if (!allocation || allocation->base != dptr || allocation->host || allocation->internal)
    return si_report(CUDA_ERROR_INVALID_VALUE, "0x%llx is not a live result of cuMemAlloc", dptr);
  si_counters.waits++;
  SI_TRY(si_wait_context(allocation->context));
  si_counters.frees++;
  si_free(allocation);
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  int64_t left = si_settings.memory - si_memory_used[si_current()->device];
  if (free) *free = left > 0 ? (size_t)left : 0;
  if (total) *total = (size_t)si_settings.memory;
  return CUDA_SUCCESS;
}

/* An address that kernels cannot use is an answer, and no mistake to report. */
CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_REQUIRE(data && attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER);
  if (!si_reach(si_current(), ptr, 1)) return CUDA_ERROR_INVALID_VALUE;
  *(CUdeviceptr *)data = ptr;
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_REQUIRE(pp && bytesize > 0);
  SI_TRY(si_check_capture_modes());
  SI_REQUIRE(Flags <= (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED));
  si_allocation *allocation = bytesize <= (size_t)4 << 30 ? map(si_current(), bytesize) : NULL;
  if (!allocation) return CUDA_ERROR_OUT_OF_MEMORY;
  si_poison(allocation->bytes, bytesize);
  allocation->base = (uintptr_t)allocation->bytes;
  allocation->host = true;
  allocation->mapped = Flags & CU_MEMHOSTALLOC_DEVICEMAP;
  allocation->next = host_allocations;
  host_allocations = allocation;
  si_counters.host_allocations++;
  *pp = allocation->bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void **pp, size_t bytesize) { return cuMemHostAlloc(pp, bytesize, 0); }

/* Waits for nothing: queued work that still uses the buffer faults when it runs. */
CUresult cuMemFreeHost(void *p) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  if (!p) return CUDA_SUCCESS;
  si_allocation *allocation = si_find((uintptr_t)p, 1);
  if (!allocation || !allocation->host || allocation->bytes != p)
    return si_report(CUDA_ERROR_INVALID_VALUE, "%p is not a live result of cuMemHostAlloc", p);
  si_counters.host_frees++;
  si_free(allocation);
  return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned Flags) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_REQUIRE(pdptr && Flags == 0);
  const si_allocation *allocation = si_find((uintptr_t)p, 1);
  if (!allocation || !allocation->mapped)
    return si_report(CUDA_ERROR_INVALID_VALUE, "%p was not allocated with CU_MEMHOSTALLOC_DEVICEMAP", p);
  *pdptr = (uintptr_t)p;
  return CUDA_SUCCESS;
}
