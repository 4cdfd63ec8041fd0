/* GPU memory that belongs to a host program. */
#include "cuda/runtime/stream.h"

static CUresult find(const tc_gpu *gpu, CUdeviceptr address) {
  CUdeviceptr reached = 0;
  CUresult result =
      TC_IN_CONTEXT(gpu, tc_cuda.cuPointerGetAttribute(&reached, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address));
  return result == CUDA_SUCCESS && reached != address ? CUDA_ERROR_INVALID_VALUE : result;
}

/* A kernel that met such an address would end the context, for the whole process. */
bool tc_gpu_check_reach(tc_call *c, tc_device device, const void *data, size_t bytes) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu || !tc_gpu_stop_postponing(c)) return false;
  CUresult result = find(gpu, tc_gpu_address(data));
  if (!result) result = find(gpu, tc_gpu_address(data) + bytes - 1);
  if (result != CUDA_ERROR_INVALID_VALUE) return tc_gpu_ok(c, gpu, result);
  return tc_fail(c, "cuda:%d cannot reach the %zu bytes at %p; they must be allocated in that GPU's primary context",
                 device, bytes, data);
}

/* After an error nothing is running either, and the next operation will report it. */
void tc_gpu_drain(tc_device device) {
  const tc_gpu *gpu = tc_gpu_if_open(device);
  if (gpu) (void)tc_gpu_wait_idle(gpu);
}
