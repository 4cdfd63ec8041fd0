/* Contiguity, overlap, broadcasting and the strides of a view. */
#include "core/layout.h"

#include <inttypes.h>

tc_ints tc_shape_of(const tc_tensor *t) {
  tc_ints shape = {.count = t->ndim};
  for (int d = 0; d < t->ndim; d++) shape.at[d] = t->shape[d];
  return shape;
}

bool tc_is_contiguous(const tc_tensor *t) {
  int64_t stride = 1;
  for (int d = t->ndim - 1; d >= 0; d--) {
    if (t->shape[d] != 1 && t->stride[d] != stride) return t->numel == 0;
    stride *= t->shape[d];
  }
  return true;
}

bool tc_is_dense(const tc_tensor *t) {
  return tc_is_contiguous(t) || (tc_extent(t) == t->numel && !tc_overlaps_itself(t));
}

bool tc_has_channels_last(const tc_tensor *t) {
  static const int order[] = {1, 3, 2, 0};
  int64_t stride = 1;
  for (int i = 0; i < 4; i++) {
    if (t->shape[order[i]] != 1 && t->stride[order[i]] != stride) return false;
    stride *= t->shape[order[i]];
  }
  return true;
}

bool tc_is_expanded(const tc_tensor *t) {
  for (int d = 0; d < t->ndim; d++)
    if (t->stride[d] == 0 && t->shape[d] > 1) return t->numel > 0;
  return false;
}

void tc_stride_order(const tc_tensor *t, int *order) {
  for (int i = 0; i < t->ndim; i++) {
    int d = t->ndim - 1 - i, at = i;
    for (; at > 0 && t->stride[order[at - 1]] > t->stride[d]; at--) order[at] = order[at - 1];
    order[at] = d;
  }
}

int64_t tc_extent(const tc_tensor *t) {
  if (t->numel == 0) return 0;
  int64_t extent = 1;
  for (int d = 0; d < t->ndim; d++) extent += (t->shape[d] - 1) * t->stride[d];
  return extent;
}

bool tc_overlaps_itself(const tc_tensor *t) {
  if (tc_is_contiguous(t)) return false;
  int order[TC_MAX_DIMS];
  tc_stride_order(t, order);
  int64_t extent = 1;
  for (int i = 0; i < t->ndim; i++) {
    int d = order[i];
    if (t->shape[d] > 1 && t->stride[d] < extent) return true;
    extent += (t->shape[d] - 1) * t->stride[d];
  }
  return false;
}

static uintptr_t end_of(const tc_tensor *t) {
  return (uintptr_t)tc_data(t) + (size_t)tc_extent(t) * tc_dtype_size(t->dtype);
}

bool tc_may_overlap(const tc_tensor *a, const tc_tensor *b) {
  return a->device == b->device && (uintptr_t)tc_data(a) < end_of(b) && (uintptr_t)tc_data(b) < end_of(a);
}

bool tc_same_strides(const tc_tensor *a, const tc_tensor *b) {
  for (int d = 0; d < a->ndim; d++)
    if (a->shape[d] > 1 && a->stride[d] != b->stride[d]) return false;
  return true;
}

bool tc_same_layout(const tc_tensor *a, const tc_tensor *b) {
  return a->dtype == b->dtype && tc_same_shape(a, b) && tc_same_strides(a, b);
}

bool tc_same_elements(const tc_tensor *a, const tc_tensor *b) {
  return a->device == b->device && tc_same_layout(a, b) && tc_data(a) == tc_data(b);
}

bool tc_broadcast_with(tc_ints *shape, int ndim, const int64_t *other) {
  tc_ints wide = {.count = ndim > shape->count ? ndim : shape->count};
  for (int back = 1; back <= wide.count; back++) {
    int64_t a = back <= shape->count ? shape->at[shape->count - back] : 1, b = back <= ndim ? other[ndim - back] : 1;
    if (a != b && a != 1 && b != 1) return false;
    wide.at[wide.count - back] = a == 1 ? b : a;
  }
  *shape = wide;
  return true;
}

bool tc_broadcasts_to(const tc_tensor *t, int ndim, const int64_t *shape) {
  if (t->ndim > ndim) return false;
  for (int d = 0; d < t->ndim; d++)
    if (t->shape[d] != 1 && t->shape[d] != shape[d + ndim - t->ndim]) return false;
  return true;
}

/* From the innermost dimension out, new dimensions are cut from runs of old ones that are evenly spaced in memory. */
bool tc_view_strides(const tc_tensor *t, const tc_ints *shape, int64_t *stride) {
  int old = t->numel ? t->ndim - 1 : -1;
  int64_t left = 1, step = 1; /* of the current run: how many elements are not yet given out, and how far apart */
  for (int d = shape->count - 1; d >= 0; d--) {
    int64_t size = shape->at[d] ? shape->at[d] : 1;
    for (; old >= 0 && left % size != 0; old--) {
      if (t->shape[old] == 1) continue;
      if (left == 1) step = t->stride[old];
      if (t->stride[old] != step * left) return false;
      left *= t->shape[old];
    }
    stride[d] = step;
    step *= size;
    left /= size;
  }
  return true;
}

int tc_wrap_dim(tc_call *c, int64_t dim, int ndim) {
  int count = ndim ? ndim : 1;
  if (dim >= -count && dim < count) return (int)(dim < 0 ? dim + count : dim);
  tc_fail(c, "dimension %" PRId64 " is out of range (expected 1 to %d, or -%d to -1)", dim < 0 ? dim : dim + 1, count,
          count);
  return -1;
}

int tc_wrap_dims(tc_call *c, const tc_ints *dims, int ndim) {
  int mask = 0;
  for (int i = 0; i < dims->count; i++) {
    int d = tc_wrap_dim(c, dims->at[i], ndim);
    if (d < 0) return -1;
    if (mask >> d & 1) {
      tc_fail(c, "dimension %d is given twice", d + 1);
      return -1;
    }
    mask |= 1 << d;
  }
  return mask;
}
