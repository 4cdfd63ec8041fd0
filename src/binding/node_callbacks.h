/* The Lua code on an autograd node is kept in a table, its box. box[k](create_graph, g) runs the hooks of output k,
   and box.backward(create_graph, saved, gradients) is the gradient of an autograd.Function. */
#ifndef TC_BINDING_NODE_CALLBACKS_H
#define TC_BINDING_NODE_CALLBACKS_H

#include "autograd/graph.h"
#include "binding/frame.h"

void tc_prepare_node_callbacks(lua_State *L, tc_module *module);

/* Returns the box of the node of t, made if there is none. */
int tc_return_box(tc_frame *f, const tc_tensor *t);
/* For a node that is about to get a box, so that the handles of all its outputs are tied from the start. */
void tc_give_proxy(tc_frame *f, tc_node *node);

/* Ties the handles among the arguments and results of a frame that has let go of its tensors. None of these raises.
 */
void tc_tie_handles(lua_State *L, tc_module *module, int results);
/* Must follow making another handle to a tensor that is tied. */
void tc_tie_new_handle(lua_State *L, int index);
/* tc_free_handle, for the handle at a positive index. */
void tc_free_handle_and_tie(lua_State *L, int index);

/* Calls box.backward. */
tc_gradients_fn tc_call_backward;

#endif
