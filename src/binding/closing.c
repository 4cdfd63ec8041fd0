/* The finalizer that runs when a Lua state closes. */
#include "binding/closing.h"

#include "backend/gpu.h"
#include "binding/host/host_memory.h"

#include <stdio.h>

/* Its address is the registry key of a set of handles, with weak keys. */
static const char late_key;

/* There is nobody left to raise an error to. */
static void report_checks(tc_state *state) {
  for (tc_device device = 0; state->unverified_gpus && device < TC_MAX_GPUS; device++) {
    tc_call c;
    tc_call_begin(&c, state, "the end of the program");
    if (!tc_gpu_finish_checks(&c, device)) fprintf(stderr, "tocha: %s: %s\n", c.failed_op, c.message);
  }
}

static int close_module(lua_State *L) {
  tc_module *module = lua_touserdata(L, 1);
  /* One whose loading ran out of memory is garbage. */
  if (module != tc_find_module(L)) return 0;
  module->closed = true;
  lua_rawgetp(L, LUA_REGISTRYINDEX, &late_key);
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) tc_free_handle(tc_to_handle(L, -2));
  tc_return_borrowed(&module->state);
  report_checks(&module->state);
  return 0;
}

void tc_prepare_closing(lua_State *L) {
  tc_push_weak_table(L, "k");
  lua_rawsetp(L, LUA_REGISTRYINDEX, &late_key);
  lua_createtable(L, 0, 1);
  TC_SET_FIELD(L, "__gc", cfunction, close_module);
  lua_setmetatable(L, -2);
}

void tc_note_late_handle(lua_State *L) {
  luaL_checkstack(L, 3, NULL);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &late_key);
  lua_pushvalue(L, -2);
  lua_pushboolean(L, true);
  lua_rawset(L, -3);
  lua_pop(L, 1);
}
