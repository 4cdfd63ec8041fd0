/* The metamethods behind Lua's operators. Lua gives a unary one its operand twice. */
#include "binding/api/api.h"
#include "ops/basic/arithmetic.h"
#include "ops/basic/compare.h"
#include "ops/basic/elementwise.h"

static int binary(tc_frame *f) {
  tc_tensor *operands[] = {f->arg[0].tensor, f->arg[1].tensor};
  return tc_check_operands(f) ? tc_return(f, tc_apply(&f->call, (tc_op_id)f->variant, operands, false)) : 0;
}

static int power(tc_frame *f) {
  return tc_check_operands(f) ? tc_return(f, tc_pow(&f->call, f->arg[0].tensor, f->arg[1].tensor, false)) : 0;
}

static int negate(tc_frame *f) { return tc_return(f, tc_apply(&f->call, TC_OP_neg, &f->arg[0].tensor, false)); }
static int invert(tc_frame *f) { return tc_return(f, tc_bitwise_not(&f->call, f->arg[0].tensor, false)); }

static int length(tc_frame *f) {
  const tc_tensor *t = f->arg[0].tensor;
  if (t->ndim == 0) tc_fail(&f->call, "a 0-d tensor has no length; :item() gives its value");
  return t->ndim ? tc_return_integer(f, t->shape[0]) : 0;
}

static int equal(tc_frame *f) {
  if (!tc_to_handle(f->L, 1) || !tc_to_handle(f->L, 2)) return tc_return_boolean(f, false);
  return tc_read_tensor(f, 1, "the left operand", &f->arg[0]) &&
         tc_read_tensor(f, 2, "the right operand", &f->arg[1]) &&
         tc_return_boolean(f, tc_equal(&f->call, f->arg[0].tensor, f->arg[1].tensor));
}

static int order(tc_frame *f) {
  tc_tensor *operands[] = {f->arg[0].tensor, f->arg[1].tensor};
  for (int k = 0; k < 2; k++)
    if (operands[k]->numel != 1)
      tc_fail(&f->call, "needs one element on each side, not shape %s; compare elementwise with :lt, :le, :gt or :ge",
              tc_shape_text(operands[k]).s);
  return !f->call.failed && tc_check_operands(f) &&
         tc_return_boolean(f, tc_truth(&f->call, tc_apply(&f->call, (tc_op_id)f->variant, operands, false)));
}

#define COMPARED "_input _other -> boolean"
#define BINARY "~_input _other"
#define UNARY "~_input:tensor _again:any?"

static const struct {
  const char *event;
  tc_function function;
} operators[] = {
    {"__add", {"add", BINARY " @complex", binary, TC_OP_add}},
    {"__sub", {"sub", BINARY " @complex", binary, TC_OP_sub}},
    {"__mul", {"mul", BINARY " @complex", binary, TC_OP_mul}},
    {"__div", {"div", BINARY " @complex", binary, TC_OP_div}},
    {"__idiv", {"floor_divide", BINARY, binary, TC_OP_floor_divide}},
    {"__mod", {"remainder", BINARY, binary, TC_OP_remainder}},
    {"__pow", {"pow", BINARY " @cuda:float32 @complex", power, 0}},
    {"__unm", {"neg", UNARY " @complex", negate, 0}},
    {"__band", {"bitwise_and", BINARY, binary, TC_OP_bitwise_and}},
    {"__bor", {"bitwise_or", BINARY, binary, TC_OP_bitwise_or}},
    {"__bxor", {"bitwise_xor", BINARY, binary, TC_OP_bitwise_xor}},
    {"__shl", {"bitwise_left_shift", BINARY, binary, TC_OP_bitwise_left_shift}},
    {"__shr", {"bitwise_right_shift", BINARY, binary, TC_OP_bitwise_right_shift}},
    {"__bnot", {"bitwise_not", UNARY, invert, 0}},
    {"__len", {"#", UNARY " @complex -> integer", length, 0}},
    {"__eq", {"==", "_input:any _other:any @complex -> boolean", equal, 0}},
    {"__lt", {"<", COMPARED, order, TC_OP_lt}},
    {"__le", {"<=", COMPARED, order, TC_OP_le}},
};

void tc_open_operators(lua_State *L, tc_module *module, const tc_tables *tables) {
  for (size_t i = 0; i < sizeof operators / sizeof operators[0]; i++) {
    tc_push_function(L, module, &operators[i].function);
    lua_setfield(L, tables->metatable, operators[i].event);
  }
}
