/* Mirrors part of the autograd graph in Lua tables, so that Lua's collector can free a cycle that runs through a hook.
 */
#pragma once

#include "autograd/graph.h"
#include "binding/module.h"

/* `calls` has run_hooks and tie_edges, the two methods that need a frame. */
void tc_prepare_proxies(lua_State *L, tc_module *module, tc_proxies calls);

/* Push a node's box (see node_callbacks.h), and may raise. The second makes one if there is none. */
void tc_push_box(lua_State *L, const tc_node *node);
void tc_push_new_box(lua_State *L, tc_module *module, tc_node *node);
/* A box that has been collected counts, so that calling its hooks reports it. */
bool tc_has_hooks(const tc_node *node, int output);

/* For a node that is about to get a box, so that the handles of all its outputs are tied from the start. */
void tc_give_proxy(lua_State *L, tc_module *module, tc_node *node);

/* Ties the handles among the arguments and results of a frame that has let go of its tensors. None raises. */
void tc_tie_handles(lua_State *L, tc_module *module, int results);
/* Must follow making another handle to a tensor that is tied. */
void tc_tie_new_handle(lua_State *L, int index);
/* tc_free_handle, for the handle at a positive index. */
void tc_free_handle_and_tie(lua_State *L, int index);
