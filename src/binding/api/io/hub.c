/* What lua/tocha/hub needs from C: an HTTP client, digests, and the few calls on files that Lua lacks. */
#include "binding/api/api.h"
#include "io/hub/digest.h"
#include "io/hub/http.h"

#include <errno.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define CLIENT_METATABLE "tocha.http"

static int push_client(lua_State *L) {
  *(tc_http **)lua_newuserdatauv(L, sizeof(tc_http *), 0) = NULL;
  luaL_setmetatable(L, CLIENT_METATABLE);
  return 1;
}

static int new_client(tc_frame *f) {
  if (tc_protect(f, push_client, NULL)) *(tc_http **)lua_touserdata(f->L, -1) = tc_http_new(&f->call);
  return 1;
}

static int close_client(lua_State *L) {
  tc_http **client = luaL_checkudata(L, 1, CLIENT_METATABLE);
  tc_http_free(*client);
  *client = NULL;
  return 0;
}

static tc_http *client_of(tc_frame *f) {
  tc_http **client = luaL_testudata(f->L, f->arg[0].index, CLIENT_METATABLE);
  return client && *client ? *client : tc_fail(&f->call, "expected an open client");
}

static int start(tc_frame *f) {
  enum { URL = 1, USER_AGENT, TOKEN, HEAD_ONLY, FIRST_BYTE, SECONDS };
  tc_http *http = client_of(f);
  tc_http_request request = {.url = f->arg[URL].string,
                             .user_agent = f->arg[USER_AGENT].string,
                             .token = f->arg[TOKEN].string,
                             .head_only = f->arg[HEAD_ONLY].flag,
                             .first_byte = f->arg[FIRST_BYTE].integer,
                             .seconds = f->arg[SECONDS].integer};
  if (http) tc_http_start(&f->call, http, &request);
  return 0;
}

static int push_progress(lua_State *L) {
  const tc_http_progress *progress = lua_touserdata(L, 1);
  lua_createtable(L, 0, 5);
  lua_pushlstring(L, progress->head, progress->head_size);
  lua_setfield(L, -2, "head");
  lua_pushlstring(L, progress->body, progress->body_size);
  lua_setfield(L, -2, "body");
  TC_SET_FIELD(L, "done", boolean, progress->done);
  TC_SET_FIELD(L, "redirect", string, progress->redirect);
  TC_SET_FIELD(L, "fault", string, progress->fault);
  return 1;
}

static int step(tc_frame *f) {
  tc_http *http = client_of(f);
  tc_http_progress progress;
  return http && tc_http_step(&f->call, http, &progress) ? tc_protect(f, push_progress, &progress) : 0;
}

static int digest(tc_frame *f) {
  char hex[65];
  bool as_git_blob = f->variant == TC_SHA1 && f->arg[1].flag;
  return tc_digest_file(&f->call, f->arg[0].string, f->variant, as_git_blob, hex) ? tc_return_text(f, hex) : 0;
}

/* file_kind(path) gives "folder", "file", or nil. It follows links. */
static int file_kind(lua_State *L) {
  struct stat status;
  bool exists = stat(luaL_checkstring(L, 1), &status) == 0;
  lua_pushstring(L, !exists ? NULL : S_ISDIR(status.st_mode) ? "folder" : "file");
  return 1;
}

/* The next four answer as os.rename does. */
static int make_folder(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  return luaL_fileresult(L, mkdir(path, 0777) == 0 || errno == EEXIST, path);
}

static int make_link(lua_State *L) {
  const char *target = luaL_checkstring(L, 1), *path = luaL_checkstring(L, 2);
  return luaL_fileresult(L, symlink(target, path) == 0, path);
}

static FILE *open_file(lua_State *L) {
  const luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
  luaL_argcheck(L, stream->closef, 1, "closed file");
  return stream->f;
}

static int sync_file(lua_State *L) {
  FILE *file = open_file(L);
  return luaL_fileresult(L, fflush(file) == 0 && (fsync(fileno(file)) == 0 || errno == EINVAL), NULL);
}

/* Fails only while another holds the lock. A file system that has no locks grants them all. */
static int try_lock(lua_State *L) {
  return luaL_fileresult(L, flock(fileno(open_file(L)), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK, NULL);
}

/* A signal ends it early. */
static int sleep_milliseconds(lua_State *L) {
  poll(NULL, 0, (int)luaL_checkinteger(L, 1));
  return 0;
}

void tc_open_hub(lua_State *L, tc_module *module, const tc_tables *tables) {
  static const tc_function functions[] = {
      {"http_client", "-> client", new_client, 0},
      {"sha1", "_path:string _as_git_blob:boolean? -> text", digest, TC_SHA1},
      {"sha256", "_path:string -> text", digest, TC_SHA256},
      {0},
  };
  static const tc_function methods[] = {
      {"start",
       "_self:any _url:string | user_agent:string? token:string? head_only:boolean? first_byte:integer? "
       "seconds:integer? -> nothing",
       start, 0},
      {"step", "_self:any -> progress", step, 0},
      {0},
  };
  static const luaL_Reg plain[] = {{"file_kind", file_kind},
                                   {"make_folder", make_folder},
                                   {"make_link", make_link},
                                   {"sync_file", sync_file},
                                   {"try_lock", try_lock},
                                   {"sleep_milliseconds", sleep_milliseconds},
                                   {0}};
  tc_register(L, module, functions, tables->core, 0);
  tc_register_plain(L, module, plain, tables->core);
  luaL_newmetatable(L, CLIENT_METATABLE);
  TC_SET_FIELD(L, "__gc", cfunction, close_client);
  TC_SET_FIELD(L, "__close", cfunction, close_client);
  lua_newtable(L);
  tc_register(L, module, methods, lua_gettop(L), 0);
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
}
