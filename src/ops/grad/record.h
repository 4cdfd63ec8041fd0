/* How operations enter the autograd graph, and how writes and views keep it true.

   Every operation under src/ops takes NULL for a tensor, as the result of a step that failed, and passes it on. */
#ifndef TC_OPS_GRAD_RECORD_H
#define TC_OPS_GRAD_RECORD_H

#include "autograd/graph.h"

/* A view whose base has been written to, with gradients, since the view's history was made. */
static inline bool tc_is_stale(const tc_tensor *t) {
  return t->base && !t->untracked && t->rewrites != t->base->rewrites;
}

static inline bool tc_requires_grad(const tc_tensor *t) { return (t->history && !t->frozen) || tc_is_stale(t); }
static inline bool tc_is_recorded(const tc_call *c, const tc_tensor *t) {
  return c->grad_enabled && tc_requires_grad(t);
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

/* Must precede every write, since it also calls tc_before_write. Fails for a tensor that is read-only, or in which one
   write would change several elements. */
bool tc_check_writable(tc_call *c, const tc_tensor *t);

/* A write in place has three steps: plan, change the elements, commit. All that can fail, the change aside, is in
   the first. `after` is an alias of the target that stands for its new value, in the recipe too; NULL will do when the
   recipe does not save it. Gives what tc_commit_write needs. */
tc_tensor *tc_plan_write(tc_call *c, tc_tensor *target, tc_tensor *after, const tc_recipe *recipe);
tc_tensor *tc_commit_write(tc_tensor *target, const tc_tensor *plan);

/* `source`, or a copy of it when writing to `target` could change it before it is read. Nothing is recorded. */
tc_tensor *tc_apart_from(tc_call *c, tc_tensor *source, const tc_tensor *target);

/* A view of t with no history yet. */
tc_tensor *tc_new_view(tc_call *c, tc_tensor *t, int ndim, const int64_t *shape, const int64_t *stride, int64_t offset);
/* Makes a view a tensor in its own right if nothing else can reach its base, as after a composed operation. */
void tc_settle(tc_tensor *t);

#endif
