/* Every operation in operations.def that names its parameters, and the functions that choose among them. */
#include "ops/basic/elementwise.h"
#include "backend/fusion.h"
#include "binding/api/api.h"
#include "ops/basic/arithmetic.h"
#include "ops/basic/compare.h"
#include "ops/index/mask.h"
#include "ops/reduce/reduce.h"

static bool joins_masks(int id) { return id == TC_OP_logical_and || id == TC_OP_logical_or || id == TC_OP_logical_xor; }

static int elementwise(tc_frame *f) {
  if (joins_masks(f->variant) && !tc_check_operands(f)) return 0;
  tc_tensor *operands[TC_MAX_ARITY] = {0};
  for (int k = 0; k < tc_elementwise_ops[f->variant].arity; k++) operands[k] = f->arg[k].tensor;
  return tc_return(f, tc_apply(&f->call, (tc_op_id)f->variant, operands, f->in_place));
}

/* Two for each operation, each followed by the end of a list: the plain form, and the one in place. */
static const tc_function entries[TC_OP_COUNT][2][2] = {
#define MARKED(rules, signature) ((rules)&TC_RULE_COMPLEX ? signature " @complex" : (signature))
#define LOOP(name, arity, rules, parameters, ...)                                                                      \
  {{{#name, (rules)&TC_RULE_WIDE ? MARKED(rules, "~" parameters " @cuda:float32") : MARKED(rules, "~" parameters),     \
     elementwise, TC_OP_##name}},                                                                                      \
   {{#name "_", MARKED(rules, parameters), elementwise, TC_OP_##name}}},
#define REAL LOOP
#define INTEGER LOOP
#define LIBM LOOP
#define COMPOSED LOOP
#include "elementwise/operations.def"
};

static int add_or_sub(tc_frame *f) {
  tc_tensor *alpha = tc_given(f, 2) ? tc_number(&f->call, f->arg[2].number) : NULL;
  return tc_return(
      f, (f->variant == TC_OP_add ? tc_add : tc_sub)(&f->call, f->arg[0].tensor, f->arg[1].tensor, alpha, f->in_place));
}

static int rsub(tc_frame *f) {
  tc_tensor *alpha = tc_given(f, 2) ? tc_number(&f->call, f->arg[2].number) : NULL;
  return tc_return(f, tc_sub(&f->call, f->arg[1].tensor, f->arg[0].tensor, alpha, false));
}

static int positive(tc_frame *f) {
  tc_tensor *t = f->arg[0].tensor;
  return tc_return(f, t->dtype == TC_BOOL ? tc_fail(&f->call, "not defined for bool; convert with :long()") : t);
}

static int divide(tc_frame *f) {
  int mode = tc_choice(f, 2, "rounding_mode", (const char *const[]){"floor", "trunc", NULL});
  if (mode < 0) return 0;
  tc_rounding rounding = !tc_given(f, 2) ? TC_EXACT : mode == 0 ? TC_FLOOR : TC_TRUNC;
  return tc_return(f, tc_div(&f->call, f->arg[0].tensor, f->arg[1].tensor, rounding, f->in_place));
}

static int power(tc_frame *f) {
  return tc_return(f, tc_pow(&f->call, f->arg[0].tensor, f->arg[1].tensor, f->in_place));
}

static int square(tc_frame *f) {
  return tc_return(f, tc_pow(&f->call, f->arg[0].tensor, tc_int(&f->call, 2), f->in_place));
}

static int add_combined(tc_frame *f) {
  return tc_return(f,
                   tc_add_combined(&f->call, (tc_op_id)f->variant, f->arg[0].tensor, f->arg[1].tensor, f->arg[2].tensor,
                                   tc_given(f, 3) ? f->arg[3].number : tc_integer(1), f->in_place));
}

static int to_decimals(tc_frame *f) {
  return tc_return(f, tc_round(&f->call, f->arg[0].tensor, f->arg[1].integer, f->in_place));
}

static int nan_to_num(tc_frame *f) {
  double above = tc_real_or(f, 2, 0), below = tc_real_or(f, 3, 0);
  return tc_return(f, tc_nan_to_num(&f->call, f->arg[0].tensor, tc_real_or(f, 1, 0), tc_given(f, 2) ? &above : NULL,
                                    tc_given(f, 3) ? &below : NULL, f->in_place));
}

static int invert(tc_frame *f) { return tc_return(f, tc_bitwise_not(&f->call, f->arg[0].tensor, f->in_place)); }

static int clamp(tc_frame *f) {
  return tc_return(f, tc_clamp(&f->call, f->arg[0].tensor, f->arg[1].tensor, f->arg[2].tensor, f->in_place));
}

/* The variant is the place of the condition: as in PyTorch, the method's receiver is the first choice. */
static int where(tc_frame *f) {
  tc_tensor *by_dim[TC_MAX_DIMS];
  if (!tc_given(f, 1) && !tc_given(f, 2))
    return tc_stop_deferring(&f->call, 1, &f->arg[0].tensor)
               ? tc_return_tensors(f, tc_nonzero_by_dim(&f->call, f->arg[0].tensor, by_dim), by_dim)
               : 0;
  if (!tc_given(f, 1) || !tc_given(f, 2))
    return tc_return(f, tc_fail(&f->call, "needs both input and other, or neither"));
  return tc_return(f, tc_where(&f->call, f->arg[f->variant].tensor, f->arg[1 - f->variant].tensor, f->arg[2].tensor));
}

static int equal(tc_frame *f) { return tc_return_boolean(f, tc_equal(&f->call, f->arg[0].tensor, f->arg[1].tensor)); }

static tc_tensor *closeness(tc_frame *f) {
  return tc_isclose(&f->call, f->arg[0].tensor, f->arg[1].tensor, tc_real_or(f, 2, 1e-5), tc_real_or(f, 3, 1e-8),
                    f->arg[4].flag);
}

static int isclose(tc_frame *f) { return tc_return(f, closeness(f)); }

static int allclose(tc_frame *f) {
  return tc_return_boolean(f, tc_truth(&f->call, tc_all(&f->call, closeness(f), TC_ALL_DIMS, false)));
}

#define COMBINED "~input:tensor tensor1:tensor tensor2:tensor | value:number? @complex"
#define CLOSE "input:tensor other:tensor rtol:number? atol:number? equal_nan:boolean? @complex"

static const tc_function operations[] = {
    TC_WITH_IN_PLACE("add", "~input other | alpha:scalar? @complex", add_or_sub, TC_OP_add),
    TC_WITH_IN_PLACE("sub", "~input other | alpha:scalar? @complex", add_or_sub, TC_OP_sub),
    TC_WITH_IN_PLACE("div", "~input other | rounding_mode:string? @complex", divide, 0),
    TC_WITH_IN_PLACE("pow", "~input exponent @cuda:float32 @complex", power, 0),
    TC_WITH_IN_PLACE("square", "~input @cuda:float32 @complex", square, 0),
    TC_WITH_IN_PLACE("addcmul", COMBINED, add_combined, TC_OP_addcmul),
    TC_WITH_IN_PLACE("addcdiv", COMBINED, add_combined, TC_OP_addcdiv),
    TC_WITH_IN_PLACE("round", "~input:tensor | decimals:integer?", to_decimals, 0),
    TC_WITH_IN_PLACE("nan_to_num", "~input:tensor nan:number? posinf:number? neginf:number?", nan_to_num, 0),
    TC_WITH_IN_PLACE("bitwise_not", "~input", invert, 0),
    TC_WITH_IN_PLACE("clamp", "~input:tensor min? max?", clamp, 0),
    {"equal", "input:tensor other:tensor @complex -> boolean", equal, 0},
    {"rsub", "~input:tensor other | alpha:scalar? @complex", rsub, 0},
    {"positive", "input:tensor @complex", positive, 0},
    {"allclose", CLOSE " -> boolean", allclose, 0},
    {"isclose", CLOSE, isclose, 0},
    {0},
};

static const tc_function functions[] = {{"where", "~condition:tensor input? other? @complex", where, 0}, {0}};
static const tc_function methods[] = {{"where", "~input:tensor condition:tensor other @complex", where, 1}, {0}};

void tc_open_elementwise(lua_State *L, tc_module *module, const tc_tables *tables) {
  for (int id = 0; id < TC_OP_COUNT; id++) {
    if (!tc_elementwise_ops[id].parameters[0]) continue;
    tc_register(L, module, entries[id][0], tables->tocha, tables->methods);
    if (tc_elementwise_ops[id].rules & TC_RULE_IN_PLACE)
      tc_register(L, module, entries[id][1], tables->tocha, tables->methods);
  }
  tc_register(L, module, operations, tables->tocha, tables->methods);
  tc_register(L, module, functions, tables->tocha, 0);
  tc_register(L, module, methods, tables->methods, 0);
}
