/* Opening a GPU, and reading its properties and free memory. */
#include "cuda/runtime/context.h"

#include "core/observer.h"

#include <pthread.h>

static tc_gpu gpus[TC_MAX_GPUS];
static atomic_bool is_open[TC_MAX_GPUS];
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

CUresult tc_gpu_leave(CUresult result) {
  CUcontext ours;
  CUresult popped = tc_cuda.cuCtxPopCurrent_v2(&ours);
  return result ? result : popped;
}

static bool fail_result(tc_call *c, tc_device device, CUresult result) {
  if (result == TC_BACKLOG_IS_STUCK) return tc_gpu_fail_for_backlog(c);
  return tc_fail(c, "CUDA failed on cuda:%d: %s", device, tc_gpu_error_text(result).s);
}

bool tc_gpu_ok(tc_call *c, const tc_gpu *gpu, CUresult result) {
  return result == CUDA_SUCCESS || fail_result(c, gpu->device, result);
}

const tc_gpu *tc_gpu_if_open(tc_device device) {
  return device >= 0 && device < TC_MAX_GPUS && is_open[device] && !tc_gpu_forked ? &gpus[device] : NULL;
}

static bool exists(tc_call *c, tc_device device) {
  int count = tc_gpu_count(c);
  if (count == 0) return false;
  if (device >= 0 && device < count) return true;
  if (count == 1) return tc_fail(c, "there is no cuda:%d: CUDA sees one GPU, so use cuda:0", device);
  return tc_fail(c, "there is no cuda:%d: CUDA sees %d GPUs, so use cuda:0 to cuda:%d", device, count, count - 1);
}

static CUresult open_once(tc_device device) {
  if (is_open[device]) return CUDA_SUCCESS;
  tc_gpu *gpu = &gpus[device];
  gpu->device = device;
  CUresult result = tc_gpu_read_properties(device, &gpu->properties);
  if (!result) result = tc_cuda.cuDeviceGet(&gpu->handle, device);
  if (!result) result = tc_cuda.cuDevicePrimaryCtxRetain(&gpu->context, gpu->handle);
  is_open[device] = result == CUDA_SUCCESS;
  return result;
}

static const tc_gpu *open_first(tc_call *c, tc_device device) {
  if (!exists(c, device)) return NULL;
  pthread_mutex_lock(&opening);
  CUresult result = open_once(device);
  pthread_mutex_unlock(&opening);
  return result == CUDA_SUCCESS || fail_result(c, device, result) ? &gpus[device] : NULL;
}

const tc_gpu *tc_gpu_open(tc_call *c, tc_device device) {
  const tc_gpu *gpu = tc_gpu_if_open(device);
  if (!gpu) gpu = open_first(c, device);
  if (!gpu) return NULL;
  TC_OBSERVE(c->state, uses_gpu, c->state, device);
  c->state->gpu_uses++;
  c->state->last_gpu = device;
  const tc_gpu *capturing = c->state->capturing_gpu;
  if (!capturing || capturing->device == device) return capturing ? capturing : gpu;
  return tc_fail(c,
                 "a function given to cuda.graphed can work on one GPU only, and this one uses cuda:%d and cuda:%d; "
                 "make a graphed function for each",
                 capturing->device, device);
}

const tc_gpu *tc_gpu_open_to_wait(tc_call *c, tc_device device) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu || !gpu->is_capturing) return gpu;
  return tc_fail(c, "a function given to cuda.graphed cannot wait for the GPU, as this does, since a replay runs no "
                    "Lua; keep the value in a tensor, or return that and read it after the call");
}

/* Needs no context, which would take hundreds of megabytes of the GPU. */
bool tc_gpu_describe(tc_call *c, tc_device device, tc_gpu_properties *properties) {
  if (!exists(c, device)) return false;
  CUresult result = tc_gpu_read_properties(device, properties);
  return result == CUDA_SUCCESS || fail_result(c, device, result);
}

bool tc_gpu_memory_info(tc_call *c, tc_device device, size_t *free_bytes, size_t *total_bytes) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  return gpu && tc_gpu_ok(c, gpu, TC_IN_CONTEXT(gpu, tc_cuda.cuMemGetInfo_v2(free_bytes, total_bytes)));
}
