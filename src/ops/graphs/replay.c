/* Checks that a graph still fits, launches it, and repeats what its function did to tensors on the host's side. */
#include "ops/graphs/replay.h"

#include "backend/fusion.h"
#include "core/layout.h"
#include "ops/grad/backward.h"
#include "ops/grad/in_place.h"
#include "ops/graphs/record.h"

static bool lies_at(const tc_tensor *t, const tc_placement *p) {
  return t->storage->data == p->data && t->offset == p->header.offset && tc_same_layout(t, &p->header);
}

static bool has_fitting_grad(const tc_subject *subject, const tc_tensor *t) {
  switch (subject->rule) {
  case TC_GRAD_ABSENT: return !t->grad;
  case TC_GRAD_PRESENT: return t->grad;
  case TC_GRAD_IN_PLACE: return t->grad && lies_at(t->grad, &subject->grad_before);
  default: return true;
  }
}

/* Whether the copy of an argument would hide a write, or its .grad, from another name for the same memory. */
static bool is_aliased(const tc_graph *g, tc_tensor *const *tensors, int i) {
  const tc_tensor *t = tensors[i];
  const tc_subject *subject = &g->subjects.at[i];
  bool is_written = g->inputs.at[i].is_written, changes_grad = subject->effect != TC_GRAD_KEPT || subject->writes_grad;
  for (int k = 0; k < g->subjects.count; k++) {
    const tc_tensor *other = k == i ? NULL : tensors[k];
    if (other && ((is_written && tc_may_overlap(t, other)) || (changes_grad && t == other))) return true;
    if (other && other->grad && g->subjects.at[k].writes_grad && other->grad->storage == t->storage) return true;
  }
  TC_EACH(use, g->uses) {
    if (use->storage == t->storage && !use->is_gradient && (is_written || (use->is_written && !use->is_local)))
      return true;
  }
  return (is_written && t->storage->read_only) || (subject->effect == TC_GRAD_SET && !tc_is_leaf(t));
}

bool tc_has_own_checks_only(const tc_state *state, tc_device device) { return !state->gpu_sources[device]; }

/* Whether the tensor has the .grad that the last replay left, and nothing else has. */
static bool is_placed(const tc_graph *g, const tc_subject *subject, const tc_tensor *t) {
  const tc_tensor *grad = t && subject->effect == TC_GRAD_SET ? t->grad : NULL, *header = &subject->grad.header;
  return grad && grad->references == 1 && !grad->history && grad->storage == g->uses.at[subject->grad.use].storage &&
         grad->offset == header->offset && tc_same_layout(grad, header);
}

static void count_placed(const tc_graph *g, tc_tensor *const *tensors) {
  TC_EACH(use, g->uses) use->placed = 0;
  for (int i = 0; i < g->subjects.count; i++)
    if (is_placed(g, &g->subjects.at[i], tensors[i])) g->uses.at[g->subjects.at[i].grad.use].placed++;
}

/* Whether the program still holds a gradient that an earlier replay has made. */
static bool is_shared(const tc_use *use) {
  return use->is_gradient && (use->storage->references > 1 + use->placed || use->storage->holds);
}

tc_fitness tc_check_graph(const tc_graph *g, tc_tensor *const *tensors) {
  for (int i = 0; i < g->inputs.count; i++) {
    bool is_in_place = !g->inputs.at[i].buffer && tensors[i]->device == g->device;
    if (is_in_place && !lies_at(tensors[i], &g->subjects.at[i].before)) return TC_OTHER_ARGUMENTS;
  }
  TC_EACH(use, g->uses) {
    if (!use->is_local && (use->storage->references == 0 || use->storage->data != use->data)) return TC_STALE;
  }
  tc_fitness fitness = TC_FITS;
  for (int i = 0; i < g->subjects.count; i++) {
    const tc_subject *subject = &g->subjects.at[i];
    const tc_tensor *t = tensors[i];
    if (t ? i >= g->inputs.count && !lies_at(t, &subject->before) : subject->rule == TC_GRAD_IN_PLACE) return TC_STALE;
    if (t && tc_requires_grad(t) != subject->required_grad) fitness = TC_OTHER_SETTINGS;
    if (t && !fitness && !has_fitting_grad(subject, t)) fitness = TC_OTHER_GRADIENTS;
  }
  if (fitness) return fitness;
  count_placed(g, tensors);
  TC_EACH(use, g->uses) {
    if (is_shared(use) && (use->storage->exposed || use->storage->address_given)) return TC_STALE;
  }
  for (int i = 0; i < g->inputs.count; i++)
    if (g->inputs.at[i].buffer && is_aliased(g, tensors, i)) return TC_NOT_THIS_CALL;
  return tc_has_own_checks_only(g->state, g->device) ? TC_FITS : TC_NOT_THIS_CALL;
}

static tc_tensor *make(tc_call *c, const tc_graph *g, const tc_product *product) {
  tc_tensor header = product->header;
  header.storage = g->uses.at[product->use].storage;
  return tc_alias(c, &header);
}

/* A call of the function would leave a shared gradient alone. So that one gets a copy of its bytes, and the graph's
   memory goes to a new storage. */
static bool evict(tc_call *c, tc_use *use) {
  tc_storage *old = use->storage, *fresh = tc_storage_new(c, old->device, old->bytes);
  if (!fresh) return false;
  if (old->bytes && !tc_transfer(c, old->device, fresh->data, old->device, tc_storage_data(old), old->bytes)) {
    tc_storage_release(fresh);
    return false;
  }
  tc_swap_memory(old, fresh);
  fresh->hidden = old->hidden;
  fresh->channels = old->channels;
  fresh->pixels = old->pixels;
  tc_drop_use(use);
  use->storage = fresh;
  fresh->watchers++;
  return true;
}

static bool copy_in(tc_call *c, const tc_graph *g, tc_tensor *const *arguments) {
  for (int i = 0; i < g->inputs.count && !c->failed; i++) {
    const tc_input *input = &g->inputs.at[i];
    if (!input->buffer || !arguments[i] || !tc_before_write(c, input->buffer)) continue;
    if (input->is_written && !tc_before_write(c, arguments[i])) continue;
    input->buffer->storage->version++;
    tc_copy_argument(c, input->buffer, arguments[i]);
  }
  return !c->failed;
}

/* All that allocates. `grads` gets each .grad that is to be set. */
static bool prepare(tc_call *c, tc_graph *g, tc_tensor *const *tensors, tc_tensor **grads, tc_tensor **results) {
  TC_EACH(use, g->uses) {
    if (is_shared(use) && !evict(c, use)) return false;
  }
  for (int i = 0; i < g->subjects.count && !c->failed; i++) {
    const tc_subject *subject = &g->subjects.at[i];
    bool is_new = tensors[i] && subject->effect == TC_GRAD_SET && !is_placed(g, subject, tensors[i]);
    grads[i] = is_new ? make(c, g, &subject->grad) : NULL;
    if (subject->writes_grad && tensors[i] && tensors[i]->grad) tc_before_write(c, tensors[i]->grad);
  }
  TC_EACH(use, g->uses) {
    if (use->is_written && use->storage->readers) tc_spare_readers(c, use->storage);
  }
  for (int i = 0; i < g->results.count && !c->failed; i++) {
    const tc_tensor *source = make(c, g, &g->results.at[i]);
    results[i] = source ? tc_empty_like(c, source, source->dtype, source->device) : NULL;
  }
  return !c->failed && copy_in(c, g, tensors);
}

/* Asking for a storage's bytes orders the launch after any copy that is pending there. */
static bool launch(tc_call *c, tc_graph *g, tc_tensor *const *tensors) {
  TC_EACH(use, g->uses) {
    if (use->storage->device == g->device) tc_storage_data(use->storage);
  }
  for (int i = 0; i < g->subjects.count; i++)
    if (g->subjects.at[i].rule == TC_GRAD_IN_PLACE && tensors[i] && tensors[i]->grad) tc_data(tensors[i]->grad);
  TC_EACH(draws, g->draws) {
    if (draws->start) tc_gpu_set_variable(g->captured, draws->variable, draws->generator, sizeof(tc_generator));
  }
  return tc_gpu_launch_graph(c, g->captured);
}

static void repeat_effects(tc_call *c, const tc_graph *g, tc_tensor *const *tensors, tc_tensor *const *grads) {
  TC_EACH(use, g->uses) use->storage->version += use->is_written;
  TC_EACH(draws, g->draws) {
    if (draws->is_seeded)
      *draws->generator = draws->last;
    else
      draws->generator->offset += draws->last.offset - draws->first_offset;
  }
  for (int i = 0; i < g->subjects.count; i++) {
    const tc_subject *subject = &g->subjects.at[i];
    tc_tensor *t = tensors[i];
    if (!t) continue;
    if (subject->writes_grad && t->grad) t->grad->storage->version++;
    if (subject->effect == TC_GRAD_DROPPED || grads[i]) {
      tc_release(t->grad);
      t->grad = grads[i] ? tc_retain(grads[i]) : NULL;
    }
    if (subject->requires_grad != subject->required_grad && tc_is_leaf(t))
      tc_set_requires_grad(c, t, subject->requires_grad);
  }
  for (int i = 0; i < g->inputs.count; i++) {
    const tc_input *input = &g->inputs.at[i];
    if (input->is_written && tc_copy_argument(c, tensors[i], input->buffer)) tensors[i]->storage->version++;
  }
}

static bool fill_results(tc_call *c, const tc_graph *g, tc_tensor **results) {
  for (int i = 0; i < g->results.count && !c->failed; i++) {
    tc_tensor *source = make(c, g, &g->results.at[i]);
    if (source && !results[i]) results[i] = tc_empty_like(c, source, source->dtype, source->device);
    if (source && results[i]) tc_copy_argument(c, results[i], source);
  }
  return !c->failed;
}

bool tc_copy_results(tc_call *c, const tc_graph *g, tc_tensor **results) {
  for (int i = 0; i < g->results.count; i++) results[i] = NULL;
  return fill_results(c, g, results);
}

/* An allocation may run a finalizer, which may free any tensor. So what the graph only watches is held meanwhile. */
bool tc_replay(tc_call *c, tc_graph *g, tc_tensor *const *tensors, bool (*advance)(tc_call *c), tc_tensor **results) {
  TC_EACH(use, g->uses) use->storage->references += !use->is_local;
  tc_tensor **grads = tc_workspace(c, TC_CPU, (size_t)g->subjects.count * sizeof(tc_tensor *));
  if (grads && prepare(c, g, tensors, grads, results)) {
    c->state->replaying = g;
    bool has_advanced = advance(c);
    c->state->replaying = NULL;
    if (has_advanced && launch(c, g, tensors)) repeat_effects(c, g, tensors, grads);
    fill_results(c, g, results);
  }
  TC_EACH(use, g->uses) {
    if (!use->is_local) tc_storage_release(use->storage);
  }
  return !c->failed;
}
