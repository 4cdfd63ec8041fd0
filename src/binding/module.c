/* tocha.core: what lua/tocha/init.lua builds the public module from. */
#include "binding/module.h"

#include "backend/cpu.h"
#include "backend/gpu.h"
#include "binding/closing.h"
#include "binding/frame.h"
#include "binding/guard.h"
#include "binding/interrupt.h"
#include "binding/node_callbacks.h"
#include "binding/pacer.h"
#include "binding/values/shape.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

/* Their addresses are the registry keys of the state's tc_module, and of tocha.core. */
static const char module_key, core_key;

static uint64_t fresh_seed(const void *unique) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return ((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec) ^ (uint64_t)getpid() << 40 ^ (uintptr_t)unique;
}

/* The module is required by tocha/init.lua, beside which all of tocha's Lua files lie. */
static void find_own_sources(lua_State *L, tc_module *module) {
  static const char init[] = "init.lua", ending[] = "tocha/init.lua";
  lua_Debug frame;
  for (int level = 1; lua_getstack(L, level, &frame) && lua_getinfo(L, "S", &frame); level++) {
    size_t length = strlen(frame.source);
    if (length < sizeof ending || length >= sizeof module->own_sources) continue;
    if (strcmp(frame.source + length - strlen(ending), ending) != 0) continue;
    memcpy(module->own_sources, frame.source, length - strlen(init));
    return;
  }
}

void tc_push_weak_table(lua_State *L, const char *mode) {
  lua_newtable(L);
  lua_createtable(L, 0, 1);
  lua_pushstring(L, mode);
  lua_setfield(L, -2, "__mode");
  lua_setmetatable(L, -2);
}

tc_module *tc_find_module(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &module_key);
  tc_module *module = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return module;
}

/* A require that failed may have made it already. */
static tc_module *module_of(lua_State *L) {
  tc_module *module = tc_find_module(L);
  if (module) return module;
  module = lua_newuserdatauv(L, sizeof *module, 0);
  *module = (tc_module){.state = {.cpu = &tc_cpu_memory,
                                  .cuda = &tc_cuda_memory,
                                  .default_dtype = TC_FLOAT32,
                                  .default_device = TC_CPU,
                                  .generator = {.seed = fresh_seed(module)},
                                  .collect = tc_collect,
                                  .interrupted = tc_is_interrupted},
                        .main_modes = TC_NO_MODES};
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  module->main_thread = lua_tothread(L, -1);
  lua_pop(L, 1);
  find_own_sources(L, module);
  tc_prepare_node_callbacks(L, module);
  tc_prepare_guards(L);
  tc_prepare_interrupts(L, module);
  tc_prepare_shapes(L);
  tc_prepare_closing(L);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &module_key);
  return module;
}

static int raise_from_lua(lua_State *L) {
  return tc_raise(L, lua_touserdata(L, lua_upvalueindex(1)), NULL, luaL_checkstring(L, 1));
}

/* Leaves a new table on the stack, and in the field of another. */
static int subtable(lua_State *L, int parent, const char *name) {
  lua_newtable(L);
  lua_pushvalue(L, -1);
  lua_setfield(L, parent, name);
  return lua_gettop(L);
}

/* After package.loaded was cleared, require gives the same library again, so that old and new values work together. */
static bool push_earlier_core(lua_State *L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &core_key) == LUA_TNIL) return false;
  if (lua_getfield(L, -1, "restore_modules") == LUA_TNIL)
    lua_pop(L, 1);
  else
    lua_call(L, 0, 0);
  return true;
}

__attribute__((visibility("default"))) int luaopen_tocha_core(lua_State *L);

int luaopen_tocha_core(lua_State *L) {
  luaL_checkversion(L);
  luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
  if (push_earlier_core(L)) return 1;
  const char *mistake = tc_programs_prepare();
  if (mistake) return luaL_error(L, "%s", mistake);
  tc_module *module = module_of(L);
  lua_newtable(L);
  int core = lua_gettop(L);
  tc_tables tables = {.tocha = subtable(L, core, "tocha")};
  tables.methods = subtable(L, core, "methods");
  tables.cuda = subtable(L, tables.tocha, "cuda");
  tables.autograd = subtable(L, tables.tocha, "autograd");
  tables.io = subtable(L, tables.tocha, "io");
  tables.linalg = subtable(L, tables.tocha, "linalg");
  tables.functional = subtable(L, subtable(L, tables.tocha, "nn"), "functional");
  tables.core = core;
  luaL_newmetatable(L, TC_TENSOR_METATABLE);
  tables.metatable = lua_gettop(L);
  lua_pushvalue(L, -1);
  lua_setfield(L, core, "metatable");
#define OPEN(name) tc_open_##name(L, module, &tables);
  TC_OPENERS(OPEN)
  lua_pushlightuserdata(L, module);
  lua_pushcclosure(L, raise_from_lua, 1);
  lua_setfield(L, core, "raise");
  lua_pushvalue(L, core);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &core_key);
  lua_pushvalue(L, core);
  return 1;
}
