/* Grid sampling is linear in the image, and its derivative along an axis is sampling with other weights. So it, its
   transpose and their gradients of every order are one kind of job. */
#include "ops/spatial/grid_sample.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/join.h"
#include "ops/shape/views.h"
#include "ops/spatial/windows.h"

enum { SOURCE, GRID };

/* Offsets within one channel of one image stay below this. */
enum { MAX_PLANE = 1 << 30 };

/* By mode. The cubic is Keys' kernel with a = -0.75. */
static const struct {
  int taps;
  float curve[4][4];
} blends[] = {
    [TC_GRID_LINEAR] = {2, {{1, -1}, {0, 1}}},
    [TC_GRID_NEAREST] = {1, {{1}}},
    [TC_GRID_CUBIC] =
        {4, {{0, -0.75F, 1.5F, -0.75F}, {1, 0, -2.25F, 1.25F}, {0, 0.75F, 1.5F, -1.25F}, {0, 0, -0.75F, 0.75F}}},
};

static tc_gradient_fn sample_gradient;

static tc_tensor *run(tc_call *c, tc_grid_job job, tc_tensor *source, tc_tensor *grid) {
  int64_t shape[5] = {source->shape[0], source->shape[1]};
  for (int d = 0; d < job.dims; d++)
    shape[2 + d] = job.transposed ? job.axis[job.dims - 1 - d].size : grid->shape[1 + d];
  tc_tensor *result = (job.transposed ? tc_zeros : tc_empty)(c, source->ndim, shape, source->dtype, source->device);
  if (!result || result->numel == 0 || source->numel == 0) return result;
  if (job.transposed || tc_extent(source) > MAX_PLANE) source = tc_packed(c, source, source->dtype, source->device);
  if (grid->stride[0] == 0)
    grid = tc_alias_as(c, grid, grid->ndim - 1, grid->shape + 1, grid->stride + 1, grid->offset);
  grid = grid ? tc_packed(c, grid, grid->dtype, grid->device) : NULL;
  if (!source || !grid) return NULL;
  const tc_tensor *image = job.transposed ? result : source, *samples = job.transposed ? source : result;
  job.image = tc_data(image);
  job.samples = tc_data(samples);
  job.grid = tc_data(grid);
  job.points = samples->numel / job.batch / job.channels;
  job.batch_stride = image->stride[0];
  job.channel_stride = image->stride[1];
  job.grid_stride = grid->ndim == image->ndim ? job.points * job.dims : 0;
  for (int d = 0; d < job.dims; d++) job.axis[d].stride = (int32_t)image->stride[image->ndim - 1 - d];
  return tc_launch_grid_sample(c, image->device, &job) ? result : NULL;
}

/* The source is the image, or in the transpose the samples. The node's data is the job, without its tensors. */
static tc_tensor *sample(tc_call *c, tc_grid_job job, tc_tensor *source, tc_tensor *grid) {
  if (c->failed) return NULL;
  tc_scope scope = tc_scope_open(c);
  tc_tensor *result = tc_scope_close(c, scope, run(c, job, source, grid));
  tc_tensor *saved = tc_is_recorded(c, grid) ? source : NULL;
  return tc_record(c, result,
                   &(tc_recipe){sample_gradient, TC_INPUTS(source, grid), TC_SAVE(saved, grid), TC_DATA(job)});
}

/* The gradient of the grid's coordinate d, as {batch, ...}, where `weights` is that of the samples. */
static tc_tensor *slope_along(tc_call *c, tc_grid_job job, int d, tc_tensor *image, tc_tensor *grid,
                              tc_tensor *weights) {
  tc_grid_axis *a = &job.axis[d];
  job.transposed = false;
  a->order++;
  for (int k = 0; k < job.taps; k++)
    for (int power = 1; power <= 4; power++) a->curve[k][power - 1] = power < 4 ? (float)power * a->curve[k][power] : 0;
  tc_scope scope = tc_scope_open(c);
  tc_tensor *slopes = TC_APPLY(c, strong_mul, sample(c, job, image, grid), weights);
  tc_tensor *elements_per_unit = tc_float(c, (a->size - job.align_corners) / 2.0);
  return tc_scope_close(c, scope, TC_APPLY(c, mul, tc_sum(c, slopes, 1 << 1, false, TC_NO_DTYPE), elements_per_unit));
}

static tc_tensor *sample_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  tc_grid_job job = *(const tc_grid_job *)node->data;
  tc_tensor *grid = tc_saved_tensor(c, node, GRID);
  if (input == SOURCE) {
    job.transposed = !job.transposed;
    return sample(c, job, g[0], grid);
  }
  if (job.taps == 1) return tc_zeros_for(c, tc_input_slot(node, GRID));
  tc_tensor *source = tc_saved_tensor(c, node, SOURCE), *slopes[3];
  for (int d = 0; d < job.dims; d++)
    slopes[d] = slope_along(c, job, d, job.transposed ? g[0] : source, grid, job.transposed ? source : g[0]);
  return c->failed ? NULL : tc_stack(c, job.dims, slopes, -1);
}

static bool check_operands(tc_call *c, const tc_tensor *input, const tc_tensor *grid, tc_grid_mode mode) {
  if (!tc_check_spatial(c, input, input->ndim == 5 ? 3 : 2, false) || !tc_check_float(c, input)) return false;
  if (grid->ndim != input->ndim || grid->shape[0] != input->shape[0] || grid->shape[grid->ndim - 1] != grid->ndim - 2)
    return tc_fail(c, "an input of shape %s needs a grid of the shape {batch, %s, %d}, not %s", tc_shape_text(input).s,
                   tc_length_names(input->ndim - 2), input->ndim - 2, tc_shape_text(grid).s);
  if (mode == TC_GRID_CUBIC && input->ndim == 5)
    return tc_fail(c, "mode \"bicubic\" is for images, but the input has the shape %s", tc_shape_text(input).s);
  if (tc_count_elements(c, input->ndim - 2, input->shape + 2) > MAX_PLANE)
    return tc_fail(c, "a channel of the input of shape %s is too large: it may have %d elements",
                   tc_shape_text(input).s, MAX_PLANE);
  return !c->failed && tc_check_same_device(c, input->device, grid->device) &&
         (grid->dtype == tc_compute_dtype(input->dtype) || tc_check_same_dtype(c, input->dtype, grid->dtype));
}

tc_tensor *tc_grid_sample(tc_call *c, tc_tensor *input, tc_tensor *grid, tc_grid_mode mode, tc_grid_padding padding,
                          bool align_corners) {
  if (!input || !grid || !check_operands(c, input, grid, mode)) return NULL;
  tc_grid_job job = {.batch = input->shape[0],
                     .channels = input->shape[1],
                     .dims = input->ndim - 2,
                     .taps = blends[mode].taps,
                     .padding = (int32_t)padding,
                     .doubles = input->dtype == TC_FLOAT64,
                     .align_corners = align_corners};
  for (int d = 0; d < job.dims; d++) {
    job.axis[d].size = (int32_t)input->shape[input->ndim - 1 - d];
    memcpy(job.axis[d].curve, blends[mode].curve, sizeof job.axis[d].curve);
  }
  return tc_cast(c, sample(c, job, tc_widen(c, input), tc_widen(c, grid)), input->dtype);
}

/* The centres of `count` elements, on a scale from -1 to 1. */
static tc_tensor *centres(tc_call *c, int64_t count, bool align_corners, const tc_tensor *like) {
  double last = count == 1 ? 0 : align_corners ? 1 : 1 - 1 / (double)count;
  return tc_linspace(c, -last, last, count, like->dtype, like->device);
}

tc_tensor *tc_affine_grid(tc_call *c, tc_tensor *theta, const tc_ints *size, bool align_corners) {
  if (!theta || !tc_check_float(c, theta)) return NULL;
  int dims = size->count - 2;
  bool fits = dims == 2 || dims == 3;
  for (int d = 0; fits && d < dims; d++) fits = size->at[2 + d] > 0;
  if (!fits)
    return tc_fail(c,
                   "size must be {batch, channels, height, width} or {batch, channels, depth, height, width}, with "
                   "lengths from 1, not %s",
                   tc_sizes_text(size->count, size->at).s);
  int64_t wanted[] = {size->at[0], dims, dims + 1};
  if (!tc_has_shape(theta, 3, wanted))
    return tc_fail(c, "a size of %s needs a theta of the shape %s, not %s", tc_sizes_text(size->count, size->at).s,
                   tc_sizes_text(3, wanted).s, tc_shape_text(theta).s);
  /* The axes are added from the slowest on, so only the last sum has the size of the grid. */
  tc_tensor *matrix = tc_widen(c, theta), *grid = tc_unsqueeze(c, tc_select(c, matrix, 2, dims), 1);
  tc_ints shape = {dims + 2, {size->at[0]}};
  for (int d = 0; matrix && d < dims; d++) {
    int64_t length = shape.at[1 + d] = size->at[2 + d];
    tc_tensor *column = tc_unsqueeze(c, tc_select(c, matrix, 2, dims - 1 - d), 1);
    tc_tensor *steps = TC_APPLY(c, mul, column, tc_unsqueeze(c, centres(c, length, align_corners, matrix), 1));
    grid = tc_flatten(c, TC_APPLY(c, add, tc_unsqueeze(c, grid, 2), tc_unsqueeze(c, steps, 1)), 1, 2);
  }
  shape.at[dims + 1] = dims;
  return tc_cast(c, tc_contiguous(c, tc_reshape(c, grid, &shape)), theta->dtype);
}
