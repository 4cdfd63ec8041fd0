/* The proxies of autograd nodes (see autograd/graph.h).

   A proxy is a table: the node's box, the proxy that it has handed over to (each may be false), then the proxies of
   the nodes that its tied edges lead to.

   Three tables lie on the stack of a thread of their own, so that the graph can use them at any moment. A node's keys
   exist from the start, so that allocates nothing. */
#include "binding/proxies.h"

#include "binding/interrupt.h"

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
  lua_State *K = module_of(node)->proxy_tables;
  if (!node->kept || lua_rawgetp(K, FOUND, node) == LUA_TNIL) lua_pushboolean(K, false);
  lua_rawsetp(K, KEPT, node);
  lua_settop(K, METHODS);
}

static bool hand_over(const tc_node *from, const tc_node *to) {
  lua_State *K = module_of(from)->proxy_tables;
  bool can = lua_rawgetp(K, FOUND, from) != LUA_TNIL && lua_rawgeti(K, -1, SUCCESSOR) != LUA_TTABLE &&
             lua_rawgetp(K, FOUND, to) != LUA_TNIL;
  if (can) lua_rawseti(K, -3, SUCCESSOR);
  lua_settop(K, METHODS);
  return can;
}

static void drop_callbacks(const tc_node *node) {
  lua_State *K = module_of(node)->proxy_tables;
  if (lua_rawgetp(K, FOUND, node) != LUA_TNIL) {
    lua_pushboolean(K, false);
    lua_rawseti(K, -2, BOX);
  }
  lua_settop(K, METHODS);
}

static void drop_proxy(const tc_node *node) {
  tc_module *module = module_of(node);
  for (int table = FOUND; table <= KEPT; table++) {
    lua_pushnil(module->proxy_tables);
    lua_rawsetp(module->proxy_tables, table, node);
  }
  module->proxy_count--;
}

static void push_table(lua_State *L, const tc_module *module, int table) {
  lua_pushvalue(module->proxy_tables, table);
  lua_xmove(module->proxy_tables, L, 1);
}

/* Pushes nil, and gives false, for one that was collected: a finalizer can bring its node back from the dead. */
static bool push_proxy(lua_State *L, const tc_node *node) {
  lua_State *K = module_of(node)->proxy_tables;
  bool found = lua_rawgetp(K, FOUND, node) != LUA_TNIL;
  lua_xmove(K, L, 1);
  return found;
}

void tc_push_box(lua_State *L, const tc_node *node) {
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
  node->proxies = lua_touserdata(module->proxy_tables, METHODS);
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

void tc_give_proxy(lua_State *L, tc_module *module, tc_node *node) { try_to(L, module, link_proxies, node, 0); }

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

bool tc_has_hooks(const tc_node *node, int output) {
  lua_State *K = module_of(node)->proxy_tables;
  bool found = lua_rawgetp(K, FOUND, node) == LUA_TNIL ||
               (lua_rawgeti(K, -1, BOX) == LUA_TTABLE && lua_rawgeti(K, -1, output + 1) != LUA_TNIL);
  lua_settop(K, METHODS);
  return found;
}

void tc_push_new_box(lua_State *L, tc_module *module, tc_node *node) {
  lua_newtable(L);
  if (push_new_proxy(L, module, node) && !node->has_callbacks) {
    lua_insert(L, -2);
    lua_rawseti(L, -2, BOX);
    node->has_callbacks = true;
  }
  tc_push_box(L, node);
}

void tc_prepare_proxies(lua_State *L, tc_module *module, tc_proxies calls) {
  module->proxy_tables = lua_newthread(L);
  tc_push_weak_table(L, "v");
  lua_newtable(L);
  tc_push_weak_table(L, "k");
  methods *m = lua_newuserdatauv(L, sizeof *m, 0);
  *m = (methods){{.run_hooks = calls.run_hooks,
                  .tie_edges = calls.tie_edges,
                  .keep = keep,
                  .hand_over = hand_over,
                  .drop_callbacks = drop_callbacks,
                  .drop_proxy = drop_proxy},
                 module};
  lua_xmove(L, module->proxy_tables, METHODS);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &module->proxy_tables);
}
