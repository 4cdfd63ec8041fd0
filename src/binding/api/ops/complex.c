/* Complex tensors and their parts, and the metatable of complex numbers, which lua/tocha/complex.lua fills. */
#include "ops/basic/complex.h"
#include "binding/api/api.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/linalg/matmul.h"
#include "ops/shape/hidden_layout.h"

#include <math.h>

typedef enum part { REAL, IMAG, PAIRS, CONJ, ANGLE, SGN } part;

static int unary(tc_frame *f) {
  static tc_tensor *(*const ways[])(tc_call *, tc_tensor *) = {tc_real_part, tc_imag_part, tc_view_as_real,
                                                               tc_conj,      tc_angle,     tc_sgn};
  tc_tensor *t = f->arg[0].tensor, *y = ways[f->variant](&f->call, t);
  return tc_return(f, f->in_place && y != t ? tc_copy_(&f->call, t, y) : y);
}

static int as_it_is(tc_frame *f) { return tc_return(f, f->arg[0].tensor); }
static int is_complex(tc_frame *f) { return tc_return_boolean(f, tc_is_complex(f->arg[0].tensor->dtype)); }

static int view_as_complex(tc_frame *f) {
  tc_tensor *t = f->arg[0].tensor;
  return tc_reveal_layout(&f->call, t, !tc_in_finalizer(f->L)) ? tc_return(f, tc_view_as_complex(&f->call, t)) : 0;
}

static int isreal(tc_frame *f) {
  tc_call *c = &f->call;
  tc_tensor *t = f->arg[0].tensor;
  if (tc_is_complex(t->dtype)) return tc_return(f, TC_APPLY(c, eq, tc_imag_part(c, t), tc_int(c, 0)));
  return tc_return(f, TC_APPLY(c, logical_or, t, tc_int(c, 1)));
}

/* The variant says whether the operands are a magnitude and an angle. */
static int from_parts(tc_frame *f) {
  tc_tensor *a = f->arg[0].tensor, *b = f->arg[1].tensor;
  if (!tc_check_operands(f)) return 0;
  if (!a->is_number || !b->is_number) return tc_return(f, (f->variant ? tc_polar : tc_complex_of)(&f->call, a, b));
  double x = tc_scalar_real(tc_value_of(a)), y = tc_scalar_real(tc_value_of(b));
  return tc_return_scalar(f, f->variant ? tc_complex_scalar(x * cos(y), x * sin(y)) : tc_complex_scalar(x, y));
}

static int vdot(tc_frame *f) {
  tc_tensor *a = f->arg[0].tensor, *b = f->arg[1].tensor;
  return tc_check_ranks(&f->call, a, b, 1, 1) ? tc_return(f, tc_matmul(&f->call, tc_conj(&f->call, a), b)) : 0;
}

#define ANY "input:tensor @complex"

static const tc_function operations[] = {
    {"conj", ANY, unary, CONJ},
    TC_WITH_IN_PLACE("conj_physical", ANY, unary, CONJ),
    {"resolve_conj", ANY, as_it_is, 0},
    {"resolve_neg", ANY, as_it_is, 0},
    {"angle", ANY, unary, ANGLE},
    TC_WITH_IN_PLACE("sgn", ANY, unary, SGN),
    {"isreal", ANY, isreal, 0},
    {"is_complex", "~" ANY " -> boolean", is_complex, 0},
    {"vdot", "input:tensor other:tensor @promote @complex", vdot, 0},
    {0},
};

/* As methods, the first two would hide the fields of those names. */
static const tc_function functions[] = {
    {"real", ANY, unary, REAL},
    {"imag", ANY, unary, IMAG},
    {"view_as_real", ANY, unary, PAIRS},
    {"view_as_complex", "input:tensor", view_as_complex, 0},
    {"complex", "real imag", from_parts, false},
    {"polar", "abs angle", from_parts, true},
    {0},
};

void tc_open_complex(lua_State *L, tc_module *module, const tc_tables *tables) {
  lua_newtable(L);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &tc_complex_key);
  lua_setfield(L, tables->core, "complex");
  tc_register(L, module, operations, tables->tocha, tables->methods);
  tc_register(L, module, functions, tables->tocha, 0);
}
