/* Lua values as C values, with the messages for those that will not do. */
#include "binding/read.h"

#include "backend/compute.h"
#include "backend/fusion.h"
#include "binding/recorded.h"
#include "core/layout.h"
#include "ops/grad/record.h"
#include "ops/reduce/reduce.h"

#include <stdio.h>
#include <string.h>

bool tc_to_scalar(lua_State *L, int index, tc_scalar *value) {
  int type = lua_type(L, index);
  if (type == LUA_TNUMBER)
    *value = lua_isinteger(L, index) ? tc_integer(lua_tointeger(L, index)) : tc_real(lua_tonumber(L, index));
  else if (type == LUA_TBOOLEAN)
    *value = tc_boolean(lua_toboolean(L, index));
  return type == LUA_TNUMBER || type == LUA_TBOOLEAN;
}

bool tc_to_complex(lua_State *L, int index, tc_scalar *value) {
  int top = lua_gettop(L);
  index = lua_absindex(L, index);
  if (!lua_istable(L, index) || !lua_getmetatable(L, index)) return false;
  lua_rawgetp(L, LUA_REGISTRYINDEX, &tc_complex_key);
  bool found =
      lua_rawequal(L, -1, -2) && lua_rawgeti(L, index, 1) == LUA_TNUMBER && lua_rawgeti(L, index, 2) == LUA_TNUMBER;
  if (found) *value = tc_complex_scalar(lua_tonumber(L, -2), lua_tonumber(L, -1));
  lua_settop(L, top);
  return found;
}

tc_text tc_describe(tc_frame *f, int index) {
  tc_text text = {"nil"};
  tc_scalar value;
  const tc_handle *handle = tc_to_handle(f->L, index);
  if (tc_to_scalar(f->L, index, &value) || tc_to_complex(f->L, index, &value)) return tc_scalar_text(value);
  if (lua_type(f->L, index) == LUA_TSTRING)
    snprintf(text.s, sizeof text.s, "the string \"%.60s\"", lua_tostring(f->L, index));
  else if (handle && handle->tensor)
    snprintf(text.s, sizeof text.s, "a tensor (%s, shape %.300s)", tc_dtype_name(handle->tensor->dtype),
             tc_shape_text(handle->tensor).s);
  else if (!lua_isnoneornil(f->L, index))
    snprintf(text.s, sizeof text.s, "a %s", handle ? "tensor that has been freed" : luaL_typename(f->L, index));
  return text;
}

void *tc_fail_type(tc_frame *f, int index, const char *name, const char *expected) {
  return tc_fail_as(&f->call, TC_BAD_ARGUMENT, "%s must be %s, not %s", name, expected, tc_describe(f, index).s);
}

/* The one place that keeps complex values from the functions that do not take them. */
static bool admits(tc_frame *f, tc_dtype dtype, const char *name) {
  return !tc_is_complex(dtype) || f->takes_complex ||
         tc_fail_as(&f->call, TC_BAD_ARGUMENT,
                    "not defined for complex numbers, and %s is %s; take .real, .imag or :abs()", name,
                    tc_dtype_name(dtype));
}

static bool take_tensor(tc_frame *f, int index, const char *name, tc_argument *out) {
  const tc_handle *handle = tc_to_handle(f->L, index);
  return handle && handle->tensor && admits(f, handle->tensor->dtype, name) &&
         (out->tensor = tc_hold(&f->call, tc_retain(handle->tensor))) &&
         (!f->call.state->recording || tc_note_handle(f, index, out->tensor)) &&
         (f->call.defers || tc_computed(&f->call, out->tensor));
}

static bool fail_no_tensor(tc_frame *f, int index, const char *name, const char *expected) {
  if (tc_to_handle(f->L, index))
    return tc_fail_as(&f->call, TC_BAD_ARGUMENT, "%s has been freed, by :free() or at the end of its <close> block",
                      name);
  tc_scalar value;
  if (lua_istable(f->L, index) && !tc_to_complex(f->L, index, &value))
    return tc_fail_as(&f->call, TC_BAD_ARGUMENT, "%s must be %s, not a table; make one with tocha.tensor", name,
                      expected);
  if (lua_isboolean(f->L, index))
    return tc_fail_as(&f->call, TC_BAD_ARGUMENT, "%s must be %s, not %s; " TC_MASK_ADVICE, name, expected,
                      tc_describe(f, index).s);
  return tc_fail_type(f, index, name, expected);
}

bool tc_read_tensor(tc_frame *f, int index, const char *name, tc_argument *out) {
  return take_tensor(f, index, name, out) || fail_no_tensor(f, index, name, "a tensor");
}

bool tc_read_operand(tc_frame *f, int index, const char *name, tc_argument *out) {
  tc_scalar value;
  if (take_tensor(f, index, name, out)) return true;
  if (tc_to_scalar(f->L, index, &value)) return (out->tensor = tc_number(&f->call, value));
  if (tc_to_complex(f->L, index, &value))
    return admits(f, TC_COMPLEX128, name) && (out->tensor = tc_number(&f->call, value));
  return fail_no_tensor(f, index, name, "a tensor or a number");
}

/* A tensor's value would leave its gradient behind, so one that is being recorded is no number. */
static bool to_number(tc_frame *f, int index, tc_scalar *value) {
  if (tc_to_scalar(f->L, index, value) || tc_to_complex(f->L, index, value)) return true;
  const tc_handle *handle = tc_to_handle(f->L, index);
  tc_tensor *t = handle ? handle->tensor : NULL;
  return t && t->ndim == 0 && !tc_is_recorded(&f->call, t) && tc_computed(&f->call, tc_hold(&f->call, tc_retain(t))) &&
         tc_read_element(&f->call, t, 0, value);
}

bool tc_read_scalar(tc_frame *f, int index, const char *name, tc_argument *out) {
  return to_number(f, index, &out->number) || tc_fail_type(f, index, name, "a number");
}

bool tc_read_number(tc_frame *f, int index, const char *name, tc_argument *out) {
  return tc_read_scalar(f, index, name, out) &&
         (out->number.kind != TC_KIND_COMPLEX || tc_fail_type(f, index, name, "a real number"));
}

bool tc_read_integer(tc_frame *f, int index, const char *name, tc_argument *out) {
  if (lua_isinteger(f->L, index)) {
    out->integer = lua_tointeger(f->L, index);
    return true;
  }
  tc_scalar value;
  out->integer = 0;
  if (!to_number(f, index, &value) || value.kind == TC_KIND_BOOL || !tc_scalar_fits(value, TC_INT64))
    return tc_fail_type(f, index, name, "an integer");
  out->integer = value.kind == TC_KIND_FLOAT ? (int64_t)value.real : value.integer;
  return true;
}

bool tc_read_position(tc_frame *f, int index, const char *name, tc_argument *out) {
  if (!tc_read_integer(f, index, name, out)) return false;
  if (out->integer == 0)
    return tc_fail_as(&f->call, TC_BAD_ARGUMENT, "%s is 0, but positions start at 1; what is counted from 0 needs + 1",
                      name);
  out->integer -= out->integer > 0;
  return true;
}

bool tc_is_sequence_key(lua_State *L, int table, lua_Integer length) {
  if (lua_isinteger(L, -1)) return lua_tointeger(L, -1) >= 1 && lua_tointeger(L, -1) <= length;
  if (lua_type(L, -1) != LUA_TSTRING || strcmp(lua_tostring(L, -1), "n") != 0) return false;
  lua_pushvalue(L, -1);
  lua_rawget(L, table);
  bool is_length = lua_isinteger(L, -1) && lua_tointeger(L, -1) == length;
  lua_pop(L, 1);
  return is_length;
}

lua_Integer tc_sequence_length(tc_frame *f, int index, const char *name) {
  lua_State *L = f->L;
  lua_Integer length = (lua_Integer)lua_rawlen(L, index);
  for (lua_pushnil(L); lua_next(L, index);) {
    lua_pop(L, 1);
    if (tc_is_sequence_key(L, index, length) || (index == f->options && lua_type(L, -1) == LUA_TSTRING)) continue;
    tc_fail(&f->call, "%s must be a sequence with no holes, but has a key that is %s", name,
            tc_describe(f, lua_gettop(L)).s);
    lua_pop(L, 1);
    return -1;
  }
  return length;
}

static bool are_pair(lua_State *L, int values, int positions) {
  const tc_handle *second = tc_to_handle(L, positions);
  const tc_handle *first = second && second->pair < 0 ? tc_to_handle(L, values) : NULL;
  return first && first->pair == -second->pair;
}

bool tc_check_no_spill(tc_frame *f, int values, int positions) {
  return !are_pair(f->L, values, positions) ||
         tc_fail(&f->call, "got values and then their positions, since a call that comes last passes on all its "
                           "results; write (t:max(2)) for the values alone, or :clone() the positions to pass both");
}

bool tc_check_operands(tc_frame *f) {
  for (int k = 0; k < 2; k++)
    if (f->arg[k].tensor->is_number && f->arg[k].tensor->dtype == TC_BOOL)
      return tc_fail(&f->call,
                     "an operand is the Lua boolean %s; " TC_MASK_ADVICE "; for a flag, write flag and 1 or 0",
                     tc_describe(f, f->arg[k].index).s);
  return true;
}

static bool is_local_variable(lua_State *L, int index) {
  lua_Debug frame;
  bool found = false;
  for (int level = 1; !found && lua_getstack(L, level, &frame); level++) {
    const char *name;
    for (int n = 1; !found && (name = lua_getlocal(L, &frame, n)); n++) {
      found = name[0] != '(' && lua_rawequal(L, -1, index);
      lua_pop(L, 1);
    }
  }
  return found;
}

/* Joining values with their positions has its uses, and a program that has named the positions means to. */
bool tc_check_no_spilled_item(tc_frame *f, int table, lua_Integer length) {
  lua_State *L = f->L;
  int top = lua_gettop(L);
  lua_rawgeti(L, table, length - 1);
  lua_rawgeti(L, table, length);
  bool sound =
      !are_pair(L, top + 1, top + 2) || is_local_variable(L, top + 2) || tc_check_no_spill(f, top + 1, top + 2);
  lua_settop(L, top);
  return sound;
}

/* The item's name is only worked out for a message. */
bool tc_read_item(tc_frame *f, int table, lua_Integer i, const char *name, tc_reader *read, tc_argument *out) {
  lua_rawgeti(f->L, table, i);
  int top = lua_gettop(f->L);
  bool done = read(f, top, name, out);
  if (!done && f->call.failed == TC_BAD_ARGUMENT) {
    tc_text place;
    snprintf(place.s, sizeof place.s, "%s[%lld]", name, (long long)i);
    tc_clear_failure(&f->call);
    if (read(f, top, place.s, out)) f->call.failed = TC_BAD_ARGUMENT;
  }
  lua_pop(f->L, 1);
  return done;
}

static bool read_ints(tc_frame *f, int index, const char *name, tc_reader *read, tc_argument *out) {
  tc_argument item;
  tc_scalar pair;
  if (!lua_istable(f->L, index) || tc_to_complex(f->L, index, &pair)) {
    if (!read(f, index, name, &item)) return false;
    out->ints.count = 1;
    out->ints.at[0] = item.integer;
    return true;
  }
  lua_Integer length = tc_sequence_length(f, index, name);
  if (length > TC_MAX_DIMS)
    return tc_fail(&f->call, "%s has %lld entries, but a tensor has at most %d dimensions", name, (long long)length,
                   TC_MAX_DIMS);
  for (int i = 0; i < length; i++) {
    if (!tc_read_item(f, index, i + 1, name, read, &item)) return false;
    out->ints.at[i] = item.integer;
  }
  out->ints.count = (int)length;
  return length >= 0;
}

bool tc_read_sizes(tc_frame *f, int index, const char *name, tc_argument *out) {
  return read_ints(f, index, name, tc_read_integer, out);
}
bool tc_read_dims(tc_frame *f, int index, const char *name, tc_argument *out) {
  return read_ints(f, index, name, tc_read_position, out);
}

int tc_reduced_dims(tc_frame *f, int tensor, int dims) {
  const tc_ints *list = &f->arg[dims].ints;
  return list->count ? tc_wrap_dims(&f->call, list, f->arg[tensor].tensor->ndim) : TC_ALL_DIMS;
}

bool tc_read_tensors(tc_frame *f, int index, const char *name, tc_argument *out) {
  if (!lua_istable(f->L, index)) return tc_fail_type(f, index, name, "a sequence of tensors");
  lua_Integer length = tc_sequence_length(f, index, name);
  if (length < 0 || length > INT32_MAX / 2) return tc_fail(&f->call, "%s is too long", name);
  tc_tensor **tensors = tc_workspace(&f->call, TC_CPU, (size_t)length * sizeof(tc_tensor *));
  tc_argument item = {0};
  for (int i = 0; tensors && i < length; i++) {
    if (!tc_read_item(f, index, i + 1, name, tc_read_tensor, &item)) return false;
    tensors[i] = item.tensor;
  }
  out->tensors = (tc_tensors){(int)length, tensors};
  return tensors && (length < 2 || item.tensor->dtype != TC_INT64 || tc_check_no_spilled_item(f, index, length));
}

bool tc_read_boolean(tc_frame *f, int index, const char *name, tc_argument *out) {
  out->flag = lua_toboolean(f->L, index);
  return lua_isboolean(f->L, index) || tc_fail_type(f, index, name, "true or false");
}

/* NULL for what is no string, or has a zero byte, at which C would cut it short. */
static const char *to_text(lua_State *L, int index) {
  size_t length = 0;
  const char *text = lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, &length) : NULL;
  return text && strlen(text) == length ? text : NULL;
}

bool tc_read_string(tc_frame *f, int index, const char *name, tc_argument *out) {
  out->string = to_text(f->L, index);
  return out->string ||
         tc_fail_type(f, index, name, lua_type(f->L, index) == LUA_TSTRING ? "free of zero bytes" : "a string");
}

bool tc_read_dtype(tc_frame *f, int index, const char *name, tc_argument *out) {
  const char *text = to_text(f->L, index);
  out->dtype = text ? tc_dtype_named(text) : TC_NO_DTYPE;
  if (tc_is_complex(out->dtype) && !f->takes_complex) return tc_fail_type(f, index, name, "real");
  return out->dtype != TC_NO_DTYPE || tc_fail_type(f, index, name, tc_list_dtypes("").s);
}

bool tc_read_generator(tc_frame *f, int index, const char *name, tc_argument *out) {
  out->generator = luaL_testudata(f->L, index, TC_GENERATOR_METATABLE);
  return out->generator ? tc_note_generator(f, index) : tc_fail_type(f, index, name, "a tocha.Generator") != NULL;
}

tc_device tc_parse_device(tc_frame *f, int index, const char *name) {
  const char *text = to_text(f->L, index);
  tc_device device = text ? tc_device_named(text) : TC_NO_DEVICE;
  if (device == TC_NO_DEVICE) tc_fail_type(f, index, name, TC_DEVICE_FORMS);
  return device;
}

bool tc_read_device(tc_frame *f, int index, const char *name, tc_argument *out) {
  out->device = tc_parse_device(f, index, name);
  if (out->device == TC_CURRENT_GPU) out->device = f->gpu;
  return out->device != TC_NO_DEVICE;
}

bool tc_read_gpu(tc_frame *f, int index, const char *name, tc_argument *out) {
  static const char expected[] = "a GPU: an ordinal from 0, \"cuda\" or \"cuda:N\"";
  if (lua_type(f->L, index) == LUA_TSTRING)
    return tc_read_device(f, index, name, out) && (out->device != TC_CPU || tc_fail_type(f, index, name, expected));
  int whole = false;
  lua_Integer ordinal = lua_tointegerx(f->L, index, &whole);
  if (!whole || ordinal < 0 || ordinal > INT32_MAX) return tc_fail_type(f, index, name, expected);
  out->device = (tc_device)ordinal;
  return true;
}

int tc_choice(tc_frame *f, int i, const char *name, const char *const *names) {
  if (!tc_given(f, i)) return 0;
  for (int k = 0; names[k]; k++)
    if (strcmp(names[k], f->arg[i].string) == 0) return k;
  tc_text valid = {""};
  for (int k = 0; names[k]; k++) {
    size_t used = strlen(valid.s);
    (void)snprintf(valid.s + used, sizeof valid.s - used, "%s\"%s\"",
                   k == 0         ? ""
                   : names[k + 1] ? ", "
                                  : " or ",
                   names[k]);
  }
  tc_fail_type(f, f->arg[i].index, name, valid.s);
  return -1;
}
