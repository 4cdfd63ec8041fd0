/* Tables that print what they hold. lua/tocha/support/listing.lua registers their metatable. */
#pragma once

#include <lauxlib.h>

static inline void tc_push_listing(lua_State *L, int field_count) {
  lua_createtable(L, 0, field_count);
  luaL_setmetatable(L, "tocha.Listing");
}
