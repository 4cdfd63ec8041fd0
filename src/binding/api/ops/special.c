/* tocha.special, and the special functions of tocha that are not a row of operations.def by themselves. */
#include "ops/basic/special.h"
#include "binding/api/api.h"
#include "ops/basic/elementwise.h"

static int unary(tc_frame *f) {
  return tc_return(f, tc_apply(&f->call, (tc_op_id)f->variant, &f->arg[0].tensor, false));
}

static int binary(tc_frame *f) {
  return tc_return(
      f, tc_apply(&f->call, (tc_op_id)f->variant, (tc_tensor *[]){f->arg[0].tensor, f->arg[1].tensor}, false));
}

/* The variant is the place of the input: as in PyTorch, the function takes the order first. */
static int polygamma(tc_frame *f) {
  return tc_return(f,
                   tc_polygamma_of(&f->call, f->arg[f->variant].tensor, f->arg[1 - f->variant].integer, f->in_place));
}

static int mvlgamma(tc_frame *f) {
  return tc_return(f, tc_mvlgamma(&f->call, f->arg[0].tensor, f->arg[1].integer, f->in_place));
}

static int logit(tc_frame *f) {
  return tc_return(f, tc_logit(&f->call, f->arg[0].tensor, tc_real_or(f, 1, -1), f->in_place));
}

static int of_two(tc_frame *f) {
  return tc_return(
      f, (f->variant ? tc_float_power : tc_nextafter)(&f->call, f->arg[0].tensor, f->arg[1].tensor, f->in_place));
}

static int split_floats(tc_frame *f) {
  tc_tensor *exponents = NULL;
  int count = tc_return(f, tc_frexp(&f->call, f->arg[0].tensor, &exponents));
  return count ? count + tc_return(f, exponents) : 0;
}

static const tc_function operations[] = {
    TC_WITH_IN_PLACE("mvlgamma", "input:tensor p:integer", mvlgamma, 0),
    TC_WITH_IN_PLACE("logit", "~input:tensor eps:number?", logit, 0),
    TC_WITH_IN_PLACE("float_power", "input exponent", of_two, true),
    TC_WITH_IN_PLACE("nextafter", "~input other", of_two, false),
    {"frexp", "input:tensor", split_floats, 0},
    {0},
};

static const tc_function functions[] = {{"polygamma", "~n:integer input:tensor", polygamma, 1}, {0}};
static const tc_function methods[] = {TC_WITH_IN_PLACE("polygamma", "~input:tensor n:integer", polygamma, 0), {0}};

#define UNARY(name)                                                                                                    \
  { #name, "~input:tensor", unary, TC_OP_##name }

static const tc_function special[] = {
    UNARY(entr),
    UNARY(erfcx),
    UNARY(i0e),
    UNARY(i1),
    UNARY(i1e),
    UNARY(log_ndtr),
    UNARY(ndtr),
    UNARY(ndtri),
    {"xlog1py", "~input other", binary, TC_OP_xlog1py},
    {"zeta", "~input other", binary, TC_OP_zeta},
    {0},
};

void tc_open_special(lua_State *L, tc_module *module, const tc_tables *tables) {
  tc_register(L, module, operations, tables->tocha, tables->methods);
  tc_register(L, module, functions, tables->tocha, 0);
  tc_register(L, module, methods, tables->methods, 0);
  lua_newtable(L);
  tc_register(L, module, special, lua_gettop(L), 0);
  lua_setfield(L, tables->tocha, "special");
}
