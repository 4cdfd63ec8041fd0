/* Checks a convolution and works out its shape. It, its transpose and their gradients are one kind of job. */
#include "ops/spatial/convolution.h"

#include "backend/compute.h"
#include "backend/conv/convolution.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/linalg/matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/dimension_views.h"
#include "ops/shape/views.h"
#include "ops/spatial/windows.h"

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
  if (!tc_check_spatial(c, input, dims, true)) return false;
  if (weight->ndim != dims + 2 || weight->numel == 0)
    return tc_fail(c, "the weight must have %d dimensions and no size of 0, not the shape %s", dims + 2,
                   tc_shape_text(weight).s);
  if ((tc_is_float(weight->dtype) || input->dtype == TC_BOOL) && !tc_check_float(c, input)) return false;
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

/* In the dtype and the layout that the device convolves. The CPU's algorithms differ in layout, and each makes its own.
 */
static tc_tensor *as_operand(tc_call *c, tc_tensor *t, tc_dtype dtype) {
  if (!t || t->device == TC_CPU || t->numel == 0) return tc_cast(c, t, dtype);
  return converted(c, t, dtype, tc_gpu_convolves_channels_last(c, t->device, dtype));
}

/* A convolution that has been checked. The job lacks its axes and operands, and x has a batch. */
typedef struct plan {
  tc_conv_job job;
  tc_conv_axis axis[TC_MAX_SPATIAL];
  tc_tensor *x, *weight;
  tc_dtype dtype;
} plan;

static bool is_transposed(const plan *p) { return p->job.wanted == TC_IMAGE; }

static tc_tensor *convolve_planes(tc_call *c, const plan *p, tc_conv_axis down, tc_conv_axis across) {
  tc_conv_job job = p->job;
  job.shape.axis[0] = down;
  job.shape.axis[1] = across;
  job.operand[is_transposed(p) ? TC_OUTPUT : TC_IMAGE] = as_operand(c, p->x, p->dtype);
  job.operand[TC_FILTER] = as_operand(c, p->weight, p->dtype);
  return convolve(c, job);
}

/* A length is the width of an image of one row. */
static tc_tensor *convolve_lines(tc_call *c, plan p) {
  p.x = tc_unsqueeze(c, p.x, 2);
  p.weight = tc_unsqueeze(c, p.weight, 2);
  return tc_squeeze(c, convolve_planes(c, &p, tc_unit_axis(1), p.axis[0]), &(tc_ints){1, {2}});
}

static tc_tensor *with_bias(tc_call *c, tc_tensor *y, tc_tensor *bias) {
  if (!y || !bias) return y;
  return TC_APPLY(c, add, y, tc_reshape(c, bias, &(tc_ints){y->ndim - 1, {-1, 1, 1, 1}}));
}

/* The windows along the depth join the batch, and their taps join the channels. That takes a copy of the image for each
   tap, and gives products as deep as those of a convolution of volumes. The transpose sums such copies, so the CPU,
   which gains little from halves, keeps them in float32. */
static tc_tensor *convolve_volumes(tc_call *c, plan p) {
  const tc_conv_axis *depth = &p.axis[0];
  int64_t batch = p.job.shape.batch;
  tc_dtype dtype = p.dtype;
  if (p.x->device == TC_CPU) p.dtype = tc_compute_dtype(dtype);
  tc_tensor *x = tc_cast(c, tc_cast(c, p.x, dtype), p.dtype), *bias = tc_cast(c, p.job.bias, dtype);
  if (!is_transposed(&p))
    x = tc_flatten(c, tc_permute(c, tc_windows_of(c, x, 1, depth), &(tc_ints){6, {0, 3, 1, 2, 4, 5}}), 2, 3);
  else
    x = tc_transpose(c, x, 1, 2);
  p.x = tc_flatten(c, x, 0, 1);
  p.weight = tc_flatten(c, tc_cast(c, p.weight, dtype), 1, 2);
  if (c->failed) return NULL;
  p.job.shape.batch = p.x->shape[0];
  p.job.shape.channels *= depth->taps;
  p.job.bias = is_transposed(&p) ? NULL : bias;
  tc_tensor *y =
      tc_unflatten(c, convolve_planes(c, &p, p.axis[1], p.axis[2]), 0, &(tc_ints){2, {batch, depth->output}});
  if (!is_transposed(&p)) return tc_cast(c, tc_contiguous_copy(c, tc_transpose(c, y, 1, 2)), dtype);
  if (!y) return NULL;
  y = tc_unflatten(c, y, 2, &(tc_ints){2, {y->shape[2] / depth->taps, depth->taps}});
  y = tc_overlap_add(c, tc_permute(c, y, &(tc_ints){6, {0, 2, 3, 1, 4, 5}}), 1, depth);
  return tc_cast(c, with_bias(c, y, bias), dtype);
}

/* As a product of the filters and the windows, which wraps as other integer arithmetic does. */
static tc_tensor *convolve_integers(tc_call *c, const plan *p) {
  const tc_conv_shape *s = &p->job.shape;
  int dims = p->x->ndim - 2;
  tc_ints windows = {2 + 2 * dims, {s->batch, s->groups * s->channels}},
          output = {2 + dims, {s->batch, s->groups * s->filters}};
  for (int d = 0; d < dims; d++) {
    windows.at[2 + d] = p->axis[d].taps;
    windows.at[2 + dims + d] = output.at[2 + d] = p->axis[d].output;
  }
  int64_t depth = p->weight->numel / p->weight->shape[0], count = tc_count_elements(c, dims, output.at + 2);
  if (c->failed) return NULL;
  tc_tensor *filters = tc_reshape(c, p->weight, &(tc_ints){3, {s->groups, s->filters, depth}}), *y;
  if (is_transposed(p)) {
    y = tc_matmul(c, tc_mT(c, filters), tc_reshape(c, p->x, &(tc_ints){4, {s->batch, s->groups, s->filters, count}}));
    y = tc_overlap_add(c, tc_reshape(c, y, &windows), dims, p->axis);
  } else {
    y = tc_reshape(c, tc_windows_of(c, p->x, dims, p->axis), &(tc_ints){4, {s->batch, s->groups, depth, count}});
    y = tc_reshape(c, tc_matmul(c, filters, y), &output);
  }
  return tc_cast(c, with_bias(c, y, p->job.bias), p->dtype);
}

tc_tensor *tc_convolution(tc_call *c, tc_tensor *input, tc_tensor *weight, tc_tensor *bias, const tc_conv_options *o) {
  plan p = {.job = {.wanted = o->transposed ? TC_IMAGE : TC_OUTPUT, .bias = bias}, .weight = weight};
  if (!input || !weight || c->failed || !check_operands(c, input, weight, bias, o) ||
      !plan_channels(c, input, weight, bias, o, &p.job.shape))
    return NULL;
  for (int d = 0; d < o->dims; d++)
    if (!plan_axis(c, input, weight, o, d, &p.axis[d])) return NULL;
  p.dtype = dtype_of(input, o);
  if (!(p.x = tc_batched(c, input, o->dims))) return NULL;
  if (!tc_is_float(p.dtype)) return tc_batched_as(c, convolve_integers(c, &p), input);
  if (o->dims == 3) return tc_batched_as(c, convolve_volumes(c, p), input);
  tc_tensor *y =
      tc_batched_as(c, o->dims == 1 ? convolve_lines(c, p) : convolve_planes(c, &p, p.axis[0], p.axis[1]), input);
  /* On a GPU the next layer wants the channels where they are. */
  return input->ndim < 4 && input->device == TC_CPU ? tc_contiguous(c, y) : y;
}
