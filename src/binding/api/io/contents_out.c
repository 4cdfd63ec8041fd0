/* Builds the Lua value that a file of tensors holds. */
#include "binding/api/io/contents.h"
#include "binding/values/listing.h"
#include "io/tensors/tree.h"

typedef struct loaded {
  tc_module *module;
  const char *path;
  const tc_contents *contents;
} loaded;

static void push_value(lua_State *L, const loaded *l, json_t *value);

static void push_bytes(lua_State *L, const tc_tree_node *node) {
  luaL_Buffer buffer;
  tc_tree_bytes(node, luaL_buffinitsize(L, &buffer, node->length));
  luaL_pushresultsize(&buffer, node->length);
}

static void push_sequence(lua_State *L, const loaded *l, const tc_tree_node *node) {
  lua_createtable(L, (int)node->length, 0);
  for (size_t i = 0; i < node->length; i++) {
    push_value(L, l, json_array_get(node->items, i));
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
}

static void push_table(lua_State *L, const loaded *l, const tc_tree_node *node) {
  tc_push_listing(L, (int)node->length);
  for (size_t i = 0; i < node->length; i++) {
    const json_t *pair = json_array_get(node->items, i);
    push_value(L, l, json_array_get(pair, 0));
    lua_pushvalue(L, -1);
    if (lua_rawget(L, -3) != LUA_TNIL) luaL_error(L, "%s: the checkpoint is damaged: a table has a key twice", l->path);
    lua_pop(L, 1);
    push_value(L, l, json_array_get(pair, 1));
    lua_rawset(L, -3);
  }
}

static void push_value(lua_State *L, const loaded *l, json_t *value) {
  tc_tree_node node = tc_tree_open(value);
  luaL_checkstack(L, 8, "not enough memory");
  switch (node.kind) {
  case TC_TREE_SCALAR: tc_push_scalar(L, node.scalar); break;
  case TC_TREE_TEXT: lua_pushlstring(L, node.text, node.length); break;
  case TC_TREE_BYTES: push_bytes(L, &node); break;
  case TC_TREE_TENSOR: tc_push_tensor(L, l->module, tc_contents_find(l->contents, node.text)); break;
  case TC_TREE_SEQUENCE: push_sequence(L, l, &node); break;
  default: push_table(L, l, &node);
  }
}

static int push_contents(lua_State *L) {
  const loaded *l = lua_touserdata(L, 1);
  const tc_contents *contents = l->contents;
  if (contents->tree) {
    push_value(L, l, contents->tree);
    return 1;
  }
  tc_push_listing(L, (int)contents->count);
  for (size_t i = 0; i < contents->count; i++) {
    tc_push_tensor(L, l->module, contents->tensors[i]);
    lua_setfield(L, -2, contents->names[i]);
  }
  return 1;
}

int tc_return_contents(tc_frame *f, const char *path, const tc_contents *contents) {
  return tc_protect(f, push_contents, &(loaded){f->module, path, contents});
}
