/* A listening socket on 127.0.0.1: require "spec.loopback". */
#include <arpa/inet.h>
#include <lauxlib.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <unistd.h>

/* listen() returns the socket, and the port that the system chose. */
static int start_listening(lua_State *L) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (server < 0 || bind(server, (struct sockaddr *)&address, size) || listen(server, 16) ||
      getsockname(server, (struct sockaddr *)&address, &size))
    return luaL_error(L, "cannot listen on loopback");
  lua_pushinteger(L, server);
  lua_pushinteger(L, ntohs(address.sin_port));
  return 2;
}

static bool is_readable(int descriptor, int milliseconds) {
  return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, milliseconds) > 0;
}

/* accept(socket, milliseconds) returns a connection, or nothing after that long. */
static int accept_one(lua_State *L) {
  int server = (int)luaL_checkinteger(L, 1);
  int connection = is_readable(server, (int)luaL_checkinteger(L, 2)) ? accept4(server, NULL, NULL, SOCK_CLOEXEC) : -1;
  lua_pushinteger(L, connection);
  return connection >= 0;
}

/* receive(connection) returns what has come, or nothing at the end. */
static int receive(lua_State *L) {
  char bytes[4096];
  int connection = (int)luaL_checkinteger(L, 1);
  ssize_t count = is_readable(connection, 10000) ? read(connection, bytes, sizeof bytes) : 0;
  if (count > 0) lua_pushlstring(L, bytes, (size_t)count);
  return count > 0;
}

/* send(connection, bytes); the other end may have gone. */
static int send_all(lua_State *L) {
  size_t length;
  const char *bytes = luaL_checklstring(L, 2, &length);
  send((int)luaL_checkinteger(L, 1), bytes, length, MSG_NOSIGNAL);
  return 0;
}

static int close_one(lua_State *L) {
  close((int)luaL_checkinteger(L, 1));
  return 0;
}

int luaopen_spec_loopback(lua_State *L) {
  static const luaL_Reg functions[] = {{"listen", start_listening}, {"accept", accept_one}, {"receive", receive},
                                       {"send", send_all},          {"close", close_one},   {0}};
  luaL_newlib(L, functions);
  return 1;
}
