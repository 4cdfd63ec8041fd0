/* to, clone, contiguous and copy_, whose gradients pass straight through. */
#include "ops/basic/copy.h"

#include "backend/compute.h"
#include "backend/fusion.h"
#include "core/layout.h"
#include "ops/basic/operands.h"
#include "ops/grad/in_place.h"

/* A cast continues its input's chain, or starts one in the compute type that later steps will want. */
static tc_tensor *deferred_cast(tc_call *c, tc_tensor *t, tc_dtype dtype) {
  tc_dtype compute = tc_chain_dtype(t);
  if (compute == TC_NO_DTYPE) compute = tc_compute_dtype(tc_is_float(dtype) ? dtype : t->dtype);
  tc_tensor *result = tc_deferred_result(c, t->ndim, t->shape, t, dtype, t->device);
  if (!result || !tc_defer(c, tc_program_copy(), compute, (tc_tensor *[]){result, t}, tc_is_recorded(c, t)))
    return NULL;
  return tc_record(c, result, &(tc_recipe){.gradient = tc_pass_gradient, TC_INPUTS(t), .defers = true});
}

static tc_tensor *recorded(tc_call *c, tc_tensor *result, tc_tensor *t) {
  return tc_record(c, result, &(tc_recipe){.gradient = tc_pass_gradient, TC_INPUTS(t)});
}

static tc_tensor *copy(tc_call *c, tc_tensor *t, tc_device device, tc_dtype dtype, tc_order order) {
  if (c->defers && (tc_is_complex(t->dtype) || tc_is_complex(dtype)) && !tc_stop_deferring(c, 1, &t)) return NULL;
  if (c->defers) {
    if ((device == TC_NO_DEVICE || device == t->device) && dtype != TC_NO_DTYPE && dtype != t->dtype)
      return deferred_cast(c, t, dtype);
    if (!tc_computed(c, t)) return NULL;
  }
  tc_tensor *result =
      tc_copy_of(c, t, dtype == TC_NO_DTYPE ? t->dtype : dtype, device == TC_NO_DEVICE ? t->device : device, order);
  return recorded(c, result, t);
}

tc_tensor *tc_move_later(tc_call *c, tc_tensor *t, tc_device device, tc_dtype dtype) {
  if (!tc_computed(c, t)) return NULL;
  return recorded(c, tc_copy_later(c, t, dtype == TC_NO_DTYPE ? t->dtype : dtype, device), t);
}

tc_tensor *tc_pin(tc_call *c, tc_tensor *t, tc_device gpu) {
  if (t->device != TC_CPU)
    return tc_fail(c, "only a tensor on the CPU can be pinned, and this one is on %s", tc_device_text(t->device).s);
  if (!tc_open_device(c, gpu)) return NULL;
  if (t->storage->pinned || t->numel == 0) return t;
  tc_tensor *pinned = tc_empty_from(c, t, t->dtype, TC_CPU, tc_allocate_pinned);
  return pinned && tc_copy_elements(c, pinned, t) ? recorded(c, pinned, t) : NULL;
}

tc_tensor *tc_copy_to(tc_call *c, tc_tensor *t, tc_device device, tc_dtype dtype) {
  return t ? copy(c, t, device, dtype, TC_MEMORY_ORDER) : NULL;
}

tc_tensor *tc_to(tc_call *c, tc_tensor *t, tc_device device, tc_dtype dtype) {
  if (!t || ((device == TC_NO_DEVICE || device == t->device) && (dtype == TC_NO_DTYPE || dtype == t->dtype))) return t;
  return copy(c, t, device, dtype, TC_MEMORY_ORDER);
}

tc_tensor *tc_contiguous_copy(tc_call *c, tc_tensor *t) {
  return t ? copy(c, t, TC_NO_DEVICE, TC_NO_DTYPE, TC_LOGICAL_ORDER) : NULL;
}

tc_tensor *tc_contiguous(tc_call *c, tc_tensor *t) { return !t || tc_is_contiguous(t) ? t : tc_contiguous_copy(c, t); }

static tc_tensor *overwrite(tc_call *c, tc_tensor *target, tc_tensor *source, bool later) {
  if (!target || !source) return NULL;
  if (source->is_number) return tc_fill_(c, target, tc_value_of(source));
  if (!tc_broadcasts_to(source, target->ndim, target->shape))
    return tc_fail(c, "shape %s does not broadcast to the target's %s", tc_shape_text(source).s,
                   tc_shape_text(target).s);
  tc_tensor *plan =
      tc_plan_write(c, target, NULL, &(tc_recipe){.gradient = tc_overwrite_gradient, TC_INPUTS(target, source)});
  if (!plan) return NULL;
  if (tc_same_elements(source, target)) return tc_commit_write(target, plan);
  source = tc_apart_from(c, source, target);
  bool copied = source && (later ? tc_copy_elements_later : tc_copy_elements)(c, target, source);
  return copied ? tc_commit_write(target, plan) : NULL;
}

tc_tensor *tc_copy_(tc_call *c, tc_tensor *target, tc_tensor *source) { return overwrite(c, target, source, false); }
tc_tensor *tc_copy_later_(tc_call *c, tc_tensor *target, tc_tensor *source) {
  return overwrite(c, target, source, true);
}
