/* Notices Ctrl-C by the hook that the interpreter sets, and holds it off in critical sections. */
#include "binding/interrupt.h"

#include "binding/error.h"

#include <signal.h>
#include <string.h>

/* The interpreter's own error. It is a plain string with no code, so this text is all that marks it. */
#define MESSAGE "interrupted!"

enum { EVENTS = LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT };

static bool is_handled(void) {
  struct sigaction action;
  return sigaction(SIGINT, NULL, &action) == 0 && action.sa_handler != SIG_DFL;
}

void tc_prepare_interrupts(lua_State *L, tc_module *module) {
  module->host_handles_interrupts = is_handled();
  module->critical_thread = lua_newthread(L);
  lua_sethook(module->critical_thread, NULL, 0, 0);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &module->critical_thread);
}

/* The interpreter's handler removes itself before it sets its hook, which tells that hook from a debugger's.
   Hooks wait while a finalizer runs, where an error would be lost. */
bool tc_is_interrupted(const tc_state *state) {
  const tc_module *module = (const tc_module *)state;
  lua_State *L = module->main_thread;
  return (lua_gethookmask(L) & EVENTS) == EVENTS && lua_gethookcount(L) == 1 && module->host_handles_interrupts &&
         !module->critical_caller && !is_handled() && !tc_in_finalizer(L);
}

void tc_raise_if_interrupted(lua_State *L, tc_module *module) {
  if (!tc_is_interrupted(&module->state)) return;
  lua_sethook(module->main_thread, NULL, 0, 0);
  tc_raise(L, module, NULL, MESSAGE);
}

static void stop(lua_State *L, lua_Debug *event) {
  (void)event;
  lua_sethook(L, NULL, 0, 0);
  luaL_error(L, MESSAGE);
}

static bool is_interrupt_error(lua_State *L, int index) {
  size_t length = 0;
  const char *text = lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, &length) : NULL;
  return length >= strlen(MESSAGE) && strcmp(text + length - strlen(MESSAGE), MESSAGE) == 0;
}

void tc_keep_interrupt(lua_State *L, const tc_module *module) {
  if (is_interrupt_error(L, -1) && module->host_handles_interrupts && !is_handled())
    lua_sethook(module->main_thread, stop, EVENTS, 1);
}

/* A hook belongs to one thread, so the function runs on a thread that has none. `critical_caller` is the thread that
   waits for it, and keeps our own C code from acting in the hook's place. */
static int uninterrupted(lua_State *L) {
  tc_module *module = tc_upvalue_module(L);
  lua_State *thread = module->critical_thread, *outer = module->critical_caller;
  int count = lua_gettop(L);
  luaL_checkany(L, 1);
  if (!lua_checkstack(thread, count)) return tc_raise(L, module, NULL, "not enough memory");
  lua_xmove(L, thread, count);
  if (!outer) module->critical_caller = L;
  int status = lua_pcall(thread, count - 1, 0, 0);
  module->critical_caller = outer;
  if (status == LUA_OK) return 0;
  lua_xmove(thread, L, 1);
  return lua_error(L);
}

static int is_interrupt(lua_State *L) {
  lua_pushboolean(L, is_interrupt_error(L, 1));
  return 1;
}

const luaL_Reg tc_interrupt_functions[] = {{"uninterrupted", uninterrupted}, {"is_interrupt", is_interrupt}, {0}};
