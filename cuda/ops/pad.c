/* Padding and its gradient: merges the dimensions that are not padded, and picks the kernel's element. */
#include "cuda/kernels/include/pad.h"

#include "backend/jobs/pad.h"
#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"
#include "cuda/ops/layout.h"

/* Where rows are copied whole and aligned, 16 bytes of one become an element. */
static bool count_in_runs(tc_pad_arguments *a, int64_t width) {
  int64_t misfit = a->axis[0].size;
  for (int d = 1; d < a->shape.ndim; d++) misfit |= a->axis[d].stride;
  bool is_aligned = misfit % width == 0 && ((uintptr_t)a->in | (uintptr_t)a->out) % TC_VECTOR_BYTES == 0;
  if (!tc_is_plain_axis(&a->axis[0]) || a->axis[0].stride != 1 || !is_aligned) return false;
  tc_resize_plain_axis(&a->axis[0], a->axis[0].size / width);
  for (int d = 1; d < a->shape.ndim; d++) a->axis[d].stride /= width;
  return true;
}

/* The kernel's places are signed, and reach a few times a dimension's size. */
static bool is_wide(const tc_pad_job *job) {
  double elements = 1, extent = 0;
  for (int d = 0; d < job->ndim; d++) {
    const tc_pad_axis *axis = &job->axis[d];
    double longer = (double)tc_int_max(axis->size, axis->padded_size);
    elements *= longer;
    extent += (double)(job->backward ? axis->padded_size : axis->size) * (double)axis->stride;
  }
  return elements > INT32_MAX / 4 || extent > INT32_MAX / 2;
}

bool tc_gpu_pad(tc_call *c, tc_device device, const tc_pad_job *job) {
  static const tc_kernel_family family = {"pad", {"BYTES", "DTYPE"}, NULL};
  const tc_gpu *gpu = tc_gpu_open(c, device);
  size_t size = tc_dtype_size(job->dtype);
  tc_pad_arguments a = {.in = job->in, .out = job->out, .mode = job->mode};
  for (size_t at = 0; at < sizeof a.value; at += size) memcpy((char *)&a.value + at, &job->value, size);
  a.shape.ndim = tc_merge_pad_axes(job, a.axis);
  tc_kernel kernel = {.family = &family, .wide = is_wide(job)};
  if (job->backward)
    kernel.setting[1] = (int8_t)job->dtype;
  else
    kernel.setting[0] = (int8_t)(count_in_runs(&a, TC_VECTOR_BYTES / (int64_t)size) ? TC_VECTOR_BYTES : size);
  for (int d = 0; d < a.shape.ndim; d++)
    a.shape.size[d] = (uint64_t)(job->backward ? a.axis[d].size : a.axis[d].padded_size);
  a.shape.size[0] = (uint64_t)tc_ceil_div((int64_t)a.shape.size[0], TC_PADDED_PER_THREAD);
  tc_gpu_finish_shape(&a.shape, kernel.wide);
  return gpu && tc_gpu_launch(c, gpu, &kernel, tc_gpu_cover(gpu, (int64_t)a.shape.count), &a);
}
