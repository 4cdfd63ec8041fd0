/* The entry point. It makes tocha.core: what lua/tocha/init.lua builds the public module from. */
#include "backend/cpu.h"
#include "backend/gpu.h"
#include "binding/api/api.h"
#include "binding/closing.h"
#include "binding/guard.h"
#include "binding/interrupt.h"
#include "binding/node_callbacks.h"
#include "binding/pacer.h"
#include "binding/values/shape.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

/* Its address is the registry key of tocha.core. */
static const char core_key;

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

/* The `collect` of a tc_state. Every call that allocates is the first member of a tc_frame. */
static void collect(tc_call *c, tc_urgency urgency) {
  tc_frame *f = (tc_frame *)c;
  if (urgency == TC_COLLECT_ALL)
    tc_collect_fully(f->L, f->module);
  else
    tc_pace(f->L, f->module);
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
                                  .collect = collect,
                                  .interrupted = tc_is_interrupted},
                        .main_modes = TC_NO_MODES};
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  module->main_thread = lua_tothread(L, -1);
  lua_pop(L, 1);
  find_own_sources(L, module);
  tc_prepare_node_callbacks(L, module);
  tc_prepare_modes(L);
  tc_prepare_guards(L);
  tc_prepare_interrupts(L, module);
  tc_prepare_shapes(L);
  tc_prepare_closing(L);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &tc_module_key);
  return module;
}

/* Leaves a new table on the stack, and in the field of another. */
static int subtable(lua_State *L, int parent, const char *name) {
  lua_newtable(L);
  lua_pushvalue(L, -1);
  lua_setfield(L, parent, name);
  return lua_gettop(L);
}

static void add_functions(lua_State *L, tc_module *module, const tc_tables *t) {
  static const struct tc_export *const exports[] = {TC_EXPORTS, NULL};
  static tc_opener *const openers[] = {TC_OPENERS, NULL};
  const int table[] = {[TC_IN_TOCHA] = t->tocha,     [TC_IN_BOTH] = t->tocha,
                       [TC_IN_METHODS] = t->methods, [TC_IN_FUNCTIONAL] = t->functional,
                       [TC_IN_LINALG] = t->linalg,   [TC_IN_CUDA] = t->cuda,
                       [TC_IN_IO] = t->io,           [TC_IN_CORE] = t->core};
  for (int i = 0; exports[i]; i++)
    for (const struct tc_export *e = exports[i]; e->functions; e++)
      tc_register(L, module, e->functions, table[e->where], e->where == TC_IN_BOTH ? t->methods : 0);
  for (int i = 0; openers[i]; i++) openers[i](L, module, t);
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
  add_functions(L, module, &tables);
  tc_add_error_functions(L, module, core);
  tc_register_plain(L, module, tc_interrupt_functions, core);
  lua_pushvalue(L, core);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &core_key);
  lua_pushvalue(L, core);
  return 1;
}
