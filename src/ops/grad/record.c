#include "ops/grad/record.h"

#include "backend/compute.h"
#include "backend/fusion.h"
#include "core/layout.h"
#include "ops/grad/view_gradient.h"

bool tc_refresh(tc_call *c, tc_tensor *t) {
  if (!t || !tc_is_stale(t)) return true;
  tc_placing placing = tc_placing_of(t);
  tc_tensor *fresh = tc_alias(c, t);
  tc_recipe recipe = {
      .gradient = tc_stale_view_gradient, .view_of = tc_stale_view_of, TC_INPUTS(t->base), TC_DATA(placing)};
  if (!fresh || !tc_node_attach(c, &recipe, 1, &fresh)) return false;
  tc_take_history(t, fresh);
  t->rewrites = t->base ? t->base->rewrites : 0;
  return true;
}

static bool has_recorded_input(const tc_call *c, const tc_recipe *recipe) {
  for (int i = 0; c->grad_enabled && i < recipe->input_count; i++)
    if (recipe->inputs[i] && tc_requires_grad(recipe->inputs[i])) return true;
  return false;
}

bool tc_record_many(tc_call *c, int count, tc_tensor *const *results, const tc_recipe *recipe) {
  if (c->failed || !has_recorded_input(c, recipe)) return !c->failed;
  for (int i = 0; i < recipe->input_count; i++)
    if (!tc_refresh(c, recipe->inputs[i])) return false;
  for (int i = 0; i < recipe->saved_count; i++)
    if (!tc_refresh(c, recipe->saved[i])) return false;
  if (!tc_node_attach(c, recipe, count, results)) return false;
  /* A view or a copy of an expanded tensor only hands its gradient on to be summed. */
  bool hands_on =
      recipe->view_of || (recipe->gradient == tc_pass_gradient && results[0]->dtype == recipe->inputs[0]->dtype);
  tc_node *node = hands_on ? tc_node_of(results[0]) : NULL;
  if (node && node->inputs[0].node) node->sums |= node->inputs[0].node->sums;
  return true;
}

tc_tensor *tc_record(tc_call *c, tc_tensor *result, const tc_recipe *recipe) {
  if (!result || !tc_is_float(result->dtype)) return result;
  return tc_record_many(c, 1, &result, recipe) ? result : NULL;
}

tc_tensor *tc_pass_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)c, (void)node, (void)input;
  return g[0];
}

bool tc_check_writable(tc_call *c, const tc_tensor *t) {
  if (t->storage->read_only)
    return tc_fail(c, "cannot write to memory that the host program lent as read-only; :clone() it first");
  if (tc_overlaps_itself(t))
    return tc_fail(c, "cannot write to an expanded view, whose elements share memory; :clone() it first");
  return tc_before_write(c, t);
}

static bool check_recorded_write(tc_call *c, const tc_tensor *target) {
  const tc_tensor *base = target->base ? target->base : target;
  if (tc_requires_grad(base) && tc_is_leaf(base))
    return tc_fail(c, "cannot write in place to %s that requires grad; do it under tocha.no_grad, or through .data",
                   target->base ? "a view of a leaf tensor" : "a leaf tensor");
  if (target->untracked)
    return tc_fail(c, "cannot record a write to a view that was made under no_grad; make the view with gradients on");
  if (tc_overlaps_itself(base))
    return tc_fail(c, "cannot record a write to part of an expanded tensor; :clone() it first");
  return true;
}

/* Through a view, the base becomes its old self with the view's new value laid over it. */
tc_tensor *tc_plan_write(tc_call *c, tc_tensor *target, tc_tensor *after, const tc_recipe *recipe) {
  if (c->failed || !tc_check_writable(c, target)) return NULL;
  tc_tensor *base = target->base;
  if (!tc_is_float(target->dtype) || !(has_recorded_input(c, recipe) || (base && tc_is_recorded(c, base))))
    return target;
  if (!check_recorded_write(c, target)) return NULL;
  after = tc_record(c, after ? after : tc_alias(c, target), recipe);
  if (!after) return NULL;
  tc_node *node = tc_node_of(after);
  for (int i = 0; node && i < node->saved_count; i++)
    if (node->saved[i].edge.node == node) node->saved[i].version++;
  if (!base) return after;
  tc_placing placing = tc_placing_of(target);
  return tc_record(c, tc_alias(c, base),
                   &(tc_recipe){.gradients = tc_overlay_gradients, TC_INPUTS(base, after), TC_DATA(placing)});
}

tc_tensor *tc_commit_write(tc_tensor *target, const tc_tensor *plan) {
  target->storage->version++;
  if (plan == target || !plan->history) return target;
  tc_tensor *base = target->base ? target->base : target;
  tc_take_history(base, plan);
  base->rewrites++;
  return target;
}

tc_tensor *tc_apart_from(tc_call *c, tc_tensor *source, const tc_tensor *target) {
  if (!source || !tc_may_overlap(source, target)) return source;
  return tc_copy_of(c, source, source->dtype, source->device, TC_MEMORY_ORDER);
}

tc_tensor *tc_new_view(tc_call *c, tc_tensor *t, int ndim, const int64_t *shape, const int64_t *stride,
                       int64_t offset) {
  tc_tensor *view = tc_alias_as(c, t, ndim, shape, stride, offset);
  if (!view) return NULL;
  view->base = tc_retain(t->base ? t->base : t);
  view->base->views++;
  view->rewrites = view->base->rewrites;
  view->untracked = t->untracked || !c->grad_enabled;
  return view;
}

void tc_settle(tc_tensor *t) {
  /* With another handle it is no new result, and what became of it would depend on when its base was collected. */
  if (t->base && t->references == 1 && t->base->references == 1 && !tc_is_stale(t)) tc_drop_base(t);
}
