/* Halves are summed in float32, and the gradient of a part is added in place to that of the whole. */
#include "autograd/sums.h"

#include "core/layout.h"
#include "core/observer.h"

/* Halves are summed in float32, and rounded when the last term has come. */
static tc_tensor *add_halves(engine *e, const task *t, const tc_slot *slot, tc_tensor *sum, tc_tensor *g) {
  const tc_gradient_math *math = e->pass->math;
  bool stays_wide = t->awaited > 0 || t->partials || tc_takes_wide_gradient(t);
  bool fits = g->dtype == slot->dtype && tc_has_shape(g, slot->ndim, slot->shape);
  g = math->conform(e->c, g, slot, !fits && (sum || stays_wide) ? TC_FLOAT32 : slot->dtype);
  return g && sum ? math->add(e->c, sum, g, stays_wide ? TC_FLOAT32 : slot->dtype) : g;
}

bool tc_send_gradient(engine *e, tc_edge edge, tc_tensor *g) {
  task *t = tc_task_of(e, edge.node);
  if (!g || !t) return !e->c->failed;
  t->awaited--;
  tc_tensor **sum = &e->gradients[t->first_gradient + edge.output];
  const tc_slot *slot = &edge.node->outputs[edge.output];
  if (tc_compute_dtype(slot->dtype) != slot->dtype) return tc_own_gradient(sum, add_halves(e, t, slot, *sum, g));
  g = e->pass->math->conform(e->c, g, slot, slot->dtype);
  return tc_own_gradient(sum, g && *sum ? e->pass->math->add(e->c, *sum, g, slot->dtype) : g);
}

/* Partial gradients. Were the gradient of x[i] a tensor of zeros as large as x with one row filled in, a loop over n
   rows would take n^2 work. So the task of a view or a selection does not run. It waits in a list on its input's task,
   and its gradient is added in place once the full-sized gradients are in. A view that gets nothing but partials, as
   x.T does in x.T[i], waits too, with its partials below it. */

static int64_t elements_of(const tc_slot *slot) {
  int64_t count = 1;
  for (int d = 0; d < slot->ndim; d++) count *= slot->shape[d];
  return count;
}

static task *push(task *stack, task *t) {
  t->next_partial = stack;
  return t;
}

static void finish_partial(const engine *e, task *partial) {
  tc_release(partial->gradient);
  tc_release(partial->whole);
  partial->gradient = partial->whole = NULL;
  if (!e->pass->retain_graph) tc_free_saved(partial->node);
}

/* Adds a partial's gradient to its `whole`. Gives the stack, with the partials below it on top. If they need a view
   that `whole` does not allow, they are summed in a new tensor, and this partial comes again after them. */
static task *add_partial(engine *e, task *partial, task *stack) {
  tc_call *c = e->c;
  const tc_gradient_math *math = e->pass->math;
  tc_node *node = partial->node;
  tc_tensor *view = node->view_of ? node->view_of(c, node, partial->whole) : NULL;
  if (c->failed) return NULL;
  bool comes_again = !view && partial->partials;
  if (comes_again) {
    view = math->writable(c, NULL, &node->outputs[0], partial->whole->dtype);
    if (!tc_own_gradient(&partial->gradient, view)) return NULL;
    stack = push(stack, partial);
  } else if (node->add_to) {
    node->add_to(c, node, partial->whole, partial->gradient);
  } else if (partial->gradient) {
    math->add_in_place(c, view ? view : partial->whole,
                       view ? partial->gradient : node->gradient(c, node, &partial->gradient, 0));
  }
  for (task *below = partial->partials; below; below = partial->partials) {
    partial->partials = below->next_partial;
    tc_own_gradient(&below->whole, view);
    stack = push(stack, below);
  }
  if (!comes_again && !c->failed) finish_partial(e, partial);
  return stack;
}

/* Halves are widened for a sum of several terms, unless that would cost far more than the terms do. */
static tc_dtype dtype_of_sum(const task *t, const tc_slot *slot, const tc_tensor *sum) {
  if (sum && t->partial_elements < elements_of(slot) / 8) return sum->dtype;
  return t->sources > 1 || t->partials->partials ? tc_compute_dtype(slot->dtype) : slot->dtype;
}

bool tc_add_partials(engine *e, task *t) {
  tc_call *c = e->c;
  const char *op = c->op;
  while (t->partials && !c->failed) {
    task *partial = t->partials;
    tc_tensor **sum = tc_sum_at(e, partial->node->inputs[0]);
    const tc_slot *slot = tc_input_slot(partial->node, 0);
    tc_dtype dtype = dtype_of_sum(t, slot, *sum);
    t->partials = partial->next_partial;
    for (task *stack = push(NULL, partial), *top; stack && !c->failed;) {
      top = stack;
      tc_scope scope = tc_scope_open(c);
      c->op = top->node->name;
      TC_OBSERVE(c->state, enter, c, c->op, true);
      if (top->whole ||
          (tc_own_gradient(sum, e->pass->math->writable(c, *sum, slot, dtype)) && tc_own_gradient(&top->whole, *sum)))
        stack = add_partial(e, top, top->next_partial);
      TC_OBSERVE(c->state, leave, c);
      tc_scope_close(c, scope, NULL);
    }
  }
  c->op = op;
  t->partial_elements = 0;
  return !c->failed;
}

/* A few partials that cover their input once, as those of qkv[1], qkv[2] and qkv[3] do, need no zeros and no sums. */
bool tc_join_partials(engine *e, task *t, tc_tensor **sum) {
  const tc_slot *slot = &t->node->outputs[0];
  if (!t->partials || *sum || t->node->output_count > 1 || t->partial_elements != elements_of(slot)) return true;
  tc_node *views[TC_MAX_JOINED];
  tc_tensor *gradients[TC_MAX_JOINED];
  int count = 0;
  for (const task *p = t->partials; p; p = p->next_partial) {
    if (count == TC_MAX_JOINED || p->partials || !p->gradient || p->gradient->dtype != slot->dtype) return true;
    views[count] = p->node;
    gradients[count++] = p->gradient;
  }
  tc_call *c = e->c;
  const char *op = c->op;
  tc_scope scope = tc_scope_open(c);
  c->op = t->partials->node->name;
  TC_OBSERVE(c->state, enter, c, c->op, true);
  if (tc_own_gradient(sum, e->pass->math->join(c, count, views, gradients))) {
    for (; t->partials; t->partials = t->partials->next_partial) finish_partial(e, t->partials);
    t->partial_elements = 0;
  }
  TC_OBSERVE(c->state, leave, c);
  c->op = op;
  tc_scope_close(c, scope, NULL);
  return !c->failed;
}

/* Partials wait only until they are larger than the whole, which bounds their memory. */
bool tc_wait_as_partial(engine *e, task *t, tc_tensor *g) {
  task *input = tc_task_of(e, t->node->inputs[0].node);
  input->awaited--;
  input->partials = push(input->partials, t);
  input->partial_elements += tc_own_gradient(&t->gradient, g) ? g->numel : t->partial_elements;
  return input->partial_elements <= elements_of(tc_input_slot(t->node, 0)) || tc_add_partials(e, input);
}

bool tc_is_partial(const tc_node *node, const tc_tensor *g) {
  return (node->view_of || node->add_to) && g->numel < elements_of(tc_input_slot(node, 0));
}
