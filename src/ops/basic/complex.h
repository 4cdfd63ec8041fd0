/* Complex numbers in polar form. The magnitude is the elementwise operation abs. */
#pragma once

#include "ops/basic/complex_parts.h"

/* The operands broadcast, and promote to float32 or float64. */
tc_tensor *tc_polar(tc_call *c, tc_tensor *magnitude, tc_tensor *angle);
tc_tensor *tc_angle(tc_call *c, tc_tensor *t);
/* t over its magnitude, or 0. */
tc_tensor *tc_sgn(tc_call *c, tc_tensor *t);
