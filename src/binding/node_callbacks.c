/* Calls hooks, and the backward of an autograd.Function, from inside a backward pass. */
#include "binding/node_callbacks.h"

#include "binding/read.h"
#include "core/layout.h"
#include "ops/basic/factories.h"
#include "ops/grad/backward.h"

/* One call from a backward pass into Lua. */
typedef struct callback {
  tc_frame *f;
  const tc_node *node;
  int output; /* whose hooks run; -1 for box.backward */
  tc_tensor *const *g, *const *saved;
} callback;

static int call_box(lua_State *L) {
  const callback *b = lua_touserdata(L, 1);
  tc_module *module = b->f->module;
  tc_push_box(L, b->node);
  if ((b->output < 0 ? lua_getfield(L, -1, "backward") : lua_geti(L, -1, b->output + 1)) == LUA_TNIL) return 1;
  lua_pushboolean(L, b->f->call.grad_enabled);
  if (b->output < 0) {
    tc_push_tensors(L, module, b->node->saved_count, b->saved);
    tc_push_tensors(L, module, b->node->output_count, b->g);
  } else {
    tc_push_tensor(L, module, b->g[0]);
  }
  lua_call(L, b->output < 0 ? 3 : 2, 1);
  return 1;
}

/* Gives the stack index of the result, or 0. */
static int run(const callback *b) {
  lua_State *L = b->f->L;
  lua_pushcfunction(L, call_box);
  lua_pushlightuserdata(L, (void *)b);
  if (lua_pcall(L, 1, 1, 0) == LUA_OK) return lua_gettop(L);
  b->f->error_index = lua_gettop(L);
  tc_fail(&b->f->call, "a callback failed");
  return 0;
}

/* The pass goes on holding what a callback returns, and is no handle. */
static bool read_result(tc_frame *f, int index, const char *name, tc_argument *out) {
  if (!tc_read_tensor(f, index, name, out)) return false;
  tc_untie_history(out->tensor);
  return true;
}

static tc_tensor *run_hooks(tc_call *c, const tc_node *node, int output, tc_tensor *g) {
  tc_frame *f = (tc_frame *)c;
  if (!tc_has_hooks(node, output)) return g;
  g = tc_writable_gradient(c, g);
  int index = g ? run(&(callback){.f = f, .node = node, .output = output, .g = &g}) : 0;
  tc_argument result = {.tensor = g};
  if (!index || (!lua_isnil(f->L, index) && !read_result(f, index, "what a hook returns", &result))) return NULL;
  lua_pop(f->L, 1);
  const tc_tensor *t = result.tensor;
  if (tc_same_shape(t, g) && t->dtype == g->dtype && t->device == g->device) return result.tensor;
  return tc_fail(c, "a hook returned %s of shape %s on %s for a %s gradient of shape %s on %s", tc_dtype_name(t->dtype),
                 tc_shape_text(t).s, tc_device_text(t->device).s, tc_dtype_name(g->dtype), tc_shape_text(g).s,
                 tc_device_text(g->device).s);
}

/* The value at the top of the stack, as the gradient of an input. */
static tc_tensor *read_gradient(tc_frame *f, const tc_node *node, int input) {
  tc_argument g;
  if (lua_isnil(f->L, -1) || !read_result(f, lua_gettop(f->L), "what backward returns", &g)) return NULL;
  const tc_slot *slot = tc_input_slot(node, input);
  tc_ints shape = tc_shape_of(g.tensor);
  if (tc_broadcast_with(&shape, slot->ndim, slot->shape) && tc_has_shape(g.tensor, shape.count, shape.at))
    return g.tensor;
  return tc_fail(&f->call, "backward returned shape %s for argument %d, which has shape %s", tc_shape_text(g.tensor).s,
                 input + 1, tc_sizes_text(slot->ndim, slot->shape).s);
}

bool tc_call_backward(tc_call *c, const tc_node *node, tc_tensor *const *g, const bool *wanted, tc_tensor **results) {
  tc_frame *f = (tc_frame *)c;
  tc_tensor **given = tc_workspace(c, TC_CPU, (size_t)(node->output_count + node->saved_count) * sizeof(tc_tensor *));
  if (!given) return false;
  tc_tensor **saved = given + node->output_count;
  for (int k = 0; k < node->output_count; k++)
    given[k] = g[k] ? tc_writable_gradient(c, g[k]) : tc_zeros_for(c, &node->outputs[k]);
  for (int i = 0; i < node->saved_count; i++) {
    saved[i] = tc_saved_tensor(c, node, i);
    /* The node's own tensor must never reach Lua, which could give it a history. */
    if (saved[i] && !saved[i]->history) saved[i] = tc_alias(c, saved[i]);
  }
  int table = !c->failed && tc_check_saved(c, node)
                  ? run(&(callback){.f = f, .node = node, .output = -1, .g = given, .saved = saved})
                  : 0;
  if (!table) return false;
  for (int i = 0; i < node->input_count && lua_istable(f->L, table); i++) {
    lua_rawgeti(f->L, table, i + 1);
    if (wanted[i]) results[i] = read_gradient(f, node, i);
    lua_settop(f->L, table);
  }
  lua_pop(f->L, 1);
  return !c->failed;
}

static int find_box(lua_State *L) {
  const callback *b = lua_touserdata(L, 1);
  tc_push_new_box(L, b->f->module, (tc_node *)b->node);
  return 1;
}

int tc_return_box(tc_frame *f, const tc_tensor *t) {
  tc_node *node = tc_node_of(t);
  tc_node_retain(node);
  int count = tc_protect(f, find_box, &(callback){.f = f, .node = node});
  tc_node_release(node);
  return count;
}

static void tie_edges(tc_call *c, tc_node *node) {
  const tc_frame *f = (tc_frame *)c;
  tc_give_proxy(f->L, f->module, node);
}

void tc_prepare_node_callbacks(lua_State *L, tc_module *module) {
  tc_prepare_proxies(L, module, (tc_proxies){.run_hooks = run_hooks, .tie_edges = tie_edges});
}
