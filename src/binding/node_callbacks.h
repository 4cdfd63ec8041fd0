/* The Lua code on an autograd node is kept in a table, its box. box[k](create_graph, g) runs the hooks of output k,
   and box.backward(create_graph, saved, gradients) is the gradient of an autograd.Function. */
#pragma once

#include "binding/frame.h"
#include "binding/proxies.h"

void tc_prepare_node_callbacks(lua_State *L, tc_module *module);

/* Returns the box of the node of t, made if there is none. */
int tc_return_box(tc_frame *f, const tc_tensor *t);

/* Calls box.backward. */
tc_gradients_fn tc_call_backward;
