/* Blocking copies to, from and between GPUs, and waits. */
#include "cuda/memory/transfer.h"

#include "backend/gpu.h"
#include "core/observer.h"
#include "cuda/jobs.h"
#include "cuda/memory/staging.h"
#include "cuda/runtime/fault.h"
#include "cuda/runtime/graph.h"

/* Below this, the driver's own staging of pageable memory is left to do the work. */
enum { MIN_STAGED = 2 << 20 };

/* For each GPU, a bit for each peer to which it has tried to enable access. */
static atomic_uint_least64_t peers_tried[TC_MAX_GPUS];

static void enable_peer_access(const tc_gpu *gpu, const tc_gpu *peer) {
  uint64_t bit = (uint64_t)1 << peer->device;
  if (atomic_fetch_or(&peers_tried[gpu->device], bit) & bit) return;
  int reachable = 0;
  if (tc_cuda.cuDeviceCanAccessPeer(&reachable, gpu->handle, peer->handle) == CUDA_SUCCESS && reachable)
    (void)TC_IN_CONTEXT(gpu, tc_cuda.cuCtxEnablePeerAccess(peer->context, 0));
}

void tc_gpu_enable_peer_access(const tc_gpu *a, const tc_gpu *b) {
  enable_peer_access(a, b);
  enable_peer_access(b, a);
}

/* cuMemcpyPeer follows all earlier work on both GPUs and precedes all later work, and the host does not wait. */
static CUresult copy_between(const tc_gpu *to, CUdeviceptr target, const tc_gpu *from, CUdeviceptr source,
                             size_t bytes) {
  if (to == from) return TC_IN_CONTEXT(to, tc_cuda.cuMemcpyDtoDAsync_v2(target, source, bytes, to->stream));
  tc_gpu_enable_peer_access(from, to);
  return TC_IN_CONTEXT(from, tc_cuda.cuMemcpyPeer(target, to->context, source, from->context, bytes));
}

static CUresult download(tc_call *c, void *target, const tc_gpu *gpu, CUdeviceptr source, size_t bytes, bool staged) {
  return staged ? tc_stage_download(c, gpu, target, source, bytes)
                : TC_IN_CONTEXT(gpu, tc_cuda.cuMemcpyDtoH_v2(target, source, bytes));
}

/* cuMemcpyHtoD has read the source when it returns, whether that is pageable or pinned. */
static CUresult upload(tc_call *c, const tc_gpu *gpu, CUdeviceptr target, const void *source, size_t bytes,
                       bool staged) {
  return staged ? tc_stage_upload(c, gpu, TC_COMPUTE_STREAM, target, source, bytes)
                : TC_IN_CONTEXT(gpu, tc_cuda.cuMemcpyHtoD_v2(target, source, bytes));
}

/* The checks come before a download, so that a failure leaves the target as it was. */
static bool transfer(tc_call *c, tc_device to, void *target, tc_device from, const void *source, size_t bytes,
                     bool staged) {
  const tc_gpu *gpu = to == TC_CPU ? tc_gpu_open_to_wait(c, from) : tc_gpu_open(c, to);
  if (!gpu) return false;
  if (from == TC_CPU && gpu->is_capturing)
    return tc_report_waits(c) && tc_gpu_capture_upload(c, gpu, target, source, bytes);
  if (to != from) TC_OBSERVE(c->state, copies, c->state, to, from, bytes);
  if (to == TC_CPU) TC_OBSERVE(c->state, waits, c->state, from);
  if (to == TC_CPU)
    return tc_gpu_verify(c, gpu) && tc_gpu_ok(c, gpu, download(c, target, gpu, tc_gpu_address(source), bytes, staged));
  if (from == TC_CPU) return tc_gpu_ok(c, gpu, upload(c, gpu, tc_gpu_address(target), source, bytes, staged));
  const tc_gpu *origin = tc_gpu_open(c, from);
  if (origin) tc_gpu_inherit_checks(c->state, to, from);
  return origin &&
         tc_gpu_ok(c, origin, copy_between(gpu, tc_gpu_address(target), origin, tc_gpu_address(source), bytes));
}

bool tc_gpu_transfer(tc_call *c, tc_device to, void *target, tc_device from, const void *source, size_t bytes) {
  return transfer(c, to, target, from, source, bytes, bytes >= MIN_STAGED);
}

bool tc_gpu_transfer_pinned(tc_call *c, tc_device to, void *target, tc_device from, const void *source, size_t bytes) {
  return transfer(c, to, target, from, source, bytes, false);
}

bool tc_gpu_peek(tc_call *c, tc_device device, void *target, const void *source, size_t bytes) {
  const tc_gpu *gpu = tc_gpu_open_to_wait(c, device);
  if (gpu) TC_OBSERVE(c->state, waits, c->state, device);
  return gpu && tc_gpu_ok(c, gpu, download(c, target, gpu, tc_gpu_address(source), bytes, false));
}

bool tc_gpu_synchronize(tc_call *c, tc_device device) {
  const tc_gpu *gpu = tc_gpu_open_to_wait(c, device);
  if (gpu) TC_OBSERVE(c->state, waits, c->state, device);
  return gpu && tc_gpu_ok(c, gpu, tc_gpu_wait_idle(gpu)) && tc_gpu_verify(c, gpu);
}
