/* The gradient of a tensor that was cut into pieces, from those of the pieces. It is a view where they already lie as
   the pieces did, and otherwise their cat or stack. */
#pragma once

#include "autograd/graph.h"

/* Of pieces in order along `dim`, which they lack if it was dropped. */
tc_tensor *tc_rejoin(tc_call *c, int count, tc_tensor *const *parts, int dim, bool dropped);

/* The same for at most TC_MAX_JOINED nodes, in any order, that have one input. NULL with no failure unless they are
   slices that cover it once. */
tc_tensor *tc_rejoin_slices(tc_call *c, int count, tc_node *const *nodes, tc_tensor *const *gradients);

/* If the tensors of `like` share out a dense block of memory, sets `results` to tensors that share out a new block in
   the same way, and whose elements are not set. Otherwise gives false. */
bool tc_empty_side_by_side(tc_call *c, int count, tc_tensor *const *like, tc_tensor **results);
