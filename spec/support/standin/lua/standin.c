/* require "standin": lets a spec watch and disturb the stand-in. No Lua error is raised while the lock is held. */
#include "standin.h"

#include <lauxlib.h>
#include <lua.h>
#include <string.h>

/* The rest of the statement runs under the lock. */
#define LOCKED(...)                                                                                                    \
  do {                                                                                                                 \
    SI_LOCK();                                                                                                         \
    __VA_ARGS__;                                                                                                       \
  } while (0)

/* tocha postpones launches while it compiles a kernel. They belong to what came before a reading of the counters. */
static void start_postponed(lua_State *L) {
  int top = lua_gettop(L);
  lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  if (lua_getfield(L, -1, "tocha.core") == LUA_TTABLE && lua_getfield(L, -1, "start_postponed") == LUA_TFUNCTION)
    (void)lua_pcall(L, 0, 0, 0);
  lua_settop(L, top);
}

static int counters(lua_State *L) {
  start_postponed(L);
  struct si_counters now;
  LOCKED(now = si_counters);
  lua_newtable(L);
#define FIELD(name) lua_pushinteger(L, now.name), lua_setfield(L, -2, #name);
  SI_COUNTERS(FIELD)
  return 1;
}

/* Runs a function, and gives what it added to each counter. */
static int count(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  struct si_counters before, after;
  start_postponed(L);
  LOCKED(before = si_counters);
  lua_call(L, lua_gettop(L) - 1, 0);
  start_postponed(L);
  LOCKED(after = si_counters);
  lua_newtable(L);
#define CHANGE(name) lua_pushinteger(L, after.name - before.name), lua_setfield(L, -2, #name);
  SI_COUNTERS(CHANGE)
  return 1;
}

typedef struct {
  const char *name;
  int64_t *value;
  bool changes;
} setting;

static const setting *check_setting(lua_State *L) {
#define SETTING(name, initial, changes) {#name, &si_settings.name, changes},
  static const setting settings[] = {SI_SETTINGS(SETTING)};
  const char *name = luaL_checkstring(L, 1);
  for (size_t i = 0; i < SI_COUNT(settings); i++)
    if (strcmp(settings[i].name, name) == 0) return &settings[i];
  luaL_argerror(L, 1, lua_pushfstring(L, "no setting is named '%s'", name));
  return settings;
}

static int get(lua_State *L) {
  const setting *s = check_setting(L);
  int64_t value;
  LOCKED(value = *s->value);
  lua_pushinteger(L, value);
  return 1;
}

static int set(lua_State *L) {
  const setting *s = check_setting(L);
  luaL_argcheck(L, s->changes, 1, "fixed at start-up: use its STANDIN_ environment variable");
  int64_t value = luaL_checkinteger(L, 2), previous;
  luaL_argcheck(L, value >= 0, 2, "negative");
  LOCKED(previous = *s->value, *s->value = value);
  lua_pushinteger(L, previous);
  return 1;
}

static int memory_used(lua_State *L) {
  lua_Integer device = luaL_checkinteger(L, 1);
  luaL_argcheck(L, device >= 0 && device < si_settings.devices, 1, "no such device");
  int64_t used;
  LOCKED(used = si_memory_used[device]);
  lua_pushinteger(L, used);
  return 1;
}

static void add_pending(CUcontext context, void *total) { *(int64_t *)total += si_pending(context); }

static int pending(lua_State *L) {
  int64_t total = 0;
  LOCKED(si_each_context(add_pending, &total));
  lua_pushinteger(L, total);
  return 1;
}

static int fail(lua_State *L) {
  const char *function = luaL_checkstring(L, 1);
  lua_Integer code = luaL_checkinteger(L, 2), after = luaL_optinteger(L, 3, 0), times = luaL_optinteger(L, 4, 1);
  luaL_argcheck(L, code > 0 && code <= INT16_MAX, 2, "not an error code");
  bool added;
  start_postponed(L);
  LOCKED(added = si_inject(function, (int)code, after, times));
  return added ? 0 : luaL_error(L, "too many injected failures: call standin.reset()");
}

static int was_called(lua_State *L) {
  const char *function = luaL_checkstring(L, 1);
  bool called;
  LOCKED(called = si_was_called(function));
  lua_pushboolean(L, called);
  return 1;
}

static int last_error(lua_State *L) {
  char text[SI_MESSAGE_SIZE];
  LOCKED(memcpy(text, si_last_report, sizeof text));
  lua_pushstring(L, *text ? text : NULL);
  return 1;
}

/* Work queued behind a fault is dropped, as it would never have run. */
static void revive(CUcontext context, void *unused) {
  (void)unused;
  if (context->fault) si_wait_context(context);
  context->fault = CUDA_SUCCESS;
}

static int reset(lua_State *L) {
  (void)L;
  LOCKED(si_clear_injections(), si_each_context(revive, NULL), si_last_report[0] = 0);
  return 0;
}

int luaopen_standin(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"counters", counters},       {"count", count},     {"get", get},   {"set", set},
      {"memory_used", memory_used}, {"pending", pending}, {"fail", fail}, {"was_called", was_called},
      {"last_error", last_error},   {"reset", reset},     {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
