/* Max pooling and resampling. Their kernels take the jobs as they are. */
#include "portable/pool.h"

#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"

static const tc_kernel_family pooling = {"pool", {"DOUBLES", "BACKWARD"}, NULL};
static const tc_kernel_family resampling = {"resample", {"DOUBLES"}, NULL};

static bool launch(tc_call *c, tc_device device, tc_kernel kernel, int64_t read, int64_t written, const void *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  kernel.wide = (read | written) > INT32_MAX / 2;
  return gpu && tc_gpu_launch(c, gpu, &kernel, tc_gpu_cover(gpu, written), (void *)job);
}

bool tc_gpu_pool(tc_call *c, tc_device device, const tc_pool_job *job) {
  int64_t planes = job->outer * job->inner, image = planes * job->down.image * job->across.image;
  int64_t output = planes * job->down.output * job->across.output;
  tc_kernel kernel = {.family = &pooling, .setting = {(int8_t)job->doubles, (int8_t)job->backward}};
  return launch(c, device, kernel, job->backward ? output : image, job->backward ? image : output, job);
}

bool tc_gpu_resample(tc_call *c, tc_device device, const tc_resample_job *job) {
  int64_t lines = job->outer * job->inner;
  tc_kernel kernel = {.family = &resampling, .setting = {(int8_t)job->doubles}};
  return launch(c, device, kernel, lines * job->from, lines * job->to, job);
}
