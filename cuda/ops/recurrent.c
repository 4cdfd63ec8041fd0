/* One step of an LSTM or a GRU. Its kernel takes the job as it is. */
#include "portable/recurrent.h"

#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"

/* Small blocks spread a step's few threads over more multiprocessors. */
enum { THREADS = 128, MAX_ELEMENTS_PER_UNIT = 3 * 4 };

bool tc_gpu_recurrent(tc_call *c, tc_device device, const tc_recurrent_job *job) {
  static const tc_kernel_family family = {"recurrent", {"DTYPE", "GRU", "BACKWARD"}, NULL};
  const tc_gpu *gpu = tc_gpu_open(c, device);
  int64_t units = job->batch * job->hidden;
  tc_kernel kernel = {.family = &family,
                      .wide = units > INT32_MAX / MAX_ELEMENTS_PER_UNIT,
                      .setting = {(int8_t)job->dtype, (int8_t)job->gru, (int8_t)job->backward}};
  tc_recurrent_job a = *job;
  return gpu &&
         tc_gpu_launch(c, gpu, &kernel,
                       (tc_grid){.x = tc_gpu_blocks(gpu, tc_ceil_div(units, THREADS)), .y = 1, .threads = THREADS}, &a);
}
