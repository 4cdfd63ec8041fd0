/* Tensors that share their input's elements. Dimensions count from 0, or from the end when negative. */
#pragma once

#include "autograd/graph.h"

/* One size may be -1. tc_reshape copies where tc_view fails. */
tc_tensor *tc_view(tc_call *c, tc_tensor *t, const tc_ints *shape);
tc_tensor *tc_reshape(tc_call *c, tc_tensor *t, const tc_ints *shape);
tc_tensor *tc_flatten(tc_call *c, tc_tensor *t, int64_t first, int64_t last);
/* The shapes that those give. */
bool tc_infer_shape(tc_call *c, const tc_tensor *t, const tc_ints *asked, tc_ints *shape);
bool tc_flattened_shape(tc_call *c, const tc_tensor *t, int64_t first, int64_t last, tc_ints *shape);
/* With NULL, every dimension of size 1. */
tc_tensor *tc_squeeze(tc_call *c, tc_tensor *t, const tc_ints *dims);
tc_tensor *tc_unsqueeze(tc_call *c, tc_tensor *t, int64_t dim);

tc_tensor *tc_permute(tc_call *c, tc_tensor *t, const tc_ints *dims);
tc_tensor *tc_transpose(tc_call *c, tc_tensor *t, int64_t a, int64_t b);
tc_tensor *tc_reverse_dims(tc_call *c, tc_tensor *t);

/* A size of -1 keeps the dimension's. */
tc_tensor *tc_expand(tc_call *c, tc_tensor *t, const tc_ints *asked);

/* Evenly spaced elements along each dimension, counted from 0 and in range. */
typedef struct tc_box {
  int dropped; /* one bit for each dimension, of length 1, that the view leaves out */
  struct {
    int64_t start, length, step;
  } dim[TC_MAX_DIMS];
} tc_box;

void tc_whole_box(tc_box *box, const tc_tensor *t);
tc_tensor *tc_slice(tc_call *c, tc_tensor *t, const tc_box *box);
/* NULL unless the node is that of a slice. */
const tc_box *tc_box_of(const tc_node *node);

/* `start` and `index` count from 0, or from the end when negative. */
tc_tensor *tc_narrow(tc_call *c, tc_tensor *t, int64_t dim, int64_t start, int64_t length);
tc_tensor *tc_select(tc_call *c, tc_tensor *t, int64_t dim, int64_t index);
/* Such an index along a dimension, counted from 0; fails, with -1, when it is out of range. */
int64_t tc_wrap_index(tc_call *c, const tc_tensor *t, int dim, int64_t index);

/* The gradient of a view that repeats no element and whose view_of always succeeds: zeros, with g in its place. */
tc_gradient_fn tc_view_gradient;

/* That dimension of t, counted from 0. Fails with -1, as tc_wrap_dim does, and for a 0-d tensor too. */
int tc_existing_dim(tc_call *c, const tc_tensor *t, int64_t dim);
/* Fails when a result would have too many dimensions. */
bool tc_check_ndim(tc_call *c, int ndim);
