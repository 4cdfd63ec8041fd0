#include "binding/guard.h"

#include "binding/interrupt.h"

#define GUARD_METATABLE "tocha.Guard"

/* Its address is the registry key of a table, with weak keys, from each coroutine that has guards to its tc_modes. */
static const char coroutines_key;

/* A coroutine's guard keeps its tc_modes and its thread as user values. */
enum { MODES_VALUE = 1, THREAD_VALUE };

typedef struct guard {
  const char *name; /* of the function that made it */
  tc_modes *modes;  /* NULL once closed */
  tc_mode mode;
  int value, previous;
} guard;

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
  lua_rawgetp(L, LUA_REGISTRYINDEX, &coroutines_key);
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

/* The prompt prints a guard that nothing will close, so the text says how to undo it. */
static int describe_guard(lua_State *L) {
  const guard *g = luaL_checkudata(L, 1, GUARD_METATABLE);
  if (!g->modes) {
    lua_pushfstring(L, "a closed guard of %s", g->name);
    return 1;
  }
  bool is_gpu = g->mode == TC_MODE_GPU;
  const char *effect = is_gpu     ? lua_pushfstring(L, "cuda:%d is the current GPU", g->value)
                       : g->value ? "gradients are recorded"
                                  : "no gradients are recorded";
  const char *undo = is_gpu     ? "tocha.cuda.set_device(n)"
                     : g->value ? "tocha.set_grad_enabled(false)"
                                : "tocha.enable_grad() or tocha.set_grad_enabled(true)";
  lua_pushfstring(L, "a guard of %s: %s until it is closed.\nKeep it in `local _ <close> = ...`, or end it with %s",
                  g->name, effect, undo);
  return 1;
}

/* Drops a coroutine's entry once it sets nothing, so that the walk above stays short. */
static int close_guard(lua_State *L) {
  guard *g = luaL_checkudata(L, 1, GUARD_METATABLE);
  tc_modes *modes = g->modes;
  if (!modes) return 0;
  g->modes = NULL;
  modes->value[g->mode] = g->previous;
  for (int mode = 0; mode < TC_MODE_COUNT; mode++)
    if (modes->value[mode] != TC_MODE_UNSET) return 0;
  lua_rawgetp(L, LUA_REGISTRYINDEX, &coroutines_key);
  if (lua_getiuservalue(L, 1, THREAD_VALUE) != LUA_TTHREAD) return 0;
  lua_pushvalue(L, -1);
  if (lua_rawget(L, -3) == LUA_TNIL || lua_touserdata(L, -1) != modes) return 0;
  lua_pop(L, 1);
  lua_pushnil(L);
  lua_rawset(L, -3);
  return 0;
}

void tc_prepare_guards(lua_State *L) {
  luaL_newmetatable(L, GUARD_METATABLE);
  lua_pushcfunction(L, close_guard);
  lua_setfield(L, -2, "__close");
  lua_pushcfunction(L, describe_guard);
  lua_setfield(L, -2, "__tostring");
  tc_push_weak_table(L, "k");
  lua_rawsetp(L, LUA_REGISTRYINDEX, &coroutines_key);
  lua_pop(L, 1);
}

/* Finds or makes the running coroutine's modes, and ties them to the guard at index 2. */
static tc_modes *own_modes(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &coroutines_key);
  lua_pushthread(L);
  if (lua_rawget(L, 3) == LUA_TNIL) {
    *(tc_modes *)lua_newuserdatauv(L, sizeof(tc_modes), 0) = TC_NO_MODES;
    lua_pushthread(L);
    lua_pushvalue(L, -2);
    lua_rawset(L, 3);
  }
  tc_modes *modes = lua_touserdata(L, -1);
  lua_setiuservalue(L, 2, MODES_VALUE);
  lua_pushthread(L);
  lua_setiuservalue(L, 2, THREAD_VALUE);
  lua_settop(L, 2);
  return modes;
}

typedef struct request {
  tc_module *module;
  const char *name;
  tc_mode mode;
  int value;
} request;

static int push_guard(lua_State *L) {
  const request *r = lua_touserdata(L, 1);
  guard *g = lua_newuserdatauv(L, sizeof *g, 2);
  *g = (guard){.name = r->name};
  luaL_setmetatable(L, GUARD_METATABLE);
  bool is_main = L == r->module->main_thread;
  tc_modes *modes = is_main ? &r->module->main_modes : own_modes(L);
  r->module->coroutines_have_modes |= !is_main;
  *g = (guard){r->name, modes, r->mode, r->value, modes->value[r->mode]};
  return 1;
}

int tc_return_guard(tc_frame *f, tc_mode mode, int value) {
  return tc_protect(f, push_guard, &(request){f->module, f->call.op, mode, value});
}

/* Ctrl-C raises from a hook, at any call or return. So a mode is set only after those that make its guard. */
static void set_mode(lua_State *L, tc_module *module) {
  const guard *g = lua_touserdata(L, -1);
  tc_raise_if_interrupted(L, module);
  g->modes->value[g->mode] = g->value;
}

/* The guard is closed twice, in case that hook fires as the first __close is called. */
void tc_enter_guard(lua_State *L, tc_module *module) {
  set_mode(L, module);
  lua_pushvalue(L, -1);
  lua_rotate(L, 1, TC_GUARD_SLOTS);
  lua_toclose(L, 1);
  lua_toclose(L, 2);
}

static int after_body(lua_State *L, int status, lua_KContext context) {
  (void)status, (void)context;
  return lua_gettop(L) - TC_GUARD_SLOTS;
}

bool tc_is_callable(lua_State *L, int index) {
  if (lua_isfunction(L, index)) return true;
  if (luaL_getmetafield(L, index, "__call") == LUA_TNIL) return false;
  lua_pop(L, 1);
  return true;
}

/* Upvalues: the function that makes the guard, the number of its arguments, the module, and the name. */
static int with_guard(lua_State *L) {
  int count = (int)lua_tointeger(L, lua_upvalueindex(2));
  bool has_body = lua_gettop(L) > count;
  if (has_body && !tc_is_callable(L, count + 1))
    return tc_raise(L, lua_touserdata(L, lua_upvalueindex(3)), lua_tostring(L, lua_upvalueindex(4)),
                    lua_pushfstring(L, "expected a function to call, not %s", luaL_typename(L, count + 1)));
  if (!has_body) lua_settop(L, count);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 1);
  lua_rotate(L, 1, -(count + 1));
  lua_call(L, count, 1);
  (has_body ? tc_enter_guard : set_mode)(L, lua_touserdata(L, lua_upvalueindex(3)));
  if (!has_body) return 1;
  lua_callk(L, lua_gettop(L) - TC_GUARD_SLOTS - 1, LUA_MULTRET, 0, after_body);
  return after_body(L, LUA_OK, 0);
}

void tc_register_guard(lua_State *L, tc_module *module, const tc_function *function, int count, int table) {
  tc_push_function(L, module, function);
  lua_pushinteger(L, count);
  lua_pushlightuserdata(L, module);
  lua_pushstring(L, function->name);
  lua_pushcclosure(L, with_guard, 4);
  lua_setfield(L, table, function->name);
}
