/* Max pooling of planes is a job of the backend. A length is a plane of one row, a volume is pooled by planes and then
   along its depth, and adaptive windows are first made equal. */
#include "ops/spatial/pool.h"

#include "backend/compute.h"
#include "backend/jobs/pool.h"
#include "core/integers.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/index/advanced_indexing.h"
#include "ops/index/gather.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/pad.h"
#include "ops/shape/views.h"
#include "ops/spatial/resample.h"

#include <inttypes.h>

enum { FEW_TAPS = 4 };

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

/* The node's data is the first dimension that the positions run through. */
static tc_tensor *unpool_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  tc_tensor *positions = tc_saved_tensor(c, node, 0);
  if (!positions) return NULL;
  tc_ints shape = tc_shape_of(positions);
  int first = *(const int *)node->data;
  return tc_reshape(c, tc_gather(c, tc_flatten(c, g[0], first, -1), first, tc_flatten(c, positions, first, -1)),
                    &shape);
}

static tc_tensor *max_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  const windows *w = node->data;
  tc_tensor *positions = tc_saved_tensor(c, node, 0);
  tc_tensor *image = tc_empty_images(c, tc_input_slot(node, input)->shape, g[0], w->layout);
  if (!run(c, w, image, g[0], positions, true)) return NULL;
  return tc_record(c, image, &(tc_recipe){unpool_gradient, TC_INPUTS(g[0]), TC_SAVE(positions), TC_DATA((int){2})});
}

static bool check_plane(tc_call *c, const tc_tensor *x, int dims) {
  return tc_count_elements(c, dims, x->shape + x->ndim - dims) <= INT32_MAX ||
         tc_fail(c, "a plane of the input of shape %s is too large: it may have %d elements", tc_shape_text(x).s,
                 INT32_MAX);
}

/* Only the positions are saved, in 32 bits. */
static tc_tensor *pool_planes(tc_call *c, tc_tensor *x, tc_conv_axis down, tc_conv_axis across, tc_tensor **positions) {
  if (!x || !check_plane(c, x, 2)) return NULL;
  windows w = {{down, across}, tc_nearest_layout(x)};
  int64_t shape[] = {x->shape[0], x->shape[1], down.output, across.output};
  tc_tensor *y = tc_empty_images(c, shape, x, w.layout);
  tc_tensor *at = y && (positions || tc_is_recorded(c, x)) ? tc_empty_like(c, y, TC_INT32, x->device) : NULL;
  if (!run(c, &w, x, y, at, false)) return NULL;
  if (positions) *positions = tc_cast(c, at, TC_INT64);
  return tc_record(c, y, &(tc_recipe){max_gradient, TC_INPUTS(x), TC_SAVE(at), TC_DATA(w)});
}

/* The planes come first, so that the first of equals in row-major order wins. */
static tc_tensor *pool_volumes(tc_call *c, tc_tensor *x, const tc_conv_axis *a, tc_tensor **positions) {
  tc_tensor *in_plane = NULL, *in_stack = NULL;
  tc_ints stack = {4, {x->shape[0], x->shape[1], a[0].image, a[1].output * a[2].output}};
  tc_tensor *y = pool_planes(c, tc_flatten(c, x, 1, 2), a[1], a[2], positions ? &in_plane : NULL);
  y = pool_planes(c, tc_reshape(c, y, &stack), a[0], tc_unit_axis(stack.at[3]), positions ? &in_stack : NULL);
  if (!y || !positions) return y;
  tc_scalar area = tc_integer(a[1].image * a[2].image), volume = tc_integer(a[0].image * area.integer);
  tc_tensor *before = tc_unsqueeze(c, tc_arange(c, tc_integer(0), volume, area, false, TC_INT64, x->device), 1);
  tc_tensor *in_volume = TC_APPLY(c, add, tc_reshape(c, in_plane, &stack), before);
  *positions = tc_gather(c, tc_flatten(c, in_volume, 2, 3), 2, tc_flatten(c, in_stack, 2, 3));
  return y;
}

/* Floats that equal the input. An int64 is checked, which waits for a GPU. */
static tc_tensor *as_floats(tc_call *c, tc_tensor *x) {
  if (!x || tc_is_float(x->dtype)) return x;
  if (tc_dtype_size(x->dtype) < sizeof(float)) return tc_cast(c, x, TC_FLOAT32);
  tc_tensor *y = tc_cast(c, x, TC_FLOAT64);
  if (x->dtype != TC_INT64 || x->numel == 0) return y;
  tc_scalar largest;
  tc_tensor *found = tc_extreme(c, TC_MAX, TC_APPLY(c, abs, y), TC_ALL_DIMS, false, true);
  if (!found || !tc_read_element(c, found, 0, &largest)) return NULL;
  return tc_scalar_real(largest) < 0x1p53 ? y : tc_fail(c, "integers must be below 2^53 in magnitude");
}

/* The CPU's job keeps track of positions, with a channel in each lane. A few taps along a line are quicker without. */
static tc_tensor *greatest_tap(tc_call *c, tc_tensor *x, tc_conv_axis a) {
  int64_t margins[] = {a.padding, tc_int_max(tc_conv_overhang(&a), 0)};
  if (margins[0] || margins[1]) x = tc_pad(c, x, 2, margins, TC_PAD_CONSTANT, tc_real(-INFINITY));
  a.image += margins[0] + margins[1];
  a.padding = 0;
  tc_tensor *taps = tc_windows_of(c, x, 1, &a);
  tc_tensor *y = TC_APPLY(c, maximum, tc_select(c, taps, 2, 0), tc_select(c, taps, 2, a.taps - 1));
  for (int64_t k = 1; k < a.taps - 1; k++) y = TC_APPLY_(c, maximum, y, tc_select(c, taps, 2, k));
  return tc_contiguous(c, y);
}

/* x has a batch. */
static tc_tensor *pool(tc_call *c, tc_tensor *x, const tc_conv_axis *a, tc_tensor **positions) {
  tc_tensor *floats = as_floats(c, x);
  if (!floats) return NULL;
  if (x->ndim == 3 && x->device == TC_CPU && a->taps <= FEW_TAPS && a->dilation == 1 && !positions &&
      !tc_is_recorded(c, x))
    return tc_cast(c, greatest_tap(c, floats, a[0]), x->dtype);
  if (x->ndim == 4) return tc_cast(c, pool_planes(c, floats, a[0], a[1], positions), x->dtype);
  tc_tensor *y = x->ndim == 5 ? pool_volumes(c, floats, a, positions)
                              : pool_planes(c, tc_unsqueeze(c, floats, 2), tc_unit_axis(1), a[0], positions);
  tc_ints shape = tc_shape_of(x);
  for (int d = 2; d < x->ndim; d++) shape.at[d] = a[d - 2].output;
  if (positions) *positions = tc_contiguous(c, tc_reshape(c, *positions, &shape));
  return tc_contiguous(c, tc_reshape(c, tc_cast(c, y, x->dtype), &shape));
}

tc_tensor *tc_max_pool(tc_call *c, tc_tensor *input, const tc_window_options *o, tc_tensor **positions) {
  tc_conv_axis axes[TC_MAX_SPATIAL];
  if (!input || !tc_plan_pooling(c, input, o, axes)) return NULL;
  tc_tensor *y = pool(c, tc_batched(c, input, o->dims), axes, positions);
  if (positions) *positions = tc_batched_as(c, *positions, input);
  return c->failed ? NULL : tc_batched_as(c, y, input);
}

/* The positions of each adaptive window in turn, with its last one repeated to make up the taps. */
static tc_tensor *equal_windows(tc_call *c, const tc_conv_axis *a, tc_device device) {
  tc_tensor *count = tc_int(c, a->output);
  tc_tensor *ends = TC_APPLY(c, mul, tc_unsqueeze(c, tc_positions(c, a->output, device), 1), tc_int(c, a->image));
  tc_tensor *before = TC_APPLY(c, floor_divide, TC_APPLY(c, sub, ends, tc_int(c, a->image)), count);
  tc_tensor *last = TC_APPLY(c, floor_divide, TC_APPLY(c, add, ends, tc_int(c, a->output - 1)), count);
  return tc_flatten(c, TC_APPLY(c, minimum, TC_APPLY(c, add, before, tc_positions(c, a->taps, device)), last), 0, 1);
}

/* x has a batch. Where windows differ, it is first copied so that they do not. */
static tc_tensor *pool_adaptively(tc_call *c, tc_tensor *x, int dims, tc_conv_axis *axes, tc_tensor **positions) {
  tc_tensor *origins = NULL; /* where each element of x was in the input */
  for (int d = 0; x && d < dims; d++) {
    tc_conv_axis *a = &axes[d];
    bool divides = a->image % a->output == 0;
    a->taps = a->stride = divides ? a->image / a->output : (a->image + 2 * a->output - 2) / a->output;
    a->dilation = 1;
    if (divides) continue;
    if (positions && !origins) {
      tc_ints plane = {.count = dims};
      memcpy(plane.at, x->shape + 2, (size_t)dims * sizeof *plane.at);
      origins = tc_view(c, tc_positions(c, tc_count_elements(c, dims, plane.at), x->device), &plane);
    }
    tc_tensor *picked = equal_windows(c, a, x->device);
    x = tc_index_select(c, x, 2 + d, picked);
    origins = tc_index_select(c, origins, d, picked);
    a->image = a->output * a->taps;
  }
  tc_tensor *y = c->failed ? NULL : pool(c, x, axes, positions);
  if (y && origins && *positions) *positions = tc_take(c, tc_flatten(c, origins, 0, -1), positions);
  return c->failed ? NULL : y;
}

tc_tensor *tc_adaptive_max_pool(tc_call *c, tc_tensor *input, const tc_ints *size, tc_tensor **positions) {
  tc_conv_axis axes[TC_MAX_SPATIAL];
  int dims = size->count;
  if (!input || !tc_plan_adaptive_pooling(c, input, size, axes) || !check_plane(c, input, dims)) return NULL;
  bool divides = true;
  for (int d = 0; d < dims; d++) divides &= axes[d].image % axes[d].output == 0;
  /* The gradient goes straight to the maxima, not back through the copies. */
  bool gathers = !divides && tc_is_recorded(c, input);
  tc_tensor *x = tc_batched(c, input, dims), *at = NULL;
  tc_tensor *y = pool_adaptively(c, gathers ? tc_alias(c, x) : x, dims, axes, positions || gathers ? &at : NULL);
  if (y && gathers) {
    tc_ints shape = tc_shape_of(y);
    tc_tensor *saved = tc_flatten(c, positions ? tc_clone(c, at) : at, 2, -1);
    y = tc_reshape(c, tc_gather(c, tc_flatten(c, x, 2, -1), 2, saved), &shape);
  }
  if (positions) *positions = tc_batched_as(c, at, input);
  return c->failed ? NULL : tc_batched_as(c, y, input);
}

/* The least length that pools to `pooled`, unless `size` asks for one within a stride of that. */
static int64_t unpooled_length(tc_call *c, const tc_window_options *o, int d, int64_t pooled, const tc_ints *size) {
  int64_t taps = tc_window_option(c, "kernel_size", &o->kernel_size, o->dims, d, 1, 0);
  int64_t stride = tc_window_option(c, "stride", &o->stride, o->dims, d, 1, taps);
  int64_t padding = tc_window_option(c, "padding", &o->padding, o->dims, d, 0, 0);
  int64_t span = c->failed ? -1 : tc_count_elements(c, 2, (int64_t[]){pooled - 1, stride});
  if (span < 0) return 0;
  int64_t least = span + taps - 2 * padding, length = size ? size->at[size->count - o->dims + d] : least;
  if (length <= least - stride || length >= least + stride)
    tc_fail(c, "output_size has %" PRId64 " where these windows allow %" PRId64 " to %" PRId64, length,
            least - stride + 1, least + stride - 1);
  if (length < 1) tc_fail(c, "a padding of %" PRId64 " leaves nothing of the result", padding);
  return length;
}

tc_tensor *tc_max_unpool(tc_call *c, tc_tensor *input, tc_tensor *positions, const tc_window_options *o,
                         const tc_ints *size) {
  if (!input || !positions || !tc_check_spatial(c, input, o->dims, true)) return NULL;
  if (!tc_same_shape(input, positions))
    return tc_fail(c, "indices must have the input's shape %s, not %s", tc_shape_text(input).s,
                   tc_shape_text(positions).s);
  if (size && (size->count < o->dims || size->count > o->dims + 2))
    return tc_fail(c, "output_size must have %d lengths, or be the result's shape, not %s", o->dims,
                   tc_sizes_text(size->count, size->at).s);
  tc_ints shape = tc_shape_of(input);
  int first = input->ndim - o->dims;
  for (int d = 0; d < o->dims; d++) shape.at[first + d] = unpooled_length(c, o, d, input->shape[first + d], size);
  tc_tensor *y = c->failed ? NULL : tc_zeros(c, shape.count, shape.at, input->dtype, input->device);
  tc_tensor *values = tc_flatten(c, tc_alias(c, input), first, -1);
  if (!tc_scatter(c, tc_flatten(c, y, first, -1), first, tc_flatten(c, positions, first, -1), values, true))
    return NULL;
  return tc_record(c, y, &(tc_recipe){unpool_gradient, TC_INPUTS(input), TC_SAVE(positions), TC_DATA(first)});
}
