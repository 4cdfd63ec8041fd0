/* Makes the filters of average pooling and interpolation, and applies them. */
#include "ops/spatial/resample.h"

#include "backend/backend.h"
#include "backend/jobs/pool.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/grad/record.h"
#include "ops/shape/views.h"
#include "ops/spatial/windows.h"

tc_image_layout tc_nearest_layout(const tc_tensor *t) {
  int across = t->shape[3] > 1 ? 3 : 2;
  bool last = t->shape[1] > 1 && t->shape[across] > 1 && t->stride[1] && t->stride[1] < t->stride[across];
  if (!last) return TC_CHANNELS_FIRST;
  /* PyTorch's result has its channels last only if the rows and the images are in their usual order too. */
  bool in_order =
      (t->shape[2] == 1 || t->stride[across] <= t->stride[2]) && (t->shape[0] == 1 || t->stride[across] < t->stride[0]);
  return in_order && !t->storage->hidden ? TC_CHANNELS_LAST : TC_CHANNELS_HIDDEN;
}

tc_filter tc_window_filter(const tc_conv_axis *axis, double weight, bool counts_padding) {
  return (tc_filter){.axis = *axis,
                     .origin = {-axis->padding, 0},
                     .step = {axis->stride, 0},
                     .reach = axis->taps - 1,
                     .scale = weight,
                     .scale32 = (float)weight,
                     .counts_padding = counts_padding};
}

/* A negative x that is nearly whole may round up to that. */
static tc_fixed to_fixed(double x) {
  double whole = floor(x), fraction = x - whole;
  return fraction < 1 ? (tc_fixed){(int64_t)whole, (uint64_t)ldexp(fraction, 64)} : (tc_fixed){(int64_t)whole + 1, 0};
}

static tc_fixed quotient_rounded_up(int64_t dividend, int64_t divisor) {
  __extension__ unsigned __int128 remainder = (uint64_t)(dividend % divisor);
  return (tc_fixed){dividend / divisor, (uint64_t)(((remainder << 64) + (uint64_t)divisor - 1) / (uint64_t)divisor)};
}

tc_filter tc_resizing_filter(tc_filter_rule rule, int64_t image, int64_t output, double step, bool align_corners) {
  /* A length that stays is left alone. In PyTorch, only plain bicubic then still heeds a factor. */
  bool is_identity = image == output && (rule != TC_CUBIC || step == 1);
  if (is_identity) step = 1;
  tc_filter f = {.axis = {.image = image, .output = output}, .step = to_fixed(step), .scale = step};
  if (rule == TC_AREA) {
    f.step = quotient_rounded_up(image, output);
    f.reach = f.step.whole;
  } else if (rule == TC_NEAREST_EXACT) {
    f.origin = to_fixed(step / 2);
  } else if (rule >= TC_LINEAR) {
    bool is_smooth = rule >= TC_SMOOTH_LINEAR;
    double width = is_smooth ? fmax(step, 1) : 1;
    f.origin = to_fixed(align_corners && !is_smooth ? 0 : step / 2 - 0.5);
    f.reach = (int64_t)ceil(rule == TC_LINEAR || rule == TC_SMOOTH_LINEAR ? width : 2 * width);
    f.scale = 1 / width;
  }
  f.scale32 = (float)f.scale;
  f.is_identity = is_identity;
  return f;
}

/* A job without its tensors. */
typedef struct mapping {
  tc_resample_job job;
  tc_image_layout layout;
} mapping;

static tc_gradient_fn resample_gradient;

/* A kernel adds the terms along an axis one by one, and in float32 the error would grow with their number. */
static bool has_long_sums(const tc_resample_job *job) {
  enum { MOST_FLOAT32_TERMS = 4096 };
  for (int d = 0; d < 2; d++) {
    const tc_filter *f = &job->filter[d];
    double uses = job->transposed ? (double)f->axis.output / (double)f->axis.image : 1;
    if (!f->is_identity && uses * ((double)f->reach + 1) > MOST_FLOAT32_TERMS) return true;
  }
  return false;
}

static tc_tensor *apply(tc_call *c, tc_tensor *x, mapping m, tc_dtype dtype) {
  tc_resample_job job = m.job;
  int64_t shape[] = {x->shape[0], x->shape[1], 0, 0};
  for (int d = 0; d < 2; d++) shape[2 + d] = job.transposed ? job.filter[d].axis.image : job.filter[d].axis.output;
  tc_scope scope = tc_scope_open(c);
  job.in = x;
  job.out = tc_new_images(c, shape, dtype, x->device, m.layout);
  if (job.out && job.filter[0].is_identity && job.filter[1].is_identity) return tc_copy_(c, job.out, x);
  if (job.out && tc_compute_dtype(dtype) == TC_FLOAT32 && has_long_sums(&job)) {
    tc_tensor *wide = tc_cast(c, x, TC_FLOAT64);
    return wide ? tc_copy_(c, job.out, apply(c, wide, m, TC_FLOAT64)) : NULL;
  }
  tc_tensor *y = job.out && (job.out->numel == 0 || tc_launch_resample(c, x->device, &job)) ? job.out : NULL;
  return tc_scope_close(c, scope, tc_record(c, y, &(tc_recipe){resample_gradient, TC_INPUTS(x), TC_DATA(m)}));
}

static tc_tensor *resample_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  mapping m = *(const mapping *)node->data;
  m.job.transposed = !m.job.transposed;
  return apply(c, g[0], m, tc_input_slot(node, input)->dtype);
}

/* A GPU resamples floats, so each pass over bytes is rounded apart, in the order of the CPU's. */
static tc_tensor *resample_bytes_as_floats(tc_call *c, tc_tensor *x, tc_filter_rule rule, const tc_filter *filters) {
  for (int d = 1; d >= 0 && x; d--) {
    tc_filter pass[] = {filters[0], filters[1]};
    pass[1 - d] = tc_resizing_filter(rule, x->shape[3 - d], x->shape[3 - d], 1, false);
    tc_tensor *sums = tc_resample(c, tc_cast(c, x, TC_FLOAT32), rule, pass, TC_FLOAT32);
    tc_tensor *raised = TC_APPLY(c, add, sums, tc_number(c, tc_real(0.5)));
    x = tc_cast(c, TC_APPLY(c, clamp, raised, tc_int(c, 0), tc_int(c, UINT8_MAX)), TC_UINT8);
  }
  return x;
}

static tc_tensor *resample_planes(tc_call *c, tc_tensor *images, tc_filter_rule rule, const tc_filter *down,
                                  const tc_filter *across, tc_dtype dtype) {
  if (!images || c->failed) return NULL;
  if (dtype == TC_UINT8 && images->device != TC_CPU)
    return resample_bytes_as_floats(c, images, rule, (tc_filter[]){*down, *across});
  tc_image_layout layout = tc_nearest_layout(images);
  tc_resample_job job = {.rule = rule, .filter = {*down, *across}, .channels_last = layout != TC_CHANNELS_FIRST};
  return apply(c, images, (mapping){job, layout}, dtype);
}

static tc_filter identity(tc_filter_rule rule, int64_t length) {
  if (rule != TC_WINDOW_MEAN) return tc_resizing_filter(rule, length, length, 1, false);
  tc_conv_axis axis = tc_unit_axis(length);
  tc_filter f = tc_window_filter(&axis, 1, false);
  f.is_identity = true;
  return f;
}

tc_tensor *tc_resample_rows(tc_call *c, tc_tensor *images, tc_filter_rule rule, const tc_filter *down, tc_dtype dtype) {
  if (!images) return NULL;
  tc_filter across = identity(rule, images->shape[3]);
  return resample_planes(c, images, rule, down, &across, dtype);
}

/* Along the depth alone, or else along the other two dimensions. */
static tc_tensor *resample_volumes(tc_call *c, tc_tensor *x, bool in_depth, tc_filter_rule rule, const tc_filter *f,
                                   tc_dtype dtype) {
  if (!x) return NULL;
  tc_ints shape = tc_shape_of(x);
  for (int d = 0; d < 3; d++)
    if ((d == 0) == in_depth) shape.at[2 + d] = f[d].axis.output;
  tc_tensor *y = in_depth ? tc_resample_rows(c, tc_flatten(c, x, 3, 4), rule, &f[0], dtype)
                          : resample_planes(c, tc_flatten(c, x, 1, 2), rule, &f[1], &f[2], dtype);
  return tc_reshape(c, y, &shape);
}

tc_tensor *tc_resample(tc_call *c, tc_tensor *x, tc_filter_rule rule, const tc_filter *f, tc_dtype dtype) {
  if (!x) return NULL;
  if (x->ndim == 4) return resample_planes(c, x, rule, &f[0], &f[1], dtype);
  if (x->ndim == 3) {
    tc_filter down = identity(rule, 1);
    return tc_squeeze(c, resample_planes(c, tc_unsqueeze(c, x, 2), rule, &down, &f[0], dtype), &(tc_ints){1, {2}});
  }
  if (f[0].is_identity) return resample_volumes(c, x, false, rule, f, dtype);
  /* The planes cost more, so they are done where there are fewer. */
  bool shrinks = f[0].axis.output < f[0].axis.image, copies = rule == TC_NEAREST || rule == TC_NEAREST_EXACT;
  x = resample_volumes(c, x, shrinks, rule, f, copies ? dtype : tc_compute_dtype(dtype));
  return resample_volumes(c, x, !shrinks, rule, f, dtype);
}
