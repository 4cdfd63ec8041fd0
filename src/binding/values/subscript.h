/* The key of t[key], from Lua's stack. */
#pragma once

#include "binding/frame.h"
#include "ops/index/subscript.h"

bool tc_read_key(tc_frame *f, int index, tc_key *key);
/* Whether the value is one of the strings that a key may hold: "..." or tocha.newaxis. */
bool tc_is_key_word(lua_State *L, int index);
