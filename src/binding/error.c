/* Builds error messages, and records their parts. */
#include "binding/error.h"

#include "core/text.h"

#include <string.h>

#define LAST_ERROR "tocha.last_error"

bool tc_find_caller(lua_State *L, const tc_module *module, lua_Debug *caller) {
  size_t own_length = strlen(module->own_sources);
  for (int level = 1; lua_getstack(L, level, caller) && lua_getinfo(L, "Sl", caller); level++)
    if (caller->currentline >= 0 && (!own_length || strncmp(caller->source, module->own_sources, own_length) != 0))
      return true;
  return L == module->critical_thread && tc_find_caller(module->critical_caller, module, caller);
}

/* A message may quote a name from a file, which must not command the terminal that shows it. */
static const char *push_escaped(lua_State *L, const char *message) {
  luaL_Buffer buffer;
  luaL_buffinit(L, &buffer);
  for (const char *at = message, *end = at + strlen(at); at < end;) {
    char shown[TC_LONGEST_ESCAPE];
    if (*at == '\n' || *at == '\t')
      luaL_addchar(&buffer, *at++);
    else
      luaL_addlstring(&buffer, shown, tc_escape(&at, end, shown));
  }
  luaL_pushresult(&buffer);
  return lua_tostring(L, -1);
}

int tc_raise(lua_State *L, const tc_module *module, const char *op, const char *cause) {
  lua_Debug caller;
  bool has_place = tc_find_caller(L, module, &caller);
  const char *place =
      lua_pushfstring(L, has_place ? "%s:%d: " : "", caller.short_src, has_place ? caller.currentline : 0);
  const char *shown_op = push_escaped(L, op ? op : ""), *shown_cause = push_escaped(L, cause);
  lua_pushfstring(L, "%s%s%s%s", place, shown_op, op ? ": " : "", shown_cause);
  static const char *const parts[] = {"place", "operation", "cause", "message"};
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LAST_ERROR);
  for (int i = 0; i < 4 && op; i++) {
    lua_pushvalue(L, i - 5);
    lua_setfield(L, -2, parts[i]);
  }
  lua_pop(L, 1);
  return lua_error(L);
}

static int raise_from_lua(lua_State *L) {
  return tc_raise(L, tc_upvalue_module(L), luaL_optstring(L, 2, NULL), luaL_checkstring(L, 1));
}

void tc_add_error_functions(lua_State *L, tc_module *module, int table) {
  tc_register_plain(L, module, (const luaL_Reg[]){{"raise", raise_from_lua}, {0}}, table);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LAST_ERROR);
  lua_setfield(L, table, "last_error");
}
