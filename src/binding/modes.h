/* The grad mode, the current GPU, fusion and autocast. A coroutine inherits from its resumer those it does not set. */
#pragma once

#include "binding/module.h"

void tc_prepare_modes(lua_State *L);

/* Pushes the table, with weak keys, from each coroutine that has guards to its tc_modes. */
void tc_push_modes_table(lua_State *L);

/* The modes whose guard sets `mode` for the running thread, or NULL. It allocates nothing. */
tc_modes *tc_deciding_modes(lua_State *L, tc_module *module, tc_mode mode);

tc_modes tc_coroutine_modes(lua_State *L, tc_module *module);

static inline tc_modes tc_modes_in_force(lua_State *L, tc_module *module) {
  return module->coroutines_have_modes && L != module->main_thread ? tc_coroutine_modes(L, module) : module->main_modes;
}
