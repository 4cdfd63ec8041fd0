/* Matches a call's arguments, by position and by name, to a function's signature, and calls its body. */
#include "binding/function.h"

#include "backend/fusion.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif
#include <stdio.h>
#include <string.h>

static bool read_any(tc_frame *f, int index, const char *name, tc_argument *out) {
  (void)f, (void)index, (void)name, (void)out;
  return true;
}

typedef enum form {
  SINGLE,
  LIST,   /* may be a sequence, and so may share a table with the options: cat{a, b, dim = 2} */
  SPREAD, /* a LIST that may also be given as all the remaining arguments: view(2, 3) */
  DATA    /* a table here is never the options */
} form;

enum { OPERAND, TENSOR, DTYPE, DEVICE, GPU };

#define MEMBER(name) offsetof(tc_argument, name), sizeof((tc_argument){0}.name)

static const struct {
  const char *name;
  tc_reader *read, *read_item;
  form form;
  size_t offset, size; /* of the part of a tc_argument that a body may use */
} types[] = {
    [OPERAND] = {"operand", tc_read_operand, NULL, SINGLE, MEMBER(tensor)},
    [TENSOR] = {"tensor", tc_read_tensor, NULL, SINGLE, MEMBER(tensor)},
    [DTYPE] = {"dtype", tc_read_dtype, NULL, SINGLE, MEMBER(dtype)},
    [DEVICE] = {"device", tc_read_device, NULL, SINGLE, MEMBER(device)},
    [GPU] = {"gpu", tc_read_gpu, NULL, SINGLE, MEMBER(device)},
    {"number", tc_read_number, NULL, SINGLE, MEMBER(number)},
    {"scalar", tc_read_scalar, NULL, SINGLE, MEMBER(number)},
    {"integer", tc_read_integer, NULL, SINGLE, MEMBER(integer)},
    {"position", tc_read_position, NULL, SINGLE, MEMBER(integer)},
    {"boolean", tc_read_boolean, NULL, SINGLE, MEMBER(flag)},
    {"string", tc_read_string, NULL, SINGLE, MEMBER(string)},
    {"generator", tc_read_generator, NULL, SINGLE, MEMBER(generator)},
    {"tensors", tc_read_tensors, NULL, LIST, MEMBER(tensors)},
    {"sizes", tc_read_sizes, NULL, LIST, MEMBER(ints)},
    {"dims", tc_read_dims, NULL, LIST, MEMBER(ints)},
    {"tensors...", tc_read_tensors, tc_read_tensor, SPREAD, MEMBER(tensors)},
    {"sizes...", tc_read_sizes, tc_read_integer, SPREAD, MEMBER(ints)},
    {"dims...", tc_read_dims, tc_read_position, SPREAD, MEMBER(ints)},
    /* The body reads these three itself. */
    {"any", read_any, NULL, SINGLE, 0, sizeof(tc_argument)},
    {"list", read_any, NULL, LIST, 0, sizeof(tc_argument)},
    {"data", read_any, NULL, DATA, 0, sizeof(tc_argument)},
};

enum { TYPE_COUNT = sizeof types / sizeof types[0] };

static bool parse_parameter(tc_parameter *p, const char *word, size_t length) {
  p->optional = word[length - 1] == '?';
  length -= p->optional;
  size_t name_length = strcspn(word, ":? ");
  if (name_length >= sizeof p->name) return false;
  memcpy(p->name, word, name_length);
  if (name_length == length) return true;
  const char *type = word + name_length + 1;
  length -= name_length + 1;
  while (p->type < TYPE_COUNT && (strncmp(types[p->type].name, type, length) != 0 || types[p->type].name[length]))
    p->type++;
  return p->type < TYPE_COUNT;
}

/* A mark covers the parameters that have been read so far. */
static bool parse_mark(tc_signature *s, const char *word, size_t length) {
  if (length == strlen("@complex") && strncmp(word, "@complex", length) == 0) return s->takes_complex = true;
  for (int i = 0; i < s->count; i++) {
    int type = s->parameter[i].type;
    if (type == OPERAND || type == TENSOR) s->cast_plan.tensors |= 1 << i;
    if (types[type].read == tc_read_tensors) s->cast_plan.lists |= 1 << i;
    if (type == DTYPE) s->cast_plan.dtypes |= 1 << i;
  }
  s->casts = !s->in_place;
  return tc_parse_mark(&s->cast_plan, word, length);
}

bool tc_parse_signature(tc_signature *s, const tc_function *function) {
  const char *word = function->signature;
  *s = (tc_signature){.in_place = function->name[strlen(function->name) - 1] == '_'};
  s->defers = *word == '~' && !s->in_place;
  word += *word == '~';
  s->gives_tensor = !s->in_place && !strstr(word, "->");
  for (bool by_position = true; *word && *word != '-'; word += strspn(word, " ")) {
    size_t length = strcspn(word, " ");
    if (*word == '@') {
      if (!parse_mark(s, word, length)) return false;
      word += length;
      continue;
    }
    by_position &= *word != '|';
    if (*word != '|' && (s->count == TC_MAX_PARAMETERS || !parse_parameter(&s->parameter[s->count++], word, length)))
      return false;
    if (by_position) s->positional_count = s->count;
    s->takes_options |= *word != '|' && *word != '_';
    word += length;
  }
  if (s->parameter[0].type == OPERAND && (s->in_place || s->count == 1)) s->parameter[0].type = TENSOR;
  for (int i = 0; i < s->count; i++) {
    const tc_parameter *p = &s->parameter[i];
    if (!p->optional) s->required_count = (uint8_t)(i + 1);
    if (s->leading_tensors == i && i < s->positional_count && (p->type == OPERAND || p->type == TENSOR))
      s->leading_tensors++;
  }
  return true;
}

static const char *name_of(const tc_parameter *p) { return p->name + (p->name[0] == '_'); }

static bool read_parameter(tc_frame *f, const tc_parameter *p, int index, tc_argument *out) {
  out->index = index;
  return types[p->type].read(f, index, name_of(p), out);
}

static bool read_spread_tensors(tc_frame *f, const tc_parameter *p, int first, int last, tc_argument *out) {
  int count = last - first + 1;
  tc_tensor **tensors = tc_workspace(&f->call, TC_CPU, (size_t)count * sizeof(tc_tensor *));
  tc_argument item;
  for (int i = 0; tensors && i < count; i++) {
    if (!tc_read_tensor(f, first + i, name_of(p), &item)) return false;
    tensors[i] = item.tensor;
  }
  out->index = first;
  out->tensors = (tc_tensors){count, tensors};
  return tensors;
}

static bool read_spread(tc_frame *f, const tc_parameter *p, int first, int last, tc_argument *out) {
  if (types[p->type].read_item == tc_read_tensor) return read_spread_tensors(f, p, first, last, out);
  if (last - first >= TC_MAX_DIMS)
    return tc_fail(&f->call, "a tensor has at most %d dimensions, not %d", TC_MAX_DIMS, last - first + 1);
  out->index = first;
  out->ints.count = last - first + 1;
  tc_argument item;
  for (int i = first; i <= last; i++) {
    if (!types[p->type].read_item(f, i, name_of(p), &item)) return false;
    out->ints.at[i - first] = item.integer;
  }
  return true;
}

static bool fail_unknown_option(tc_frame *f, const tc_signature *s, const char *name) {
  char valid[TC_MAX_PARAMETERS * (sizeof s->parameter[0].name + 2)] = "";
  size_t length = 0;
  for (int i = 0; i < s->count; i++)
    if (s->parameter[i].optional && s->parameter[i].name[0] != '_')
      length +=
          (size_t)snprintf(valid + length, sizeof valid - length, "%s%s", length ? ", " : "", s->parameter[i].name);
  return tc_fail(&f->call, "unknown option \"%.60s\"; %s%s", name, length ? "the options are " : "there are none",
                 valid);
}

/* Each value stays on the stack, under the key that lua_next needs. */
static bool read_options(tc_frame *f, const tc_signature *s) {
  lua_State *L = f->L;
  if (!lua_checkstack(L, TC_MAX_PARAMETERS + LUA_MINSTACK)) return tc_fail(&f->call, "Lua's stack is full");
  lua_Integer length = (lua_Integer)lua_rawlen(L, f->options);
  for (lua_pushnil(L); lua_next(L, f->options);) {
    lua_insert(L, -2);
    const char *name = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "";
    int i = 0;
    while (i < s->count && (name[0] == '_' || strcmp(s->parameter[i].name, name) != 0)) i++;
    if (i == s->count) {
      if (!tc_is_sequence_key(L, f->options, length))
        return fail_unknown_option(f, s, *name ? name : tc_describe(f, lua_gettop(L)).s);
      lua_remove(L, -2);
    } else if (tc_given(f, i)) {
      return tc_fail(&f->call, "%s is given twice, by position and by name", name);
    } else if (!read_parameter(f, &s->parameter[i], lua_gettop(L) - 1, &f->arg[i])) {
      return false;
    }
  }
  return true;
}

static bool has_string_key(lua_State *L, int table) {
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TSTRING) continue;
    lua_pop(L, 2);
    return true;
  }
  return false;
}

static bool is_empty(lua_State *L, int table) {
  lua_pushnil(L);
  if (!lua_next(L, table)) return true;
  lua_pop(L, 2);
  return false;
}

/* Decides whether a table in last place holds options, and gives the number of positional arguments.
   An empty table holds options unless a list or a required argument could stand there. */
static int find_options(tc_frame *f, const tc_signature *s, int count) {
  const tc_parameter *p = count <= s->positional_count ? &s->parameter[count - 1] : NULL;
  form here = p ? types[p->type].form : SINGLE;
  if (here == DATA) return count;
  bool options = has_string_key(f->L, count) || (here == SINGLE && (!p || p->optional) && is_empty(f->L, count));
  if (!options) return count;
  f->options = count;
  return lua_rawlen(f->L, count) ? count : count - 1;
}

static void leave_out(const tc_parameter *p, tc_argument *out) {
  out->index = 0;
#ifdef __SANITIZE_ADDRESS__
  *out = (tc_argument){0};
#endif
  memset(&out->number, 0, sizeof out->number);
  if (p->type == DTYPE) out->dtype = TC_NO_DTYPE;
  if (p->type == DEVICE || p->type == GPU) out->device = TC_NO_DEVICE;
}

static bool fill_in_absent(tc_frame *f, const tc_signature *s) {
  for (int i = 0; i < s->count; i++) {
    tc_argument *out = &f->arg[i];
    const tc_parameter *p = &s->parameter[i];
    if (out->index) continue;
    if (!p->optional)
      return tc_fail(&f->call, "%s is %s", name_of(p),
                     i == 0 && p->type == TENSOR ? "missing: give a tensor, or call the method with a colon"
                                                 : "missing or nil");
    leave_out(p, out);
  }
  return true;
}

/* The commonest call gives a tensor for each parameter that takes one, and nothing else. */
static bool read_tensors_alone(tc_frame *f, const tc_signature *s, int count) {
  if (count != s->leading_tensors || count < s->required_count || f->call.state->recording) return false;
  for (int i = 0; i < count; i++) {
    const tc_handle *handle = tc_to_handle(f->L, i + 1);
    if (!handle || !handle->tensor || handle->pair < 0 || (tc_is_deferred(handle->tensor) && !f->call.defers) ||
        (tc_is_complex(handle->tensor->dtype) && !f->takes_complex))
      return false;
    f->arg[i].index = i + 1;
    f->arg[i].tensor = tc_hold(&f->call, tc_retain(handle->tensor));
  }
  for (int i = count; i < s->count; i++) leave_out(&s->parameter[i], &f->arg[i]);
  return true;
}

/* Whether a call would still be whole without the last of its `count` arguments. */
static bool is_surplus(const tc_signature *s, int count) { return count > s->required_count && count > 1; }

bool tc_read_arguments(tc_frame *f, const tc_signature *s, int count) {
  lua_State *L = f->L;
  if (read_tensors_alone(f, s, count)) return true;
  int type = LUA_TNIL, with_nils = count;
  while (count && (type = lua_type(L, count)) == LUA_TNIL) count--;
  if (type == LUA_TUSERDATA && is_surplus(s, count) && !tc_check_no_spill(f, count - 1, count)) return false;
  if (type == LUA_TTABLE && s->takes_options) count = find_options(f, s, count);
  for (int i = 0; i < s->count; i++) f->arg[i].index = 0;
  for (int i = 0; i < count; i++) {
    if (i == s->positional_count)
      return tc_fail(&f->call, "too many arguments: it takes %d%s, but got %s next", i,
                     s->count > i ? " by position, then a table of options" : "", tc_describe(f, i + 1).s);
    const tc_parameter *p = &s->parameter[i];
    if (types[p->type].form == SPREAD && !lua_istable(L, i + 1)) {
      /* With no options to follow, a last nil is a misspelt name, as in view(-1, config.widht). */
      bool keeps_nils = i + 1 == s->count && !p->optional && !f->options;
      if (!read_spread(f, p, i + 1, keeps_nils ? with_nils : count, &f->arg[i])) return false;
      break;
    }
    if (p->optional && lua_isnil(L, i + 1)) continue;
    if (!read_parameter(f, p, i + 1, &f->arg[i])) return false;
  }
  return (!f->options || read_options(f, s)) && fill_in_absent(f, s);
}

/* Upvalue 1 of a Lua function. */
typedef struct entry {
  tc_module *module;
  const tc_function *function;
  tc_signature signature;
} entry;

/* See TC_ONE_OF. */
static int run_body(tc_frame *f, const entry *e) {
#ifdef __SANITIZE_ADDRESS__
  ASAN_POISON_MEMORY_REGION(f->arg, sizeof f->arg);
  for (int i = 0; i < e->signature.count; i++) {
    int type = e->signature.parameter[i].type;
    ASAN_UNPOISON_MEMORY_REGION(&f->arg[i].index, sizeof(int));
    ASAN_UNPOISON_MEMORY_REGION((char *)&f->arg[i] + types[type].offset, types[type].size);
  }
  int results = e->function->body(f);
  ASAN_UNPOISON_MEMORY_REGION(f->arg, sizeof f->arg);
  return results;
#else
  return e->function->body(f);
#endif
}

static __attribute__((noinline)) int run_with_autocast(tc_frame *f, const entry *e) {
  if (!tc_autocast_arguments(f, &e->signature.cast_plan, e->signature.defers)) return 0;
  bool defers = f->call.defers;
  int results = run_body(f, e);
  if (defers) tc_finish_autocast(f);
  return results;
}

static int dispatch(lua_State *L) {
  const entry *e = lua_touserdata(L, lua_upvalueindex(1));
  int count = lua_gettop(L);
  tc_frame f;
  tc_frame_open(&f, L, e->module, e->function->name, e->signature.gives_tensor);
  f.variant = e->function->variant;
  f.in_place = e->signature.in_place;
  f.takes_complex = e->signature.takes_complex;
  f.call.defers = f.fusing & e->signature.defers;
  if (!tc_read_arguments(&f, &e->signature, count)) return tc_frame_close(&f, 0);
  return tc_frame_close(&f, e->signature.casts ? run_with_autocast(&f, e) : run_body(&f, e));
}

void tc_push_function(lua_State *L, tc_module *module, const tc_function *function) {
  entry *e = lua_newuserdatauv(L, sizeof *e, 0);
  *e = (entry){.module = module, .function = function};
  if (!tc_parse_signature(&e->signature, function)) luaL_error(L, "tocha: %s has a bad signature", function->name);
  luaL_getmetatable(L, TC_TENSOR_METATABLE);
  lua_pushcclosure(L, dispatch, 2);
}

void tc_register(lua_State *L, tc_module *module, const tc_function *functions, int first, int second) {
  for (const tc_function *function = functions; function->name; function++) {
    tc_push_function(L, module, function);
    if (second) {
      lua_pushvalue(L, -1);
      lua_setfield(L, second, function->name);
    }
    lua_setfield(L, first, function->name);
  }
}
