/* Questions about shapes and strides. */
#pragma once

#include "core/tensor_header.h"

static inline bool tc_has_shape(const tc_tensor *t, int ndim, const int64_t *shape) {
  if (t->ndim != ndim) return false;
  for (int d = 0; d < ndim; d++)
    if (t->shape[d] != shape[d]) return false;
  return true;
}

static inline bool tc_same_shape(const tc_tensor *a, const tc_tensor *b) { return tc_has_shape(a, b->ndim, b->shape); }
/* Of two tensors of one shape. */
bool tc_same_strides(const tc_tensor *a, const tc_tensor *b);
/* One dtype, shape and strides. */
bool tc_same_layout(const tc_tensor *a, const tc_tensor *b);
tc_ints tc_shape_of(const tc_tensor *t);

bool tc_is_contiguous(const tc_tensor *t);
/* The same, with a quick answer for a vector, where it may say no of one with a single element. */
static inline bool tc_is_one_run(const tc_tensor *t) { return t->ndim == 1 ? t->stride[0] == 1 : tc_is_contiguous(t); }
/* Contiguous in some order of its dimensions. */
bool tc_is_dense(const tc_tensor *t);
/* Of a tensor with four dimensions: it is dense, with its second dimension innermost. */
bool tc_has_channels_last(const tc_tensor *t);
/* A stride of 0 repeats some element. */
bool tc_is_expanded(const tc_tensor *t);
/* The dimensions from the smallest stride to the largest; among equals, later dimensions first. */
void tc_stride_order(const tc_tensor *t, int *order);
/* The number of elements of storage from the first element to the last. */
int64_t tc_extent(const tc_tensor *t);

/* These two may say yes for elements that only interleave, but never say no wrongly. */
bool tc_overlaps_itself(const tc_tensor *t);
bool tc_may_overlap(const tc_tensor *a, const tc_tensor *b);
/* They have one storage, or two that a host program made over one buffer. */
static inline bool tc_share_memory(const tc_tensor *a, const tc_tensor *b) {
  return a->storage == b->storage || (a->storage->exposed && tc_may_overlap(a, b));
}
/* Each element of one is the element of the other in the same place. */
bool tc_same_elements(const tc_tensor *a, const tc_tensor *b);

/* Widens `shape` so that the other shape broadcasts to it too. False, with `shape` unchanged, when they do not fit. */
bool tc_broadcast_with(tc_ints *shape, int ndim, const int64_t *other);
bool tc_broadcasts_to(const tc_tensor *t, int ndim, const int64_t *shape);

/* The strides under which t's elements, in row-major order, have a new shape; false when there are none. */
bool tc_view_strides(const tc_tensor *t, const tc_ints *shape, int64_t *stride);

/* A dimension counted from 0, or from the end when negative, among `ndim` (a 0-d tensor counts as having one).
   Fails, with -1, when there is no such dimension. */
int tc_wrap_dim(tc_call *c, int64_t dim, int ndim);
/* The same for a list, as one bit for each dimension. A repeat fails too. */
int tc_wrap_dims(tc_call *c, const tc_ints *dims, int ndim);
