/* A shape in Lua: a sequence of integers that prints as {2, 3}, compares with == and counts from the end too. */
#pragma once

#include "binding/frame.h"

#define TC_SHAPE_METATABLE "tocha.Size"

void tc_prepare_shapes(lua_State *L);
int tc_return_sizes(tc_frame *f, int count, const int64_t *sizes);
