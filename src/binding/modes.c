/* Finds the modes in force by following the chain of resumes from the main thread to the running coroutine. */
#include "binding/modes.h"

/* Its address is a registry key. */
static const char coroutines_key;

void tc_prepare_modes(lua_State *L) {
  tc_push_weak_table(L, "k");
  lua_rawsetp(L, LUA_REGISTRYINDEX, &coroutines_key);
}

void tc_push_modes_table(lua_State *L) { lua_rawgetp(L, LUA_REGISTRYINDEX, &coroutines_key); }

/* Lua gives no notice of a resume, but a thread that is resuming another has status OK and is inside a call. */
static bool is_resuming(lua_State *thread) {
  lua_Debug frame;
  return lua_status(thread) == LUA_OK && lua_getstack(thread, 0, &frame);
}

/* The thread that this one is resuming: coroutine.resume's first argument, or coroutine.wrap's upvalue. */
static lua_State *resumed_by(lua_State *thread) {
  lua_Debug frame;
  if (!is_resuming(thread) || !lua_checkstack(thread, 2) || !lua_getstack(thread, 0, &frame)) return NULL;
  int top = lua_gettop(thread);
  lua_getinfo(thread, "f", &frame);
  lua_State *resumed = lua_getupvalue(thread, -1, 1) ? lua_tothread(thread, -1) : NULL;
  lua_settop(thread, top);
  return resumed || top == 0 ? resumed : lua_tothread(thread, 1);
}

enum { FAR = 256 }; /* beyond Lua's limit on nested resumes */

/* How many resumes lie between `thread` and the running one. A resume made by a C host cannot be followed. */
static int distance(lua_State *thread, const lua_State *running) {
  int steps = 0;
  for (; thread && thread != running && steps < FAR; steps++) thread = resumed_by(thread);
  return thread ? steps : FAR;
}

/* For each mode, the modes of the nearest thread so far that sets it. */
typedef struct deciders {
  tc_modes *modes[TC_MODE_COUNT];
  int distance[TC_MODE_COUNT];
} deciders;

static void consider(deciders *d, tc_modes *modes, int steps) {
  for (int mode = 0; modes && mode < TC_MODE_COUNT; mode++) {
    if (modes->value[mode] == TC_MODE_UNSET || (d->modes[mode] && steps >= d->distance[mode])) continue;
    d->modes[mode] = modes;
    d->distance[mode] = steps;
  }
}

/* Follows the resumes from the main thread, and says whether they lead to L. The coroutines' table is on L's stack. */
static bool follow_resumes(lua_State *L, const tc_module *module, deciders *d) {
  lua_State *thread = module->main_thread, *last = L == module->critical_thread ? module->critical_caller : L;
  for (int steps = FAR; thread != last; steps--) {
    thread = steps ? resumed_by(thread) : NULL;
    if (!thread || !is_resuming(thread) || !lua_checkstack(thread, 1)) return false;
    lua_pushthread(thread);
    lua_xmove(thread, L, 1);
    lua_rawget(L, -2);
    consider(d, lua_touserdata(L, -1), steps);
    lua_pop(L, 1);
  }
  return true;
}

/* Only where a C host has made one of the resumes is every coroutine with a guard asked whether it is under way. */
static deciders find_deciders(lua_State *L, tc_module *module) {
  deciders d = {0};
  tc_push_modes_table(L);
  if (!follow_resumes(L, module, &d)) {
    d = (deciders){0};
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
      lua_State *thread = lua_tothread(L, -2);
      if (is_resuming(thread)) consider(&d, lua_touserdata(L, -1), distance(thread, L));
    }
  }
  lua_pop(L, 1);
  consider(&d, &module->main_modes, INT32_MAX);
  return d;
}

tc_modes *tc_deciding_modes(lua_State *L, tc_module *module, tc_mode mode) {
  return find_deciders(L, module).modes[mode];
}

tc_modes tc_coroutine_modes(lua_State *L, tc_module *module) {
  deciders d = find_deciders(L, module);
  tc_modes modes;
  for (int mode = 0; mode < TC_MODE_COUNT; mode++)
    modes.value[mode] = d.modes[mode] ? d.modes[mode]->value[mode] : TC_MODE_UNSET;
  return modes;
}
