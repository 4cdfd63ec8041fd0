/* Checks a convolution and works out its shape. It, its transpose and their gradients are one kind of job. */
#include "ops/nn/convolution.h"

#include "backend/compute.h"
#include "backend/conv/convolution.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/views.h"

#include <inttypes.h>

enum { BIAS = TC_CONV_OPERANDS, ALL_BUT_CHANNELS = 1 << 0 | 1 << 2 | 1 << 3 };

/* Lengths stay below this, so that sums of a few of them fit. */
#define MAX_LENGTH (INT64_C(1) << 60)

static tc_gradient_fn convolution_gradient;

static bool is_tracked(const tc_tensor *t) { return t && tc_requires_grad(t); }

static tc_tensor *compute(tc_call *c, const tc_conv_job *job) {
  const tc_tensor *known = tc_conv_known(job);
  if (job->shape.batch == 0) return tc_filled(c, tc_conv_result(c, job, false), tc_integer(0));
  if (tc_count_elements(c, 4, tc_conv_sizes(&job->shape, job->wanted).at) < 0) return NULL;
  tc_scope scope = tc_scope_open(c);
  tc_tensor *result = NULL;
  tc_conv_job launched = *job;
  launched.result = &result;
  if (job->bias && job->bias->dtype != known->dtype)
    launched.bias = tc_copy_of(c, job->bias, known->dtype, known->device, TC_MEMORY_ORDER);
  return tc_scope_close(c, scope, !c->failed && tc_launch_convolve(c, known->device, &launched) ? result : NULL);
}

/* The node's inputs are the image, the filter, the output (one of these is NULL) and the bias. Each of the three is
   saved if the gradient of another needs it. The node's data is the job, without its tensors. */
static tc_tensor *convolve(tc_call *c, tc_conv_job job) {
  if (c->failed) return NULL;
  tc_tensor *result = compute(c, &job), *inputs[] = {job.operand[0], job.operand[1], job.operand[2], job.bias};
  tc_tensor *saved[TC_CONV_OPERANDS];
  for (int i = 0; i < TC_CONV_OPERANDS; i++) {
    saved[i] = is_tracked(inputs[(i + 1) % 3]) || is_tracked(inputs[(i + 2) % 3]) ? inputs[i] : NULL;
    job.operand[i] = NULL;
  }
  job.bias = NULL;
  tc_recipe recipe = {.gradient = convolution_gradient,
                      .input_count = BIAS + 1,
                      .inputs = inputs,
                      .saved_count = TC_CONV_OPERANDS,
                      .saved = saved,
                      TC_DATA(job)};
  return tc_record(c, result, &recipe);
}

/* A gradient is one more convolution, with g in the result's place, so it can be differentiated again. */
static tc_tensor *convolution_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  if (input == BIAS) return tc_sum(c, g[0], ALL_BUT_CHANNELS, false, tc_input_slot(node, BIAS)->dtype);
  tc_conv_job job = *(const tc_conv_job *)node->data;
  int other = TC_IMAGE + TC_FILTER + TC_OUTPUT - (int)job.wanted - input;
  job.operand[job.wanted] = g[0];
  job.operand[other] = tc_saved_tensor(c, node, other);
  job.wanted = (tc_conv_operand)input;
  return convolve(c, job);
}

static tc_tensor *converted(tc_call *c, tc_tensor *t, tc_dtype dtype, bool channels_last);

/* The node's data says whether its input had the channels last. */
static tc_tensor *converted_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  return converted(c, g[0], tc_input_slot(node, input)->dtype, *(const bool *)node->data);
}

/* Casts and transposes in one pass, and does the reverse to the gradient. The convolution saves this copy, so its
   gradients do not make it again. */
static tc_tensor *converted(tc_call *c, tc_tensor *t, tc_dtype dtype, bool channels_last) {
  bool is_first = tc_is_contiguous(t), is_last = tc_has_channels_last(t);
  if (channels_last ? is_last : is_first) return tc_cast(c, t, dtype);
  tc_tensor *copy = tc_copy_images(c, t, dtype, channels_last ? TC_CHANNELS_HIDDEN : TC_CHANNELS_FIRST);
  tc_gradient_fn *gradient = is_first || is_last ? converted_gradient : tc_pass_gradient;
  return tc_record(c, copy, &(tc_recipe){gradient, TC_INPUTS(t), TC_DATA(is_last)});
}

static tc_dtype dtype_of(const tc_tensor *t, const tc_conv_options *o) {
  return o->lower != TC_NO_DTYPE && tc_is_float(t->dtype) && t->dtype != TC_FLOAT64 ? o->lower : t->dtype;
}

static bool check_operands(tc_call *c, const tc_tensor *input, const tc_tensor *weight, const tc_tensor *bias,
                           const tc_conv_options *o) {
  int dims = o->dims;
  const char *size = dims == 1 ? "length" : "height, width";
  if (input->ndim != dims + 1 && input->ndim != dims + 2)
    return tc_fail(c, "the input must have the shape {batch, channels, %s} or {channels, %s}, not %s", size, size,
                   tc_shape_text(input).s);
  if (weight->ndim != dims + 2 || weight->numel == 0)
    return tc_fail(c, "the weight must have %d dimensions and no size of 0, not the shape %s", dims + 2,
                   tc_shape_text(weight).s);
  if (!tc_check_float(c, input)) return false;
  const tc_tensor *others[] = {weight, bias};
  for (int i = 0; i < 2 && others[i]; i++)
    if (!tc_check_same_device(c, input->device, others[i]->device) ||
        !tc_check_same_dtype(c, dtype_of(input, o), dtype_of(others[i], o)))
      return false;
  return true;
}

static bool plan_channels(tc_call *c, const tc_tensor *input, const tc_tensor *weight, const tc_tensor *bias,
                          const tc_conv_options *o, tc_conv_shape *s) {
  if (o->groups < 1 || weight->shape[0] % o->groups != 0)
    return tc_fail(c, "groups must be positive and divide the first size of the weight's shape %s, but is %" PRId64,
                   tc_shape_text(weight).s, o->groups);
  int batched = input->ndim == o->dims + 2;
  *s = (tc_conv_shape){.batch = batched ? input->shape[0] : 1,
                       .groups = o->groups,
                       .channels = weight->shape[1],
                       .filters = weight->shape[0] / o->groups};
  int64_t in = s->groups * (o->transposed ? s->filters : s->channels);
  int64_t out = s->groups * (o->transposed ? s->channels : s->filters);
  if (input->shape[batched] != in)
    return tc_fail(c,
                   "the input of shape %s has %" PRId64 " channels, but a weight of shape %s%s takes %" PRId64
                   "; channels come %s",
                   tc_shape_text(input).s, input->shape[batched], tc_shape_text(weight).s,
                   s->groups > 1 ? " in these groups" : "", in, batched ? "second" : "first when there is no batch");
  return !bias || tc_has_shape(bias, 1, &out) ||
         tc_fail(c, "the bias must have the shape {%" PRId64 "}, not %s", out, tc_shape_text(bias).s);
}

int64_t tc_window_option(tc_call *c, const char *name, const tc_ints *list, int dims, int d, int64_t min,
                         int64_t otherwise) {
  if (list->count > dims || (list->count == 0 && otherwise < min))
    tc_fail(c, "%s must be one integer%s, not %s", name, dims == 2 ? " or two" : "",
            tc_sizes_text(list->count, list->at).s);
  int64_t value = list->count ? list->at[list->count > 1 ? d : 0] : otherwise;
  if (value < min || value > INT32_MAX)
    tc_fail(c, "%s must be from %" PRId64 " to %d, not %" PRId64, name, min, INT32_MAX, value);
  return value;
}

/* The distance from the first of `count` evenly spaced positions to the last. */
static int64_t span(tc_call *c, int64_t count, int64_t step) {
  if (count - 1 < MAX_LENGTH / step) return (count - 1) * step;
  tc_fail(c, "%" PRId64 " positions that lie %" PRId64 " apart are too large for any memory", count, step);
  return 0;
}

static bool plan_transposed(tc_call *c, const tc_conv_options *o, int d, int64_t reach, tc_conv_axis *a) {
  int64_t extra = tc_window_option(c, "output_padding", &o->output_padding, o->dims, d, 0, 0);
  if (extra >= a->stride && extra >= a->dilation)
    return tc_fail(c, "output_padding must be less than the stride or the dilation, but is %" PRId64, extra);
  a->image = span(c, a->output, a->stride) + reach + extra - 2 * a->padding;
  return !c->failed &&
         (a->image > 0 || tc_fail(c, "a padding of %" PRId64 " leaves nothing of the result", a->padding));
}

static bool plan_axis(tc_call *c, const tc_tensor *input, const tc_tensor *weight, const tc_conv_options *o, int d,
                      tc_conv_axis *a) {
  int64_t length = input->shape[input->ndim - o->dims + d];
  *a = (tc_conv_axis){.image = length, .taps = weight->shape[2 + d], .output = length};
  a->stride = tc_window_option(c, "stride", &o->stride, o->dims, d, 1, 1);
  a->dilation = tc_window_option(c, "dilation", &o->dilation, o->dims, d, 1, 1);
  a->padding = tc_window_option(c, "padding", &o->padding, o->dims, d, 0, 0);
  if (length == 0) tc_fail(c, "only the batch of the input can be empty, but its shape is %s", tc_shape_text(input).s);
  if (c->failed) return false;
  int64_t reach = span(c, a->taps, a->dilation) + 1, padded = length + 2 * a->padding;
  if (o->transposed) return plan_transposed(c, o, d, reach, a);
  if (o->same) {
    a->padding = (reach - 1) / 2;
    if (a->stride != 1) tc_fail(c, "padding \"same\" needs a stride of 1, not %" PRId64, a->stride);
  } else if (padded < reach) {
    tc_fail(c,
            "the kernel of a weight of shape %s spans %" PRId64 ", but the input of shape %s only %" PRId64
            " with its padding",
            tc_shape_text(weight).s, reach, tc_shape_text(input).s, padded);
  } else {
    a->output = (padded - reach) / a->stride + 1;
  }
  return !c->failed;
}

/* Four dimensions, where a length is the width of an image of one row, in the dtype and the layout that the device
   convolves. The CPU's algorithms differ in layout, and each makes its own. */
static tc_tensor *as_operand(tc_call *c, tc_tensor *t, const tc_conv_options *o) {
  tc_dtype dtype = dtype_of(t, o);
  if (t->ndim == o->dims + 1) t = tc_unsqueeze(c, t, 0);
  if (o->dims == 1) t = tc_unsqueeze(c, t, 2);
  if (!t || t->device == TC_CPU || t->numel == 0) return tc_cast(c, t, dtype);
  return converted(c, t, dtype, tc_gpu_convolves_channels_last(c, t->device, dtype));
}

tc_tensor *tc_convolution(tc_call *c, tc_tensor *input, tc_tensor *weight, tc_tensor *bias, const tc_conv_options *o) {
  tc_conv_job job = {.wanted = o->transposed ? TC_IMAGE : TC_OUTPUT, .bias = bias};
  if (!input || !weight || c->failed || !check_operands(c, input, weight, bias, o) ||
      !plan_channels(c, input, weight, bias, o, &job.shape))
    return NULL;
  job.shape.axis[0] = (tc_conv_axis){.image = 1, .taps = 1, .output = 1, .stride = 1, .dilation = 1};
  for (int d = 0; d < o->dims; d++)
    if (!plan_axis(c, input, weight, o, d, &job.shape.axis[2 - o->dims + d])) return NULL;
  job.operand[o->transposed ? TC_OUTPUT : TC_IMAGE] = as_operand(c, input, o);
  job.operand[TC_FILTER] = as_operand(c, weight, o);
  tc_tensor *y = convolve(c, job);
  tc_ints added = {0};
  if (input->ndim == o->dims + 1) added.at[added.count++] = 0;
  if (o->dims == 1) added.at[added.count++] = 2;
  if (!added.count) return y;
  /* On a GPU the next layer wants the channels where they are. */
  y = tc_squeeze(c, y, &added);
  return input->device == TC_CPU ? tc_contiguous(c, y) : y;
}
