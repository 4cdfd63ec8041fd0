/* Applies any operation of operations.def: promotion, broadcasting, the result's layout, and the gradient. */
#pragma once

#include "core/tensor.h"
#include "elementwise/operations.h"

/* Takes as many operands as the operation has. With `in_place`, the first receives the result. */
tc_tensor *tc_apply(tc_call *c, tc_op_id op, tc_tensor *const *given, bool in_place);
/* As if each operand had been through tc_widen, with none of those copies. The operands must promote to a float. */
tc_tensor *tc_apply_wide(tc_call *c, tc_op_id op, tc_tensor *const *given);

/* For formulas in C: TC_APPLY(c, mul, a, b), and TC_APPLY_(c, mul, a, b) in place. */
#define TC_APPLY(c, op, ...) tc_apply(c, TC_OP_##op, (tc_tensor *[TC_MAX_ARITY]){__VA_ARGS__}, false)
#define TC_APPLY_(c, op, ...) tc_apply(c, TC_OP_##op, (tc_tensor *[TC_MAX_ARITY]){__VA_ARGS__}, true)
#define TC_APPLY_WIDE(c, op, ...) tc_apply_wide(c, TC_OP_##op, (tc_tensor *[TC_MAX_ARITY]){__VA_ARGS__})

static inline tc_tensor *tc_int(tc_call *c, int64_t value) { return tc_number(c, tc_integer(value)); }
static inline tc_tensor *tc_float(tc_call *c, double value) { return tc_number(c, tc_real(value)); }
