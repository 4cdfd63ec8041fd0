/* Picks the elementwise operation that suits the arguments of add, div, pow, round, clamp and their kin. */
#include "ops/basic/arithmetic.h"

#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"

#include <math.h>

static tc_tensor *scaled(tc_call *c, tc_op_id plain, tc_op_id with_alpha, tc_tensor **operands, bool in_place) {
  tc_tensor *alpha = operands[2];
  if (!alpha || !operands[0] || !operands[1]) return c->failed ? NULL : tc_apply(c, plain, operands, in_place);
  tc_dtype common = tc_common_dtype(c, 2, operands);
  if (tc_is_complex(alpha->dtype) && !tc_is_complex(common))
    return tc_fail(c, "alpha cannot be complex for %s tensors", tc_dtype_name(common));
  if (tc_is_float(alpha->dtype) && !tc_is_inexact(common))
    return tc_fail(c, "alpha must be an integer for %s tensors", tc_dtype_name(common));
  if (common == TC_BOOL) operands[2] = tc_cast(c, alpha, TC_BOOL);
  return tc_apply(c, with_alpha, operands, in_place);
}

tc_tensor *tc_add(tc_call *c, tc_tensor *a, tc_tensor *b, tc_tensor *alpha, bool in_place) {
  return scaled(c, TC_OP_add, TC_OP_add_scaled, (tc_tensor *[]){a, b, alpha}, in_place);
}

tc_tensor *tc_sub(tc_call *c, tc_tensor *a, tc_tensor *b, tc_tensor *alpha, bool in_place) {
  return scaled(c, TC_OP_sub, TC_OP_sub_scaled, (tc_tensor *[]){a, b, alpha}, in_place);
}

tc_tensor *tc_div(tc_call *c, tc_tensor *a, tc_tensor *b, tc_rounding rounding, bool in_place) {
  static const tc_op_id ops[] = {TC_OP_div, TC_OP_trunc_divide, TC_OP_floor_divide};
  return tc_apply(c, ops[rounding], (tc_tensor *[]){a, b}, in_place);
}

/* The powers that have an operation of their own, which is much faster than pow. */
static tc_op_id op_for_power(double exponent) {
  if (exponent == 2) return TC_OP_square;
  if (exponent == 3) return TC_OP_cube;
  if (exponent == 0.5) return TC_OP_sqrt;
  if (exponent == -0.5) return TC_OP_rsqrt;
  return exponent == -1 ? TC_OP_reciprocal : TC_OP_real_pow;
}

tc_tensor *tc_pow(tc_call *c, tc_tensor *base, tc_tensor *exponent, bool in_place) {
  if (!base || !exponent) return NULL;
  tc_tensor *operands[] = {base, exponent};
  if (tc_is_inexact(tc_common_dtype(c, 2, operands))) {
    bool plain = exponent->is_number && !tc_is_complex(exponent->dtype) && tc_is_inexact(base->dtype);
    /* A complex power goes by way of a logarithm, which would round. */
    if (plain && tc_is_complex(base->dtype) && tc_scalar_real(tc_value_of(exponent)) == 1)
      return tc_apply(c, TC_OP_mul, operands, in_place);
    return tc_apply(c, plain ? op_for_power(tc_scalar_real(tc_value_of(exponent))) : TC_OP_real_pow, operands,
                    in_place);
  }
  if (exponent->is_number && tc_value_of(exponent).integer < 0)
    return tc_fail(c, "integers cannot be raised to a negative integer power; convert with :float()");
  bool squares = exponent->is_number && tc_value_of(exponent).integer == 2 && base->dtype != TC_BOOL;
  return tc_apply(c, squares ? TC_OP_square : TC_OP_integer_pow, operands, in_place);
}

tc_tensor *tc_add_combined(tc_call *c, tc_op_id op, tc_tensor *t, tc_tensor *a, tc_tensor *b, tc_scalar value,
                           bool in_place) {
  tc_tensor *operands[] = {t, a, b, tc_number(c, value)};
  if (c->failed) return NULL;
  tc_dtype common = tc_common_dtype(c, 3, operands);
  if (common == TC_BOOL) return tc_fail(c, "not defined for bool; convert with :long()");
  if (op == TC_OP_addcdiv && !tc_is_inexact(a->dtype) && !tc_is_inexact(b->dtype))
    return tc_fail(c, "tensor1 or tensor2 must hold floats, not %s; convert with :float()", tc_dtype_name(a->dtype));
  if (value.kind == TC_KIND_FLOAT && !tc_is_inexact(common))
    return tc_fail(c, "value must be an integer for %s tensors", tc_dtype_name(common));
  if (tc_scalar_real(value) == 1) op = op == TC_OP_addcmul ? TC_OP_add_product : TC_OP_add_quotient;
  return tc_apply(c, op, operands, in_place);
}

tc_tensor *tc_round(tc_call *c, tc_tensor *t, int64_t decimals, bool in_place) {
  if (decimals == 0) return tc_apply(c, TC_OP_round, &t, in_place);
  if (!t || !tc_check_float(c, t)) return NULL;
  tc_tensor *operands[] = {t, tc_float(c, pow(10, fabs((double)decimals)))};
  return tc_apply(c, decimals > 0 ? TC_OP_round_to_parts : TC_OP_round_to_multiple, operands, in_place);
}

tc_tensor *tc_nan_to_num(tc_call *c, tc_tensor *t, double nan, const double *above, const double *below,
                         bool in_place) {
  if (!t || !tc_is_float(t->dtype)) return in_place ? t : tc_clone(c, t);
  double high = above ? *above : tc_largest_float(t->dtype), low = below ? *below : -tc_largest_float(t->dtype);
  tc_tensor *operands[] = {t, tc_float(c, nan), tc_float(c, high), tc_float(c, low)};
  return tc_apply(c, low == -high && high != 0 ? TC_OP_to_finite : TC_OP_nan_to_num, operands, in_place);
}

tc_tensor *tc_bitwise_not(tc_call *c, tc_tensor *t, bool in_place) {
  return tc_apply(c, t && t->dtype == TC_BOOL ? TC_OP_logical_not : TC_OP_bitwise_not, &t, in_place);
}

tc_tensor *tc_clamp(tc_call *c, tc_tensor *t, tc_tensor *min, tc_tensor *max, bool in_place) {
  if (c->failed || (!min && !max)) return tc_fail(c, "needs min, max or both");
  tc_op_id op = !max ? TC_OP_clamp_min : !min ? TC_OP_clamp_max : TC_OP_clamp;
  return tc_apply(c, op, (tc_tensor *[]){t, min ? min : max, max}, in_place);
}

tc_tensor *tc_where(tc_call *c, tc_tensor *condition, tc_tensor *a, tc_tensor *b) {
  if (condition && condition->dtype != TC_BOOL)
    return tc_fail(c, "the condition must be bool, not %s; compare it, as in :ne(0)", tc_dtype_name(condition->dtype));
  return TC_APPLY(c, where, condition, a, b);
}
