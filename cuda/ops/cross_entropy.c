/* Cross entropy against labels: one launch each way. The shape alone decides the order of its sums. */
#include "cuda/kernels/include/cross_entropy.h"

#include "cuda/jobs.h"
#include "cuda/ops/launch_shape.h"
#include "cuda/runtime/fault.h"

enum {
  LONG_ROW = 128, /* classes, from which few logits lie at a row's unaligned ends */
  LOADS = 4,      /* that a thread has in flight */
  MAX_BLOCKS = 8192
};

static const tc_kernel_family family = {"cross_entropy", {"BACKWARD", "DTYPE", "WIDTH"}, NULL};

static int64_t vector_width(const tc_cross_entropy_job *job) {
  uintptr_t misfit = (uintptr_t)job->logits | (job->g ? (uintptr_t)job->out : 0);
  bool fits = job->inner == 1 && job->classes >= LONG_ROW && misfit % TC_VECTOR_BYTES == 0;
  return fits ? TC_VECTOR_BYTES / (int64_t)tc_dtype_size(job->dtype) : 1;
}

static tc_reduction_shape choose_shape(const tc_cross_entropy_job *job, int64_t samples, int64_t width) {
  if (job->inner > 1) return tc_reduction_shape_for(samples, job->classes, false);
  return tc_shape_along_each(tc_power_of_two(tc_ceil_div(job->classes, width * LOADS), TC_BLOCK), samples);
}

static bool prepare_loss(tc_call *c, const tc_gpu *gpu, unsigned blocks, tc_cross_entropy_arguments *a) {
  const tc_cross_entropy_job *job = &a->job;
  if (job->reduction == TC_MEAN_OF_LOSSES) a->scale /= (float)tc_power_of_two(job->outer * job->inner, INT64_MAX);
  if (job->reduction != TC_NO_REDUCTION && blocks > 1)
    a->partials = tc_workspace(c, gpu->device, (size_t)blocks * 2 * sizeof(double));
  tc_check_job labels = {.condition = TC_LABEL, .limit = job->classes};
  return !c->failed && tc_gpu_prepare_check(c, gpu, &labels, &a->test);
}

bool tc_gpu_cross_entropy(tc_call *c, tc_device device, const tc_cross_entropy_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  int64_t samples = job->outer * job->inner, width = vector_width(job);
  tc_reduction_shape shape = choose_shape(job, samples, width);
  tc_kernel kernel = {.family = &family,
                      .wide = samples * job->classes > INT32_MAX,
                      .setting = {(int8_t)(job->g != NULL), (int8_t)job->dtype, (int8_t)width}};
  tc_grid grid = {.x = (unsigned)tc_int_min(tc_ceil_div(samples, shape.columns), MAX_BLOCKS),
                  .y = 1,
                  .threads = (unsigned)(shape.lanes * shape.columns)};
  tc_cross_entropy_arguments a = {.job = *job,
                                  .layout = tc_launch_layout_for(shape),
                                  .scale = 1,
                                  .label_size = (uint32_t)tc_dtype_size(job->label_dtype),
                                  .loss_size = (uint32_t)tc_dtype_size(job->loss_dtype)};
  tc_scope scope = tc_scope_open(c);
  bool done = (job->g || prepare_loss(c, gpu, grid.x, &a)) && tc_gpu_launch(c, gpu, &kernel, grid, &a);
  tc_scope_close(c, scope, NULL);
  return done;
}
