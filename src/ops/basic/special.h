/* The special functions and the parts of floats that are more than one entry of operations.def. */
#pragma once

#include "core/tensor.h"

tc_tensor *tc_polygamma_of(tc_call *c, tc_tensor *t, int64_t order, bool in_place);
/* The logarithm of the multivariate gamma function of dimension p. */
tc_tensor *tc_mvlgamma(tc_call *c, tc_tensor *t, int64_t p, bool in_place);
/* t is first clamped to eps from each end, unless eps is negative. */
tc_tensor *tc_logit(tc_call *c, tc_tensor *t, double eps, bool in_place);
tc_tensor *tc_float_power(tc_call *c, tc_tensor *base, tc_tensor *exponent, bool in_place);
tc_tensor *tc_nextafter(tc_call *c, tc_tensor *from, tc_tensor *to, bool in_place);
/* Gives the mantissas, and sets the int32 exponents. */
tc_tensor *tc_frexp(tc_call *c, tc_tensor *t, tc_tensor **exponents);
