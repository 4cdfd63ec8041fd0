/* Sums the gradients that reach each task of a backward pass. */
#pragma once

#include "autograd/task.h"

bool tc_send_gradient(engine *e, tc_edge edge, tc_tensor *g);

/* For the gradients of views and selections, which are added in place. */
bool tc_is_partial(const tc_node *node, const tc_tensor *g);
bool tc_wait_as_partial(engine *e, task *t, tc_tensor *g);
bool tc_add_partials(engine *e, task *t);
bool tc_join_partials(engine *e, task *t, tc_tensor **sum);
