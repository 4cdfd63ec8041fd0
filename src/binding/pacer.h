/* Runs Lua's collector for the memory that tensors hold, which Lua cannot see. */
#pragma once

#include "binding/module.h"

/* How much is allocated between two checks of whether a collection is due. */
enum { TC_PACE_BYTES = 128 << 10 };

void tc_collect_if_due(lua_State *L, tc_module *module);
void tc_collect_fully(lua_State *L, tc_module *module);

static inline void tc_pace(lua_State *L, tc_module *module) {
  if (module->state.allocated >= TC_PACE_BYTES) tc_collect_if_due(L, module);
}

/* For the same point of each training step on a GPU, whose allocator holds `reserved` bytes. Collecting there makes
   every step's need of memory the same, however small its tensors, so the driver is soon asked for no more. */
void tc_collect_each_round(lua_State *L, tc_module *module, size_t reserved);
