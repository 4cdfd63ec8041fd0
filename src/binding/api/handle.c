/* The userdata itself: its fields, its indexing, and the end of its life. */
#include "binding/api/api.h"
#include "binding/node_callbacks.h"
#include "binding/values/shape.h"
#include "binding/values/subscript.h"
#include "binding/values/table.h"
#include "ops/basic/complex_parts.h"
#include "ops/basic/copy.h"
#include "ops/grad/backward.h"
#include "ops/grad/record.h"
#include "ops/shape/views.h"

/* The upvalues of the functions here; the first two are as tc_frame_open needs them. */
enum { MODULE = 1, METATABLE, METHODS, PROPERTIES };

typedef enum property {
  SHAPE,
  DTYPE,
  DEVICE,
  NDIM,
  IS_CUDA,
  T,
  MT,
  H,
  MH,
  REAL,
  IMAG,
  IS_LEAF,
  REQUIRES_GRAD,
  GRAD,
  DATA,
  VALUES,
  INDICES,
  SOLUTION
} property;

static const char *const property_names[] = {
    "shape", "dtype",   "device",        "ndim", "is_cuda", "T",      "mT",      "H",        "mH", "real",
    "imag",  "is_leaf", "requires_grad", "grad", "data",    "values", "indices", "solution", NULL};

static bool needs_no_elements(int which) {
  return (which >= SHAPE && which <= IS_CUDA) || which == IS_LEAF || which == REQUIRES_GRAD;
}

/* Opens a frame, and reads the tensor at index 1. `which` is the property that is wanted, or -1. */
static tc_tensor *open_on_tensor(tc_frame *f, lua_State *L, const char *op, int which, bool gives_tensor) {
  tc_frame_open(f, L, tc_upvalue_module(L), op, gives_tensor);
  f->call.defers = needs_no_elements(which);
  f->takes_complex = true;
  return tc_read_tensor(f, 1, "the tensor", &f->arg[0]) ? f->arg[0].tensor : NULL;
}

static tc_tensor *transposed(tc_call *c, tc_tensor *t) {
  if (t->ndim == 1) return tc_fail(c, "needs a matrix or a batch of them, not shape %s", tc_shape_text(t).s);
  return tc_transpose(c, t, t->ndim ? -2 : 0, -1);
}

static int get_property(tc_frame *f, tc_tensor *t, property which) {
  tc_call *c = &f->call;
  switch (which) {
  case SHAPE: return tc_return_sizes(f, t->ndim, t->shape);
  case DTYPE: return tc_return_text(f, tc_dtype_name(t->dtype));
  case DEVICE: return tc_return_text(f, tc_device_text(t->device).s);
  case NDIM: return tc_return_integer(f, t->ndim);
  case IS_CUDA: return tc_return_boolean(f, t->device != TC_CPU);
  case T: return tc_return(f, tc_reverse_dims(c, t));
  case MT: return tc_return(f, transposed(c, t));
  case H:
    if (t->ndim > 2) return tc_return(f, tc_fail(c, "shape %s is no matrix; use .mH for a batch", tc_shape_text(t).s));
    /* fallthrough */
  case MH: return tc_return(f, tc_conj(c, transposed(c, t)));
  case REAL: return tc_return(f, tc_real_part(c, t));
  case IMAG: return tc_return(f, tc_imag_part(c, t));
  case IS_LEAF: return tc_return_boolean(f, tc_is_leaf(t));
  case REQUIRES_GRAD: return tc_return_boolean(f, tc_requires_grad(t));
  case GRAD: return t->grad ? tc_return(f, tc_hold(c, tc_retain(t->grad))) : 0;
  case DATA: return tc_return(f, tc_alias(c, t));
  default:
    tc_fail(c, "several results are several Lua values, not fields: write local values, indices = t:max(2)");
    return 0;
  }
}

/* The property that the string at index 2 names, or -1. */
static int property_named(lua_State *L) {
  lua_pushvalue(L, 2);
  int which = lua_rawget(L, lua_upvalueindex(PROPERTIES)) == LUA_TNIL ? -1 : (int)lua_tointeger(L, -1);
  lua_pop(L, 1);
  return which;
}

/* Just past the last row is nil, which ends an ipairs loop. */
static int get_by_key(tc_frame *f, tc_tensor *t) {
  tc_key key;
  if (!tc_read_key(f, 2, &key)) return 0;
  if (lua_type(f->L, 2) == LUA_TNUMBER && t->ndim && key.part[0].first == t->shape[0] + 1) return 0;
  if (!tc_picks_element(t, &key) || tc_is_recorded(&f->call, t) || tc_is_complex(t->dtype))
    return tc_return(f, tc_index(&f->call, t, &key));
  tc_scalar value;
  return tc_get_element(&f->call, t, &key, &value) ? tc_return_scalar(f, value) : 0;
}

static int get(lua_State *L) {
  int which = -1;
  if (lua_type(L, 2) == LUA_TSTRING) {
    lua_pushvalue(L, 2);
    if (lua_rawget(L, lua_upvalueindex(METHODS)) != LUA_TNIL) return 1;
    which = property_named(L);
    if (which < 0 && !tc_is_key_word(L, 2)) return 1;
  }
  lua_settop(L, 2);
  tc_frame f;
  bool gives_tensor = (which >= T && which <= IMAG) || lua_type(L, 2) == LUA_TUSERDATA;
  tc_tensor *t = open_on_tensor(&f, L, which < 0 ? "index" : property_names[which], which, gives_tensor);
  return tc_frame_close(&f, !t ? 0 : which < 0 ? get_by_key(&f, t) : get_property(&f, t, (property)which));
}

static bool set_field(tc_frame *f, tc_tensor *t) {
  int which = property_named(f->L);
  tc_argument value = {0};
  if (which == REQUIRES_GRAD)
    return tc_read_boolean(f, 3, "requires_grad", &value) && tc_set_requires_grad(&f->call, t, value.flag);
  if (which == GRAD)
    return (lua_isnil(f->L, 3) || tc_read_tensor(f, 3, "grad", &value)) && tc_set_grad(&f->call, t, value.tensor);
  if (which == REAL || which == IMAG)
    return tc_read_operand(f, 3, "the value", &value) &&
           tc_copy_(&f->call, (which == REAL ? tc_real_part : tc_imag_part)(&f->call, t), value.tensor);
  return tc_fail(&f->call, "a tensor's field \"%.60s\" cannot be written; only requires_grad and grad can%s",
                 lua_tostring(f->L, 2), which == DATA ? " (for new values, use t.data:copy_(values))" : "");
}

static bool set_by_key(tc_frame *f, tc_tensor *t) {
  tc_key key;
  tc_argument value;
  if (!tc_read_key(f, 2, &key)) return false;
  if (lua_istable(f->L, 3)) return tc_assign(&f->call, t, &key, tc_from_data(f, 3, "value", t->dtype, TC_CPU));
  return tc_read_operand(f, 3, "the value", &value) && tc_assign(&f->call, t, &key, value.tensor);
}

static int set(lua_State *L) {
  lua_settop(L, 3);
  tc_frame f;
  tc_tensor *t = open_on_tensor(&f, L, "assignment", -1, false);
  if (t) (lua_type(L, 2) == LUA_TSTRING && !tc_is_key_word(L, 2) ? set_field : set_by_key)(&f, t);
  return tc_frame_close(&f, 0);
}

/* For __gc, __close and free, each of which may come twice. */
static int let_go(lua_State *L) {
  tc_handle *handle = tc_to_handle(L, 1);
  if (!handle) return tc_raise(L, tc_upvalue_module(L), "free", "needs a tensor; call it with a colon, as t:free()");
  if (handle->module->proxy_count)
    tc_free_handle_and_tie(L, 1);
  else
    tc_free_handle(handle);
  return 0;
}

static int is_tensor(lua_State *L) {
  lua_pushboolean(L, tc_to_handle(L, 1) != NULL);
  return 1;
}

static int next_row(lua_State *L) {
  lua_Integer i = (lua_Integer)((lua_Unsigned)luaL_checkinteger(L, 2) + 1);
  lua_pushinteger(L, i);
  return lua_geti(L, 1, i) == LUA_TNIL ? 1 : 2;
}

static int pairs(lua_State *L) {
  lua_settop(L, 1);
  lua_pushcfunction(L, next_row);
  lua_insert(L, 1);
  lua_pushinteger(L, 0);
  return 3;
}

static void add_functions(lua_State *L, int table, int upvalues, const luaL_Reg *functions) {
  lua_pushvalue(L, table);
  for (int i = 0; i < PROPERTIES; i++) lua_pushvalue(L, upvalues + i);
  luaL_setfuncs(L, functions, PROPERTIES);
  lua_pop(L, 1);
}

void tc_open_handle(lua_State *L, tc_module *module, const tc_tables *tables) {
  static const luaL_Reg metamethods[] = {{"__index", get},    {"__newindex", set}, {"__gc", let_go},
                                         {"__close", let_go}, {"__pairs", pairs},  {0}};
  static const luaL_Reg methods[] = {{"free", let_go}, {0}};
  static const luaL_Reg functions[] = {{"is_tensor", is_tensor}, {"free", let_go}, {0}};
  int upvalues = lua_gettop(L) + 1;
  lua_pushlightuserdata(L, module);
  lua_pushvalue(L, tables->metatable);
  lua_pushvalue(L, tables->methods);
  lua_newtable(L);
  for (int i = 0; property_names[i]; i++) {
    TC_SET_FIELD(L, property_names[i], integer, i);
  }
  add_functions(L, tables->metatable, upvalues, metamethods);
  add_functions(L, tables->methods, upvalues, methods);
  add_functions(L, tables->tocha, upvalues, functions);
  lua_settop(L, upvalues - 1);
}
