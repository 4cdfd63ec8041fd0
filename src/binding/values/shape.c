/* The metatable of shapes, and pushing one. */
#include "binding/values/shape.h"

static lua_Integer length_of(lua_State *L, int index) {
  luaL_checktype(L, index, LUA_TTABLE);
  return (lua_Integer)lua_rawlen(L, index);
}

static int index_from_end(lua_State *L) {
  lua_Integer length = length_of(L, 1);
  if (lua_istable(L, 2)) return luaL_error(L, "shape: it takes no range; write table.unpack(shape, first, last)");
  if (lua_type(L, 2) != LUA_TNUMBER) return 0;
  if (lua_tonumber(L, 2) == 0)
    return luaL_error(L, "shape: the index is 0, but positions start at 1; what is counted from 0 needs + 1");
  lua_Integer position = lua_tointeger(L, 2);
  if (position >= 0) return 0;
  lua_rawgeti(L, 1, length + 1 + position);
  return 1;
}

static int equals(lua_State *L) {
  lua_Integer length = length_of(L, 1);
  bool same = length == length_of(L, 2);
  for (lua_Integer i = 1; same && i <= length; i++) {
    lua_rawgeti(L, 1, i);
    lua_rawgeti(L, 2, i);
    same = lua_rawequal(L, -1, -2);
    lua_pop(L, 2);
  }
  lua_pushboolean(L, same);
  return 1;
}

static int to_string(lua_State *L) {
  lua_Integer length = length_of(L, 1);
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  luaL_addchar(&text, '{');
  for (lua_Integer i = 1; i <= length; i++) {
    if (i > 1) luaL_addstring(&text, ", ");
    lua_rawgeti(L, 1, i);
    luaL_tolstring(L, -1, NULL);
    lua_remove(L, -2);
    luaL_addvalue(&text);
  }
  luaL_addchar(&text, '}');
  luaL_pushresult(&text);
  return 1;
}

static int concatenate(lua_State *L) {
  lua_settop(L, 2);
  luaL_tolstring(L, 1, NULL);
  luaL_tolstring(L, 2, NULL);
  lua_concat(L, 2);
  return 1;
}

void tc_prepare_shapes(lua_State *L) {
  static const luaL_Reg metamethods[] = {
      {"__index", index_from_end}, {"__eq", equals}, {"__tostring", to_string}, {"__concat", concatenate}, {0}};
  luaL_newmetatable(L, TC_SHAPE_METATABLE);
  luaL_setfuncs(L, metamethods, 0);
  lua_pop(L, 1);
}

typedef struct size_list {
  int count;
  const int64_t *at;
} size_list;

static int push_sizes(lua_State *L) {
  const size_list *sizes = lua_touserdata(L, 1);
  lua_createtable(L, sizes->count, 0);
  for (int i = 0; i < sizes->count; i++) {
    lua_pushinteger(L, sizes->at[i]);
    lua_rawseti(L, -2, i + 1);
  }
  luaL_setmetatable(L, TC_SHAPE_METATABLE);
  return 1;
}

int tc_return_sizes(tc_frame *f, int count, const int64_t *sizes) {
  return tc_protect(f, push_sizes, &(size_list){count, sizes});
}
