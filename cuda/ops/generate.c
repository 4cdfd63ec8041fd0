/* Launches the kernel for ranges and Philox random numbers. */
#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"
#include "cuda/kernels/include/arguments.h"

static const tc_kernel_family family = {"generate", {"KIND"}, NULL};

bool tc_gpu_generate(tc_call *c, tc_device device, const tc_generate_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  tc_kernel kernel = {.family = &family, .wide = true, .setting = {(int8_t)job->params.kind}};
  tc_generate_arguments a = {.params = job->params,
                             .out = job->out,
                             .count = job->count,
                             .dtype = job->dtype,
                             .element_size = (int)tc_dtype_size(job->dtype)};
  int64_t groups = tc_ceil_div(job->count, tc_generate_group_size(job->params.kind));
  return tc_gpu_launch(c, gpu, &kernel, tc_gpu_cover(gpu, groups), &a);
}
