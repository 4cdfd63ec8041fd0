/* Checks a write in place, and gives its target, or the target's base, the history that follows from it. */
#include "ops/grad/in_place.h"

#include "backend/compute.h"
#include "backend/fusion.h"
#include "core/layout.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"

/* Whether nobody but the holder of this one reference can see g's memory. */
static bool is_unshared(const tc_tensor *g) {
  bool hidden_base = g->base && g->base->references == 1;
  return g->references == 1 && g->storage->references == 1 + (size_t)hidden_base && !g->storage->exposed &&
         tc_is_dense(g) && g->storage->bytes == (size_t)g->numel * tc_dtype_size(g->dtype);
}

bool tc_is_private(const tc_tensor *g) { return !g->history && is_unshared(g); }

bool tc_may_overwrite(const tc_call *c, const tc_tensor *g) {
  const tc_tensor *base = g->base ? g->base : g;
  if (!c->grad_enabled) return tc_is_private(g);
  return is_unshared(g) && !g->untracked && !(base->history && tc_is_leaf(base));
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

/* A write through a view makes the base an overlay of two inputs: its old value, and the view's new value. The second
   gets the view's part of the gradient, and the first gets the rest. Where it may, this zeroes that part in place, so
   that each write of a long run costs only as much as its view. */
static bool overlay_gradients(tc_call *c, const tc_node *node, tc_tensor *const *g, const bool *wanted,
                              tc_tensor **results) {
  const tc_placing *p = node->data;
  bool needs_copy = !tc_has_base_strides(g[0], p) || (wanted[0] && !tc_may_overwrite(c, g[0]));
  results[0] = needs_copy ? tc_copy_with_base_strides(c, g[0], p) : g[0];
  tc_tensor *part = tc_placed_view(c, results[0], p);
  tc_tensor *copy = part && wanted[1] ? tc_copy_of(c, part, part->dtype, part->device, TC_MEMORY_ORDER) : NULL;
  results[1] = tc_record(c, copy, &(tc_recipe){.gradient = tc_pass_gradient, TC_INPUTS(part)});
  return !c->failed && (!wanted[0] || tc_fill_(c, part, tc_integer(0)));
}

tc_tensor *tc_plan_write(tc_call *c, tc_tensor *target, tc_tensor *after, const tc_recipe *recipe) {
  if (c->failed || !tc_check_writable(c, target)) return NULL;
  tc_tensor *base = target->base;
  if (!tc_is_differentiable(target->dtype) || !(tc_has_recorded_input(c, recipe) || (base && tc_is_recorded(c, base))))
    return target;
  if (!check_recorded_write(c, target)) return NULL;
  after = tc_record(c, after ? after : tc_alias(c, target), recipe);
  if (!after) return NULL;
  /* A node that saves its own result expects the version that the write is about to give it. */
  tc_node *node = tc_node_of(after);
  for (int i = 0; node && i < node->saved_count; i++)
    if (node->saved[i].edge.node == node) node->saved[i].version++;
  if (!base) return after;
  tc_placing placing = tc_placing_of(target);
  return tc_record(c, tc_alias(c, base),
                   &(tc_recipe){.gradients = overlay_gradients, TC_INPUTS(base, after), TC_DATA(placing)});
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

tc_tensor *tc_overwrite_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  return input == 1 ? g[0] : tc_zeros_for(c, tc_input_slot(node, input));
}

tc_tensor *tc_fill_(tc_call *c, tc_tensor *target, tc_scalar value) {
  if (!target || !tc_check_fits(c, value, target->dtype)) return NULL;
  tc_tensor *plan = tc_plan_write(c, target, NULL, &(tc_recipe){.gradient = tc_overwrite_gradient, TC_INPUTS(target)});
  return plan && tc_fill_elements(c, target, value) ? tc_commit_write(target, plan) : NULL;
}
