/* Windows are a strided view of the padded input. Their transpose adds into the same view of zeros, in passes whose
   taps do not collide. */
#include "ops/spatial/windows.h"

#include "backend/compute.h"
#include "backend/conv/convolution.h"
#include "core/integers.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/factories.h"
#include "ops/grad/record.h"
#include "ops/shape/pad.h"
#include "ops/shape/views.h"

#include <inttypes.h>

bool tc_check_spatial(tc_call *c, const tc_tensor *input, int dims, bool batch_is_optional) {
  const char *lengths = tc_length_names(dims);
  if (input->ndim != dims + 2 && !batch_is_optional)
    return tc_fail(c, "the input must have the shape {batch, channels, %s}, not %s", lengths, tc_shape_text(input).s);
  if (input->ndim != dims + 2 && input->ndim != dims + 1)
    return tc_fail(c, "the input must have the shape {batch, channels, %s} or {channels, %s}, not %s", lengths, lengths,
                   tc_shape_text(input).s);
  for (int d = input->ndim - dims - 1; d < input->ndim; d++)
    if (input->shape[d] == 0)
      return tc_fail(c, "only the batch of the input can be empty, but its shape is %s", tc_shape_text(input).s);
  return true;
}

tc_tensor *tc_batched(tc_call *c, tc_tensor *input, int dims) {
  return input && input->ndim == dims + 1 ? tc_unsqueeze(c, input, 0) : input;
}

tc_tensor *tc_batched_as(tc_call *c, tc_tensor *result, const tc_tensor *input) {
  return result && result->ndim > input->ndim ? tc_squeeze(c, result, &(tc_ints){1, {0}}) : result;
}

int64_t tc_window_option(tc_call *c, const char *name, const tc_ints *list, int dims, int d, int64_t min,
                         int64_t otherwise) {
  const char *several = dims == 1 ? "" : dims == 2 ? " or two" : " or three";
  if (list->count ? list->count != 1 && list->count != dims : otherwise < min)
    tc_fail(c, "%s must be one integer%s, not %s", name, several, tc_sizes_text(list->count, list->at).s);
  int64_t value = list->count ? list->at[list->count > d ? d : 0] : otherwise;
  if (value < min || value > INT32_MAX)
    tc_fail(c, "%s must be from %" PRId64 " to %d, not %" PRId64, name, min, INT32_MAX, value);
  return value;
}

bool tc_plan_windows(tc_call *c, const tc_window_options *o, int d, int64_t length, bool tiles, tc_conv_axis *a) {
  *a = (tc_conv_axis){.image = length};
  a->taps = tc_window_option(c, "kernel_size", &o->kernel_size, o->dims, d, 1, 0);
  a->stride = tc_window_option(c, "stride", &o->stride, o->dims, d, 1, tiles ? a->taps : 1);
  a->padding = tc_window_option(c, "padding", &o->padding, o->dims, d, 0, 0);
  a->dilation = tc_window_option(c, "dilation", &o->dilation, o->dims, d, 1, 1);
  if (c->failed) return false;
  int64_t reach = (a->taps - 1) * a->dilation + 1, padded = length + 2 * a->padding;
  int64_t room = padded - reach + (o->ceil_mode ? a->stride - 1 : 0);
  if (room < 0)
    return tc_fail(c, "the kernel spans %" PRId64 ", but the image only %" PRId64 " with its padding", reach, padded);
  /* No window that ceil_mode adds starts past the image. */
  a->output = room / a->stride + (!o->ceil_mode || room / a->stride * a->stride < length + a->padding);
  return true;
}

typedef struct geometry {
  int dims;
  tc_conv_axis axis[TC_MAX_SPATIAL];
} geometry;

static geometry geometry_of(int dims, const tc_conv_axis *axes) {
  geometry g = {.dims = dims};
  memcpy(g.axis, axes, (size_t)dims * sizeof *axes);
  return g;
}

static int64_t padding_after(const tc_conv_axis *a) { return tc_int_max(tc_conv_overhang(a), 0); }

static tc_tensor *strided_windows(tc_call *c, const tc_tensor *padded, int dims, const tc_conv_axis *axes) {
  if (!padded) return NULL;
  int64_t shape[TC_MAX_DIMS], stride[TC_MAX_DIMS] = {0};
  for (int d = 0; d < padded->ndim; d++) {
    shape[d < 2 ? d : d + dims] = padded->shape[d];
    stride[d < 2 ? d : d + dims] = padded->stride[d];
  }
  for (int d = 0; d < dims; d++) {
    const tc_conv_axis *a = &axes[d];
    shape[2 + d] = a->taps;
    stride[2 + d] = padded->stride[2 + d] * (a->taps > 1 ? a->dilation : 1);
    shape[2 + dims + d] = a->output;
    stride[2 + dims + d] *= a->output > 1 ? a->stride : 1;
  }
  if (tc_count_elements(c, padded->ndim + dims, shape) < 0) return NULL;
  return tc_alias_as(c, padded, padded->ndim + dims, shape, stride, padded->offset);
}

static tc_tensor *windows_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  const geometry *w = node->data;
  return tc_overlap_add(c, g[0], w->dims, w->axis);
}

tc_tensor *tc_windows_of(tc_call *c, tc_tensor *x, int dims, const tc_conv_axis *axes) {
  if (!x) return NULL;
  int64_t amounts[2 * TC_MAX_DIMS] = {0}, total = 0;
  for (int d = 0; d < dims; d++) {
    int64_t *pair = &amounts[(int64_t)2 * (x->ndim - 3 - d)];
    total += pair[0] = axes[d].padding;
    total += pair[1] = padding_after(&axes[d]);
  }
  int64_t count = (int64_t)2 * (x->ndim - 2);
  tc_tensor *padded = total ? tc_pad(c, tc_alias(c, x), count, amounts, TC_PAD_CONSTANT, tc_integer(0)) : x;
  geometry w = geometry_of(dims, axes);
  return tc_record(c, strided_windows(c, padded, dims, axes), &(tc_recipe){windows_gradient, TC_INPUTS(x), TC_DATA(w)});
}

/* Both have the shape of the windows, and the taps of the axes before d collide nowhere. */
static bool add_in_passes(tc_call *c, tc_tensor *to, tc_tensor *from, const geometry *w, int d) {
  if (c->failed) return false;
  if (d == w->dims) return tc_map(c, tc_program_forward(TC_OP_add), to->dtype, (tc_tensor *[]){to, to, from}, NULL);
  const tc_conv_axis *a = &w->axis[d];
  int64_t at_once = a->output == 1 ? a->taps : (a->stride - 1) / a->dilation + 1;
  for (int64_t tap = 0; !c->failed && tap < a->taps; tap += at_once) {
    int64_t count = tc_int_min(at_once, a->taps - tap);
    tc_scope scope = tc_scope_open(c);
    add_in_passes(c, tc_narrow(c, to, 2 + d, tap, count), tc_narrow(c, from, 2 + d, tap, count), w, d + 1);
    tc_scope_close(c, scope, NULL);
  }
  return !c->failed;
}

static tc_tensor *overlap_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  const geometry *w = node->data;
  return tc_contiguous_copy(c, tc_windows_of(c, g[0], w->dims, w->axis));
}

tc_tensor *tc_overlap_add(tc_call *c, tc_tensor *windows, int dims, const tc_conv_axis *axes) {
  if (!windows) return NULL;
  geometry w = geometry_of(dims, axes);
  int64_t shape[TC_MAX_DIMS];
  for (int d = 0; d < windows->ndim - dims; d++) shape[d] = windows->shape[d < 2 ? d : d + dims];
  for (int d = 0; d < dims; d++) shape[2 + d] = axes[d].padding + axes[d].image + padding_after(&axes[d]);
  tc_scope scope = tc_scope_open(c);
  tc_tensor *sums = tc_zeros(c, windows->ndim - dims, shape, tc_compute_dtype(windows->dtype), windows->device);
  if (windows->numel) add_in_passes(c, strided_windows(c, sums, dims, axes), tc_alias(c, windows), &w, 0);
  if (c->failed) return NULL;
  tc_tensor *image = sums;
  for (int d = 0; d < dims; d++) image = tc_narrow(c, image, 2 + d, axes[d].padding, axes[d].image);
  if (!image) return NULL;
  bool is_whole = image->numel && image->numel == sums->numel && sums->dtype == windows->dtype;
  image = is_whole ? sums : tc_copy_of(c, image, windows->dtype, windows->device, TC_LOGICAL_ORDER);
  return tc_scope_close(c, scope, tc_record(c, image, &(tc_recipe){overlap_gradient, TC_INPUTS(windows), TC_DATA(w)}));
}

tc_tensor *tc_image_to_columns(tc_call *c, tc_tensor *input, const tc_window_options *o) {
  tc_conv_axis axes[2];
  if (!input || !tc_check_spatial(c, input, 2, true)) return NULL;
  for (int d = 0; d < 2; d++)
    if (!tc_plan_windows(c, o, d, input->shape[input->ndim - 2 + d], false, &axes[d])) return NULL;
  tc_tensor *columns = tc_contiguous_copy(c, tc_windows_of(c, tc_batched(c, input, 2), 2, axes));
  return tc_flatten(c, tc_flatten(c, columns, 4, 5), input->ndim - 3, 3);
}

tc_tensor *tc_columns_to_image(tc_call *c, tc_tensor *input, const tc_ints *size, const tc_window_options *o) {
  if (!input) return NULL;
  tc_conv_axis axes[2];
  for (int d = 0; d < 2; d++)
    if (!tc_plan_windows(c, o, d, tc_window_option(c, "output_size", size, 2, d, 1, 0), false, &axes[d])) return NULL;
  int64_t taps = axes[0].taps * axes[1].taps;
  int64_t windows = tc_count_elements(c, 2, (int64_t[]){axes[0].output, axes[1].output});
  int rows = input->ndim - 2;
  if ((rows != 0 && rows != 1) || taps < 1 || input->shape[rows] % taps != 0 || input->shape[rows + 1] != windows)
    return tc_fail(c,
                   "the input must have the shape {batch, channels * %" PRId64 ", %" PRId64
                   "}, or that with no batch, for a column for each window; not %s",
                   taps, windows, tc_shape_text(input).s);
  tc_ints shape = {6,
                   {rows ? input->shape[0] : 1, input->shape[rows] / taps, axes[0].taps, axes[1].taps, axes[0].output,
                    axes[1].output}};
  tc_tensor *image = tc_overlap_add(c, tc_reshape(c, input, &shape), 2, axes);
  return rows ? image : tc_squeeze(c, image, &(tc_ints){1, {0}});
}
