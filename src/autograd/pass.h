/* What a backward pass is asked to do. */
#pragma once

#include "autograd/graph.h"

enum { TC_MAX_JOINED = 16, TC_MAX_CAST_GRADS = 56 };

/* The arithmetic that the engine borrows from the operations above it. */
typedef struct tc_gradient_math {
  /* Sums, moves and casts g until it has the slot's shape and device, and that dtype. */
  tc_tensor *(*conform)(tc_call *c, tc_tensor *g, const tc_slot *slot, tc_dtype dtype);
  /* sum + g, in that dtype. The caller's reference to `sum` may be its only one, and then it may be overwritten. */
  tc_tensor *(*add)(tc_call *c, tc_tensor *sum, tc_tensor *g, tc_dtype dtype);
  /* `sum` or a copy of it, or zeros for NULL: a tensor of that dtype that fits the slot, and that nobody else sees. */
  tc_tensor *(*writable)(tc_call *c, tc_tensor *sum, const tc_slot *slot, tc_dtype dtype);
  bool (*add_in_place)(tc_call *c, tc_tensor *sum, tc_tensor *g);
  /* The gradient of the one input of at most TC_MAX_JOINED views, if theirs cover it once, or else NULL. */
  tc_tensor *(*join)(tc_call *c, int count, tc_node *const *views, tc_tensor *const *gradients);
  /* Adds g to sink->grad, and likewise may take g's memory. */
  bool (*accumulate_grad)(tc_call *c, tc_tensor *sink, tc_tensor *g);
  /* The same for at most TC_MAX_CAST_GRADS gradients on one device, which have yet to be cast to their sinks' dtypes.
   */
  bool (*accumulate_cast_grads)(tc_call *c, int count, tc_tensor *const *sinks, tc_tensor *const *g);
} tc_gradient_math;

typedef struct tc_pass {
  const tc_gradient_math *math;
  int root_count;
  tc_tensor *const *roots, *const *seeds;
  /* With no targets, gradients go to .grad. Otherwise results[i] gets that of targets[i], or NULL if it has none. */
  int target_count;
  tc_tensor *const *targets;
  tc_tensor **results;
  bool retain_graph, create_graph;
  bool allow_unused; /* otherwise a target that no gradient reaches is a failure */
  /* A pass over a segment ends at the nodes with a lower serial number, which must be targets. Their hooks do not run.
   */
  uint64_t since;
} tc_pass;
