/* Which values occur, and how often. A result whose length depends on the values waits for a GPU. */
#pragma once

#include "core/tensor.h"

/* The distinct elements in order, or with a `dim` the distinct slices along it. Each NaN is distinct. The first of
   equals gets the gradient. `inverse` and `counts` are NULL when they are not wanted. */
tc_tensor *tc_unique(tc_call *c, tc_tensor *t, const int64_t *dim, tc_tensor **inverse, tc_tensor **counts);

/* The same for the first of each run of equals, in the order in which they come. */
tc_tensor *tc_unique_consecutive(tc_call *c, tc_tensor *t, const int64_t *dim, tc_tensor **inverse, tc_tensor **counts);
/* Whether each element equals one of the tests. Either may be a number. */
tc_tensor *tc_isin(tc_call *c, tc_tensor *elements, tc_tensor *tests);
/* Element k counts the label k, or sums its weights if those are not NULL. */
tc_tensor *tc_bincount(tc_call *c, tc_tensor *labels, tc_tensor *weights, int64_t min_length);

/* Counts in equal bins from `low` to `high`, or over all the elements when those two are equal. */
tc_tensor *tc_histc(tc_call *c, tc_tensor *t, int64_t bins, double low, double high);
/* The edges of equal bins over `range`, which is two numbers, or with NULL over all the values. */
tc_tensor *tc_even_edges(tc_call *c, tc_tensor *values, int64_t bins, const double *range);
/* A bin has its lower edge, and the last bin both. `weights` may be NULL. */
tc_tensor *tc_histogram(tc_call *c, tc_tensor *values, tc_tensor *edges, tc_tensor *weights, bool density);
