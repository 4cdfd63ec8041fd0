/* Guards: each sets one of the modes for the thread (main or coroutine) that asked. */
#pragma once

#include "binding/function.h"
#include "binding/modes.h"

void tc_prepare_guards(lua_State *L);

/* Returns a guard that sets a mode when it is entered, and puts it back when it is closed. */
int tc_return_guard(tc_frame *f, tc_mode mode, int value);

/* Enters the guard at the top of the stack until the running C function ends. It takes that function's first slots. */
enum { TC_GUARD_SLOTS = 2 };
void tc_enter_guard(lua_State *L, tc_module *module);

bool tc_is_callable(lua_State *L, int index);

/* Registers a function that returns a guard, with Python's `with` added: given a function after its `count`
   arguments, it calls that under the guard and returns its results. Where their number varies, they end at the first
   value that can be called. */
enum { TC_UP_TO_FUNCTION = -1 };
void tc_register_guard(lua_State *L, tc_module *module, const tc_function *function, int count, int table);
