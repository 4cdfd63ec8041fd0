/* What a program that embeds Lua can do and a script cannot: require "spec.host". */
#include <lauxlib.h>
#include <lualib.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct budget {
  size_t used, cap;
} budget;

static void *allocate(void *data, void *block, size_t old, size_t size) {
  budget *b = data;
  if (!block) old = 0;
  if (size > old && b->used - old + size > b->cap) return NULL;
  void *moved = size ? realloc(block, size) : (free(block), NULL);
  if (moved || !size) b->used += size - old;
  return moved;
}

static int cap(lua_State *L) {
  budget *b;
  lua_getallocf(L, (void **)&b);
  b->cap = lua_isnoneornil(L, 1) ? SIZE_MAX : b->used + (size_t)luaL_checkinteger(L, 1);
  return 0;
}

/* in_new_state(source) runs source in a state of its own, closes that, and returns the text of the result.
   There, cap(bytes) lets Lua's heap grow by only that much, and cap() by any amount. */
static int in_new_state(lua_State *L) {
  const char *source = luaL_checkstring(L, 1);
  budget b = {0, SIZE_MAX};
#if LUA_VERSION_NUM >= 505
  lua_State *other = lua_newstate(allocate, &b, 0);
#else
  lua_State *other = lua_newstate(allocate, &b);
#endif
  if (!other) return luaL_error(L, "no memory for a state");
  luaL_openlibs(other);
  lua_register(other, "cap", cap);
  int failed = luaL_dostring(other, source);
  b.cap = SIZE_MAX;
  lua_settop(other, 1);
  lua_pushstring(L, luaL_tolstring(other, 1, NULL));
  lua_close(other);
  return failed ? lua_error(L) : 1;
}

/* in_fork(fn) calls fn in a forked child, which has a minute. Returns 0 if fn returned, 1 if it raised, and
   128 + n for signal n. */
static int in_fork(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_settop(L, 1);
  fflush(NULL);
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    int failed = lua_pcall(L, 0, 0, 0) != LUA_OK;
    if (failed) puts(luaL_tolstring(L, -1, NULL));
    fflush(NULL);
    _exit(failed);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) return luaL_error(L, "cannot fork");
  lua_pushinteger(L, WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
  return 1;
}

/* heap_bytes() is what malloc has handed out and not had back. */
static int heap_bytes(lua_State *L) {
  struct mallinfo2 heap = mallinfo2();
  lua_pushinteger(L, (lua_Integer)heap.uordblks + (lua_Integer)heap.hblkhd);
  return 1;
}

static int unset_variable(lua_State *L) { return luaL_fileresult(L, unsetenv(luaL_checkstring(L, 1)) == 0, NULL); }

int luaopen_spec_host(lua_State *L) {
  static const luaL_Reg functions[] = {{"in_new_state", in_new_state},
                                       {"in_fork", in_fork},
                                       {"heap_bytes", heap_bytes},
                                       {"unsetenv", unset_variable},
                                       {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
