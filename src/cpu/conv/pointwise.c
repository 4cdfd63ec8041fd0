/* With the channels last, a convolution with one tap is one matrix product, of the operands where they lie. */
#include "cpu/conv/algorithms.h"

#include "backend/compute.h"

bool tc_is_pointwise(const tc_conv_shape *s) {
  for (const tc_conv_axis *a = s->axis; a < s->axis + 2; a++)
    if (a->taps != 1 || a->stride != 1 || a->padding != 0 || a->image != a->output) return false;
  return s->groups == 1;
}

static tc_matrix rows_of(const tc_tensor *t) {
  return (tc_matrix){.data = tc_data(t), .row_stride = t->shape[1], .column_stride = 1};
}

static tc_matrix columns_of(const tc_tensor *t) {
  return (tc_matrix){.data = tc_data(t), .row_stride = 1, .column_stride = t->shape[1]};
}

tc_tensor *tc_convolve_pointwise(tc_call *c, const tc_conv_job *job) {
  const tc_conv_shape *s = &job->shape;
  tc_tensor *operand[TC_CONV_OPERANDS];
  if (!tc_conv_operands(c, job, true, false, operand)) return NULL;
  tc_tensor *image = operand[TC_IMAGE], *filter = operand[TC_FILTER], *output = operand[TC_OUTPUT];
  int64_t pixels = image->numel / s->channels;
  tc_matmul_job product = {
      .m = pixels, .n = s->filters, .k = s->channels, .a = rows_of(image), .b = columns_of(filter)};
  if (job->wanted == TC_IMAGE)
    product =
        (tc_matmul_job){.m = pixels, .n = s->channels, .k = s->filters, .a = rows_of(output), .b = rows_of(filter)};
  if (job->wanted == TC_FILTER)
    product =
        (tc_matmul_job){.m = s->filters, .n = s->channels, .k = pixels, .a = columns_of(output), .b = rows_of(image)};
  product.dtype = image->dtype;
  product.batch = 1;
  product.out = tc_data(operand[job->wanted]);
  product.accumulate = job->bias != NULL;
  tc_tensor *bias = job->bias ? tc_conv_bias(c, job) : NULL;
  if (c->failed || (bias && !tc_copy_elements(c, output, bias))) return NULL;
  return tc_launch_matmul(c, TC_CPU, &product) == TC_DONE ? operand[job->wanted] : NULL;
}
