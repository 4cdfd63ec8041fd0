/* The end of a Lua state. Lua finalizes nothing that is made during lua_close, so the handles that finalizers make are
   noted, and freed by a finalizer of our own, which runs after those of all objects that are younger than tocha. */
#pragma once

#include "binding/module.h"

/* Gives the module, which is at the top of the stack, its finalizer. */
void tc_prepare_closing(lua_State *L);

/* Notes the handle at the top of the stack. May raise. */
void tc_note_late_handle(lua_State *L);
