/* Copies and fills. Each waits only where CUDA's documentation promises that it does. */
#include "standin.h"

#include <string.h>

/* One end of a copy: an address that the driver knows, or else pageable host memory. */
typedef struct {
  CUdeviceptr address;
  void *pageable;
} place;

typedef struct {
  place to, from;
  size_t size;
  uint8_t staged[];
} transfer;

typedef struct {
  CUdeviceptr address;
  size_t count, width;
  uint32_t value;
} fill;

static uint8_t *bytes_at(place p, size_t size, bool writes) {
  if (p.pageable) return p.pageable;
  si_allocation *allocation = si_find(p.address, size);
  if (allocation) si_note_touch(allocation, p.address, size, writes);
  if (allocation && !allocation->host)
    *(writes ? &si_counters.bytes_written : &si_counters.bytes_read) += (int64_t)size;
  if (allocation) return si_bytes(allocation, p.address, size);
  si_report(CUDA_ERROR_ILLEGAL_ADDRESS, "a queued copy outlived its memory: %s", si_explain(p.address, size));
  return NULL;
}

static CUresult run_transfer(CUcontext context, void *payload) {
  (void)context;
  const transfer *t = payload;
  uint8_t *to = bytes_at(t->to, t->size, true);
  const uint8_t *from = bytes_at(t->from, t->size, false);
  if (!to || !from) return CUDA_ERROR_ILLEGAL_ADDRESS;
  memcpy(to, from, t->size);
  return CUDA_SUCCESS;
}

/* A pageable source is read at once, as the driver stages it. All else is touched when the copy runs. */
static void queue_transfer(CUstream stream, place to, place from, size_t size) {
  transfer *t = si_enqueue(stream, run_transfer, sizeof *t + (from.pageable ? size : 0));
  *t = (transfer){to, from, size};
  if (from.pageable) t->from.pageable = memcpy(t->staged, from.pageable, size);
}

/* With no `owner`, memory of any context will do. */
static CUresult check_device_range(CUdeviceptr address, size_t size, CUcontext owner) {
  const si_allocation *allocation = si_find(address, size);
  if (allocation && !allocation->host && (!owner || allocation->context == owner)) return CUDA_SUCCESS;
  return si_report(CUDA_ERROR_INVALID_VALUE, "%s", si_explain(address, size));
}

static CUresult host_place(const void *host, size_t size, place *p) {
  SI_REQUIRE(host);
  CUdeviceptr address = (uintptr_t)host;
  const si_allocation *allocation = si_find(address, 1);
  if (allocation && !allocation->host) return si_report(CUDA_ERROR_INVALID_VALUE, "the host pointer is a device's");
  if (allocation && !si_find(address, size))
    return si_report(CUDA_ERROR_INVALID_VALUE, "%s", si_explain(address, size));
  *p = allocation ? (place){.address = address} : (place){.pageable = (void *)host};
  return CUDA_SUCCESS;
}

static CUresult finish(CUstream stream, bool wait) {
  si_counters.waits += wait;
  return wait ? si_wait_stream(stream) : CUDA_SUCCESS;
}

static CUresult upload(CUdeviceptr to, const void *host, size_t size, CUstream stream, bool synchronous) {
  SI_TRY(si_resolve_stream(&stream));
  if (size == 0) return CUDA_SUCCESS;
  place from = {0};
  SI_TRY(host_place(host, size, &from));
  SI_TRY(check_device_range(to, size, si_current()));
  if (from.pageable) SI_TRY(si_refuse_captured(stream, "a graph cannot copy from pageable memory"));
  si_counters.copies_to_device++;
  si_counters.bytes_to_device += (int64_t)size;
  queue_transfer(stream, (place){.address = to}, from, size);
  return finish(stream, synchronous && !from.pageable);
}

static CUresult download(void *host, CUdeviceptr from, size_t size, CUstream stream, bool synchronous) {
  SI_TRY(si_resolve_stream(&stream));
  if (size == 0) return CUDA_SUCCESS;
  place to = {0};
  SI_TRY(host_place(host, size, &to));
  SI_TRY(check_device_range(from, size, si_current()));
  if (to.pageable) SI_TRY(si_refuse_captured(stream, "a graph cannot copy to pageable memory"));
  si_counters.copies_to_host++;
  si_counters.bytes_to_host += (int64_t)size;
  queue_transfer(stream, to, (place){.address = from}, size);
  return finish(stream, synchronous);
}

static CUresult move(CUdeviceptr to, CUcontext to_owner, CUdeviceptr from, CUcontext from_owner, size_t size,
                     CUstream stream) {
  SI_TRY(si_resolve_stream(&stream));
  if (size == 0) return CUDA_SUCCESS;
  SI_TRY(check_device_range(to, size, to_owner));
  SI_TRY(check_device_range(from, size, from_owner));
  CUcontext target = si_find(to, size)->context, source = si_find(from, size)->context;
  if (!to_owner && target != si_current()) SI_TRY(check_device_range(from, size, si_current()));
  if (to < from + size && from < to + size) return si_report(CUDA_ERROR_INVALID_VALUE, "the two ranges overlap");
  ++*(target->device == source->device ? &si_counters.copies_on_device : &si_counters.copies_between_devices);
  queue_transfer(stream, (place){.address = to}, (place){.address = from}, size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  return upload(dstDevice, srcHost, ByteCount, NULL, true);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount, CUstream hStream) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  return upload(dstDevice, srcHost, ByteCount, hStream, false);
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  return download(dstHost, srcDevice, ByteCount, NULL, true);
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  return download(dstHost, srcDevice, ByteCount, hStream, false);
}

CUresult cuMemcpyDtoD(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  return move(dstDevice, NULL, srcDevice, NULL, ByteCount, NULL);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  return move(dstDevice, NULL, srcDevice, NULL, ByteCount, hStream);
}

/* The host does not wait, but the copy is ordered against the default streams of both contexts. */
CUresult cuMemcpyPeer(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice, CUcontext srcContext,
                      size_t ByteCount) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_TRY(si_check_handle(dstContext, SI_CONTEXT));
  SI_TRY(si_check_handle(srcContext, SI_CONTEXT));
  CUstream stream = si_current()->streams;
  si_order_after(stream, srcContext->streams);
  si_order_after(stream, dstContext->streams);
  SI_TRY(move(dstDevice, dstContext, srcDevice, srcContext, ByteCount, stream));
  si_order_after(srcContext->streams, stream);
  si_order_after(dstContext->streams, stream);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice, CUcontext srcContext,
                           size_t ByteCount, CUstream hStream) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_TRY(si_check_handle(dstContext, SI_CONTEXT));
  SI_TRY(si_check_handle(srcContext, SI_CONTEXT));
  return move(dstDevice, dstContext, srcDevice, srcContext, ByteCount, hStream);
}

static CUresult run_fill(CUcontext context, void *payload) {
  (void)context;
  const fill *f = payload;
  size_t size = f->count * f->width;
  uint8_t *bytes = bytes_at((place){.address = f->address}, size, true);
  if (!bytes) return CUDA_ERROR_ILLEGAL_ADDRESS;
  memcpy(bytes, &f->value, f->width);
  for (size_t done = f->width; done < size; done *= 2)
    memcpy(bytes + done, bytes, done < size - done ? done : size - done);
  return CUDA_SUCCESS;
}

static CUresult queue_fill(fill f, CUstream stream) {
  SI_TRY(si_resolve_stream(&stream));
  if (f.count == 0) return CUDA_SUCCESS;
  SI_REQUIRE(f.count <= SIZE_MAX / f.width);
  if (f.address % f.width) return si_report(CUDA_ERROR_INVALID_VALUE, "the address is not aligned to %zu", f.width);
  SI_TRY(check_device_range(f.address, f.count * f.width, si_current()));
  si_counters.memsets++;
  *(fill *)si_enqueue(stream, run_fill, sizeof f) = f;
  return CUDA_SUCCESS;
}

#define MEMSET(name, type, value)                                                                                      \
  CUresult name(CUdeviceptr dstDevice, type value, size_t N) {                                                         \
    SI_ENTER(SI_NEEDS_CONTEXT);                                                                                        \
    return queue_fill((fill){dstDevice, N, sizeof(type), value}, NULL);                                                \
  }                                                                                                                    \
  CUresult name##Async(CUdeviceptr dstDevice, type value, size_t N, CUstream hStream) {                                \
    SI_ENTER(SI_NEEDS_CONTEXT);                                                                                        \
    return queue_fill((fill){dstDevice, N, sizeof(type), value}, hStream);                                             \
  }

MEMSET(cuMemsetD8, unsigned char, uc)
MEMSET(cuMemsetD16, unsigned short, us)
MEMSET(cuMemsetD32, unsigned, ui)
