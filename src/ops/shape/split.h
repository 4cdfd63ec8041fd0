/* One tensor as several views. They share one node, so that a backward pass through all of them is linear. */
#pragma once

#include "core/tensor.h"

/* The array lasts until the enclosing scope closes. It is NULL after a failure. */
typedef struct tc_tensor_list {
  int count;
  tc_tensor **at;
} tc_tensor_list;

/* The last piece may be shorter. */
tc_tensor_list tc_split(tc_call *c, tc_tensor *t, int64_t length, int64_t dim);
tc_tensor_list tc_split_by_sizes(tc_call *c, tc_tensor *t, int64_t count, const int64_t *sizes, int64_t dim);
/* At most that many pieces. */
tc_tensor_list tc_chunk(tc_call *c, tc_tensor *t, int64_t chunks, int64_t dim);
tc_tensor_list tc_unbind(tc_call *c, tc_tensor *t, int64_t dim);
/* Exactly that many pieces, of which the first are longer by one if they must be. */
tc_tensor_list tc_split_evenly(tc_call *c, tc_tensor *t, int64_t count, int64_t dim);
/* count + 1 pieces. A cut says how many elements come before it, or if it is negative after it. */
tc_tensor_list tc_split_at(tc_call *c, tc_tensor *t, int64_t count, const int64_t *cuts, int64_t dim);
