/* The CUDA backend's two tables. */
#include "cuda/jobs.h"
#include "cuda/runtime/fault.h"

static bool open_device(tc_call *c, tc_device device) { return tc_gpu_open(c, device); }

bool tc_gpu_report_checks(tc_call *c, tc_device device) {
  const tc_gpu *gpu = tc_gpu_open_to_wait(c, device);
  return gpu && tc_gpu_verify(c, gpu);
}

const tc_memory tc_cuda_memory = {
    .open = open_device,
    .allocate = tc_gpu_allocate,
    .trim = tc_gpu_trim,
    .transfer = tc_gpu_transfer,
    .allocate_pinned = tc_gpu_allocate_pinned,
    .allocate_upload = tc_gpu_allocate_upload,
    .transfer_pinned = tc_gpu_transfer_pinned,
    .transfer_later = tc_gpu_transfer_later,
    .report_waits = tc_gpu_report_waits,
};

const tc_backend tc_cuda_backend = {
#define TC_PRIMITIVE(name, job, who) TC_IF_ON_GPU_##who(.name = tc_gpu_##name, )
#include "backend/primitives.def"
};
