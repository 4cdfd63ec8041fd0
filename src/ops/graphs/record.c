/* Gives a recording its arguments, and at its end works out what a replay must check and repeat. */
#include "ops/graphs/record.h"

#include "backend/compute.h"
#include "backend/fusion.h"
#include "core/hidden_layout.h"
#include "core/integers.h"
#include "core/layout.h"
#include "ops/grad/backward.h"
#include "ops/grad/record.h"

#include <stdlib.h>

static bool check_memory(tc_call *c, const tc_graph *g) {
  return !g->lacks_memory || tc_fail_as(c, TC_OUT_OF_MEMORY, "out of memory on cpu: could not record a graph");
}

/* A gap between rows keeps them aligned to 16 bytes. */
void tc_buffer_strides(const tc_tensor *t, int64_t *stride) {
  tc_tensor scratch;
  t = tc_as_shown(t, &scratch);
  int order[TC_MAX_DIMS];
  tc_stride_order(t, order);
  int64_t span = 1, given_span = 1, run = 16 / (int64_t)tc_dtype_size(t->dtype);
  for (int i = 0; i < t->ndim; i++) {
    int d = order[i];
    stride[d] = 0;
    if (t->shape[d] <= 1 || t->stride[d] == 0) continue;
    stride[d] = t->stride[d] == given_span ? span : span == 1 ? 2 : (span / run + 1) * run;
    span = stride[d] * t->shape[d];
    given_span = t->stride[d] * t->shape[d];
  }
  for (int d = t->ndim - 1; d >= 0; d--)
    if (t->shape[d] <= 1) stride[d] = d == t->ndim - 1 ? 1 : tc_int_max(stride[d + 1] * t->shape[d + 1], 1);
}

static tc_tensor *distinct_elements(tc_call *c, tc_tensor *t) {
  if (!tc_is_expanded(t)) return t;
  int64_t shape[TC_MAX_DIMS];
  for (int d = 0; d < t->ndim; d++) shape[d] = t->stride[d] ? t->shape[d] : 1;
  return tc_alias_as(c, t, t->ndim, shape, t->stride, t->offset);
}

bool tc_copy_argument(tc_call *c, tc_tensor *target, tc_tensor *source) {
  if (target->numel == 0) return true;
  if (target->device != TC_CPU && tc_same_layout(target, source) && tc_is_dense(source))
    return tc_transfer(c, target->device, tc_data(target), source->device, tc_data(source),
                       (size_t)source->numel * tc_dtype_size(source->dtype));
  if (tc_is_expanded(target)) {
    target = distinct_elements(c, target);
    source = distinct_elements(c, source);
  }
  return target && source && tc_copy_elements(c, target, source);
}

/* It counts as local, and takes over the argument's .grad for the recording. */
static tc_tensor *new_buffer(tc_call *c, const tc_graph *g, tc_tensor *t) {
  tc_tensor layout = *t;
  tc_buffer_strides(t, layout.stride);
  size_t bytes = t->numel ? (size_t)tc_extent(&layout) * tc_dtype_size(t->dtype) : 0;
  tc_tensor *buffer =
      tc_tensor_over(c, tc_storage_new(c, t->device, bytes), t->dtype, t->ndim, t->shape, layout.stride);
  if (!buffer || !tc_copy_argument(c, buffer, t) || !tc_set_requires_grad(c, buffer, tc_requires_grad(t))) return NULL;
  buffer->storage->recording = g->number;
  if (t->grad) buffer->grad = tc_retain(t->grad);
  return buffer;
}

tc_tensor *tc_add_argument(tc_call *c, tc_graph *g, tc_tensor *t, bool in_place) {
  tc_tensor *given = in_place || t->device != g->device ? t : new_buffer(c, g, t);
  tc_input *input = given ? TC_APPEND(g, g->inputs) : NULL;
  if (input && given != t) input->buffer = tc_retain(given);
  return input && tc_note_subject(g, given) ? given : (check_memory(c, g), NULL);
}

/* Holds t's storage, so that a replay can make t again. */
static bool keep_product(tc_graph *g, tc_tensor *t, tc_product *product) {
  tc_use *use = tc_note_storage(g, t->storage);
  if (!use) return false;
  use->is_touched = use->is_product = true;
  t->storage->references += !use->is_held;
  use->is_held = true;
  *product = (tc_product){.header = *t, .use = (int)(use - g->uses.at)};
  return true;
}

/* A small storage on the CPU cannot be watched, so a result there is first copied to one that can. */
bool tc_add_result(tc_call *c, tc_graph *g, tc_tensor *t) {
  if (t->device != g->device) {
    tc_tensor *copy = tc_empty_from(c, t, t->dtype, t->device, tc_allocator_of(c, t->device));
    if (!copy || !tc_copy_elements(c, copy, t)) return false;
    t = copy;
  }
  tc_product product, *kept = keep_product(g, t, &product) ? TC_APPEND(g, g->results) : NULL;
  if (kept) *kept = product;
  return check_memory(c, g);
}

static bool is_argument_buffer(const tc_graph *g, const tc_storage *s) {
  TC_EACH(input, g->inputs) {
    if (input->buffer && input->buffer->storage == s) return true;
  }
  return false;
}

/* An old gradient that the work reads or adds to is found through .grad at each replay, and so need not be watched:
   the graph that made it may have put its memory in another storage since (see replay.c). */
static void settle_gradient(tc_graph *g, tc_subject *subject) {
  tc_tensor *old = subject->old_grad, *grad = subject->tensor->grad;
  subject->effect = grad == old ? TC_GRAD_KEPT : grad ? TC_GRAD_SET : TC_GRAD_DROPPED;
  if (subject->effect == TC_GRAD_SET && (grad->device != g->device || !keep_product(g, grad, &subject->grad))) {
    subject->effect = TC_GRAD_KEPT;
    g->only_once = true;
  }
  if (subject->effect == TC_GRAD_SET) {
    g->uses.at[subject->grad.use].is_gradient = g->uses.at[subject->grad.use].is_local;
    /* A call makes the argument itself the gradient, and a replay has only its copy. */
    g->only_once |= is_argument_buffer(g, grad->storage);
  }
  const tc_use *use = old ? tc_find_use(g, old->storage) : NULL;
  subject->rule = !old                              ? TC_GRAD_ABSENT
                  : use && use->is_touched          ? TC_GRAD_IN_PLACE
                  : subject->effect == TC_GRAD_KEPT ? TC_GRAD_PRESENT
                                                    : TC_GRAD_ANY;
  subject->writes_grad = use && use->is_touched && use->is_written;
}

/* The function has seen the copy of an argument, and perhaps the argument itself by another name. */
static bool is_aliased(const tc_graph *g, const tc_subject *subject, const tc_input *input, const tc_tensor *argument) {
  const tc_use *use = tc_find_use(g, argument->storage);
  return use && use->is_touched && (use->is_written || input->is_written || subject->effect != TC_GRAD_KEPT);
}

static void return_argument(tc_call *c, tc_graph *g, int i, tc_tensor *argument) {
  tc_input *input = &g->inputs.at[i];
  const tc_subject *subject = &g->subjects.at[i];
  tc_tensor *buffer = input->buffer;
  if (input->is_written && tc_before_write(c, argument) && tc_copy_argument(c, argument, buffer))
    argument->storage->version++;
  if (is_aliased(g, subject, input, argument))
    tc_fail(c, "the function changes a tensor that it gets both as an argument and from outside, and this call has "
               "treated them as two; pass a :clone(), or leave the argument out");
  if (subject->effect == TC_GRAD_SET && !tc_is_leaf(argument))
    tc_fail(c, "a gradient has reached an argument that is the result of an operation, and cannot go on from there; "
               "compute the argument inside the function, or :detach() it");
  if (c->failed) return;
  if (subject->requires_grad != subject->required_grad) tc_set_requires_grad(c, argument, subject->requires_grad);
  if (subject->effect != TC_GRAD_KEPT) tc_set_grad(c, argument, buffer->grad);
  tc_tensor *plain = tc_alias(c, buffer);
  if (!plain) return;
  input->buffer = tc_retain(plain);
  tc_release(buffer);
}

static void settle(tc_graph *g) {
  TC_EACH(use, g->uses) {
    use->is_written = use->is_local || use->storage->version != use->version;
    /* The copy that spared a deferred tensor must not be made again. */
    g->only_once |= use->is_written && use->had_readers;
  }
  TC_EACH(input, g->inputs) input->is_written = input->buffer && input->buffer->storage->version != 0;
  TC_EACH(subject, g->subjects) {
    subject->requires_grad = tc_requires_grad(subject->tensor);
    settle_gradient(g, subject);
  }
  TC_EACH(draws, g->draws) draws->last = *draws->generator;
}

/* From here on the graph keeps nothing alive but what it makes again. */
static void let_go(tc_graph *g) {
  TC_EACH(subject, g->subjects) {
    tc_use *use = subject->rule == TC_GRAD_IN_PLACE ? tc_find_use(g, subject->old_grad->storage) : NULL;
    if (use && !use->is_product) tc_drop_use(use);
    tc_release(subject->old_grad);
    subject->old_grad = NULL;
    if (!subject->has_handle && subject - g->subjects.at >= g->inputs.count) continue;
    tc_release(subject->tensor);
    subject->tensor = NULL;
  }
  TC_EACH(use, g->uses) {
    if (!use->storage || use->is_product) continue;
    if (!use->is_touched && !use->is_written) tc_drop_use(use);
    if (use->storage && use->is_held) tc_storage_release(use->storage);
    use->is_held = false;
  }
  free(g->known);
  g->known = NULL;
}

bool tc_finish_recording(tc_call *c, tc_graph *g, tc_tensor *const *arguments) {
  tc_stop_recording(g);
  if (!tc_gpu_end_capture(c, g->captured) || !tc_gpu_launch_graph(c, g->captured)) {
    /* No kernel has written the new gradients. */
    TC_EACH(subject, g->subjects) {
      if (subject->tensor->grad != subject->old_grad) tc_set_grad(c, subject->tensor, NULL);
    }
    return false;
  }
  settle(g);
  for (int i = 0; i < g->inputs.count; i++)
    if (g->inputs.at[i].buffer) return_argument(c, g, i, arguments[i]);
  if (c->failed || !check_memory(c, g)) return false;
  let_go(g);
  return true;
}

void tc_forget_temporaries(tc_graph *g) {
  int count = 0;
  TC_EACH(use, g->uses) {
    if (use->storage && use->is_local && use->storage->references == 0) tc_drop_use(use);
    if (use->storage && use->is_local && !use->is_held) {
      use->storage->references++;
      use->is_held = true;
    }
    use->new_index = count;
    count += use->storage != NULL;
  }
  TC_EACH(result, g->results) result->use = g->uses.at[result->use].new_index;
  TC_EACH(subject, g->subjects) {
    if (subject->effect == TC_GRAD_SET) subject->grad.use = g->uses.at[subject->grad.use].new_index;
  }
  TC_EACH(use, g->uses) {
    if (use->storage) g->uses.at[use->new_index] = *use;
  }
  g->uses.count = count;
}
