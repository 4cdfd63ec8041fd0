/* movedim, unflatten, unfold, meshgrid and as_strided. */
#include "ops/shape/dimension_views.h"

#include "backend/compute.h"
#include "core/integers.h"
#include "core/layout.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/index/advanced_indexing.h"
#include "ops/shape/views.h"

#include <inttypes.h>

tc_tensor *tc_movedim(tc_call *c, tc_tensor *t, const tc_ints *source, const tc_ints *destination) {
  if (!t) return NULL;
  if (source->count != destination->count)
    return tc_fail(c, "source has %d dimensions, but destination has %d", source->count, destination->count);
  int moved = tc_wrap_dims(c, source, t->ndim), taken = tc_wrap_dims(c, destination, t->ndim);
  if (moved < 0 || taken < 0) return NULL;
  tc_ints order = {.count = t->ndim};
  for (int i = 0; i < source->count; i++) order.at[tc_wrap_dim(c, destination->at[i], t->ndim)] = source->at[i];
  for (int to = 0, from = 0; to < t->ndim; to++) {
    if (taken >> to & 1) continue;
    while (moved >> from & 1) from++;
    order.at[to] = from++;
  }
  return tc_permute(c, t, &order);
}

tc_tensor *tc_unflatten(tc_call *c, tc_tensor *t, int64_t dim, const tc_ints *sizes) {
  if (!t) return NULL;
  if (t->ndim == 0) return tc_fail(c, "a 0-d tensor has no dimensions");
  if (sizes->count == 0) return tc_fail(c, "needs at least one size");
  int d = tc_wrap_dim(c, dim, t->ndim);
  if (d < 0 || !tc_check_ndim(c, t->ndim - 1 + sizes->count)) return NULL;
  /* A stand-in for the dimension alone settles a -1, which an empty tensor's count of elements would not. */
  const tc_tensor *divided = tc_view(c, tc_alias_as(c, t, 1, &t->shape[d], (int64_t[]){0}, t->offset), sizes);
  if (!divided) return NULL;
  tc_ints shape = {0};
  for (int i = 0; i < t->ndim; i++)
    for (int k = 0; k < (i == d ? sizes->count : 1); k++)
      shape.at[shape.count++] = i == d ? divided->shape[k] : t->shape[i];
  return tc_view(c, t, &shape);
}

typedef struct windows {
  int dim;
  int64_t size, step;
} windows;

enum { MOST_PASSES = 16 };

/* The first `step` elements of every window do not overlap, nor do the next, so each such part is added in one pass. */
static tc_tensor *sum_in_passes(tc_call *c, const windows *w, const tc_slot *slot, tc_tensor *g) {
  tc_tensor *sums = tc_zeros(c, slot->ndim, slot->shape, tc_compute_dtype(g->dtype), g->device);
  tc_tensor *all = tc_unfold(c, sums, w->dim, w->size, w->step);
  for (int64_t start = 0; all && start < w->size; start += w->step) {
    int64_t length = tc_int_min(w->step, w->size - start);
    tc_tensor *to = tc_narrow(c, all, -1, start, length), *from = tc_narrow(c, g, -1, start, length);
    if (c->failed || !(start ? TC_APPLY_(c, add, to, from) != NULL : tc_copy_elements(c, to, from))) return NULL;
  }
  return all ? sums : NULL;
}

/* Each element gets the sum over the windows that have it. */
static tc_tensor *unfold_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  const windows *w = node->data;
  if (g[0]->device == TC_CPU && !c->grad_enabled && w->size / w->step <= MOST_PASSES)
    return sum_in_passes(c, w, tc_input_slot(node, input), g[0]);
  tc_tensor *sums = tc_zeros_for(c, tc_input_slot(node, input)), *by_dim[TC_MAX_DIMS] = {0};
  if (!sums || g[0]->numel == 0) return sums;
  by_dim[w->dim] = tc_unfold(c, tc_positions(c, sums->shape[w->dim], sums->device), 0, w->size, w->step);
  tc_tensor *values = tc_movedim(c, g[0], &(tc_ints){1, {-1}}, &(tc_ints){1, {w->dim + 1}});
  return by_dim[w->dim] ? tc_put_(c, sums, by_dim, values, true) : NULL;
}

tc_tensor *tc_unfold(tc_call *c, tc_tensor *t, int64_t dim, int64_t size, int64_t step) {
  int d = t && tc_check_ndim(c, t->ndim + 1) ? tc_wrap_dim(c, dim, t->ndim) : -1;
  if (d < 0) return NULL;
  int64_t length = t->ndim ? t->shape[d] : 1;
  if (step < 1) return tc_fail(c, "the step must be at least 1, not %" PRId64, step);
  if (size < 0 || size > length)
    return tc_fail(c, "a window of %" PRId64 " does not fit dimension %d of shape %s", size, d + 1, tc_shape_text(t).s);
  if (t->ndim == 0) return tc_narrow(c, tc_unsqueeze(c, t, 0), 0, 0, size);
  tc_ints shape = tc_shape_of(t);
  int64_t stride[TC_MAX_DIMS];
  for (int i = 0; i < t->ndim; i++) stride[i] = t->stride[i];
  shape.at[d] = (length - size) / step + 1;
  shape.at[shape.count++] = size;
  stride[t->ndim] = t->stride[d];
  if (shape.at[d] > 1) stride[d] *= step;
  if (tc_count_elements(c, shape.count, shape.at) < 0) return NULL;
  windows w = {d, size, step};
  return tc_record(c, tc_new_view(c, t, shape.count, shape.at, stride, t->offset),
                   &(tc_recipe){.gradient = unfold_gradient, TC_INPUTS(t), TC_DATA(w)});
}

static int grid_dim(int i, int count, bool cartesian) { return cartesian && count > 1 && i < 2 ? 1 - i : i; }

bool tc_meshgrid(tc_call *c, int count, tc_tensor *const *vectors, bool cartesian, tc_tensor **grids) {
  if (count == 0 || c->failed) return tc_fail(c, "needs at least one tensor");
  if (!tc_check_ndim(c, count)) return false;
  tc_ints shape = {.count = count};
  for (int i = 0; i < count; i++) {
    const tc_tensor *t = vectors[i];
    if (t->ndim > 1) return tc_fail(c, "tensor %d must be a vector, not shape %s", i + 1, tc_shape_text(t).s);
    if (!tc_check_same_dtype(c, vectors[0]->dtype, t->dtype) || !tc_check_same_device(c, vectors[0]->device, t->device))
      return false;
    shape.at[grid_dim(i, count, cartesian)] = t->numel;
  }
  for (int i = 0; i < count; i++) {
    tc_ints slice = {.count = count};
    for (int d = 0; d < count; d++) slice.at[d] = d == grid_dim(i, count, cartesian) ? shape.at[d] : 1;
    grids[i] = tc_expand(c, tc_view(c, vectors[i], &slice), &shape);
  }
  return !c->failed;
}

tc_tensor *tc_as_strided(tc_call *c, tc_tensor *flat, const tc_ints *shape, const tc_ints *strides, int64_t offset) {
  int64_t count = flat ? tc_count_elements(c, shape->count, shape->at) : -1;
  if (count < 0) return NULL;
  if (strides->count != shape->count)
    return tc_fail(c, "size has %d entries, but stride has %d", shape->count, strides->count);
  bool fits = offset >= flat->offset && offset - flat->offset < flat->numel;
  tc_window w = {.shape = *shape, .offset = fits && count ? offset - flat->offset : 0};
  int64_t room = flat->numel - 1 - w.offset;
  for (int d = 0; d < shape->count; d++) {
    if (strides->at[d] < 0) return tc_fail(c, "a stride must not be negative, but is %" PRId64, strides->at[d]);
    w.stride[d] = tc_int_min(strides->at[d], count ? flat->numel : 0);
    fits = fits && (shape->at[d] < 2 || w.stride[d] <= room / (shape->at[d] - 1));
    if (fits) room -= w.stride[d] * (shape->at[d] - 1);
  }
  if (fits || count == 0) return tc_window_view(c, flat, &w);
  return tc_fail(c,
                 "size %s with stride %s at offset %" PRId64 " reaches outside the input's %" PRId64
                 " elements, which start at offset %" PRId64,
                 tc_sizes_text(shape->count, shape->at).s, tc_sizes_text(strides->count, strides->at).s, offset,
                 flat->numel, flat->offset);
}
