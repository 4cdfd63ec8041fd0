#include "binding/frame.h"

#include "binding/arguments.h"
#include "binding/closing.h"
#include "binding/guard.h"
#include "binding/interrupt.h"
#include "binding/node_callbacks.h"
#include "binding/pacer.h"
#include "core/observer.h"
#include "ops/grad/record.h"

#include <string.h>

/* Upvalue 1 of a function made from a row. */
typedef struct entry {
  tc_module *module;
  const tc_function *function;
  tc_signature signature;
} entry;

bool tc_find_caller(lua_State *L, const tc_module *module, lua_Debug *caller) {
  size_t own_length = strlen(module->own_sources);
  for (int level = 1; lua_getstack(L, level, caller) && lua_getinfo(L, "Sl", caller); level++)
    if (caller->currentline >= 0 && (!own_length || strncmp(caller->source, module->own_sources, own_length) != 0))
      return true;
  return L == module->critical_thread && tc_find_caller(module->critical_caller, module, caller);
}

/* A message may quote a name from a file, which must not command the terminal that shows it. */
static const char *push_escaped(lua_State *L, const char *message) {
  luaL_Buffer buffer;
  luaL_buffinit(L, &buffer);
  for (const char *at = message, *end = at + strlen(at); at < end;) {
    char shown[TC_LONGEST_ESCAPE];
    if (*at == '\n' || *at == '\t')
      luaL_addchar(&buffer, *at++);
    else
      luaL_addlstring(&buffer, shown, tc_escape(&at, end, shown));
  }
  luaL_pushresult(&buffer);
  return lua_tostring(L, -1);
}

int tc_raise(lua_State *L, const tc_module *module, const char *op, const char *message) {
  message = push_escaped(L, op ? lua_pushfstring(L, "%s: %s", op, message) : message);
  lua_Debug caller;
  if (tc_find_caller(L, module, &caller))
    lua_pushfstring(L, "%s:%d: %s", caller.short_src, caller.currentline, message);
  return lua_error(L);
}

const char tc_handle_tag = 0;

static tc_handle *push_handle(lua_State *L, tc_module *module) {
  tc_handle *handle = lua_newuserdatauv(L, sizeof *handle, 0);
  *handle = (tc_handle){.tag = &tc_handle_tag, .module = module};
  if (tc_in_finalizer(L)) tc_note_late_handle(L);
  return handle;
}

/* The handle is at the top of the stack. */
static void fill(lua_State *L, tc_handle *handle, tc_tensor *t) {
  handle->tensor = tc_retain(t);
  handle->module->handle_count++;
  if (t->tied) tc_tie_new_handle(L, -1);
}

/* Collecting comes first, so that the new handle does not start its life by surviving a collection. */
void tc_frame_open(tc_frame *f, lua_State *L, tc_module *module, const char *op, bool gives_tensor) {
  f->L = L;
  f->module = module;
  f->in_place = false;
  f->options = f->error_index = 0;
  f->result = NULL;
  /* The interpreter's hook stops the main thread alone. */
  if (L != module->main_thread) tc_raise_if_interrupted(L, module);
  tc_pace(L, module);
  if (gives_tensor) {
    f->result = push_handle(L, module);
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_setmetatable(L, -2);
    f->result_index = lua_gettop(L);
  }
  tc_modes modes = tc_modes_in_force(L, module);
  tc_call_begin(&f->call, &module->state, op);
  f->call.grad_enabled = modes.value[TC_MODE_GRAD] != false;
  f->fusing = modes.value[TC_MODE_FUSE] == true;
  f->gpu = modes.value[TC_MODE_GPU] == TC_MODE_UNSET ? module->current_gpu : modes.value[TC_MODE_GPU];
  TC_OBSERVE(&module->state, enter, &f->call, op, false);
}

int tc_frame_close(tc_frame *f, int results) {
  tc_call_end(&f->call);
  TC_OBSERVE(f->call.state, leave, &f->call);
  if (f->call.failed) {
    lua_settop(f->L, f->error_index);
    tc_raise_if_interrupted(f->L, f->module);
    return f->error_index ? lua_error(f->L) : tc_raise(f->L, f->module, f->call.failed_op, f->call.message);
  }
  if (f->result && f->result->tensor && f->result->tensor->base) tc_settle(f->result->tensor);
  if (f->module->proxy_count) tc_tie_handles(f->L, f->module, results);
  return results;
}

static int dispatch(lua_State *L) {
  const entry *e = lua_touserdata(L, lua_upvalueindex(1));
  int count = lua_gettop(L);
  tc_frame f;
  tc_frame_open(&f, L, e->module, e->function->name, e->signature.gives_tensor);
  f.variant = e->function->variant;
  f.in_place = e->signature.in_place;
  f.call.defers = f.fusing & e->signature.defers;
  return tc_frame_close(&f, tc_read_arguments(&f, &e->signature, count) ? e->function->body(&f) : 0);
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

int tc_protect(tc_frame *f, lua_CFunction function, const void *data) {
  if (f->call.failed) return 0;
  int top = lua_gettop(f->L);
  lua_pushcfunction(f->L, function);
  lua_pushlightuserdata(f->L, (void *)data);
  if (lua_pcall(f->L, 1, LUA_MULTRET, 0) == LUA_OK) return lua_gettop(f->L) - top;
  tc_keep_interrupt(f->L, f->module);
  tc_fail(&f->call, "%s", lua_type(f->L, -1) == LUA_TSTRING ? lua_tostring(f->L, -1) : "interrupted by an error");
  return 0;
}

typedef struct tensor_list {
  tc_module *module;
  int count; /* -1 for a lone tensor, with no table around it */
  tc_tensor *const *at;
} tensor_list;

void tc_push_tensor(lua_State *L, tc_module *module, tc_tensor *t) {
  tc_handle *handle = push_handle(L, module);
  luaL_setmetatable(L, TC_TENSOR_METATABLE);
  fill(L, handle, t);
}

static int push_tensors(lua_State *L) {
  const tensor_list *list = lua_touserdata(L, 1);
  if (list->count < 0)
    tc_push_tensor(L, list->module, list->at[0]);
  else
    lua_createtable(L, list->count, 0);
  for (int i = 0; i < list->count; i++) {
    if (!list->at[i]) continue;
    tc_push_tensor(L, list->module, list->at[i]);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

int tc_return(tc_frame *f, tc_tensor *t) {
  if (!t) return 0;
  if (f->in_place) {
    lua_pushvalue(f->L, f->arg[0].index);
    return 1;
  }
  if (t->is_number) t = tc_alias_as(&f->call, t, 0, NULL, NULL, 0);
  if (!t || !f->result || f->result->tensor) return tc_protect(f, push_tensors, &(tensor_list){f->module, -1, &t});
  lua_pushvalue(f->L, f->result_index);
  fill(f->L, f->result, t);
  return 1;
}

int tc_return_with_positions(tc_frame *f, tc_tensor *values, tc_tensor *positions) {
  if (!tc_return(f, values)) return 0;
  if (!tc_return(f, positions)) return 1;
  tc_to_handle(f->L, -2)->pair = ++f->module->pair_count;
  tc_to_handle(f->L, -1)->pair = -f->module->pair_count;
  return 2;
}

int tc_return_tensors(tc_frame *f, int count, tc_tensor *const *tensors) {
  return tc_protect(f, push_tensors, &(tensor_list){f->module, count, tensors});
}

typedef struct span {
  const char *bytes;
  size_t length;
} span;

static int push_span(lua_State *L) {
  const span *s = lua_touserdata(L, 1);
  lua_pushlstring(L, s->bytes, s->length);
  return 1;
}

int tc_return_string(tc_frame *f, const char *bytes, size_t length) {
  return tc_protect(f, push_span, &(span){bytes, length});
}
int tc_return_text(tc_frame *f, const char *text) { return tc_return_string(f, text, strlen(text)); }

void tc_push_scalar(lua_State *L, tc_scalar value) {
  if (value.kind == TC_KIND_FLOAT)
    lua_pushnumber(L, value.real);
  else if (value.kind == TC_KIND_INTEGER)
    lua_pushinteger(L, value.integer);
  else
    lua_pushboolean(L, (int)value.integer);
}
