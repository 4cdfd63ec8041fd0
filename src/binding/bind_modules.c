/* What lua/tocha/nn and tocha.progress need from C. */
#include "autograd/graph.h"
#include "binding/module.h"

#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

static int all_results(lua_State *L, int status, lua_KContext context) {
  (void)status, (void)context;
  return lua_gettop(L);
}

static int call_upvalue(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 1);
  lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, all_results);
  return lua_gettop(L);
}

/* Wraps a Lua function in a C one that lets it yield. A tail call to that keeps the caller's line, for errors. */
static int keeping_caller(lua_State *L) {
  lua_settop(L, 1);
  lua_pushcclosure(L, call_upvalue, 1);
  return 1;
}

/* Gives each of two handles the other's tensor, and allocates nothing. No tensor changes, so views, graphs and
   operations that are under way stay true. */
static int exchange(lua_State *L) {
  tc_handle *a = tc_to_handle(L, 1), *b = tc_to_handle(L, 2);
  if (!a || !b || !a->tensor || !b->tensor) return luaL_error(L, "exchange takes two live tensors");
  tc_tensor *first = a->tensor;
  tc_untie_history(first);
  tc_untie_history(b->tensor);
  a->tensor = b->tensor;
  b->tensor = first;
  return 0;
}

static int share_tensor(lua_State *L) {
  const tc_handle *a = tc_to_handle(L, 1), *b = tc_to_handle(L, 2);
  lua_pushboolean(L, a && b && a->tensor && a->tensor == b->tensor);
  return 1;
}

/* Lua's own clocks count whole seconds, or the work of all threads. */
static int seconds(lua_State *L) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  lua_pushnumber(L, (double)now.tv_sec + (double)now.tv_nsec * 1e-9);
  return 1;
}

/* Of a file descriptor, by default stderr's; nothing unless that is a terminal. */
static int terminal_width(lua_State *L) {
  struct winsize size = {0};
  int descriptor = (int)luaL_optinteger(L, 1, STDERR_FILENO);
  if (!isatty(descriptor)) return 0;
  lua_pushinteger(L, ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80);
  return 1;
}

void tc_open_modules(lua_State *L, tc_module *module, const tc_tables *tables) {
  static const luaL_Reg functions[] = {{"keeping_caller", keeping_caller}, {"exchange", exchange},
                                       {"share_tensor", share_tensor},     {"seconds", seconds},
                                       {"terminal_width", terminal_width}, {0}};
  (void)module;
  lua_pushvalue(L, tables->core);
  luaL_setfuncs(L, functions, 0);
  lua_pop(L, 1);
}
