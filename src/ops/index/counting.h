/* Which values occur, and how often. A result whose length depends on the values waits for a GPU. */
#pragma once

#include "core/tensor.h"

/* The distinct elements in order, or with a `dim` the distinct slices along it. Each NaN is distinct. The first of
   equals gets the gradient. `inverse` and `counts` are NULL when they are not wanted. */
tc_tensor *tc_unique(tc_call *c, tc_tensor *t, const int64_t *dim, tc_tensor **inverse, tc_tensor **counts);

/* Element k counts the label k, or sums its weights if those are not NULL. */
tc_tensor *tc_bincount(tc_call *c, tc_tensor *labels, tc_tensor *weights, int64_t min_length);

/* Counts in equal bins from `low` to `high`, or over all the elements when those two are equal. */
tc_tensor *tc_histc(tc_call *c, tc_tensor *t, int64_t bins, double low, double high);
