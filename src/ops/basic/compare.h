/* Questions about a tensor's values. Those that give a bool wait for a GPU, and give false after a failure too. */
#pragma once

#include "core/tensor.h"

/* The same shape and values, on any devices. */
bool tc_equal(tc_call *c, tc_tensor *a, tc_tensor *b);

tc_tensor *tc_isclose(tc_call *c, tc_tensor *a, tc_tensor *b, double rtol, double atol, bool equal_nan);

/* Whether the one element of t is other than zero. */
bool tc_truth(tc_call *c, const tc_tensor *t);

/* Of a tensor that is not empty. Both are NaN if any element is. */
bool tc_find_bounds(tc_call *c, tc_tensor *t, tc_scalar *min, tc_scalar *max);

/* Fails, showing a value at fault, unless every element is from `low` to `high`. */
bool tc_check_within(tc_call *c, tc_tensor *t, const char *name, int low, int high);
