/* The recursion of CTC. Its kernel takes the job as it is. */
#include "portable/ctc.h"

#include "core/integers.h"
#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"
#include "cuda/kernels/include/arguments.h"

bool tc_gpu_ctc(tc_call *c, tc_device device, const tc_ctc_job *job) {
  static const tc_kernel_family family = {"ctc", {NULL}, NULL};
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  unsigned threads = (unsigned)tc_int_min(tc_ceil_div(job->states, TC_WARP) * TC_WARP, TC_BLOCK);
  tc_ctc_job a = *job;
  return tc_gpu_launch(c, gpu, &(tc_kernel){.family = &family},
                       (tc_grid){.x = tc_gpu_blocks(gpu, job->batch), .y = 1, .threads = threads}, &a);
}
