/* How operations and views enter the autograd graph.

   Every operation under src/ops takes NULL for a tensor, as the result of a step that failed, and passes it on. */
#pragma once

#include "autograd/graph.h"

/* A view is stale when a recorded write has changed its base since the view got its history. */
static inline bool tc_is_stale(const tc_tensor *t) {
  return t->base && !t->untracked && t->rewrites != t->base->rewrites;
}

static inline bool tc_requires_grad(const tc_tensor *t) { return (t->history && !t->frozen) || tc_is_stale(t); }
static inline bool tc_is_recorded(const tc_call *c, const tc_tensor *t) {
  return c->grad_enabled && tc_requires_grad(t);
}

static inline bool tc_has_recorded_input(const tc_call *c, const tc_recipe *recipe) {
  for (int i = 0; c->grad_enabled && i < recipe->input_count; i++)
    if (recipe->inputs[i] && tc_requires_grad(recipe->inputs[i])) return true;
  return false;
}

static inline bool tc_is_leaf(const tc_tensor *t) {
  return !tc_is_stale(t) && (!t->history || tc_node_of(t)->input_count == 0);
}

/* Rebuilds a stale view's history. */
bool tc_refresh(tc_call *c, tc_tensor *t);

/* Gives a new tensor its history, if an input is being recorded. It may be among the saved tensors. */
tc_tensor *tc_record(tc_call *c, tc_tensor *result, const tc_recipe *recipe);
bool tc_record_many(tc_call *c, int count, tc_tensor *const *results, const tc_recipe *recipe);

/* The gradient of an operation that only broadcasts, casts, moves or copies its input. */
tc_gradient_fn tc_pass_gradient;

typedef struct tc_window {
  tc_ints shape;
  int64_t stride[TC_MAX_DIMS], offset;
  bool is_complex; /* so each of its elements is two real ones */
} tc_window;

/* The view of a contiguous real vector through a window, which the caller keeps inside it. */
tc_tensor *tc_window_view(tc_call *c, tc_tensor *flat, const tc_window *w);
/* A view of t with no history yet. */
tc_tensor *tc_new_view(tc_call *c, tc_tensor *t, int ndim, const int64_t *shape, const int64_t *stride, int64_t offset);
/* The same, of complex elements where t has their parts, or the reverse. The geometry counts the view's elements. */
tc_tensor *tc_new_view_as(tc_call *c, tc_tensor *t, const tc_window *geometry);
/* Makes a view a tensor in its own right if nothing else can reach its base, as after a composed operation. */
void tc_settle(tc_tensor *t);

/* Where a view and its base lie among the `extent` real elements of memory that the base spans. */
typedef struct tc_placing {
  tc_window view, base;
  int64_t extent;
} tc_placing;

tc_placing tc_placing_of(const tc_tensor *view);
/* For a tensor of the base's shape, such as its gradient. */
bool tc_has_base_strides(const tc_tensor *t, const tc_placing *p);
tc_tensor *tc_copy_with_base_strides(tc_call *c, tc_tensor *t, const tc_placing *p);
/* The same view of `whole`, which has the base's shape and strides. */
tc_tensor *tc_placed_view(tc_call *c, tc_tensor *whole, const tc_placing *p);
