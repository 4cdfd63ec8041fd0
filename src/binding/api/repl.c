/* What tocha.help and tocha.info need from C. */
#include "binding/api/api.h"
#include "core/limits.h"

#include <sys/utsname.h>
#include <unistd.h>

#ifdef __clang__
#define COMPILER "clang " __clang_version__
#else
#define COMPILER "gcc " __VERSION__
#endif

/* The files of types/, one after another. The Makefile writes the definition. */
extern const char tc_annotations[];

static int annotations(lua_State *L) {
  lua_pushstring(L, tc_annotations);
  return 1;
}

static int platform(lua_State *L) {
  struct utsname system = {0};
  char libc[64] = "";
  uname(&system);
#ifdef _CS_GNU_LIBC_VERSION
  confstr(_CS_GNU_LIBC_VERSION, libc, sizeof libc);
#endif
  lua_newtable(L);
  lua_pushfstring(L, "%s %s %s%s%s", system.sysname, system.release, system.machine, *libc ? ", " : "", libc);
  lua_setfield(L, -2, "system");
  TC_SET_FIELD(L, "memory", integer, (lua_Integer)tc_cpu_limits()->memory);
  TC_SET_FIELD(L, "compiler", string, COMPILER);
  TC_SET_FIELD(L, "lua", string, LUA_RELEASE);
  return 1;
}

void tc_open_repl(lua_State *L, tc_module *module, const tc_tables *tables) {
  static const luaL_Reg functions[] = {{"annotations", annotations}, {"platform", platform}, {0}};
  tc_register_plain(L, module, functions, tables->core);
}
