/* Sorting and searching. The order is stable, NaN is above every number, and the two zeros are equal.
   A dimension counts from 0, or from the end when negative. Results are contiguous. */
#pragma once

#include "core/tensor.h"

tc_tensor *tc_sort(tc_call *c, tc_tensor *t, int64_t dim, bool descending, tc_tensor **positions);
tc_tensor *tc_argsort(tc_call *c, tc_tensor *t, int64_t dim, bool descending);
tc_tensor *tc_topk(tc_call *c, tc_tensor *t, int64_t k, int64_t dim, bool largest, tc_tensor **positions);
/* `count` places of the ascending argsort along the last dimension, from place `first`. They must exist. */
tc_tensor *tc_select_ranks(tc_call *c, tc_tensor *t, int64_t first, int64_t count);

/* Where each value would go in the last dimension of `sorted`: before its equals, or with `right` after them.
   `sorter`, which may be NULL, holds the positions that put `sorted` in order. */
tc_tensor *tc_searchsorted(tc_call *c, tc_tensor *sorted, tc_tensor *values, bool right, tc_tensor *sorter);
