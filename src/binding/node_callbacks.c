/* The proxies of autograd nodes (see autograd/graph.h), and the calls of their callbacks.

   A proxy is a table: the node's box, the proxy that it has handed over to (each may be false), then the proxies of
   the nodes that its tied edges lead to.

   Three tables lie on the stack of a thread of their own, so that the graph can use them at any moment. A node's keys
   exist from the start, so that allocates nothing. */
#include "binding/node_callbacks.h"

#include "binding/interrupt.h"
#include "binding/read.h"
#include "core/layout.h"
#include "ops/basic/factories.h"
#include "ops/grad/backward.h"

enum {
  FOUND = 1, /* node to proxy, with weak values */
  KEPT,      /* node to proxy, or to false while all the node's references are tied */
  TIED,      /* handle to proxy, with weak keys */
  METHODS    /* the userdata that node->proxies points to */
};

enum { BOX = 1, SUCCESSOR };

typedef struct methods {
  tc_proxies of_graph;
  tc_module *module;
} methods;

static tc_module *module_of(const tc_node *node) { return ((const methods *)node->proxies)->module; }

static void keep(const tc_node *node) {
  lua_State *K = module_of(node)->keeper;
  if (!node->kept || lua_rawgetp(K, FOUND, node) == LUA_TNIL) lua_pushboolean(K, false);
  lua_rawsetp(K, KEPT, node);
  lua_settop(K, METHODS);
}

static bool hand_over(const tc_node *from, const tc_node *to) {
  lua_State *K = module_of(from)->keeper;
  bool can = lua_rawgetp(K, FOUND, from) != LUA_TNIL && lua_rawgeti(K, -1, SUCCESSOR) != LUA_TTABLE &&
             lua_rawgetp(K, FOUND, to) != LUA_TNIL;
  if (can) lua_rawseti(K, -3, SUCCESSOR);
  lua_settop(K, METHODS);
  return can;
}

static void drop_callbacks(const tc_node *node) {
  lua_State *K = module_of(node)->keeper;
  if (lua_rawgetp(K, FOUND, node) != LUA_TNIL) {
    lua_pushboolean(K, false);
    lua_rawseti(K, -2, BOX);
  }
  lua_settop(K, METHODS);
}

static void drop_proxy(const tc_node *node) {
  tc_module *module = module_of(node);
  for (int table = FOUND; table <= KEPT; table++) {
    lua_pushnil(module->keeper);
    lua_rawsetp(module->keeper, table, node);
  }
  module->proxy_count--;
}

static void push_table(lua_State *L, const tc_module *module, int table) {
  lua_pushvalue(module->keeper, table);
  lua_xmove(module->keeper, L, 1);
}

/* Pushes nil, and gives false, for one that was collected: a finalizer can bring its node back from the dead. */
static bool push_proxy(lua_State *L, const tc_node *node) {
  lua_State *K = module_of(node)->keeper;
  bool found = lua_rawgetp(K, FOUND, node) != LUA_TNIL;
  lua_xmove(K, L, 1);
  return found;
}

static void push_box(lua_State *L, const tc_node *node) {
  if (!push_proxy(L, node) || lua_rawgeti(L, -1, BOX) != LUA_TTABLE)
    luaL_error(L, "the hooks of %s have been collected", node->name);
  lua_remove(L, -2);
}

/* As push_proxy, and makes one if the node has none. It may raise. */
static bool push_new_proxy(lua_State *L, tc_module *module, tc_node *node) {
  if (node->proxies) return push_proxy(L, node);
  lua_createtable(L, SUCCESSOR + node->input_count, 0);
  /* That may have run a finalizer, and that made one. */
  if (node->proxies) {
    lua_pop(L, 1);
    return push_proxy(L, node);
  }
  for (int field = BOX; field <= SUCCESSOR; field++) {
    lua_pushboolean(L, false);
    lua_rawseti(L, -2, field);
  }
  for (int table = FOUND; table <= KEPT; table++) {
    push_table(L, module, table);
    lua_pushvalue(L, -2);
    lua_rawsetp(L, -2, node);
    lua_pop(L, 1);
  }
  node->proxies = lua_touserdata(module->keeper, METHODS);
  node->kept = true;
  module->proxy_count++;
  return true;
}

/* Calls a function with two pointers and the value at `index`, or nil for 0. What it cannot tie is kept alive
   regardless, so its failure is no failure of the call's. */
static bool try_to(lua_State *L, tc_module *module, lua_CFunction function, void *object, int index) {
  if (!lua_checkstack(L, 2 * LUA_MINSTACK)) return false;
  lua_pushcfunction(L, function);
  lua_pushlightuserdata(L, module);
  lua_pushlightuserdata(L, object);
  index ? lua_pushvalue(L, index) : lua_pushnil(L);
  bool done = lua_pcall(L, 3, 1, 0) == LUA_OK;
  if (!done) tc_keep_interrupt(L, module);
  done = done && lua_toboolean(L, -1);
  lua_pop(L, 1);
  return done;
}

static int link_proxies(lua_State *L) {
  tc_node *node = lua_touserdata(L, 2);
  if (!push_new_proxy(L, lua_touserdata(L, 1), node)) return 0;
  int proxy = lua_gettop(L);
  for (int i = 0; i < node->input_count + node->saved_count; i++) {
    tc_edge *edge = tc_edge_at(node, i);
    lua_settop(L, proxy);
    if (!tc_can_tie(node, edge) || !push_proxy(L, edge->node)) continue;
    lua_rawseti(L, proxy, (lua_Integer)lua_rawlen(L, proxy) + 1);
    tc_tie_edge(edge);
  }
  return 0;
}

static void tie_edges(tc_call *c, tc_node *node) {
  tc_frame *f = (tc_frame *)c;
  try_to(f->L, f->module, link_proxies, node, 0);
}

void tc_give_proxy(tc_frame *f, tc_node *node) { tie_edges(&f->call, node); }

static bool has_proxy(const tc_tensor *t) { return t && t->history && tc_node_of(t)->proxies; }

/* A view's own history leads to its base's, unless it is stale, which takes a write. */
static void tie_if_all_handles_are(tc_tensor *t) {
  if (!t->tied && t->tied_handles && t->references == t->tied_handles + (size_t)(t->rewrites ? 0 : t->views))
    tc_tie_history(t);
}

static int link_handle(lua_State *L) {
  tc_tensor *t = ((tc_handle *)lua_touserdata(L, 2))->tensor;
  push_table(L, lua_touserdata(L, 1), TIED);
  lua_pushvalue(L, 3);
  if (!has_proxy(t) || !push_proxy(L, tc_node_of(t))) return 0;
  lua_pushvalue(L, 3);
  lua_rawget(L, -4);
  bool is_new = !lua_rawequal(L, -1, -2);
  lua_pop(L, 1);
  lua_rawset(L, -3);
  t->tied_handles += is_new && t->tied_handles < UINT16_MAX;
  tie_if_all_handles_are(t);
  return 1;
}

void tc_tie_new_handle(lua_State *L, int index) {
  tc_handle *handle = tc_to_handle(L, index);
  if (!try_to(L, handle->module, link_handle, handle, lua_absindex(L, index)) && handle->tensor)
    tc_untie_history(handle->tensor);
}

/* The handle may have been all that kept its tensor, or that tensor's base, from being tied. */
void tc_free_handle_and_tie(lua_State *L, int index) {
  tc_handle *handle = tc_to_handle(L, index);
  tc_tensor *t = handle->tensor;
  if (!t) return;
  if (t->tied_handles) {
    push_table(L, handle->module, TIED);
    lua_pushvalue(L, index);
    t->tied_handles -= lua_rawget(L, -2) != LUA_TNIL;
    lua_pop(L, 2);
  }
  tc_tensor *survivor = t->references > 1 ? t : t->base && t->base->references > 1 ? t->base : NULL;
  if (survivor && !survivor->tied_handles) survivor = NULL;
  tc_free_handle(handle);
  if (survivor) tie_if_all_handles_are(survivor);
}

/* False for a value that is no handle. */
static bool tie_handle(lua_State *L, tc_module *module, int index) {
  tc_handle *handle = tc_to_handle(L, index);
  if (handle && has_proxy(handle->tensor) && !handle->tensor->tied) try_to(L, module, link_handle, handle, index);
  return handle;
}

void tc_tie_handles(lua_State *L, tc_module *module, int results) {
  int top = lua_gettop(L);
  /* A host's stack may be of any height. */
  for (int index = top; index > 0 && index > top - 2 * TC_MAX_PARAMETERS; index--) tie_handle(L, module, index);
  if (results == 0 || !lua_istable(L, top) || !lua_checkstack(L, 1)) return;
  for (lua_Integer i = 1;; i++) {
    lua_rawgeti(L, top, i);
    bool is_handle = tie_handle(L, module, top + 1);
    lua_pop(L, 1);
    if (!is_handle) return;
  }
}

/* One call from a backward pass into Lua. */
typedef struct callback {
  tc_frame *f;
  const tc_node *node;
  int output; /* whose hooks run; -1 for box.backward */
  tc_tensor *const *g, *const *saved;
} callback;

static void push_sequence(lua_State *L, tc_module *module, int count, tc_tensor *const *tensors) {
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    if (!tensors[i]) continue;
    tc_push_tensor(L, module, tensors[i]);
    lua_rawseti(L, -2, i + 1);
  }
}

static int call_box(lua_State *L) {
  const callback *b = lua_touserdata(L, 1);
  tc_module *module = b->f->module;
  push_box(L, b->node);
  if ((b->output < 0 ? lua_getfield(L, -1, "backward") : lua_geti(L, -1, b->output + 1)) == LUA_TNIL) return 1;
  lua_pushboolean(L, b->f->call.grad_enabled);
  if (b->output < 0) {
    push_sequence(L, module, b->node->saved_count, b->saved);
    push_sequence(L, module, b->node->output_count, b->g);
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

/* A box that has been collected counts, so that the call reports it. */
static bool has_hooks(const tc_node *node, int output) {
  lua_State *K = module_of(node)->keeper;
  bool found = lua_rawgetp(K, FOUND, node) == LUA_TNIL ||
               (lua_rawgeti(K, -1, BOX) == LUA_TTABLE && lua_rawgeti(K, -1, output + 1) != LUA_TNIL);
  lua_settop(K, METHODS);
  return found;
}

/* The pass goes on holding what a callback returns, and is no handle. */
static bool read_result(tc_frame *f, int index, const char *name, tc_argument *out) {
  if (!tc_read_tensor(f, index, name, out)) return false;
  tc_untie_history(out->tensor);
  return true;
}

static tc_tensor *run_hooks(tc_call *c, const tc_node *node, int output, tc_tensor *g) {
  tc_frame *f = (tc_frame *)c;
  if (!has_hooks(node, output)) return g;
  g = tc_writable_gradient(c, g);
  int index = g ? run(&(callback){f, node, output, &g, NULL}) : 0;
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
  int table = !c->failed && tc_check_saved(c, node) ? run(&(callback){f, node, -1, given, saved}) : 0;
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
  tc_node *node = (tc_node *)b->node;
  lua_newtable(L);
  if (push_new_proxy(L, b->f->module, node) && !node->has_callbacks) {
    lua_insert(L, -2);
    lua_rawseti(L, -2, BOX);
    node->has_callbacks = true;
  }
  push_box(L, node);
  return 1;
}

int tc_return_box(tc_frame *f, const tc_tensor *t) {
  tc_node *node = tc_node_of(t);
  tc_node_retain(node);
  int count = tc_protect(f, find_box, &(callback){.f = f, .node = node});
  tc_node_release(node);
  return count;
}

void tc_prepare_node_callbacks(lua_State *L, tc_module *module) {
  module->keeper = lua_newthread(L);
  tc_push_weak_table(L, "v");
  lua_newtable(L);
  tc_push_weak_table(L, "k");
  methods *m = lua_newuserdatauv(L, sizeof *m, 0);
  *m = (methods){{run_hooks, tie_edges, keep, hand_over, drop_callbacks, drop_proxy}, module};
  lua_xmove(L, module->keeper, METHODS);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &module->keeper);
}
