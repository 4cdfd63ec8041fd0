/* Ctrl-C in the stand-alone interpreter, whose handler only sets a hook that C code would never reach.
   No signal handler is installed or changed here. */
#pragma once

#include "binding/module.h"

void tc_prepare_interrupts(lua_State *L, tc_module *module);

/* Whether Ctrl-C has been pressed and Lua has not yet acted on it. This is tc_state's `interrupted`. */
bool tc_is_interrupted(const tc_state *state);

/* If so, raises in the hook's place. Left set, the hook would fire again and stop the first __close on the way out. */
void tc_raise_if_interrupted(lua_State *L, tc_module *module);

/* For a protected call that has failed, with its error on the stack, and whose error is not passed on: if the hook has
   fired inside it, sets one again. */
void tc_keep_interrupt(lua_State *L, const tc_module *module);

/* Two functions of tocha.core. is_interrupt(error) says whether Ctrl-C raised it.
   uninterrupted(fn, ...) is a critical section for our own Lua code: it calls `fn`, which cannot yield, drops its
   results and passes its error on. Ctrl-C takes effect afterwards. */
extern const luaL_Reg tc_interrupt_functions[];
