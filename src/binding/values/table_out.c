/* Copies a tensor's elements into nested Lua tables. */
#include "backend/compute.h"
#include "binding/values/table.h"

/* Pushes a table of the elements from `at` on, and gives where they end. */
static const char *push_row(lua_State *L, const char *at, int length, tc_dtype dtype) {
  size_t size = tc_dtype_size(dtype);
  lua_createtable(L, length, 0);
  for (int i = 1; i <= length; i++, at += size) {
    if (dtype == TC_FLOAT32)
      lua_pushnumber(L, *(const float *)at);
    else if (dtype == TC_INT64)
      lua_pushinteger(L, *(const int64_t *)at);
    else
      tc_push_scalar(L, tc_scalar_load(at, dtype));
    lua_rawseti(L, -2, i);
  }
  return at;
}

static const char *push_level(lua_State *L, const tc_tensor *t, int depth, const char *at) {
  int length = (int)t->shape[depth];
  if (depth + 1 == t->ndim) return push_row(L, at, length, t->dtype);
  lua_createtable(L, length, 0);
  for (int i = 1; i <= length; i++) {
    at = push_level(L, t, depth + 1, at);
    lua_rawseti(L, -2, i);
  }
  return at;
}

static int push_table(lua_State *L) {
  const tc_tensor *t = lua_touserdata(L, 1);
  luaL_checkstack(L, TC_MAX_DIMS + 2, NULL);
  push_level(L, t, 0, tc_data(t));
  return 1;
}

int tc_return_table(tc_frame *f, tc_tensor *t) {
  int64_t tables = 1;
  for (int d = 0; d < t->ndim && tables; d++) {
    if (t->shape[d] >= INT32_MAX || tables >= INT32_MAX) {
      tc_fail(&f->call, "shape %s is too large for Lua's tables", tc_shape_text(t).s);
      return 0;
    }
    tables *= t->shape[d];
  }
  t = tc_on_host(&f->call, t);
  if (t && t->ndim == 0) return tc_return_scalar(f, tc_scalar_load(tc_data(t), t->dtype));
  return tc_protect(f, push_table, t);
}
