/* Reading and writing by positions along one dimension, which counts from 0, or from the end when negative.
   Positions are integers of any dtype, and may be on the CPU whatever the tensor's device. */
#pragma once

#include "backend/backend.h"

/* `index` has as many dimensions as t, and a position for each element that moves. */
tc_tensor *tc_gather(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index);
/* `source` is a number, or a tensor of t's dtype that is at least as large as `index`. */
tc_tensor *tc_scatter(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index, tc_tensor *source, bool in_place);
tc_tensor *tc_scatter_add(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index, tc_tensor *source, bool in_place);
/* Checks a scatter, and gives what it would move, in the shape of the index. That becomes int64, on t's device. */
tc_tensor *tc_scattered_part(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor **index, tc_tensor *source);
/* A copy of t with such a part reduced into it, as tc_index_job allows. Nothing is recorded. */
tc_tensor *tc_scatter_reducing(tc_call *c, tc_reducer reducer, tc_tensor *t, int dim, tc_tensor *index,
                               tc_tensor *source);
/* A gather in which t and `index` broadcast along the other dimensions. */
tc_tensor *tc_take_along_dim(tc_call *c, tc_tensor *t, tc_tensor *index, int64_t dim);

/* `index` is a vector, with a position for each slice that moves. `alpha` may be NULL. */
tc_tensor *tc_index_select(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index);
tc_tensor *tc_index_copy(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index, tc_tensor *source, bool in_place);
tc_tensor *tc_index_add(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index, tc_tensor *source, tc_tensor *alpha,
                        bool in_place);
tc_tensor *tc_index_fill(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index, tc_tensor *value, bool in_place);

/* An int64 tensor with a last dimension of `classes`, which has a 1 at each label. With -1, the largest label says how
   many there are, and a GPU is waited for. */
tc_tensor *tc_one_hot(tc_call *c, tc_tensor *labels, int64_t classes);
