/* The elementwise operations that choose among entries of operations.def. Optional operands are NULL when left out. */
#pragma once

#include "core/tensor.h"
#include "elementwise/operations.h"

typedef enum tc_rounding { TC_EXACT, TC_TRUNC, TC_FLOOR } tc_rounding;

tc_tensor *tc_add(tc_call *c, tc_tensor *a, tc_tensor *b, tc_tensor *alpha, bool in_place);
tc_tensor *tc_sub(tc_call *c, tc_tensor *a, tc_tensor *b, tc_tensor *alpha, bool in_place);
tc_tensor *tc_div(tc_call *c, tc_tensor *a, tc_tensor *b, tc_rounding rounding, bool in_place);
tc_tensor *tc_pow(tc_call *c, tc_tensor *base, tc_tensor *exponent, bool in_place);
/* t + value * a * b with TC_OP_addcmul, or t + value * a / b with TC_OP_addcdiv. */
tc_tensor *tc_add_combined(tc_call *c, tc_op_id op, tc_tensor *t, tc_tensor *a, tc_tensor *b, tc_scalar value,
                           bool in_place);
tc_tensor *tc_round(tc_call *c, tc_tensor *t, int64_t decimals, bool in_place);
/* An infinity with no replacement becomes the dtype's finite limit. */
tc_tensor *tc_nan_to_num(tc_call *c, tc_tensor *t, double nan, const double *above, const double *below, bool in_place);
tc_tensor *tc_bitwise_not(tc_call *c, tc_tensor *t, bool in_place);
tc_tensor *tc_clamp(tc_call *c, tc_tensor *t, tc_tensor *min, tc_tensor *max, bool in_place);
tc_tensor *tc_where(tc_call *c, tc_tensor *condition, tc_tensor *a, tc_tensor *b);
