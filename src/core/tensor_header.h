/* What a tensor is: a strided view of a storage. Dimensions count from 0 in C, but positions stored in tensors count
   from 1. */
#pragma once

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

/* The first member of an autograd node: all that a tensor must know in order to let go of one. */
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

/* The address of the first element, on the tensor's device. Waits as tc_storage_data does. */
static inline char *tc_data(const tc_tensor *t) {
  char *data = tc_storage_data(t->storage);
  return data ? data + (size_t)t->offset * tc_dtype_size(t->dtype) : NULL;
}

static inline tc_text tc_shape_text(const tc_tensor *t) { return tc_sizes_text(t->ndim, t->shape); }
