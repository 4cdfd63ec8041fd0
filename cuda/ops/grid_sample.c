/* Grid sampling. Its kernel takes the job as it is. */
#include "portable/grid_sample.h"

#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"

bool tc_gpu_grid_sample(tc_call *c, tc_device device, const tc_grid_job *job) {
  static const tc_kernel_family family = {"grid_sample", {"DTYPE", "DIMS", "TAPS", "TRANSPOSED"}, NULL};
  if (job->transposed && c->state->deterministic)
    return tc_fail(c, "the gradient of grid_sample's input is added in no fixed order on a GPU; compute it on the CPU, "
                      "or turn use_deterministic_algorithms off");
  const tc_gpu *gpu = tc_gpu_open(c, device);
  int64_t threads = job->batch * job->points;
  tc_kernel kernel = {.family = &family,
                      .wide = threads > INT32_MAX / 2,
                      .setting = {job->doubles ? TC_FLOAT64 : TC_FLOAT32, (int8_t)job->dims, (int8_t)job->taps,
                                  (int8_t)job->transposed}};
  tc_grid_job a = *job;
  return gpu && tc_gpu_launch(c, gpu, &kernel, tc_gpu_cover(gpu, threads), &a);
}
