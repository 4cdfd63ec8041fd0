/* Carries gradients back through a graph. All of a pass's state is its own, so passes nest. */
#pragma once

#include "autograd/pass.h"

/* Roots and targets must have an up-to-date history. */
bool tc_run_pass(tc_call *c, const tc_pass *pass);

/* Lists what `stand_in` makes of each output of the nodes at which a pass over a segment would end. The call holds the
 * list. */
tc_tensor **tc_segment_inputs(tc_call *c, const tc_pass *pass, tc_tensor *(*stand_in)(tc_call *c, tc_edge edge),
                              int *count);
