/* Bags of embeddings. Their kernel takes the job as it is. */
#include "portable/bags.h"

#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"

bool tc_gpu_bags(tc_call *c, tc_device device, const tc_bags_job *job) {
  static const tc_kernel_family family = {"bags", {"DTYPE", "MAXIMA"}, NULL};
  const tc_gpu *gpu = tc_gpu_open(c, device);
  int64_t threads = job->bags * job->width;
  tc_kernel kernel = {.family = &family,
                      .wide = threads > INT32_MAX / 2,
                      .setting = {job->doubles ? TC_FLOAT64 : TC_FLOAT32, (int8_t)(job->winners != NULL)}};
  tc_bags_job a = *job;
  return gpu && tc_gpu_launch(c, gpu, &kernel, tc_gpu_cover(gpu, threads), &a);
}
