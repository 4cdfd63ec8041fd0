/* Walks a Lua value that is to be saved, and collects its tensors and the tree that holds them.
   The walk allocates in Lua, which may raise or run finalizers that change the tables. So it is protected, it reads
   each table from a snapshot, and each JSON value joins its parent before anything else happens. */
#include "binding/api/io/contents.h"
#include "binding/read.h"
#include "binding/values/shape.h"
#include "io/tensors/safetensors.h"
#include "io/tensors/tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* About as many floats as the longest header holds. It also ends tables that share their parts exponentially. */
enum { MAX_VALUES = 5000000 };

typedef struct walk {
  tc_frame *frame;
  const char *path;
  tc_contents *contents;
  json_t *holder; /* an array, for the tree */
  bool nested;    /* it is more than a table of tensors under their names */
  size_t values, text_bytes;
  int depth;
  const void *tables[TC_DEEPEST_TREE]; /* those that the walk is in */
  char *name;                          /* the keys that lead here, joined by dots */
  size_t name_length, name_capacity;
} walk;

typedef struct key {
  const char *text; /* NULL for a scalar */
  size_t length;
  tc_scalar scalar;
  lua_Integer slot; /* of its value in the snapshot */
} key;

#define FAIL(w, ...) tc_fail_file(&(w)->frame->call, (w)->path, __VA_ARGS__)
#define FAIL_HERE(w, format, ...) FAIL(w, "%s " format, (w)->depth ? tc_quoted((w)->name).s : "the value", __VA_ARGS__)

static bool append_value(walk *w, json_t *array);

/* Takes over the value. */
static bool append(walk *w, json_t *array, json_t *value) {
  return json_array_append_new(array, value) == 0 || tc_fail_memory(&w->frame->call);
}

static bool spend(walk *w, size_t text_bytes) {
  return (w->text_bytes += text_bytes) <= TC_LONGEST_HEADER || tc_fail_long_header(&w->frame->call, w->path);
}

static bool extend_name(walk *w, const char *text) {
  size_t length = strlen(text), needed = w->name_length + length + 1;
  if (needed > w->name_capacity) {
    char *grown = tc_realloc(&w->frame->call, w->name, 2 * needed);
    if (!grown) return false;
    w->name = grown;
    w->name_capacity = 2 * needed;
  }
  memcpy(w->name + w->name_length, text, length + 1);
  w->name_length += length;
  return true;
}

/* Keys such as "a.b" and "1" lead to the same names as others. */
static bool append_tensor(walk *w, json_t *array, tc_tensor *t) {
  tc_call *c = &w->frame->call;
  if (w->depth == 0 && !extend_name(w, TC_LONE_TENSOR)) return false;
  while (tc_contents_find(w->contents, w->name) || strcmp(w->name, TC_METADATA) == 0) {
    char suffix[24];
    (void)snprintf(suffix, sizeof suffix, "#%zu", w->contents->count + 1);
    if (!extend_name(w, suffix)) return false;
    w->nested = true;
  }
  w->nested |= w->depth != 1;
  return spend(w, w->name_length) && tc_contents_add(c, w->contents, w->name, t) &&
         append(w, array, tc_tree_tensor(w->name));
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Booleans, integers, floats, then strings. */
static int by_key(const void *left, const void *right) {
  const key *a = left, *b = right;
  if (a->text && b->text) {
    int order = memcmp(a->text, b->text, a->length < b->length ? a->length : b->length);
    return order ? order : COMPARE(a->length, b->length);
  }
  if (a->text || b->text) return a->text ? 1 : -1;
  if (a->scalar.kind != b->scalar.kind) return COMPARE(a->scalar.kind, b->scalar.kind);
  return a->scalar.kind == TC_KIND_FLOAT ? COMPARE(a->scalar.real, b->scalar.real)
                                         : COMPARE(a->scalar.integer, b->scalar.integer);
}

/* Pushes the sorted keys of the table at the top, then a table that holds them and their values. */
static key *push_snapshot(walk *w, size_t *count) {
  lua_State *L = w->frame->L;
  int table = lua_gettop(L);
  size_t room = 0;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) room++;
  if ((w->values += room) > MAX_VALUES)
    return FAIL(w, "the tables hold more than the limit of %d values; keep long data in tensors", MAX_VALUES);
  key *keys = lua_newuserdatauv(L, room * sizeof *keys, 0);
  lua_createtable(L, 2 * (int)room, 0);
  for (lua_pushnil(L); *count < room && lua_next(L, table);) {
    key *k = &keys[*count];
    *k = (key){.slot = 2 * (lua_Integer)++ * count};
    lua_rawseti(L, table + 2, k->slot);
    if (lua_type(L, -1) == LUA_TSTRING)
      k->text = lua_tolstring(L, -1, &k->length);
    else if (!tc_to_scalar(L, -1, &k->scalar))
      return FAIL_HERE(w, "has a key that is %s; keys can be strings, numbers and booleans",
                       tc_describe(w->frame, lua_gettop(L)).s);
    lua_pushvalue(L, -1);
    lua_rawseti(L, table + 2, k->slot - 1);
  }
  lua_settop(L, table + 2);
  qsort(keys, *count, sizeof *keys, by_key);
  return keys;
}

static bool is_position(const key *k, size_t position) {
  return !k->text && k->scalar.kind == TC_KIND_INTEGER && k->scalar.integer == (int64_t)position;
}

static bool enter_key(walk *w, const key *k) {
  bool is_name = k->text && strlen(k->text) == k->length && tc_is_utf8(k->text, k->length);
  w->nested |= !is_name;
  return spend(w, k->length) && extend_name(w, w->depth > 1 ? "." : "") &&
         extend_name(w, is_name   ? k->text
                        : k->text ? "?"
                                  : tc_scalar_text(k->scalar).s);
}

/* Gives the new pair, which has the key so far. */
static json_t *append_pair(walk *w, json_t *pairs, const key *k) {
  json_t *pair = json_array();
  return append(w, pairs, pair) &&
                 append(w, pair, k->text ? tc_tree_string(k->text, k->length) : tc_tree_scalar(k->scalar))
             ? pair
             : NULL;
}

/* An object may keep its state anywhere, so its fields are no copy of it. A shape is only its sizes. */
static bool is_object(lua_State *L) {
  int table = lua_gettop(L);
  if (!lua_getmetatable(L, table)) return false;
  luaL_getmetatable(L, TC_SHAPE_METATABLE);
  bool found = !lua_rawequal(L, -1, -2) && (luaL_getmetafield(L, table, "__index") != LUA_TNIL ||
                                            luaL_getmetafield(L, table, "__pairs") != LUA_TNIL);
  lua_settop(L, table);
  return found;
}

static bool may_enter_table(walk *w) {
  lua_State *L = w->frame->L;
  if (w->depth == TC_DEEPEST_TREE) return FAIL(w, "tables nest deeper than the limit of %d", TC_DEEPEST_TREE);
  for (int i = 0; i < w->depth; i++)
    if (w->tables[i] == lua_topointer(L, -1)) return FAIL_HERE(w, "is %s", "a table that holds itself");
  luaL_checkstack(L, 8, "not enough memory");
  return !is_object(L) || FAIL_HERE(w, "is %s", "an object; save its :state_dict(), or a plain table of its fields");
}

static bool append_table(walk *w, json_t *array) {
  lua_State *L = w->frame->L;
  size_t count = 0, name_length = w->name_length;
  const key *keys = may_enter_table(w) ? push_snapshot(w, &count) : NULL;
  if (!keys) return false;
  bool is_sequence = count == 0 || (is_position(&keys[0], 1) && is_position(&keys[count - 1], count));
  json_t *node = is_sequence ? json_array() : tc_tree_table();
  if (!append(w, array, node)) return false;
  json_t *items = tc_tree_open(node).items;
  w->nested |= w->depth > 0;
  w->tables[w->depth++] = lua_topointer(L, -3);
  for (const key *k = keys; k < keys + count; k++) {
    json_t *place = is_sequence ? items : append_pair(w, items, k);
    lua_rawgeti(L, -1, k->slot);
    if (!place || !enter_key(w, k) || !append_value(w, place)) return false;
    lua_pop(L, 1);
    w->name_length = name_length;
  }
  w->depth--;
  lua_pop(L, 2);
  return true;
}

/* Of the value at the top, which stays there. */
static bool append_value(walk *w, json_t *array) {
  lua_State *L = w->frame->L;
  const tc_handle *handle = tc_to_handle(L, -1);
  tc_argument value;
  if (handle && handle->tensor)
    return tc_read_tensor(w->frame, lua_gettop(L), "a tensor", &value) && append_tensor(w, array, value.tensor);
  tc_scalar scalar;
  if (tc_to_complex(L, -1, &scalar)) return FAIL_HERE(w, "is %s", "a complex number; save it as a tensor");
  if (lua_istable(L, -1)) return append_table(w, array);
  w->nested = true;
  if (tc_to_scalar(L, -1, &scalar)) return append(w, array, tc_tree_scalar(scalar));
  if (lua_type(L, -1) != LUA_TSTRING)
    return FAIL_HERE(w, "is %s; a file holds tensors, numbers, strings, booleans and tables of them",
                     tc_describe(w->frame, lua_gettop(L)).s);
  size_t length = 0;
  const char *bytes = lua_tolstring(L, -1, &length);
  return spend(w, length) && append(w, array, tc_tree_string(bytes, length));
}

static int walk_value(lua_State *L) {
  walk *w = lua_touserdata(L, 1);
  append_value(w, w->holder);
  return 0;
}

bool tc_read_contents(tc_frame *f, int index, const char *path, tc_contents *contents) {
  lua_State *L = f->L;
  if (!lua_istable(L, index) && !tc_to_handle(L, index))
    return tc_fail_type(f, index, "the value", "a tensor or a table");
  walk w = {.frame = f, .path = path, .contents = contents, .holder = json_array()};
  lua_pushcfunction(L, walk_value);
  lua_pushlightuserdata(L, &w);
  lua_pushvalue(L, index);
  if (lua_pcall(L, 2, 0, 0) != LUA_OK)
    tc_fail(&f->call, "%s", lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "interrupted by an error");
  if (w.nested) contents->tree = json_incref(json_array_get(w.holder, 0));
  json_decref(w.holder);
  free(w.name);
  return !f->call.failed;
}
