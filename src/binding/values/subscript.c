/* Reads what stands between the brackets of t[...]: positions, ranges, tensors, "..." and newaxis. */
#include "binding/values/subscript.h"

#include "binding/read.h"

#include <string.h>

static bool is_string(lua_State *L, int index, const char *text) {
  return lua_type(L, index) == LUA_TSTRING && lua_rawlen(L, index) == strlen(text) &&
         strcmp(lua_tostring(L, index), text) == 0;
}

bool tc_is_key_word(lua_State *L, int index) { return is_string(L, index, "...") || is_string(L, index, "<newaxis>"); }

static bool read_from_one(tc_frame *f, int index, const char *name, int64_t *position) {
  tc_argument a;
  if (!tc_read_position(f, index, name, &a)) return false;
  *position = a.integer + (a.integer >= 0);
  return true;
}

static bool read_position(tc_frame *f, int index, tc_key_part *part) {
  part->kind = TC_PART_POSITION;
  return read_from_one(f, index, "the index", &part->first);
}

/* The entry whose key and value are at the top of the stack. `seen` gets a bit for each end. */
static bool read_range_entry(tc_frame *f, tc_key_part *range, int *seen) {
  lua_State *L = f->L;
  int value = lua_gettop(L);
  lua_Integer which = lua_isinteger(L, value - 1) ? lua_tointeger(L, value - 1) : 0;
  tc_argument a;
  if (which > 2)
    return tc_fail(&f->call, "an inner table is a range, {first, last}, never a list; pick several positions with an "
                             "index tensor, as in t[tocha.tensor{1, 3, 4}], and write a step as step = 2");
  if (which > 0) *seen |= (int)which;
  if (which == 1) return read_from_one(f, value, "the start of a range", &range->first);
  if (which != 2 && !is_string(L, value - 1, "step"))
    return tc_fail(&f->call, "a range is {first, last, step = n}, but this one has a key that is %s",
                   tc_describe(f, value - 1).s);
  if (!tc_read_integer(f, value, which ? "the end of a range" : "the step of a range", &a)) return false;
  *(which ? &range->last : &range->step) = a.integer;
  return range->step >= 1 || tc_fail_type(f, value, "the step of a range", "at least 1");
}

static bool read_range(tc_frame *f, int table, tc_key_part *range) {
  *range = (tc_key_part){.kind = TC_PART_RANGE, .first = 1, .last = -1, .step = 1};
  int seen = 0;
  for (lua_pushnil(f->L); lua_next(f->L, table); lua_pop(f->L, 1))
    if (!read_range_entry(f, range, &seen)) return false;
  if (seen == 1) range->last = range->first;
  return seen != 2 || tc_fail(&f->call, "the start of a range is nil");
}

static bool read_part(tc_frame *f, int index, tc_key_part *part) {
  int type = lua_type(f->L, index);
  if (type == LUA_TNUMBER) return read_position(f, index, part);
  if (type == LUA_TTABLE) return read_range(f, index, part);
  if (type == LUA_TBOOLEAN) return tc_fail(&f->call, "an index cannot be %s; " TC_MASK_ADVICE, tc_describe(f, index).s);
  if (type != LUA_TUSERDATA) {
    part->kind = is_string(f->L, index, "...") ? TC_PART_ELLIPSIS : TC_PART_NEW_AXIS;
    return tc_is_key_word(f->L, index) ||
           tc_fail_type(f, index, "an index", "tocha.newaxis, an integer, a range, \"...\" or a tensor");
  }
  part->kind = TC_PART_TENSOR;
  tc_argument a;
  if (!tc_read_tensor(f, index, "the index", &a)) return false;
  part->tensor = a.tensor;
  return true;
}

bool tc_read_key(tc_frame *f, int index, tc_key *key) {
  key->count = 1;
  if (!lua_istable(f->L, index)) return read_part(f, index, &key->part[0]);
  lua_Integer length = tc_sequence_length(f, index, "the key (a range goes in an inner table)");
  if (length < 0 || length > TC_MAX_DIMS + 1) return tc_fail(&f->call, "too many indices: got %lld", (long long)length);
  int top = lua_gettop(f->L);
  for (key->count = 0; key->count < length; key->count++) {
    lua_rawgeti(f->L, index, key->count + 1);
    if (!read_part(f, top + 1, &key->part[key->count])) return false;
    lua_settop(f->L, top);
  }
  return length < 2 || key->part[length - 1].kind != TC_PART_TENSOR || tc_check_no_spilled_item(f, index, length);
}
