/* What lua/tocha/profile.lua is built from. A profiler is a userdata, which keeps its thread as a user value. */
#include "binding/api/api.h"
#include "binding/api/profiler.h"

#define PROFILER_METATABLE "tocha.Recording"

static int start_recording(lua_State *L) {
  tc_profiler *r = lua_newuserdatauv(L, sizeof *r, 1);
  lua_pushthread(L);
  lua_setiuservalue(L, -2, 1);
  luaL_getmetatable(L, PROFILER_METATABLE);
  tc_profiler_start(r, tc_upvalue_module(L), L);
  lua_setmetatable(L, -2);
  return 1;
}

static int close_profiler(lua_State *L) {
  tc_profiler_free(luaL_checkudata(L, 1, PROFILER_METATABLE));
  return 0;
}

static void push_tally(lua_State *L, const tc_tally *tally) {
  const tc_tally_key *key = &tally->key;
  lua_newtable(L);
  lua_pushfstring(L, "%s%s", key->name, key->backward ? " backward" : "");
  lua_setfield(L, -2, "name");
  TC_SET_FIELD(L, "seconds", number, tally->seconds);
  TC_SET_FIELD(L, "waits", integer, tally->waits);
  TC_SET_FIELD(L, "copies", integer, tally->copies);
  TC_SET_FIELD(L, "copied_bytes", integer, tally->copied_bytes);
  if (key->from == TC_NO_DEVICE) {
    TC_SET_FIELD(L, "calls", integer, tally->calls);
    TC_SET_FIELD(L, "bytes", integer, tally->bytes);
    TC_SET_FIELD(L, "gpu_seconds", number, tally->gpu_seconds);
    return;
  }
  TC_SET_FIELD(L, "file", string, key->line ? key->source : "?");
  TC_SET_FIELD(L, "line", integer, key->line);
  TC_SET_FIELD(L, "from", string, tc_device_text(key->from).s);
  if (key->to != TC_NO_DEVICE) TC_SET_FIELD(L, "to", string, tc_device_text(key->to).s);
}

/* Gives a sequence of the tallies, the seconds in all, and whether a GPU was used. */
static int finish_recording(lua_State *L) {
  tc_profiler *r = luaL_checkudata(L, 1, PROFILER_METATABLE);
  tc_call c;
  tc_call_begin(&c, &tc_upvalue_module(L)->state, "profile");
  if (!tc_profiler_finish(&c, r)) return tc_raise(L, tc_upvalue_module(L), c.failed_op, c.message);
  lua_newtable(L);
  lua_Integer count = 0;
  for (int i = 0; i < TC_TALLY_BUCKETS; i++) {
    for (const tc_tally *tally = r->buckets[i]; tally; tally = tally->next) {
      push_tally(L, tally);
      lua_rawseti(L, -2, ++count);
    }
  }
  lua_pushnumber(L, r->seconds);
  lua_pushboolean(L, r->gpus != 0);
  return 3;
}

void tc_open_profile(lua_State *L, tc_module *module, const tc_tables *tables) {
  static const luaL_Reg functions[] = {
      {"start_recording", start_recording}, {"finish_recording", finish_recording}, {0}};
  static const luaL_Reg metamethods[] = {{"__close", close_profiler}, {"__gc", close_profiler}, {0}};
  luaL_newmetatable(L, PROFILER_METATABLE);
  luaL_setfuncs(L, metamethods, 0);
  lua_pop(L, 1);
  tc_register_plain(L, module, functions, tables->core);
}
