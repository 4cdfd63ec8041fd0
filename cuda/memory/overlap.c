/* Copies that run beside a GPU's work. Each leaves its mark pending in both storages, and whoever next asks for the
   bytes of either waits for it. Another such copy only follows the mark, and puts its own in its place. */
#include "core/observer.h"
#include "cuda/jobs.h"
#include "cuda/memory/staging.h"
#include "cuda/memory/transfer.h"
#include "cuda/runtime/fault.h"

/* It has no call to fail, so it leaves a note for the end of the call. */
static void wait_for_copy(tc_storage *s) {
  tc_event *mark = tc_event_of(s);
  const tc_gpu *gpu = tc_gpu_if_open(s->device == TC_CPU ? mark->gpu->device : s->device);
  if (s->device == TC_CPU) TC_OBSERVE(mark->state, waits, mark->state, mark->gpu->device);
  if (!gpu || (s->device == TC_CPU ? tc_event_wait(mark) : tc_event_follow(gpu, TC_WORK, mark)))
    mark->state->lost_gpus |= (uint64_t)1 << mark->gpu->device;
  else if (s->device == TC_CPU)
    mark->state->suspect_gpus |= tc_gpu_suspects(mark->witness, mark->gpu);
  s->pending = NULL;
  tc_event_release(mark);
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

/* One end of a copy. Its address is taken with no wait. */
typedef struct end {
  tc_storage *storage;
  const tc_gpu *gpu; /* NULL for the host */
  char *data;
} end;

typedef struct copy {
  end to, from;
  size_t bytes;
  const tc_gpu *gpu; /* whose lane carries it */
  tc_stream lane;
  bool fresh;
} copy;

static end end_at(const tc_tensor *t) {
  return (end){t->storage, tc_gpu_if_open(t->device), t->storage->data + (size_t)t->offset * tc_dtype_size(t->dtype)};
}

static bool is_pageable(const end *e) { return !e->gpu && !e->storage->pinned; }

static CUresult follow_work(const copy *x, const end *e) {
  tc_event *now = NULL;
  CUresult result = e->gpu ? tc_event_now(e->gpu, TC_WORK, &now) : CUDA_SUCCESS;
  if (!result) result = tc_event_follow(x->gpu, x->lane, now);
  tc_event_release(now);
  return result;
}

/* The host's values answer for the checks that preceded their download. A storage remembers one chain of witnesses, and
   an upload hands them on to its GPU. */
static CUresult find_witness(tc_call *c, const copy *x, tc_event **witness) {
  tc_storage *host = !x->to.gpu ? x->to.storage : !x->from.gpu ? x->from.storage : NULL;
  CUresult result = x->to.gpu ? CUDA_SUCCESS : tc_gpu_snapshot_faults(c, x->gpu, witness);
  tc_event *earlier = host && host->pending ? tc_event_of(host)->witness : NULL;
  if (x->to.gpu && x->from.gpu) tc_gpu_inherit_checks(c->state, x->to.gpu->device, x->from.gpu->device);
  for (const tc_event *m = earlier; m && x->to.gpu; m = m->witness)
    tc_gpu_inherit_checks(c->state, x->to.gpu->device, m->gpu->device);
  if (earlier && !*witness)
    *witness = tc_event_retain(earlier);
  else if (earlier && (earlier->witness || earlier->gpu != (*witness)->gpu))
    tc_storage_wait(host);
  return result;
}

static CUresult queue(tc_call *c, const copy *x) {
  CUdeviceptr to = tc_gpu_address(x->to.data), from = tc_gpu_address(x->from.data);
  if (is_pageable(&x->from)) return tc_stage_upload(c, x->gpu, x->lane, to, x->from.data, x->bytes);
  CUstream stream;
  CUresult result = tc_gpu_stream(x->gpu, x->lane, &stream);
  if (result) return result;
  if (!x->from.gpu) return TC_IN_CONTEXT(x->gpu, tc_cuda.cuMemcpyHtoDAsync_v2(to, x->from.data, x->bytes, stream));
  if (!x->to.gpu) return TC_IN_CONTEXT(x->gpu, tc_cuda.cuMemcpyDtoHAsync_v2(x->to.data, from, x->bytes, stream));
  tc_gpu_introduce(x->to.gpu, x->from.gpu);
  return TC_IN_CONTEXT(x->gpu,
                       tc_cuda.cuMemcpyPeerAsync(to, x->to.gpu->context, from, x->from.gpu->context, x->bytes, stream));
}

static void leave_pending(const end *e, tc_event *done) {
  if (is_pageable(e)) return;
  tc_event_release(tc_event_of(e->storage));
  e->storage->pending = &tc_event_retain(done)->pending;
  if (e->storage->exposed || e->storage->address_given) tc_storage_wait(e->storage);
}

static CUresult start(tc_call *c, const copy *x, tc_event *done) {
  CUresult result = find_witness(c, x, &done->witness);
  if (!result) result = tc_event_follow(x->gpu, x->lane, tc_event_of(x->from.storage));
  if (!result) result = tc_event_follow(x->gpu, x->lane, tc_event_of(x->to.storage));
  if (!result) result = follow_work(x, &x->from);
  if (!result && !x->fresh) result = follow_work(x, &x->to);
  if (result) return result;
  /* A staged copy that fails may have queued some of its pieces, which the mark must cover too. */
  CUresult queued = queue(c, x);
  result = tc_event_set(done, x->lane);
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
            .lane = target->device == TC_CPU ? TC_OUTWARD : TC_INWARD,
            .fresh = fresh};
  TC_OBSERVE(c->state, copies, c->state, target->device, source->device, x.bytes);
  tc_event *done;
  CUresult result = tc_event_blank(gpu, &done);
  if (!result) {
    done->pending.wait = wait_for_copy;
    done->state = c->state;
    result = start(c, &x, done);
  }
  tc_event_release(done);
  return tc_gpu_ok(c, gpu, result);
}
