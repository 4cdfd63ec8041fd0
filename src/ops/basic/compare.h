/* Comparisons of whole tensors. They give false when they fail, too. */
#ifndef TC_OPS_BASIC_COMPARE_H
#define TC_OPS_BASIC_COMPARE_H

#include "core/tensor.h"

/* The same shape and values, on any devices. */
bool tc_equal(tc_call *c, tc_tensor *a, tc_tensor *b);

tc_tensor *tc_isclose(tc_call *c, tc_tensor *a, tc_tensor *b, double rtol, double atol, bool equal_nan);

/* Whether the one element of t is other than zero. */
bool tc_truth(tc_call *c, const tc_tensor *t);

#endif
