/* Makes and destroys tensors, and holds those of a call. */
#include "core/tensor.h"

#include "core/hidden_layout.h"
#include "core/layout.h"
#include "core/small_allocator.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(tc_tensor) <= TC_SMALL_STEP, "a header is one small block");

/* A chain of gradients is followed by the loop; a base has no base, so the recursion is shallow. */
void tc_destroy(tc_tensor *t) {
  do {
    tc_tensor *grad = t->grad;
    if (t->history) t->history->forget(t);
    if (t->link) tc_leave_list(t);
    tc_storage_release(t->storage);
    tc_drop_base(t);
    tc_small_free(t, sizeof *t, 0);
    t = grad;
  } while (t && --t->references == 0);
}

static bool grow(tc_call *c) {
  bool first = c->held == c->first_held;
  tc_tensor **held = tc_realloc(c, first ? NULL : c->held, 2 * c->held_capacity * sizeof(tc_tensor *));
  if (!held) return false;
  if (first) memcpy(held, c->first_held, sizeof c->first_held);
  c->held = held;
  c->held_capacity *= 2;
  return true;
}

tc_tensor *tc_hold_more(tc_call *c, tc_tensor *t) {
  if (grow(c)) return tc_hold(c, t);
  tc_release(t);
  return NULL;
}

tc_tensor *tc_scope_close(tc_call *c, tc_scope scope, tc_tensor *keep) {
  if (c->held_count == scope) return keep;
  if (keep) tc_retain(keep);
  while (c->held_count > scope) tc_release(c->held[--c->held_count]);
  return keep ? tc_hold(c, keep) : NULL;
}

void tc_call_end(tc_call *c) {
  tc_report_waits(c);
  while (c->held_count) tc_release(c->held[--c->held_count]);
  if (c->held != c->first_held) free(c->held);
}

/* Takes over a reference to the storage. The geometry is left to the caller. */
static inline tc_tensor *new_header(tc_call *c, tc_storage *storage, tc_dtype dtype) {
  tc_tensor *t = tc_small_new(c, sizeof *t, 0);
  if (!t) {
    tc_storage_release(storage);
    return NULL;
  }
  t->references = 1;
  t->storage = storage;
  t->offset = 0;
  t->dtype = dtype;
  t->device = storage->device;
  t->is_number = t->untracked = t->frozen = t->saved = t->tied = false;
  t->history = NULL;
  t->output = 0;
  t->rewrites = t->views = t->tied_handles = 0;
  t->grad = t->base = NULL;
  t->link = NULL;
  if (storage->channels) tc_join_list(t);
  return tc_hold(c, t);
}

inline int64_t tc_count_elements(tc_call *c, int ndim, const int64_t *shape) {
  int64_t span = 1; /* with sizes of 0 left out, because strides must fit as well */
  bool empty = false;
  for (int d = 0; d < ndim; d++) {
    empty |= shape[d] == 0;
    if (shape[d] < 0) {
      tc_fail(c, "shape %s has a negative size", tc_sizes_text(ndim, shape).s);
      return -1;
    }
    if (shape[d] && (__builtin_mul_overflow(span, shape[d], &span) || span > TC_MAX_ELEMENTS)) {
      tc_fail(c, "shape %s is too large for any memory", tc_sizes_text(ndim, shape).s);
      return -1;
    }
  }
  return empty ? 0 : span;
}

static inline tc_tensor *contiguous_on(tc_call *c, tc_storage *storage, int ndim, const int64_t *shape, int64_t numel,
                                       tc_dtype dtype) {
  tc_tensor *t = storage ? new_header(c, storage, dtype) : NULL;
  if (!t) return NULL;
  t->numel = numel;
  t->ndim = ndim;
  int64_t stride = 1;
  for (int d = ndim - 1; d >= 0; d--) {
    t->shape[d] = shape[d];
    t->stride[d] = stride;
    if (shape[d]) stride *= shape[d];
  }
  return t;
}

tc_tensor *tc_empty(tc_call *c, int ndim, const int64_t *shape, tc_dtype dtype, tc_device device) {
  int64_t numel = tc_count_elements(c, ndim, shape);
  if (numel < 0) return NULL;
  return contiguous_on(c, tc_storage_new(c, device, (size_t)numel * tc_dtype_size(dtype)), ndim, shape, numel, dtype);
}

static inline tc_tensor *ordered_like(tc_tensor *t, const tc_tensor *like) {
  if (!t || t->ndim < 2 || (tc_is_contiguous(like) && !like->storage->hidden) || tc_is_expanded(like)) return t;
  if (like->storage->hidden && tc_is_complex(t->dtype)) return t;
  int order[TC_MAX_DIMS];
  tc_stride_order(like, order);
  int64_t stride = 1;
  for (int i = 0; i < t->ndim; i++) {
    t->stride[order[i]] = stride;
    stride *= t->shape[order[i]];
  }
  tc_make_movable_like(t, like);
  return t;
}

tc_tensor *tc_empty_like(tc_call *c, const tc_tensor *like, tc_dtype dtype, tc_device device) {
  return ordered_like(tc_empty(c, like->ndim, like->shape, dtype, device), like);
}

tc_tensor *tc_empty_from(tc_call *c, const tc_tensor *like, tc_dtype dtype, tc_device device, tc_allocate *source) {
  tc_storage *storage = tc_storage_from(c, device, (size_t)like->numel * tc_dtype_size(dtype), source);
  return ordered_like(contiguous_on(c, storage, like->ndim, like->shape, like->numel, dtype), like);
}

tc_tensor *tc_unallocated(tc_call *c, int ndim, const int64_t *shape, const tc_tensor *like, tc_dtype dtype,
                          tc_device device) {
  int64_t numel = tc_count_elements(c, ndim, shape);
  if (numel < 0) return NULL;
  tc_tensor *t = contiguous_on(c, tc_storage_from(c, device, 0, NULL), ndim, shape, numel, dtype);
  return like ? ordered_like(t, like) : t;
}

void *tc_workspace(tc_call *c, tc_device device, size_t bytes) {
  int64_t size = bytes == 0 ? 1 : bytes > INT64_MAX ? INT64_MAX : (int64_t)bytes;
  tc_tensor *t = tc_empty(c, 1, &size, TC_UINT8, device);
  return t ? tc_data(t) : NULL;
}

tc_tensor *tc_number(tc_call *c, tc_scalar value) {
  static const tc_dtype dtypes[] = {TC_BOOL, TC_INT64, TC_FLOAT64, TC_COMPLEX128};
  tc_tensor *t = tc_empty(c, 0, NULL, dtypes[value.kind], TC_CPU);
  if (!t) return NULL;
  t->is_number = true;
  tc_scalar_store(t->storage->data, t->dtype, value);
  return t;
}

tc_tensor *tc_tensor_over(tc_call *c, tc_storage *storage, tc_dtype dtype, int ndim, const int64_t *shape,
                          const int64_t *stride) {
  tc_tensor *t = storage ? new_header(c, storage, dtype) : NULL;
  if (!t) return NULL;
  t->ndim = ndim;
  t->numel = 1;
  for (int d = 0; d < ndim; d++) {
    t->shape[d] = shape[d];
    t->stride[d] = stride[d];
    t->numel *= shape[d];
  }
  return t;
}

tc_tensor *tc_alias_as(tc_call *c, const tc_tensor *t, int ndim, const int64_t *shape, const int64_t *stride,
                       int64_t offset) {
  t->storage->references++;
  tc_tensor *alias = tc_tensor_over(c, t->storage, t->dtype, ndim, shape, stride);
  if (!alias) return NULL;
  /* An empty view could point past the end of the storage. */
  alias->offset = alias->numel ? offset : t->offset;
  return alias;
}

tc_tensor *tc_alias(tc_call *c, const tc_tensor *t) {
  tc_tensor *alias = t ? tc_alias_as(c, t, t->ndim, t->shape, t->stride, t->offset) : NULL;
  if (alias) alias->is_number = t->is_number;
  return alias;
}
