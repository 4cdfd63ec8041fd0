/* Starts a backward pass, and lends the engine the arithmetic that sums gradients and stores .grad. */
#include "ops/grad/backward.h"

#include "backend/complex.h"
#include "backend/compute.h"
#include "backend/fusion.h"
#include "backend/recording.h"
#include "core/layout.h"
#include "ops/basic/complex_parts.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/weight_casts.h"
#include "ops/grad/in_place.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/rejoin.h"

static tc_tensor *conform(tc_call *c, tc_tensor *g, const tc_slot *slot, tc_dtype dtype) {
  bool defers = c->defers;
  /* A real input cannot move along the imaginary axis. */
  if (tc_is_complex(g->dtype) && !tc_is_complex(dtype) && !(g = tc_real_part(c, g))) return NULL;
  if (!tc_has_shape(g, slot->ndim, slot->shape)) {
    g = tc_stop_deferring(c, 1, &g) ? tc_cast(c, g, tc_promote(g->dtype, dtype)) : NULL;
    g = tc_sum_to(c, g, slot->ndim, slot->shape);
  }
  c->defers = defers || (g && tc_is_deferred(g));
  g = tc_to(c, g, slot->device, dtype);
  c->defers = defers;
  return g;
}

tc_tensor *tc_writable_gradient(tc_call *c, tc_tensor *g) { return tc_is_private(g) ? g : tc_clone(c, g); }

static tc_tensor *writable(tc_call *c, tc_tensor *sum, const tc_slot *slot, tc_dtype dtype) {
  if (!sum) return tc_zeros(c, slot->ndim, slot->shape, dtype, slot->device);
  if (!tc_computed(c, sum)) return NULL;
  return sum->dtype == dtype && tc_may_overwrite(c, sum) ? sum : tc_copy_to(c, sum, TC_NO_DEVICE, dtype);
}

static bool add_in_place(tc_call *c, tc_tensor *sum, tc_tensor *g) { return TC_APPLY_(c, add, sum, g); }

static tc_tensor *add(tc_call *c, tc_tensor *sum, tc_tensor *g, tc_dtype dtype) {
  bool defers = c->defers, is_deferred = tc_is_deferred(sum) || tc_is_deferred(g);
  /* A sum of halves is widened, or rounded, in the same pass. */
  if (sum->dtype != dtype && !is_deferred && !c->grad_enabled) {
    tc_tensor *result = tc_empty_like(c, sum, dtype, sum->device);
    return result && tc_map(c, tc_program_forward(TC_OP_add), TC_FLOAT32, (tc_tensor *[]){result, sum, g}, NULL)
               ? result
               : NULL;
  }
  c->defers = is_deferred;
  sum = tc_cast(c, sum, tc_promote(sum->dtype, dtype));
  if (sum)
    sum = tc_apply(c, TC_OP_add, (tc_tensor *[]){sum, g}, !is_deferred && !c->grad_enabled && tc_is_private(sum));
  sum = tc_cast(c, sum, dtype);
  c->defers = defers;
  return sum;
}

/* .grad is an alias with no base and no .grad of its own, so that no chain of them can close into a cycle. */
static bool store_grad(tc_call *c, tc_tensor *t, tc_tensor *grad) {
  tc_tensor *alias = tc_refresh(c, grad) ? tc_alias(c, grad) : NULL;
  if (!alias) return false;
  if (tc_requires_grad(grad)) tc_take_history(alias, grad);
  tc_release(t->grad);
  t->grad = tc_retain(alias);
  return true;
}

/* A first gradient gets its tensor's order of strides, so that an optimizer walks both together. */
static bool accumulate_grad(tc_call *c, tc_tensor *sink, tc_tensor *g) {
  tc_note_grad_change(c, sink);
  tc_tensor *old = sink->grad ? tc_hold(c, tc_retain(sink->grad)) : NULL;
  if (old && !c->grad_enabled && !old->history && !tc_overlaps_itself(old)) return TC_APPLY_(c, add, old, g);
  if (old) return store_grad(c, sink, TC_APPLY(c, add, old, g));
  if (tc_is_private(g) && tc_same_strides(g, sink) && g->storage->hidden == sink->storage->hidden)
    return store_grad(c, sink, g);
  return store_grad(c, sink, tc_copy_(c, tc_empty_like(c, sink, sink->dtype, sink->device), g));
}

/* A sum casts as it adds, so only first gradients are copied. */
static bool accumulate_cast_grads(tc_call *c, int count, tc_tensor *const *sinks, tc_tensor *const *g) {
  tc_tensor *fresh[TC_MAX_CAST_GRADS], *sources[TC_MAX_CAST_GRADS], *copies[TC_MAX_CAST_GRADS];
  int fresh_count = 0;
  for (int i = 0; i < count; i++) {
    if (!sinks[i]->grad) {
      fresh[fresh_count] = sinks[i];
      sources[fresh_count++] = g[i];
    } else if (!accumulate_grad(c, sinks[i], g[i])) {
      return false;
    }
  }
  if (fresh_count > 0 && !tc_copy_each(c, fresh_count, sources, fresh, TC_NO_DTYPE, copies)) return false;
  for (int i = 0; i < fresh_count; i++)
    if (!store_grad(c, fresh[i], copies[i])) return false;
  return true;
}

static tc_tensor *seed_for(tc_call *c, const tc_tensor *root, tc_tensor *given) {
  if (!given && root->numel != 1)
    return tc_fail(c, "shape %s has more than one element, so it needs a gradient; or reduce it, as with :sum()",
                   tc_shape_text(root).s);
  if (!given && tc_is_complex(root->dtype))
    return tc_fail(c, "a complex result needs a gradient; or make it real, as with :abs() or .real");
  if (!given) return tc_filled(c, tc_empty_like(c, root, root->dtype, root->device), tc_integer(1));
  if (!tc_same_shape(root, given))
    return tc_fail(c, "the gradient's shape %s is not the tensor's %s", tc_shape_text(given).s, tc_shape_text(root).s);
  return tc_check_keeps_imaginary(c, given->dtype, root->dtype) ? given : NULL;
}

static bool check_tracked(tc_call *c, const char *what, int count, tc_tensor *const *tensors) {
  for (int i = 0; i < count; i++) {
    if (tc_requires_grad(tensors[i]) && tc_refresh(c, tensors[i])) continue;
    if (count == 1)
      return tc_fail(c, "the %s does not require grad; it, or what it is made from, needs requires_grad = true", what);
    return tc_fail(c, "%s %d does not require grad; it, or what it is made from, needs requires_grad = true", what,
                   i + 1);
  }
  return true;
}

bool tc_differentiate(tc_call *c, tc_pass pass) {
  static const tc_gradient_math math = {
      conform, add, writable, add_in_place, tc_rejoin_slices, accumulate_grad, accumulate_cast_grads};
  if (!check_tracked(c, "output", pass.root_count, pass.roots) ||
      !check_tracked(c, "input", pass.target_count, pass.targets))
    return false;
  tc_tensor **seeds = tc_workspace(c, TC_CPU, (size_t)pass.root_count * sizeof(tc_tensor *));
  for (int i = 0; seeds && i < pass.root_count; i++)
    seeds[i] = seed_for(c, pass.roots[i], pass.seeds ? pass.seeds[i] : NULL);
  pass.seeds = seeds;
  pass.math = &math;
  return !c->failed && tc_run_pass(c, &pass);
}

bool tc_set_requires_grad(tc_call *c, tc_tensor *t, bool required) {
  if (!tc_is_leaf(t))
    return required || tc_fail(c, "only a leaf tensor can stop requiring grad; use :detach() for a result");
  if (required && !tc_is_differentiable(t->dtype))
    return tc_fail(c, "only floating-point tensors can require grad, not %s; write 1.0 for 1, or give a dtype",
                   tc_dtype_name(t->dtype));
  if (t->history || !required) {
    t->frozen = t->history && !required;
    return true;
  }
  tc_tensor *leaf = tc_alias(c, t);
  if (!leaf || !tc_node_attach(c, &(tc_recipe){0}, 1, &leaf)) return false;
  tc_take_history(t, leaf);
  tc_node_of(t)->outputs[0].sink = t;
  /* A leaf's gradient stops at it, so it is nobody's view. */
  tc_drop_base(t);
  return true;
}

bool tc_retain_grad(tc_call *c, tc_tensor *t) {
  if (!check_tracked(c, "tensor", 1, &t)) return false;
  if (!tc_is_leaf(t)) tc_node_of(t)->outputs[t->output].sink = t;
  return true;
}

bool tc_set_grad(tc_call *c, tc_tensor *t, tc_tensor *grad) {
  if (!grad) {
    tc_release(t->grad);
    t->grad = NULL;
    return true;
  }
  if (grad == t) return tc_fail(c, "a tensor cannot be its own grad");
  if (!tc_same_shape(t, grad) || t->dtype != grad->dtype || t->device != grad->device)
    return tc_fail(c, "%s of shape %s on %s cannot be the gradient of %s of shape %s on %s", tc_dtype_name(grad->dtype),
                   tc_shape_text(grad).s, tc_device_text(grad->device).s, tc_dtype_name(t->dtype), tc_shape_text(t).s,
                   tc_device_text(t->device).s);
  return store_grad(c, t, grad);
}
