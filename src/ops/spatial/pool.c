/* The windows of pooling, and the kinds that are made of averages, which are a resampling filter. */
#include "ops/spatial/pool.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/arithmetic.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/views.h"
#include "ops/spatial/resample.h"
#include "portable/pool.h"

#include <inttypes.h>

bool tc_plan_pooling(tc_call *c, const tc_tensor *input, const tc_window_options *o, tc_conv_axis *axes) {
  if (!tc_check_spatial(c, input, o->dims, true)) return false;
  for (int d = 0; d < o->dims; d++) {
    tc_conv_axis *a = &axes[d];
    if (!tc_plan_windows(c, o, d, input->shape[input->ndim - o->dims + d], true, a)) return false;
    if (a->padding > a->taps / 2)
      return tc_fail(c, "padding must be at most half the kernel_size of %" PRId64 ", not %" PRId64, a->taps,
                     a->padding);
    tc_range first = tc_pool_window(a, 0);
    if (first.first >= first.end)
      return tc_fail(c, "a dilation of %" PRId64 " steps over all of the input of shape %s", a->dilation,
                     tc_shape_text(input).s);
  }
  return true;
}

bool tc_plan_adaptive_pooling(tc_call *c, const tc_tensor *input, const tc_ints *size, tc_conv_axis *axes) {
  int dims = size->count;
  if (!tc_check_spatial(c, input, dims, true)) return false;
  for (int d = 0; d < dims; d++) {
    int64_t length = input->shape[input->ndim - dims + d];
    tc_ints asked = {1, {size->at[d] == TC_SAME_LENGTH ? length : size->at[d]}};
    axes[d] = (tc_conv_axis){.image = length, .output = tc_window_option(c, "output_size", &asked, 1, 0, 1, 0)};
  }
  return !c->failed;
}

tc_tensor *tc_avg_pool(tc_call *c, tc_tensor *input, const tc_window_options *o, bool counts_padding, int64_t divisor) {
  tc_conv_axis axes[TC_MAX_SPATIAL];
  tc_filter filters[TC_MAX_SPATIAL];
  if (!input || !tc_plan_pooling(c, input, o, axes) || !tc_check_float(c, input)) return NULL;
  for (int d = 0; d < o->dims; d++)
    filters[d] = tc_window_filter(&axes[d], !divisor ? 0 : d == o->dims - 1 ? 1 / (double)divisor : 1, counts_padding);
  return tc_batched_as(c, tc_resample(c, tc_batched(c, input, o->dims), TC_WINDOW_MEAN, filters, input->dtype), input);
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
  tc_conv_axis axes[TC_MAX_SPATIAL];
  tc_filter filters[TC_MAX_SPATIAL];
  if (!input || !tc_plan_adaptive_pooling(c, input, size, axes) || !tc_check_float(c, input)) return NULL;
  int dims = size->count;
  bool whole = true;
  for (int d = 0; d < dims; d++) {
    filters[d] = tc_resizing_filter(TC_AREA, axes[d].image, axes[d].output, 0, false);
    whole &= axes[d].output == 1;
  }
  tc_tensor *x = tc_batched(c, input, dims);
  if (!whole) return tc_batched_as(c, tc_resample(c, x, TC_AREA, filters, input->dtype), input);
  if (dims == 2) return tc_batched_as(c, plane_means(c, x), input);
  return tc_mean(c, input, ((1 << dims) - 1) << (input->ndim - dims), true, TC_NO_DTYPE);
}

/* As in PyTorch, a window that ceil_mode cuts short is scaled up to a whole one, and a sum of 0 has no gradient.
   High powers of ordinary numbers would leave float32's range. */
tc_tensor *tc_lp_pool(tc_call *c, tc_tensor *input, double p, const tc_window_options *o) {
  tc_conv_axis axes[TC_MAX_SPATIAL];
  if (!input || !tc_plan_pooling(c, input, o, axes) || !tc_check_float(c, input)) return NULL;
  if (p == 0 || !(p > -INFINITY))
    return tc_fail(c, "norm_type must be a number other than 0, not %s", tc_scalar_text(tc_real(p)).s);
  if (isinf(p)) return tc_max_pool(c, TC_APPLY(c, abs, input), o, NULL);
  double taps = 1;
  for (int d = 0; d < o->dims; d++) taps *= (double)axes[d].taps;
  tc_tensor *x = fabs(p) > 2 ? tc_cast(c, input, TC_FLOAT64) : tc_widen(c, input);
  tc_tensor *means = tc_avg_pool(c, tc_pow(c, x, tc_float(c, p), false), o, true, 0);
  tc_tensor *sums = TC_APPLY(c, dropout, means, TC_APPLY(c, ne, means, tc_int(c, 0)), tc_float(c, taps));
  return tc_cast(c, tc_pow(c, sums, tc_float(c, 1 / p), false), input->dtype);
}

tc_tensor *tc_local_response_norm(tc_call *c, tc_tensor *input, int64_t size, double alpha, double beta, double k) {
  if (!input || !tc_check_float(c, input)) return NULL;
  if (input->ndim < 3)
    return tc_fail(c, "the input must have the shape {batch, channels, length, ...}, not %s", tc_shape_text(input).s);
  tc_conv_axis channels = tc_unit_axis(input->shape[1]);
  channels.taps = tc_window_option(c, "size", &(tc_ints){1, {size}}, 1, 0, 1, 0);
  channels.padding = channels.taps / 2;
  if (c->failed) return NULL;
  if (input->numel == 0) return tc_clone(c, input);
  tc_ints shape = tc_shape_of(input);
  tc_filter filter = tc_window_filter(&channels, 1, true);
  tc_tensor *x = tc_widen(c, input), *squares = tc_unsqueeze(c, tc_flatten(c, TC_APPLY(c, square, x), 2, -1), 1);
  tc_tensor *sums =
      tc_reshape(c, tc_resample_rows(c, squares, TC_WINDOW_MEAN, &filter, tc_compute_dtype(input->dtype)), &shape);
  tc_tensor *base = TC_APPLY(c, add_product, tc_float(c, k), sums, tc_float(c, alpha / (double)size));
  return tc_cast(c, TC_APPLY(c, mul, x, tc_pow(c, base, tc_float(c, -beta), false)), input->dtype);
}
