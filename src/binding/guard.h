/* Guards: the grad mode, the current GPU and fusion, each set for the thread (main or coroutine) that asked. */
#ifndef TC_BINDING_GUARD_H
#define TC_BINDING_GUARD_H

#include "binding/frame.h"

void tc_prepare_guards(lua_State *L);

/* The modes whose guard sets `mode` for the running thread, or NULL. It allocates nothing. */
tc_modes *tc_deciding_modes(lua_State *L, tc_module *module, tc_mode mode);

tc_modes tc_coroutine_modes(lua_State *L, tc_module *module);

static inline tc_modes tc_modes_in_force(lua_State *L, tc_module *module) {
  return module->coroutines_have_modes && L != module->main_thread ? tc_coroutine_modes(L, module) : module->main_modes;
}

/* Returns a guard that sets a mode when it is entered, and puts it back when it is closed. */
int tc_return_guard(tc_frame *f, tc_mode mode, int value);

/* Enters the guard at the top of the stack until the running C function ends. It takes that function's first slots. */
enum { TC_GUARD_SLOTS = 2 };
void tc_enter_guard(lua_State *L, tc_module *module);

bool tc_is_callable(lua_State *L, int index);

/* Registers a row that returns a guard, with Python's `with` added: given a function after the row's `count`
   arguments, it calls that under the guard and returns its results. */
void tc_register_guard(lua_State *L, tc_module *module, const tc_function *function, int count, int table);

#endif
