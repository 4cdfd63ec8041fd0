/* A strided view of a storage. Dimensions count from 0 in C, but positions stored in tensors count from 1. */
#ifndef TC_CORE_TENSOR_H
#define TC_CORE_TENSOR_H

#include "core/storage.h"
#include "core/text.h"

enum { TC_MAX_DIMS = 16 };
/* Sizes in bytes, and sums of a few of them, stay inside int64. */
#define TC_MAX_ELEMENTS (INT64_C(1) << 59)

/* A shape, or a list of dimensions. */
typedef struct tc_ints {
  int count;
  int64_t at[TC_MAX_DIMS];
} tc_ints;

/* The head of an autograd node: all that a tensor must know in order to let go of one. */
typedef struct tc_history {
  void (*forget)(tc_tensor *t);
} tc_history;

/* Strides and the offset count elements. Strides are never negative. */
struct tc_tensor {
  size_t references;
  tc_storage *storage;
  int64_t offset, numel;
  tc_dtype dtype;
  tc_device device;
  int ndim;
  bool is_number; /* a Lua number or boolean, which counts for little in promotion */
  bool untracked; /* a view made while gradients were off */
  bool frozen;    /* a leaf whose requires_grad was switched off; it keeps its node for graphs made before */
  bool saved;     /* the alias that a graph keeps of a tensor that it saved */

  tc_history *history; /* the node that takes this tensor's gradient; see autograd/graph.h */
  int output;          /* which of that node's outputs this is */
  uint32_t rewrites;   /* how often a write has changed `history`; in a view, the base's count when it last looked */
  tc_tensor *grad;
  tc_tensor *base;       /* of a view; never a view itself */
  uint32_t views;        /* how many of the references are those of its views */
  uint16_t tied_handles; /* at least so many of its handles keep the proxy of `history` alive: see autograd/graph.h */
  bool tied;             /* they all do, and there is no other way to that node through this tensor */

  tc_tensor *next, **link; /* its place in the list of a movable storage; `link` is NULL when it has none */

  int64_t shape[TC_MAX_DIMS], stride[TC_MAX_DIMS];
};

static inline tc_tensor *tc_retain(tc_tensor *t) {
  t->references++;
  return t;
}

void tc_destroy(tc_tensor *t);
static inline void tc_release(tc_tensor *t) {
  if (t && --t->references == 0) tc_destroy(t);
}

/* Makes a view a tensor in its own right. */
static inline void tc_drop_base(tc_tensor *t) {
  if (!t->base) return;
  t->base->views--;
  tc_release(t->base);
  t->base = NULL;
  t->untracked = false;
}

/* The address of the first element, on the tensor's device. Waits as tc_storage_data does. */
static inline char *tc_data(const tc_tensor *t) {
  char *data = tc_storage_data(t->storage);
  return data ? data + (size_t)t->offset * tc_dtype_size(t->dtype) : NULL;
}

/* A contiguous tensor whose elements are not set. Refuses a shape that is negative or too large. */
tc_tensor *tc_empty(tc_call *c, int ndim, const int64_t *shape, tc_dtype dtype, tc_device device);
/* The same with the shape of `like`, and its order of strides, which is hidden if that of `like` is. */
tc_tensor *tc_empty_like(tc_call *c, const tc_tensor *like, tc_dtype dtype, tc_device device);
/* The same, for a `like` that is not empty, with memory from that source (see tc_storage_from). */
tc_tensor *tc_empty_from(tc_call *c, const tc_tensor *like, tc_dtype dtype, tc_device device, tc_allocate *source);
/* Takes over a reference to a storage, which may be NULL after a failure. The caller keeps the geometry inside it. */
tc_tensor *tc_tensor_over(tc_call *c, tc_storage *storage, tc_dtype dtype, int ndim, const int64_t *shape,
                          const int64_t *stride);
/* A tensor whose storage has no bytes: contiguous, or with the order of strides of `like` unless that is NULL. */
tc_tensor *tc_unallocated(tc_call *c, int ndim, const int64_t *shape, const tc_tensor *like, tc_dtype dtype,
                          tc_device device);
/* Bytes that last until the enclosing scope closes. */
void *tc_workspace(tc_call *c, tc_device device, size_t bytes);
/* A 0-d tensor on the CPU that stands for a Lua number or boolean. */
tc_tensor *tc_number(tc_call *c, tc_scalar value);

/* The same elements, with no autograd history and no base. */
tc_tensor *tc_alias(tc_call *c, const tc_tensor *t);
/* The same, under another geometry, which the caller keeps inside the storage. */
tc_tensor *tc_alias_as(tc_call *c, const tc_tensor *t, int ndim, const int64_t *shape, const int64_t *stride,
                       int64_t offset);

/* The product of the sizes; fails, with -1, when one is negative or the product is too large. */
int64_t tc_count_elements(tc_call *c, int ndim, const int64_t *shape);

static inline tc_text tc_shape_text(const tc_tensor *t) { return tc_sizes_text(t->ndim, t->shape); }

#endif
