/* Max pooling is a job of the backend, and average pooling is a resampling filter. */
#include "ops/nn/pool.h"

#include "backend/compute.h"
#include "backend/conv/convolution.h"
#include "backend/jobs/pool.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/index/gather.h"
#include "ops/nn/convolution.h"
#include "ops/nn/resample.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/views.h"
#include "portable/pool.h"

#include <inttypes.h>

static bool check_images(tc_call *c, const tc_tensor *input) {
  if (input->ndim != 3 && input->ndim != 4)
    return tc_fail(
        c, "the input must have the shape {batch, channels, height, width} or {channels, height, width}, not %s",
        tc_shape_text(input).s);
  return tc_check_planes(c, input, input->ndim - 3) && tc_check_float(c, input);
}

static bool plan_axis(tc_call *c, const tc_tensor *input, const tc_pool_options *o, int d, tc_conv_axis *a) {
  a->image = input->shape[input->ndim - 2 + d];
  a->taps = tc_window_option(c, "kernel_size", &o->kernel_size, 2, d, 1, 0);
  a->stride = tc_window_option(c, "stride", &o->stride, 2, d, 1, a->taps);
  a->padding = tc_window_option(c, "padding", &o->padding, 2, d, 0, 0);
  a->dilation = tc_window_option(c, "dilation", &o->dilation, 2, d, 1, 1);
  if (c->failed) return false;
  if (a->padding > a->taps / 2)
    return tc_fail(c, "padding must be at most half the kernel_size of %" PRId64 ", not %" PRId64, a->taps, a->padding);
  int64_t reach = (a->taps - 1) * a->dilation + 1, padded = a->image + 2 * a->padding;
  int64_t room = padded - reach + (o->ceil_mode ? a->stride - 1 : 0);
  if (room < 0)
    return tc_fail(c, "the kernel spans %" PRId64 ", but the input of shape %s only %" PRId64 " with its padding",
                   reach, tc_shape_text(input).s, padded);
  /* No window starts past the image. */
  a->output = room / a->stride + (room / a->stride * a->stride < a->image + a->padding);
  tc_range first = tc_pool_window(a, 0);
  return first.first < first.end || tc_fail(c, "a dilation of %" PRId64 " steps over all of the input of shape %s",
                                            a->dilation, tc_shape_text(input).s);
}

static tc_tensor *batched(tc_call *c, tc_tensor *input) { return input->ndim == 3 ? tc_unsqueeze(c, input, 0) : input; }

static tc_tensor *batched_as(tc_call *c, tc_tensor *y, const tc_tensor *input) {
  return input->ndim == 3 ? tc_squeeze(c, y, &(tc_ints){1, {0}}) : y;
}

typedef struct windows {
  tc_conv_axis axis[2];
  tc_image_layout layout;
} windows;

static bool run(tc_call *c, const windows *w, tc_tensor *image, tc_tensor *output, tc_tensor *positions,
                bool backward) {
  if (c->failed) return false;
  tc_pool_job job = {.image = image,
                     .output = output,
                     .positions = positions,
                     .down = w->axis[0],
                     .across = w->axis[1],
                     .channels_last = w->layout != TC_CHANNELS_FIRST,
                     .backward = backward};
  tc_scope scope = tc_scope_open(c);
  bool done = image->numel == 0 || tc_launch_pool(c, image->device, &job);
  tc_scope_close(c, scope, NULL);
  return done;
}

static tc_tensor *unpool_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  tc_tensor *positions = tc_saved_tensor(c, node, 0);
  if (!positions) return NULL;
  tc_ints shape = tc_shape_of(positions);
  return tc_reshape(c, tc_gather(c, tc_flatten(c, g[0], 2, 3), 2, tc_flatten(c, positions, 2, 3)), &shape);
}

static tc_tensor *max_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  const windows *w = node->data;
  tc_tensor *positions = tc_saved_tensor(c, node, 0);
  tc_tensor *image = tc_empty_images(c, tc_input_slot(node, input)->shape, g[0], w->layout);
  if (!run(c, w, image, g[0], positions, true)) return NULL;
  return tc_record(c, image, &(tc_recipe){unpool_gradient, TC_INPUTS(g[0]), TC_SAVE(positions)});
}

/* Only the positions are saved, in 32 bits. */
tc_tensor *tc_max_pool(tc_call *c, tc_tensor *input, const tc_pool_options *o, tc_tensor **positions) {
  windows w;
  if (!input || !check_images(c, input) || !plan_axis(c, input, o, 0, &w.axis[0]) ||
      !plan_axis(c, input, o, 1, &w.axis[1]))
    return NULL;
  if (w.axis[0].image * w.axis[1].image > INT32_MAX)
    return tc_fail(c, "a plane of the input of shape %s is too large: it may have %d elements", tc_shape_text(input).s,
                   INT32_MAX);
  tc_tensor *x = batched(c, input);
  if (!x) return NULL;
  w.layout = tc_nearest_layout(x);
  int64_t shape[] = {x->shape[0], x->shape[1], w.axis[0].output, w.axis[1].output};
  tc_tensor *y = tc_empty_images(c, shape, x, w.layout);
  tc_tensor *at = y && (positions || tc_is_recorded(c, x)) ? tc_empty_like(c, y, TC_INT32, x->device) : NULL;
  if (!run(c, &w, x, y, at, false)) return NULL;
  if (positions) *positions = batched_as(c, tc_cast(c, at, TC_INT64), input);
  y = tc_record(c, y, &(tc_recipe){max_gradient, TC_INPUTS(x), TC_SAVE(at), TC_DATA(w)});
  return batched_as(c, y, input);
}

tc_tensor *tc_avg_pool(tc_call *c, tc_tensor *input, const tc_pool_options *o, bool counts_padding, int64_t divisor) {
  if (!input || !check_images(c, input)) return NULL;
  tc_filter filters[2];
  for (int d = 0; d < 2; d++) {
    tc_conv_axis axis;
    if (!plan_axis(c, input, o, d, &axis)) return NULL;
    filters[d] = tc_window_filter(&axis, !divisor ? 0 : d ? 1 / (double)divisor : 1, counts_padding);
  }
  return batched_as(c, tc_resample(c, batched(c, input), TC_WINDOW_MEAN, filters, input->dtype), input);
}

static tc_tensor *plane_means(tc_call *c, tc_tensor *x);

static tc_tensor *shares_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)node, (void)input;
  return plane_means(c, g[0]);
}

static tc_tensor *plane_mean_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  const int64_t *shape = tc_input_slot(node, input)->shape;
  tc_tensor *shares = tc_empty_images(c, shape, g[0], *(const tc_image_layout *)node->data);
  tc_tensor *operands[] = {shares, g[0], tc_int(c, shape[2] * shape[3])};
  if (c->failed || !tc_map(c, tc_program_forward(TC_OP_div), tc_compute_dtype(g[0]->dtype), operands, NULL))
    return NULL;
  return tc_record(c, shares, &(tc_recipe){shares_gradient, TC_INPUTS(g[0])});
}

/* A reduction, whose gradient has the layout of its input. */
static tc_tensor *plane_means(tc_call *c, tc_tensor *x) {
  if (!x) return NULL;
  tc_image_layout layout = tc_nearest_layout(x);
  tc_tensor *y = tc_mean(c, tc_alias(c, x), 1 << 2 | 1 << 3, true, TC_NO_DTYPE);
  return tc_record(c, y, &(tc_recipe){plane_mean_gradient, TC_INPUTS(x), TC_DATA(layout)});
}

tc_tensor *tc_adaptive_avg_pool(tc_call *c, tc_tensor *input, const tc_ints *size) {
  if (!input || !check_images(c, input)) return NULL;
  tc_filter filters[2];
  for (int d = 0; d < 2; d++) {
    int64_t output = tc_window_option(c, "output_size", size, 2, d, 1, 0);
    if (c->failed) return NULL;
    filters[d] = tc_resizing_filter(TC_AREA, input->shape[input->ndim - 2 + d], output, 0, false);
  }
  bool whole = filters[0].axis.output == 1 && filters[1].axis.output == 1;
  tc_tensor *x = batched(c, input);
  return batched_as(c, whole ? plane_means(c, x) : tc_resample(c, x, TC_AREA, filters, input->dtype), input);
}
