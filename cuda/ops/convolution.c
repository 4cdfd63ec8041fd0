/* Convolution: by cuDNN where it serves, and otherwise by im2col and matrix products. */
#include "backend/conv/convolution.h"

#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"
#include "cuda/kernels/include/im2col.h"
#include "cuda/ops/cudnn.h"

static const tc_kernel_family family = {"im2col", {"DTYPE", "COL2IM"}, NULL};

bool tc_gpu_im2col(tc_call *c, tc_device device, const tc_im2col_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  const tc_conv_shape *s = &job->shape;
  const tc_conv_axis *down = &s->axis[0], *across = &s->axis[1];
  int64_t area = down->output * across->output, end = job->first + job->count, first_image = job->first / area;
  int64_t pixels = job->is_col2im ? (tc_ceil_div(end, area) - first_image) * down->image * across->image
                                  : job->count * down->taps * across->taps;
  int64_t threads = pixels * s->groups * s->channels;
  tc_im2col_arguments a = {.image = job->image,
                           .columns = job->columns,
                           .down = *down,
                           .across = *across,
                           .groups = (uint64_t)s->groups,
                           .channels = (uint64_t)s->channels,
                           .first = (uint64_t)job->first,
                           .count = (uint64_t)job->count,
                           .first_image = (uint64_t)first_image,
                           .threads = (uint64_t)threads};
  bool wide = (threads | s->batch * area) > INT32_MAX / 2;
  tc_kernel kernel = {.family = &family, .wide = wide, .setting = {(int8_t)job->dtype, (int8_t)job->is_col2im}};
  return tc_gpu_launch(c, gpu, &kernel, tc_gpu_cover(gpu, threads), &a);
}

/* Tensor cores want the channels last. cuDNN's other engines want them first, and would transpose every operand. */
bool tc_gpu_convolves_channels_last(tc_call *c, tc_device device, tc_dtype dtype) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  return gpu && (dtype != tc_compute_dtype(dtype) || tc_gpu_takes_tf32(c, gpu, dtype));
}

bool tc_gpu_convolve(tc_call *c, tc_device device, const tc_conv_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  tc_tensor *result = gpu ? tc_gpu_dnn_convolve(c, gpu, job) : NULL;
  *job->result = result || c->failed ? result : tc_convolve_widened(c, job, tc_convolve_by_im2col);
  return *job->result != NULL;
}
