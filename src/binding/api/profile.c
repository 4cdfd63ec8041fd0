/* What lua/tocha/profile.lua is built from. A profiler is a userdata, which keeps its thread as a user value. */
#include "binding/api/api.h"
#include "binding/api/profiler.h"

#define PROFILER_METATABLE "tocha.Recording"

static tc_module *module_of(lua_State *L) { return lua_touserdata(L, lua_upvalueindex(1)); }

static int start_recording(lua_State *L) {
  tc_profiler *r = lua_newuserdatauv(L, sizeof *r, 1);
  lua_pushthread(L);
  lua_setiuservalue(L, -2, 1);
  luaL_getmetatable(L, PROFILER_METATABLE);
  tc_profiler_start(r, module_of(L), L);
  lua_setmetatable(L, -2);
  return 1;
}

static int close_profiler(lua_State *L) {
  tc_profiler_free(luaL_checkudata(L, 1, PROFILER_METATABLE));
  return 0;
}

static void set_scalar(lua_State *L, const char *name, tc_scalar value) {
  tc_push_scalar(L, value);
  lua_setfield(L, -2, name);
}

static void set_text(lua_State *L, const char *name, const char *text) {
  lua_pushstring(L, text);
  lua_setfield(L, -2, name);
}

static void push_tally(lua_State *L, const tc_tally *tally) {
  const tc_tally_key *key = &tally->key;
  lua_newtable(L);
  lua_pushfstring(L, "%s%s", key->name, key->backward ? " backward" : "");
  lua_setfield(L, -2, "name");
  set_scalar(L, "seconds", tc_real(tally->seconds));
  set_scalar(L, "waits", tc_integer(tally->waits));
  set_scalar(L, "copies", tc_integer(tally->copies));
  set_scalar(L, "copied_bytes", tc_integer(tally->copied_bytes));
  if (key->from == TC_NO_DEVICE) {
    set_scalar(L, "calls", tc_integer(tally->calls));
    set_scalar(L, "bytes", tc_integer(tally->bytes));
    set_scalar(L, "gpu_seconds", tc_real(tally->gpu_seconds));
    return;
  }
  set_text(L, "file", key->line ? key->source : "?");
  set_scalar(L, "line", tc_integer(key->line));
  set_text(L, "from", tc_device_text(key->from).s);
  if (key->to != TC_NO_DEVICE) set_text(L, "to", tc_device_text(key->to).s);
}

/* Gives a sequence of the tallies, the seconds in all, and whether a GPU was used. */
static int finish_recording(lua_State *L) {
  tc_profiler *r = luaL_checkudata(L, 1, PROFILER_METATABLE);
  tc_call c;
  tc_call_begin(&c, &module_of(L)->state, "profile");
  if (!tc_profiler_finish(&c, r)) return tc_raise(L, module_of(L), c.failed_op, c.message);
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
