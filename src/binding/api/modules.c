/* What lua/tocha/nn and tocha.progress need from C. */
#include "backend/conv/convolution.h"
#include "backend/cpu.h"
#include "binding/api/api.h"
#include "core/clock.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/grad/in_place.h"
#include "ops/grad/record.h"
#include "ops/shape/hidden_layout.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

static int all_results(lua_State *L, int status, lua_KContext context) {
  (void)status, (void)context;
  return lua_gettop(L);
}

static int call_upvalue(lua_State *L) {
  enum { DEEP = 100 }; /* half of Lua's limit on nested calls through C */
  lua_Debug frame;
  lua_pushvalue(L, lua_upvalueindex(lua_getstack(L, DEEP, &frame) ? 2 : 1));
  lua_insert(L, 1);
  lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, all_results);
  return lua_gettop(L);
}

/* Wraps a Lua function in a C one that lets it yield. A tail call to that keeps the caller's line, for errors.
   A second function, if there is one, is called in its place when the stack is deep. */
static int keeping_caller(lua_State *L) {
  if (lua_gettop(L) == 1) lua_pushvalue(L, 1);
  lua_settop(L, 2);
  lua_pushcclosure(L, call_upvalue, 2);
  return 1;
}

/* Gives each of two handles the other's tensor, and allocates nothing. No tensor changes, so views, graphs and
   operations that are under way stay true. */
static int exchange(lua_State *L) {
  tc_handle *a = tc_to_handle(L, 1), *b = tc_to_handle(L, 2);
  if (!a || !b || !a->tensor || !b->tensor) return luaL_error(L, "exchange takes two live tensors");
  tc_tensor *first = a->tensor;
  tc_untie_history(first);
  tc_untie_history(b->tensor);
  a->tensor = b->tensor;
  b->tensor = first;
  return 0;
}

static int share_tensor(lua_State *L) {
  const tc_handle *a = tc_to_handle(L, 1), *b = tc_to_handle(L, 2);
  lua_pushboolean(L, a && b && a->tensor && a->tensor == b->tensor);
  return 1;
}

/* Gives a number for the storage, the addresses at which the elements start and end, and whether they fill that.
   Afterwards t:stride() gives the true strides, unless the second argument says to leave a hidden layout alone. */
static int span(tc_frame *f) {
  tc_tensor *t = f->arg[0].tensor;
  if (!f->arg[1].flag && !tc_reveal_layout(&f->call, t, !tc_in_finalizer(f->L))) return 0;
  int64_t size = (int64_t)tc_dtype_size(t->dtype), start = (intptr_t)t->storage->data + t->offset * size;
  tc_return_integer(f, (intptr_t)t->storage);
  tc_return_integer(f, start);
  tc_return_integer(f, start + (t->numel ? tc_extent(t) * size : 0));
  return 3 + tc_return_boolean(f, tc_is_dense(t));
}

/* A tensor's storage under another shape and strides, from `offset` elements after the tensor's first. */
static int as_strided(tc_frame *f) {
  const tc_tensor *base = f->arg[0].tensor;
  const tc_ints *shape = &f->arg[1].ints;
  tc_tensor *t =
      tc_alias_as(&f->call, base, shape->count, shape->at, f->arg[2].ints.at, base->offset + f->arg[3].integer);
  if (t && (t->offset < 0 || (size_t)(t->offset + tc_extent(t)) * tc_dtype_size(t->dtype) > t->storage->bytes))
    t = tc_fail(&f->call, "the view lies outside its storage");
  return tc_return(f, t);
}

/* A convolution's weight, or a copy of it, in the layout that its device convolves. It seems contiguous if it did. */
static int as_filter(tc_frame *f) {
  tc_call *c = &f->call;
  tc_tensor *t = f->arg[0].tensor;
  if (t->ndim != 4 || t->numel == 0 || !tc_is_float(t->dtype)) return tc_return(f, t);
  bool last = t->device != TC_CPU && tc_gpu_convolves_channels_last(c, t->device, t->dtype);
  if (last ? tc_is_contiguous(t) && !tc_has_channels_last(t) : t->storage->hidden)
    t = tc_copy_images(c, t, t->dtype, last ? TC_CHANNELS_HIDDEN : TC_CHANNELS_FIRST);
  return tc_return(f, t);
}

static int leave_blank(tc_frame *f) {
  return tc_cpu_leave_blank(&f->call, f->arg[0].tensor) ? tc_return(f, f->arg[0].tensor) : 0;
}

/* Checks every target before it writes one, and runs no Lua code in between. */
static int copy_each(tc_frame *f) {
  tc_call *c = &f->call;
  tc_tensors targets = f->arg[0].tensors, sources = f->arg[1].tensors;
  c->grad_enabled = false;
  for (int i = 0; i < targets.count && !c->failed; i++) tc_check_writable(c, targets.at[i]);
  for (int i = 0; i < targets.count && i < sources.count && !c->failed; i++) tc_copy_(c, targets.at[i], sources.at[i]);
  return 0;
}

/* The flag lies in the node, which outlives the handle of a parameter that was only a step in an expression. */
static int set_unowned(lua_State *L) {
  const tc_handle *handle = tc_to_handle(L, 1);
  tc_node *node = handle && handle->tensor ? tc_node_of(handle->tensor) : NULL;
  if (node && node->input_count == 0) node->unowned = lua_toboolean(L, 2);
  return 0;
}

/* Takes a node. Tables hold the nodes that have been seen, and those whose inputs are yet to be. */
static int search_history(lua_State *L) {
  enum { SEEN = 2, WAITING };
  lua_newtable(L);
  lua_newtable(L);
  lua_pushvalue(L, 1);
  lua_rawseti(L, WAITING, 1);
  bool found = false;
  for (lua_Integer waiting = 1; waiting && !found; lua_settop(L, WAITING)) {
    lua_rawgeti(L, WAITING, waiting--);
    const tc_node *node = lua_touserdata(L, -1);
    found = node->unowned;
    for (int i = 0; i < node->input_count; i++, lua_settop(L, WAITING)) {
      tc_node *input = node->inputs[i].node;
      if (!input || lua_rawgetp(L, SEEN, input) != LUA_TNIL) continue;
      lua_pushboolean(L, true);
      lua_rawsetp(L, SEEN, input);
      lua_pushlightuserdata(L, input);
      lua_rawseti(L, WAITING, ++waiting);
    }
  }
  lua_pushboolean(L, found);
  return 1;
}

static int comes_from_unowned(tc_frame *f) {
  tc_tensor *t = f->arg[0].tensor;
  if (!tc_refresh(&f->call, t) || !t->history) return tc_return_boolean(f, false);
  tc_node *node = tc_node_of(t);
  node->references++;
  int count = tc_protect(f, search_history, node);
  tc_node_release(node);
  return count;
}

/* Lua's own clocks count whole seconds, or the work of all threads. */
static int seconds(lua_State *L) {
  lua_pushnumber(L, tc_seconds());
  return 1;
}

/* Of a file descriptor, by default stderr's, or of a path; nothing unless that is a terminal. */
static int terminal_width(lua_State *L) {
  struct winsize size = {0};
  const char *path = lua_type(L, 1) == LUA_TSTRING ? lua_tostring(L, 1) : NULL;
  int descriptor =
      path ? open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC) : (int)luaL_optinteger(L, 1, STDERR_FILENO);
  bool is_terminal = descriptor >= 0 && isatty(descriptor);
  if (is_terminal) lua_pushinteger(L, ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80);
  if (path && descriptor >= 0) close(descriptor);
  return is_terminal;
}

void tc_open_modules(lua_State *L, tc_module *module, const tc_tables *tables) {
  static const luaL_Reg functions[] = {{"keeping_caller", keeping_caller},
                                       {"exchange", exchange},
                                       {"share_tensor", share_tensor},
                                       {"seconds", seconds},
                                       {"terminal_width", terminal_width},
                                       {"set_unowned", set_unowned},
                                       {0}};
  static const tc_function entries[] = {
      {"span", "_input:tensor _as_it_lies:boolean? @complex -> storage, start, end, dense", span, 0},
      {"as_strided", "_input:tensor _size:sizes _stride:sizes _offset:integer @complex", as_strided, 0},
      {"as_filter", "_input:tensor @complex", as_filter, 0},
      {"leave_blank_", "_input:tensor @complex", leave_blank, 0},
      {"copy_each", "_targets:tensors _sources:tensors @complex -> nothing", copy_each, 0},
      {"comes_from_unowned", "~_input:tensor @complex -> boolean", comes_from_unowned, 0},
      {0}};
  tc_register(L, module, entries, tables->core, 0);
  tc_register_plain(L, module, functions, tables->core);
}
