/* tocha.io.read_json and tocha.io.null. */
#include "binding/api/io/json.h"

#include "binding/api/api.h"

/* Its address is the registry's key for tocha.io.null. */
static const char null_key = 0;

static void push_value(lua_State *L, json_t *value) {
  luaL_checkstack(L, 4, "not enough memory");
  switch (json_typeof(value)) {
  case JSON_OBJECT:
    lua_createtable(L, 0, (int)json_object_size(value));
    for (void *item = json_object_iter(value); item; item = json_object_iter_next(value, item)) {
      lua_pushstring(L, json_object_iter_key(item));
      push_value(L, json_object_iter_value(item));
      lua_rawset(L, -3);
    }
    break;
  case JSON_ARRAY:
    lua_createtable(L, (int)json_array_size(value), 0);
    for (size_t i = 0; i < json_array_size(value); i++) {
      push_value(L, json_array_get(value, i));
      lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    break;
  case JSON_STRING: lua_pushlstring(L, json_string_value(value), json_string_length(value)); break;
  case JSON_INTEGER: lua_pushinteger(L, json_integer_value(value)); break;
  case JSON_REAL: lua_pushnumber(L, json_real_value(value)); break;
  case JSON_NULL: lua_rawgetp(L, LUA_REGISTRYINDEX, &null_key); break;
  default: lua_pushboolean(L, json_is_true(value));
  }
}

static int push_root(lua_State *L) {
  push_value(L, lua_touserdata(L, 1));
  return 1;
}

int tc_return_json(tc_frame *f, const json_t *value) { return tc_protect(f, push_root, value); }

static int read_json(tc_frame *f) {
  tc_input in;
  if (!tc_input_open(&in, &f->call, f->arg[0].string)) return 0;
  json_t *root = tc_read_json(&in);
  tc_input_close(&in);
  int results = tc_return_json(f, root);
  json_decref(root);
  return results;
}

static int null_text(lua_State *L) {
  lua_pushliteral(L, "null");
  return 1;
}

static const tc_function functions[] = {{"read_json", "path:string -> value", read_json, 0}, {0}};

void tc_open_json(lua_State *L, tc_module *module, const tc_tables *tables) {
  tc_register(L, module, functions, tables->io, 0);
  lua_newuserdatauv(L, 0, 0);
  luaL_newmetatable(L, "tocha.io.null");
  lua_pushcfunction(L, null_text);
  lua_setfield(L, -2, "__tostring");
  lua_setmetatable(L, -2);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &null_key);
  lua_setfield(L, tables->io, "null");
}
