/* Opening and closing a frame, and pushing its results. */
#include "binding/frame.h"

#include "binding/closing.h"
#include "binding/interrupt.h"
#include "binding/modes.h"
#include "binding/pacer.h"
#include "binding/proxies.h"
#include "core/observer.h"
#include "ops/grad/record.h"

#include <string.h>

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
  f->in_place = f->takes_complex = false;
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

void tc_push_tensors(lua_State *L, tc_module *module, int count, tc_tensor *const *tensors) {
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    if (!tensors[i]) continue;
    tc_push_tensor(L, module, tensors[i]);
    lua_rawseti(L, -2, i + 1);
  }
}

static int push_tensors(lua_State *L) {
  const tensor_list *list = lua_touserdata(L, 1);
  if (list->count < 0)
    tc_push_tensor(L, list->module, list->at[0]);
  else
    tc_push_tensors(L, list->module, list->count, list->at);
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

const char tc_complex_key;

static void push_pair(lua_State *L, const tc_scalar *value) {
  lua_createtable(L, 2, 0);
  lua_pushnumber(L, value->real);
  lua_rawseti(L, -2, 1);
  lua_pushnumber(L, value->imag);
  lua_rawseti(L, -2, 2);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &tc_complex_key);
  lua_setmetatable(L, -2);
}

static int push_complex(lua_State *L) {
  push_pair(L, lua_touserdata(L, 1));
  return 1;
}

int tc_return_complex(tc_frame *f, const tc_scalar *value) { return tc_protect(f, push_complex, value); }

void tc_push_scalar(lua_State *L, tc_scalar value) {
  if (value.kind == TC_KIND_FLOAT)
    lua_pushnumber(L, value.real);
  else if (value.kind == TC_KIND_INTEGER)
    lua_pushinteger(L, value.integer);
  else if (value.kind == TC_KIND_COMPLEX)
    push_pair(L, &value);
  else
    lua_pushboolean(L, (int)value.integer);
}
