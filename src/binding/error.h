/* Raising errors. Users get a string, "file:line: operation: cause". Our Lua code that renames the operation takes
   the parts from the table core.last_error, so it need not parse the string. */
#pragma once

#include "binding/module.h"

/* Finds the nearest line outside tocha's own Lua files. It allocates nothing. */
bool tc_find_caller(lua_State *L, const tc_module *module, lua_Debug *caller);

/* Raises at that line. `op` may be NULL. */
int tc_raise(lua_State *L, const tc_module *module, const char *op, const char *cause);

/* Adds raise(cause [, op]) and last_error to the table at that absolute index. */
void tc_add_error_functions(lua_State *L, tc_module *module, int table);
