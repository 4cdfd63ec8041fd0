/* non_blocking copies, which run beside a GPU's kernels. Each leaves its event pending in both storages, and whoever
   next asks for the bytes of either waits for it. Another such copy makes its stream wait, and leaves its own event. */
#include "core/observer.h"
#include "cuda/jobs.h"
#include "cuda/memory/staging.h"
#include "cuda/memory/transfer.h"
#include "cuda/runtime/fault.h"

/* There is no call to fail here, so errors are noted in the state, for tc_gpu_report_waits at the end of the call. */
static void wait_for_copy(tc_storage *s) {
  tc_event *event = tc_event_of(s);
  const tc_gpu *gpu = tc_gpu_if_open(s->device == TC_CPU ? event->gpu->device : s->device);
  if (s->device == TC_CPU) TC_OBSERVE(event->state, waits, event->state, event->gpu->device);
  if (!gpu || (s->device == TC_CPU ? tc_event_wait(event) : tc_stream_wait_event(gpu, TC_COMPUTE_STREAM, event)))
    event->state->lost_gpus |= (uint64_t)1 << event->gpu->device;
  else if (s->device == TC_CPU)
    event->state->suspect_gpus |= tc_gpu_flagged(event->snapshot, event->gpu);
  s->pending = NULL;
  tc_event_release(event);
}

void tc_gpu_report_waits(tc_call *c) {
  uint64_t lost = atomic_exchange(&c->state->lost_gpus, 0), suspect = atomic_exchange(&c->state->suspect_gpus, 0);
  for (tc_device device = 0; lost | suspect && device < TC_MAX_GPUS; device++) {
    if (lost >> device & 1 && tc_gpu_synchronize(c, device))
      tc_fail(c, "CUDA failed on cuda:%d while waiting for a non_blocking copy", device);
    const tc_gpu *gpu = tc_gpu_if_open(device);
    if (suspect >> device & 1 && gpu && !c->failed) tc_gpu_verify(c, gpu);
  }
}

/* One end of a copy. Its address is taken with no wait for another copy. */
typedef struct end {
  tc_storage *storage;
  const tc_gpu *gpu; /* NULL for the host */
  char *data;
} end;

typedef struct copy {
  end to, from;
  size_t bytes;
  const tc_gpu *gpu; /* whose stream carries it */
  tc_stream stream;
  bool fresh;
} copy;

/* What is pending in pageable memory is no event, and is done first. */
static end end_at(const tc_tensor *t) {
  if (t->device == TC_CPU && !t->storage->pinned && t->storage->pending) tc_storage_wait(t->storage);
  return (end){t->storage, tc_gpu_if_open(t->device), t->storage->data + (size_t)t->offset * tc_dtype_size(t->dtype)};
}

static bool is_pageable(const end *e) { return !e->gpu && !e->storage->pinned; }

static CUresult wait_for_compute(const copy *x, const end *e) {
  tc_event *now = NULL;
  CUresult result = e->gpu ? tc_event_record_new(e->gpu, TC_COMPUTE_STREAM, &now) : CUDA_SUCCESS;
  if (!result) result = tc_stream_wait_event(x->gpu, x->stream, now);
  tc_event_release(now);
  return result;
}

/* Reading downloaded values must report the checks that failed before the download, so it takes a snapshot of the
   error flags. A host storage remembers one snapshot, and an upload hands those checks on to its GPU. */
static CUresult attach_snapshot(tc_call *c, const copy *x, tc_event **snapshot) {
  tc_storage *host = !x->to.gpu ? x->to.storage : !x->from.gpu ? x->from.storage : NULL;
  CUresult result = x->to.gpu ? CUDA_SUCCESS : tc_gpu_snapshot_faults(c, x->gpu, snapshot);
  tc_event *earlier = host && host->pending ? tc_event_of(host)->snapshot : NULL;
  if (x->to.gpu && x->from.gpu) tc_gpu_inherit_checks(c->state, x->to.gpu->device, x->from.gpu->device);
  for (const tc_event *e = earlier; e && x->to.gpu; e = e->snapshot)
    tc_gpu_inherit_checks(c->state, x->to.gpu->device, e->gpu->device);
  if (earlier && !*snapshot)
    *snapshot = tc_event_retain(earlier);
  else if (earlier && (earlier->snapshot || earlier->gpu != (*snapshot)->gpu))
    tc_storage_wait(host);
  return result;
}

static CUresult queue(tc_call *c, const copy *x) {
  CUdeviceptr to = tc_gpu_address(x->to.data), from = tc_gpu_address(x->from.data);
  if (is_pageable(&x->from)) return tc_stage_upload(c, x->gpu, x->stream, to, x->from.data, x->bytes);
  CUstream handle;
  CUresult result = tc_gpu_stream(x->gpu, x->stream, &handle);
  if (result) return result;
  if (!x->from.gpu) return TC_IN_CONTEXT(x->gpu, tc_cuda.cuMemcpyHtoDAsync_v2(to, x->from.data, x->bytes, handle));
  if (!x->to.gpu) return TC_IN_CONTEXT(x->gpu, tc_cuda.cuMemcpyDtoHAsync_v2(x->to.data, from, x->bytes, handle));
  tc_gpu_enable_peer_access(x->to.gpu, x->from.gpu);
  return TC_IN_CONTEXT(x->gpu,
                       tc_cuda.cuMemcpyPeerAsync(to, x->to.gpu->context, from, x->from.gpu->context, x->bytes, handle));
}

static void leave_pending(const end *e, tc_event *done) {
  if (is_pageable(e)) return;
  tc_event_release(tc_event_of(e->storage));
  e->storage->pending = &tc_event_retain(done)->pending;
  if (e->storage->exposed || e->storage->address_given) tc_storage_wait(e->storage);
}

static CUresult start(tc_call *c, const copy *x, tc_event *done) {
  CUresult result = attach_snapshot(c, x, &done->snapshot);
  if (!result) result = tc_stream_wait_event(x->gpu, x->stream, tc_event_of(x->from.storage));
  if (!result) result = tc_stream_wait_event(x->gpu, x->stream, tc_event_of(x->to.storage));
  if (!result) result = wait_for_compute(x, &x->from);
  if (!result && !x->fresh) result = wait_for_compute(x, &x->to);
  if (result) return result;
  /* A staged copy that fails may have queued some of its pieces, which the event must cover too. */
  CUresult queued = queue(c, x);
  result = tc_event_record(done, x->stream);
  if (result) return result;
  leave_pending(&x->from, done);
  leave_pending(&x->to, done);
  return queued;
}

bool tc_gpu_transfer_later(tc_call *c, tc_tensor *target, tc_tensor *source, bool fresh) {
  const tc_gpu *gpu = tc_gpu_open(c, target->device == TC_CPU ? source->device : target->device);
  if (!gpu) return false;
  copy x = {.to = end_at(target),
            .from = end_at(source),
            .bytes = (size_t)source->numel * tc_dtype_size(source->dtype),
            .gpu = gpu,
            .stream = target->device == TC_CPU ? TC_DOWNLOAD_STREAM : TC_UPLOAD_STREAM,
            .fresh = fresh};
  TC_OBSERVE(c->state, copies, c->state, target->device, source->device, x.bytes);
  tc_event *done;
  CUresult result = tc_event_new(gpu, &done);
  if (!result) {
    done->pending.wait = wait_for_copy;
    done->state = c->state;
    result = start(c, &x, done);
  }
  tc_event_release(done);
  return tc_gpu_ok(c, gpu, result);
}
