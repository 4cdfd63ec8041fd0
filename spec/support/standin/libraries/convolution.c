#include "libraries/convolution.h"

#include "floats.h"

#include <stdlib.h>

enum { TF32_LOST_BITS = 13 };

static size_t count_of(const si_array *a) { return (size_t)a->size[0] * a->size[1] * a->size[2] * a->size[3]; }

static CUresult reach(CUcontext context, CUdeviceptr address, size_t extent, const char *name, uint8_t **bytes) {
  *bytes = si_reach(context, address, extent);
  if (!*bytes) return si_report(CUDA_ERROR_ILLEGAL_ADDRESS, "cuDNN operand %s: %s", name, si_explain(address, extent));
  if (address % SI_DNN_ALIGNMENT)
    return si_report(CUDA_ERROR_MISALIGNED_ADDRESS, "cuDNN operand %s is not aligned", name);
  return CUDA_SUCCESS;
}

/* The arithmetic works on copies with their channels innermost. This finds element i of one in the caller's array. */
static uint8_t *element(const si_convolution *job, int which, uint8_t *bytes, size_t i) {
  static const int order[] = {1, 3, 2, 0};
  const si_array *a = &job->array[which];
  size_t offset = 0;
  for (int d = 0; d < 4; i /= (size_t)a->size[order[d++]]) offset += i % (size_t)a->size[order[d]] * a->step[order[d]];
  return bytes + offset * si_element_size(job->type);
}

static double *read_array(const si_convolution *job, int which, uint8_t *bytes) {
  size_t count = count_of(&job->array[which]);
  double *values = si_calloc(count * sizeof *values);
  for (size_t i = 0; which != job->result && i < count; i++) {
    values[i] = si_load(element(job, which, bytes, i), job->type);
    if (job->rounds && isfinite(values[i]))
      values[i] = si_f32(si_f32_bits((float)values[i]) >> TF32_LOST_BITS << TF32_LOST_BITS);
  }
  return values;
}

/* All the products between one pixel of x, one tap of w and one pixel of y. */
static void join(const si_convolution *job, double *x, double *w, double *y) {
  const int *size = job->array[SI_W].size;
  int channels = size[1], filters = size[0] / job->groups;
  for (int k = 0; k < size[0]; k++, w += (size_t)channels * size[2] * size[3]) {
    double *in = x + (size_t)(k / filters) * channels, out = y[k];
    if (job->result == SI_Y)
      for (int c = 0; c < channels; c++) out += in[c] * w[c];
    else if (job->result == SI_X)
      for (int c = 0; c < channels; c++) in[c] += out * w[c];
    else
      for (int c = 0; c < channels; c++) w[c] += out * in[c];
    y[k] = out;
  }
}

static void convolve(const si_convolution *job, double *const *values) {
  const int *x = job->array[SI_X].size, *w = job->array[SI_W].size, *y = job->array[SI_Y].size;
  int taps = w[2] * w[3];
  for (int64_t pixel = 0; pixel < (int64_t)y[0] * y[2] * y[3]; pixel++) {
    for (int tap = 0; tap < taps; tap++) {
      int64_t row = pixel / y[3] % y[2] * job->stride[0] - job->padding[0] + (int64_t)(tap / w[3]) * job->dilation[0];
      int64_t column = pixel % y[3] * job->stride[1] - job->padding[1] + (int64_t)(tap % w[3]) * job->dilation[1];
      if (row < 0 || row >= x[2] || column < 0 || column >= x[3]) continue;
      int64_t source = (pixel / y[3] / y[2] * x[2] + row) * x[3] + column, weight = job->flips ? taps - 1 - tap : tap;
      join(job, values[SI_X] + source * x[1], values[SI_W] + weight * w[1], values[SI_Y] + pixel * y[1]);
    }
  }
}

CUresult si_run_convolution(CUcontext context, void *payload) {
  static const char *const names[] = {"x", "w", "y"};
  const si_convolution *job = payload;
  uint8_t *bytes[3], *workspace = NULL, *bias = NULL;
  double *values[3];
  for (int i = 0; i < 3; i++) {
    const si_array *a = &job->array[i];
    size_t extent = 1;
    for (int d = 0; d < 4; d++) extent += (size_t)(a->size[d] - 1) * a->step[d];
    SI_TRY(reach(context, a->address, extent * si_element_size(job->type), names[i], &bytes[i]));
    int64_t size = (int64_t)(count_of(a) * si_element_size(job->type));
    if (i != job->result || job->beta != 0) si_counters.bytes_read += size;
    if (i == job->result) si_counters.bytes_written += size;
  }
  size_t filters = (size_t)job->array[SI_Y].size[1], size = si_element_size(job->type);
  if (job->bias) SI_TRY(reach(context, job->bias, filters * size, "bias", &bias));
  if (job->workspace_size) SI_TRY(reach(context, job->workspace, job->workspace_size, "workspace", &workspace));
  if (workspace) si_poison(workspace, job->workspace_size);
  for (int i = 0; i < 3; i++) values[i] = read_array(job, i, bytes[i]);
  convolve(job, values);
  for (size_t i = 0; i < count_of(&job->array[job->result]); i++) {
    uint8_t *target = element(job, job->result, bytes[job->result], i);
    double old = job->beta == 0 ? 0 : job->beta * si_load(target, job->type);
    if (bias) old += si_load(bias + i % filters * size, job->type);
    si_store(target, job->type, job->alpha * values[job->result][i] + old);
  }
  for (int i = 0; i < 3; i++) free(values[i]);
  return CUDA_SUCCESS;
}
