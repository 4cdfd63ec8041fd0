/* The guard userdata, and calling a function under a guard. */
#include "binding/guard.h"

#include "autograd/casts.h"
#include "binding/autocast.h"
#include "binding/interrupt.h"

#define GUARD_METATABLE "tocha.Guard"

/* A coroutine's guard keeps its tc_modes and its thread as user values. */
enum { MODES_VALUE = 1, THREAD_VALUE };

typedef struct guard {
  const char *name; /* of the function that made it */
  tc_modes *modes;  /* NULL once closed */
  tc_state *state;
  tc_mode mode;
  int value, previous;
} guard;

static bool is_autocast(tc_mode mode) { return mode == TC_MODE_CPU_AUTOCAST || mode == TC_MODE_GPU_AUTOCAST; }

/* The prompt prints a guard that nothing will close, so the text says how to undo it. */
static int describe_guard(lua_State *L) {
  const guard *g = luaL_checkudata(L, 1, GUARD_METATABLE);
  if (!g->modes) {
    lua_pushfstring(L, "a closed guard of %s", g->name);
    return 1;
  }
  if (is_autocast(g->mode)) {
    lua_pushfstring(L, "a guard of %s: it is %s on %s until the guard is closed.\nKeep it in `local _ <close> = ...`",
                    g->name, tc_autocast_is_on(g->value) ? "on" : "off",
                    g->mode == TC_MODE_CPU_AUTOCAST ? "the CPU" : "GPUs");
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

/* Drops a coroutine's entry once it sets nothing, so that the search in modes.c stays short. */
static int close_guard(lua_State *L) {
  guard *g = luaL_checkudata(L, 1, GUARD_METATABLE);
  tc_modes *modes = g->modes;
  if (!modes) return 0;
  g->modes = NULL;
  modes->value[g->mode] = g->previous;
  if (is_autocast(g->mode) && tc_autocast_is_on(g->value) && !tc_autocast_is_on(g->previous)) tc_clear_casts(g->state);
  for (int mode = 0; mode < TC_MODE_COUNT; mode++)
    if (modes->value[mode] != TC_MODE_UNSET) return 0;
  tc_push_modes_table(L);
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
  TC_SET_FIELD(L, "__close", cfunction, close_guard);
  TC_SET_FIELD(L, "__tostring", cfunction, describe_guard);
  lua_pop(L, 1);
}

/* Finds or makes the running coroutine's modes, and ties them to the guard at index 2. */
static tc_modes *own_modes(lua_State *L) {
  tc_push_modes_table(L);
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
  *g = (guard){.name = r->name,
               .modes = modes,
               .state = &r->module->state,
               .mode = r->mode,
               .value = r->value,
               .previous = modes->value[r->mode]};
  return 1;
}

int tc_return_guard(tc_frame *f, tc_mode mode, int value) {
  return tc_protect(f, push_guard, &(request){.module = f->module, .name = f->call.op, .mode = mode, .value = value});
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

static int count_before_function(lua_State *L) {
  int count = 0;
  while (count < lua_gettop(L) && !tc_is_callable(L, count + 1)) count++;
  return count;
}

/* Upvalues: the function that makes the guard, the number of its arguments, the module, and the name. */
static int with_guard(lua_State *L) {
  int count = (int)lua_tointeger(L, lua_upvalueindex(2));
  if (count == TC_UP_TO_FUNCTION) count = count_before_function(L);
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
