/* Finding a Lua state's module, and what every part of the binding needs of handles and of Lua. */
#include "binding/module.h"

#include "core/tensor.h"

#include <string.h>

const char tc_handle_tag = 0, tc_module_key = 0;

/* A host that links Lua statically may not export it. */
extern const char lua_ident[] __attribute__((weak)); /* NOLINT(readability-redundant-declaration) */

bool tc_lua_hides_finalizers(void) { return !lua_ident || strverscmp(lua_ident, "$LuaVersion: Lua 5.4.4") < 0; }

void tc_register_plain(lua_State *L, tc_module *module, const luaL_Reg *functions, int table) {
  lua_pushvalue(L, table);
  lua_pushlightuserdata(L, module);
  luaL_setfuncs(L, functions, 1);
  lua_pop(L, 1);
}

void tc_push_weak_table(lua_State *L, const char *mode) {
  lua_newtable(L);
  lua_createtable(L, 0, 1);
  TC_SET_FIELD(L, "__mode", string, mode);
  lua_setmetatable(L, -2);
}

tc_module *tc_find_module(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &tc_module_key);
  tc_module *module = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return module;
}

void tc_free_handle(tc_handle *handle) {
  tc_tensor *t = handle->tensor;
  handle->tensor = NULL;
  handle->module->handle_count -= t != NULL;
  tc_release(t);
}
