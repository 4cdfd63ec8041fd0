/* Makes a tensor of nested Lua tables, inferring its shape and dtype. */
#include "binding/read.h"
#include "binding/values/table.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/factories.h"
#include "ops/shape/join.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { BATCH = 32 }; /* values pushed between two pops */

/* One pass over the data. It stops, with no failure, at a value that calls for another kind of pass. */
typedef struct walk {
  tc_frame *f;
  const char *name;
  tc_ints shape;
  tc_dtype dtype;
  tc_device device;
  bool guessed; /* the dtype follows the data */
  bool placed;  /* the device was given, and does not follow the data */
  bool has_tensors;
  tc_kind kind; /* the highest met */
  char *out;
  int tables[TC_MAX_DIMS + 1]; /* the stack index of each table on the way down */
  int64_t path[TC_MAX_DIMS + 1];
} walk;

/* A complex number is a table too, but counts as one value. */
static bool is_sequence(lua_State *L, int index) {
  tc_scalar value;
  return lua_istable(L, index) && !tc_to_complex(L, index, &value);
}

/* Such as data[2][3]. */
static tc_text place(const walk *w, int depth) {
  tc_text text;
  size_t length = (size_t)snprintf(text.s, sizeof text.s, "%s", w->name);
  for (int d = 0; d < depth && length < sizeof text.s; d++)
    length += (size_t)snprintf(text.s + length, sizeof text.s - length, "[%" PRId64 "]", w->path[d]);
  return text;
}

static bool check_no_cycle(walk *w, int index, int depth) {
  for (int d = 0; d < depth; d++)
    if (lua_rawequal(w->f->L, index, w->tables[d]))
      return tc_fail(&w->f->call, "%s is %s again: a table that contains itself", place(w, depth).s, place(w, d).s);
  return true;
}

/* For a value that is not what its place needs. */
static bool reject(walk *w, int index, int depth, const char *expected) {
  const tc_handle *handle = tc_to_handle(w->f->L, index);
  w->has_tensors = handle && handle->tensor;
  if (w->has_tensors && !w->placed) w->device = handle->tensor->device;
  /* The result will be float64, so no number may pass through a narrower dtype. */
  if (w->has_tensors && w->guessed && tc_real_dtype(handle->tensor->dtype) == TC_FLOAT64) {
    w->guessed = false;
    w->dtype = handle->tensor->dtype;
  }
  if (w->has_tensors || !check_no_cycle(w, index, depth)) return false;
  if (lua_isnil(w->f->L, index)) return tc_fail(&w->f->call, "%s is nil: the table has a hole", place(w, depth).s);
  return tc_fail_type(w->f, index, place(w, depth).s, expected);
}

/* Looks for keys outside 1 to `length`. Lua walks its array part first, so when that is where the sequence lies,
   every other key comes after the sequence's end, and a long walk can start there. */
static bool check_keys(walk *w, int table, int depth, lua_Integer length) {
  lua_State *L = w->f->L;
  /* The name of a metamethod is never collected, so looking for one allocates nothing. */
  if (length == 0 && luaL_getmetafield(L, table, "__len") != LUA_TNIL)
    return tc_fail(&w->f->call, "%s has a __len and no entries of its own; copy it into a plain table first",
                   place(w, depth).s);
  lua_pushnil(L);
  for (bool first = true; lua_next(L, table); first = false) {
    lua_pop(L, 1);
    if (first && length > BATCH && lua_isinteger(L, -1) && lua_tointeger(L, -1) == 1 &&
        lua_rawgeti(L, table, length - 8)) {
      lua_pop(L, 2);
      lua_pushinteger(L, length - 8);
    }
    if (first) lua_settop(L, table + 1);
    if (tc_is_sequence_key(L, table, length)) continue;
    bool is_count = lua_type(L, -1) == LUA_TSTRING && strcmp(lua_tostring(L, -1), "n") == 0;
    w->path[depth] = length + 1;
    if (is_count || (lua_isinteger(L, -1) && lua_tointeger(L, -1) > 0))
      return tc_fail(&w->f->call, "%s is nil: the table has a hole", place(w, depth + 1).s);
    return tc_fail(&w->f->call, "%s must be a sequence, but has a key that is %s; options go in a table of their own",
                   place(w, depth).s, tc_describe(w->f, lua_gettop(L)).s);
  }
  return true;
}

static bool store(walk *w, int index, int depth) {
  tc_scalar value;
  if (!tc_to_scalar(w->f->L, index, &value) && !tc_to_complex(w->f->L, index, &value))
    return reject(w, index, depth, "a number or a boolean");
  if (w->guessed && value.kind > w->kind) {
    w->kind = value.kind;
    return false;
  }
  if (!tc_scalar_fits(value, w->dtype))
    return tc_fail(&w->f->call, "%s is %s, which does not fit in %s", place(w, depth).s, tc_scalar_text(value).s,
                   tc_dtype_name(w->dtype));
  tc_scalar_store(w->out, w->dtype, value);
  return true;
}

/* The commonest pairs of value and dtype are stored here, and all others above. */
static bool read_row(walk *w, int table, int depth) {
  lua_State *L = w->f->L;
  tc_dtype dtype = w->dtype;
  int64_t length = w->shape.at[depth];
  size_t size = tc_dtype_size(dtype);
  char *out = w->out;
  for (int64_t i = 0; i < length; i++, out += size) {
    if (i % BATCH == 0) lua_settop(L, table);
    bool is_number = lua_rawgeti(L, table, i + 1) == LUA_TNUMBER;
    if (is_number && dtype == TC_FLOAT32) {
      *(float *)out = (float)lua_tonumber(L, -1);
    } else if (is_number && dtype == TC_FLOAT64) {
      *(double *)out = lua_tonumber(L, -1);
    } else if (dtype == TC_INT64 && lua_isinteger(L, -1)) {
      *(int64_t *)out = lua_tointeger(L, -1);
    } else {
      w->out = out;
      w->path[depth] = i + 1;
      if (!store(w, lua_gettop(L), depth + 1)) return false;
    }
  }
  w->out = out;
  return true;
}

/* Reads the value at the top of the stack, and may leave others above it. */
static bool read_level(walk *w, int depth) {
  lua_State *L = w->f->L;
  int table = w->tables[depth] = lua_gettop(L);
  if (depth == w->shape.count) return store(w, table, depth);
  if (!is_sequence(L, table)) return reject(w, table, depth, "a table, like the entries before it");
  lua_Integer length = (lua_Integer)lua_rawlen(L, table);
  if (!check_keys(w, table, depth, length)) return false;
  if (length != w->shape.at[depth])
    return check_no_cycle(w, table, depth) &&
           tc_fail(&w->f->call, "%s has a length of %lld, but those before it have %" PRId64 ": the table is ragged",
                   place(w, depth).s, (long long)length, w->shape.at[depth]);
  if (depth + 1 == w->shape.count) return read_row(w, table, depth);
  for (w->path[depth] = 1; w->path[depth] <= length; w->path[depth]++) {
    lua_settop(L, table);
    lua_rawgeti(L, table, w->path[depth]);
    if (!read_level(w, depth + 1)) return false;
  }
  return true;
}

/* Starts on the table at the top of the stack. */
static bool enter(walk *w, int depth) {
  w->tables[depth] = lua_gettop(w->f->L);
  return check_no_cycle(w, w->tables[depth], depth) &&
         (depth < TC_MAX_DIMS ||
          tc_fail(&w->f->call, "%s is nested deeper than a tensor's %d dimensions", w->name, TC_MAX_DIMS));
}

/* The first entry at each level gives the shape, and a first guess at the kind. */
static bool measure(walk *w) {
  lua_State *L = w->f->L;
  w->kind = TC_KIND_FLOAT;
  while (is_sequence(L, -1)) {
    if (!enter(w, w->shape.count)) return false;
    w->path[w->shape.count] = 1;
    w->shape.at[w->shape.count++] = (int64_t)lua_rawlen(L, -1);
    lua_rawgeti(L, -1, 1);
  }
  tc_scalar first;
  if (tc_to_scalar(L, -1, &first)) w->kind = first.kind;
  return true;
}

static tc_tensor *stack_level(walk *w, int depth);

static tc_tensor *stack_entries(walk *w, int table, int depth) {
  lua_State *L = w->f->L;
  tc_call *c = &w->f->call;
  lua_Integer length = (lua_Integer)lua_rawlen(L, table);
  if (!enter(w, depth) || !check_keys(w, table, depth, length) || !tc_check_no_spilled_item(w->f, table, length))
    return NULL;
  if (length == 0) return tc_empty(c, 1, (int64_t[]){0}, w->guessed ? TC_BOOL : w->dtype, w->device);
  tc_tensor **parts = length < INT32_MAX ? tc_workspace(c, TC_CPU, (size_t)length * sizeof(tc_tensor *)) : NULL;
  for (int i = 0; parts && i < length; i++) {
    lua_settop(L, table);
    lua_rawgeti(L, table, w->path[depth] = i + 1);
    parts[i] = stack_level(w, depth + 1);
    if (!parts[i]) return NULL;
    if (!tc_same_shape(parts[i], parts[0]))
      return tc_fail(c, "%s has shape %s, but those before it have %s", place(w, depth + 1).s,
                     tc_shape_text(parts[i]).s, tc_shape_text(parts[0]).s);
  }
  return parts ? tc_stack(c, (int)length, parts, 0) : tc_fail(c, "%s is too long", place(w, depth).s);
}

/* The slow pass, for data with tensors in it: each value becomes a tensor, and each table a stack of them. */
static tc_tensor *stack_level(walk *w, int depth) {
  tc_call *c = &w->f->call;
  int top = lua_gettop(w->f->L);
  tc_scope scope = tc_scope_open(c);
  if (is_sequence(w->f->L, top)) return tc_scope_close(c, scope, stack_entries(w, top, depth));
  tc_argument entry;
  if (!lua_isuserdata(w->f->L, top))
    return tc_from_data(w->f, top, place(w, depth).s, w->guessed ? TC_NO_DTYPE : w->dtype, w->device);
  if (!tc_read_tensor(w->f, top, place(w, depth).s, &entry)) return NULL;
  return tc_to(c, entry.tensor, w->placed ? w->device : TC_NO_DEVICE, w->guessed ? TC_NO_DTYPE : w->dtype);
}

static tc_tensor *read_data(walk *w, int root) {
  lua_State *L = w->f->L;
  tc_call *c = &w->f->call;
  for (tc_scope scope = tc_scope_open(c); !c->failed; tc_scope_close(c, scope, NULL)) {
    lua_settop(L, root);
    if (w->has_tensors) return stack_level(w, 0);
    if (w->guessed) w->dtype = tc_natural_dtype(c, w->kind);
    tc_tensor *t = tc_empty(c, w->shape.count, w->shape.at, w->dtype, TC_CPU);
    w->out = t ? tc_data(t) : NULL;
    if (t && read_level(w, 0)) return tc_to(c, t, w->device, TC_NO_DTYPE);
  }
  return NULL;
}

tc_tensor *tc_from_data(tc_frame *f, int index, const char *name, tc_dtype dtype, tc_device device) {
  if (!lua_checkstack(f->L, TC_MAX_DIMS + BATCH + LUA_MINSTACK)) return tc_fail(&f->call, "Lua's stack is full");
  walk w = {.f = f, .name = name, .dtype = dtype, .guessed = dtype == TC_NO_DTYPE, .placed = device != TC_NO_DEVICE};
  w.device = w.placed ? device : tc_default_device(f);
  int top = lua_gettop(f->L);
  lua_pushvalue(f->L, index);
  tc_tensor *t = measure(&w) ? read_data(&w, top + 1) : NULL;
  lua_settop(f->L, top);
  return t;
}
