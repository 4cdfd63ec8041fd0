/* The shapes and memory layouts of a convolution's tensors. */
#include "backend/conv/convolution.h"

#include "backend/compute.h"
#include "core/hidden_layout.h"
#include "core/layout.h"

tc_ints tc_conv_sizes(const tc_conv_shape *s, tc_conv_operand operand) {
  const tc_conv_axis *a = s->axis;
  if (operand == TC_IMAGE) return (tc_ints){4, {s->batch, s->groups * s->channels, a[0].image, a[1].image}};
  if (operand == TC_FILTER) return (tc_ints){4, {s->groups * s->filters, s->channels, a[0].taps, a[1].taps}};
  return (tc_ints){4, {s->batch, s->groups * s->filters, a[0].output, a[1].output}};
}

double tc_conv_multiplications(const tc_conv_shape *s) {
  double count = (double)s->batch * (double)s->groups * (double)s->channels * (double)s->filters;
  for (int d = 0; d < 2; d++) count *= (double)s->axis[d].taps * (double)s->axis[d].output;
  return count;
}

bool tc_conv_is_ordinary(const tc_conv_shape *s, int64_t max_elements) {
  for (tc_conv_operand operand = 0; operand < TC_CONV_OPERANDS; operand++) {
    tc_ints n = tc_conv_sizes(s, operand);
    if (n.at[0] * n.at[1] * n.at[2] * n.at[3] > max_elements) return false;
  }
  for (const tc_conv_axis *a = s->axis; a < s->axis + 2; a++) {
    int64_t reach = (a->taps - 1) * a->dilation + 1, overhang = tc_conv_overhang(a);
    if ((reach | a->stride | a->dilation) > INT16_MAX || a->padding >= reach || overhang >= reach ||
        overhang + a->stride <= a->padding)
      return false;
  }
  return true;
}

tc_tensor *tc_new_images(tc_call *c, const int64_t *shape, tc_dtype dtype, tc_device device, tc_image_layout layout) {
  tc_tensor *t = tc_empty(c, 4, shape, dtype, device);
  if (!t || layout == TC_CHANNELS_FIRST || t->numel == 0) return t;
  t->stride[1] = 1;
  t->stride[2] = shape[3] * shape[1];
  t->stride[3] = shape[1];
  tc_make_movable(t, shape[1], shape[2] * shape[3], layout == TC_CHANNELS_HIDDEN);
  return t;
}

tc_tensor *tc_copy_images(tc_call *c, tc_tensor *t, tc_dtype dtype, tc_image_layout layout) {
  tc_tensor *copy = tc_new_images(c, t->shape, dtype, t->device, layout);
  return copy && tc_copy_elements(c, copy, t) ? copy : NULL;
}

tc_tensor *tc_conv_result(tc_call *c, const tc_conv_job *job, bool channels_last) {
  return tc_empty_images(c, tc_conv_sizes(&job->shape, job->wanted).at, tc_conv_known(job),
                         channels_last ? TC_CHANNELS_HIDDEN : TC_CHANNELS_FIRST);
}

tc_tensor *tc_conv_bias(tc_call *c, const tc_conv_job *job) {
  const tc_tensor *b = job->bias;
  return tc_alias_as(c, b, 3, (int64_t[]){b->numel, 1, 1}, (int64_t[]){b->stride[0], 1, 1}, b->offset);
}

tc_tensor *tc_conv_add_bias(tc_call *c, const tc_conv_job *job, tc_tensor *result) {
  tc_tensor *operands[] = {result, result, result ? tc_conv_bias(c, job) : NULL};
  return operands[2] && tc_map(c, tc_program_forward(TC_OP_add), result->dtype, operands, NULL) ? result : NULL;
}

tc_tensor *tc_conv_laid_out(tc_call *c, tc_tensor *t, bool channels_last) {
  if (!t || (channels_last ? tc_has_channels_last(t) : tc_is_contiguous(t))) return t;
  return tc_copy_images(c, t, t->dtype, channels_last ? TC_CHANNELS_LAST : TC_CHANNELS_FIRST);
}

bool tc_conv_operands(tc_call *c, const tc_conv_job *job, bool channels_last, bool filter_channels_last,
                      tc_tensor **operand) {
  for (tc_conv_operand i = 0; i < TC_CONV_OPERANDS; i++) {
    bool last = i == TC_FILTER ? filter_channels_last : channels_last;
    operand[i] = i == job->wanted ? tc_conv_result(c, job, last) : tc_conv_laid_out(c, job->operand[i], last);
    if (!operand[i]) return false;
  }
  return true;
}

static tc_tensor *cast(tc_call *c, tc_tensor *t, tc_dtype dtype) {
  return t && !c->failed ? tc_copy_of(c, t, dtype, t->device, TC_MEMORY_ORDER) : NULL;
}

static tc_tensor *with_bias(tc_call *c, const tc_conv_job *job, tc_convolver *convolve) {
  if (!job->bias || job->wanted == TC_OUTPUT) return convolve(c, job);
  tc_conv_job plain = *job;
  plain.bias = NULL;
  return tc_conv_add_bias(c, job, convolve(c, &plain));
}

tc_tensor *tc_convolve_widened(tc_call *c, const tc_conv_job *job, tc_convolver *convolve) {
  tc_dtype dtype = tc_conv_known(job)->dtype, compute = tc_compute_dtype(dtype);
  if (dtype == compute) return with_bias(c, job, convolve);
  tc_conv_job wide = *job;
  for (int i = 0; i < TC_CONV_OPERANDS; i++) wide.operand[i] = cast(c, job->operand[i], compute);
  wide.bias = cast(c, job->bias, compute);
  return c->failed ? NULL : cast(c, with_bias(c, &wide, convolve), dtype);
}
