/* A backward pass: the order of its nodes, and the running of each. */
#include "autograd/engine.h"

#include "autograd/sums.h"
#include "backend/fusion.h"
#include "core/layout.h"
#include "core/observer.h"

#include <stdlib.h>
#include <string.h>

/* How many tasks are looked at for deferred gradients that can be computed together. */
enum { LOOKAHEAD = 128 };

static bool grow(engine *e) {
  size_t capacity = e->capacity ? 4 * (size_t)e->capacity : 32;
  task *tasks = tc_realloc(e->c, e->tasks, capacity * sizeof *tasks);
  if (!tasks) return false;
  e->tasks = tasks;
  int64_t *table = tc_realloc(e->c, e->table, 2 * capacity * sizeof *table);
  if (!table) return false;
  e->table = memset(table, TC_NO_TASK, 2 * capacity * sizeof *table);
  e->capacity = (int64_t)capacity;
  for (int64_t i = 0; i < e->count; i++) *tc_task_entry(e, e->tasks[i].node) = i;
  return true;
}

static bool add_task(engine *e, tc_node *node, int64_t parent) {
  tc_node_retain(node);
  if ((!e->tasks || e->count == e->capacity) && !grow(e)) {
    tc_node_release(node);
    return false;
  }
  e->tasks[e->count] =
      (task){.node = node, .parent = parent, .first_gradient = e->gradient_count, .sources = 1, .awaited = 1};
  e->gradient_count += node->output_count;
  *tc_task_entry(e, node) = e->count++;
  return true;
}

/* Counts one more source for the node's task, if it has one. */
static bool meet_again(const engine *e, const tc_node *node) {
  task *t = tc_task_of(e, node);
  if (t) t->awaited = ++t->sources;
  return t;
}

static bool precedes_segment(const engine *e, const tc_node *node) { return node->serial < e->pass->since; }

static int inputs_followed(const engine *e, const tc_node *node) {
  return precedes_segment(e, node) ? 0 : node->input_count;
}

/* Depth first. Each task goes to the front when it is left, so it runs before all that it feeds. */
static bool explore(engine *e, tc_node *root) {
  if (!root || meet_again(e, root)) return true;
  if (!add_task(e, root, TC_NO_TASK)) return false;
  for (int64_t at = e->count - 1; at != TC_NO_TASK;) {
    task *t = &e->tasks[at];
    if (t->inputs_seen == inputs_followed(e, t->node)) {
      t->next = e->first;
      e->first = at;
      at = t->parent;
      continue;
    }
    tc_node *input = t->node->inputs[t->inputs_seen++].node;
    if (!input || meet_again(e, input)) continue;
    if (!add_task(e, input, at)) return false;
    at = e->count - 1;
  }
  return true;
}

static bool wanted(const engine *e, const tc_node *node) {
  if (!node || !e->pass->target_count) return node != NULL;
  const task *t = tc_task_of(e, node);
  return t->is_target || t->runs;
}

static void reverse_order(engine *e) {
  int64_t reversed = TC_NO_TASK;
  while (e->first != TC_NO_TASK) {
    int64_t at = e->first;
    e->first = e->tasks[at].next;
    e->tasks[at].next = reversed;
    reversed = at;
  }
  e->first = reversed;
}

static bool check_used(const engine *e, int target, bool used) {
  return used || e->pass->allow_unused ||
         tc_fail(e->c, "the outputs were not made from input %d; with {allow_unused = true} its gradient is nil",
                 target + 1);
}

/* Whatever is wrong with the graph is found here, before any .grad changes. */
static bool plan(engine *e) {
  const tc_pass *pass = e->pass;
  for (int i = 0; i < pass->root_count; i++)
    if (!explore(e, tc_edge_of(pass->roots[i]).node)) return false;
  for (int i = 0; i < pass->target_count; i++) {
    task *t = tc_task_of(e, tc_edge_of(pass->targets[i]).node);
    if (t) t->is_target = true;
    if (!check_used(e, i, t)) return false;
  }
  reverse_order(e);
  for (int64_t at = e->first; at != TC_NO_TASK; at = e->tasks[at].next) {
    task *t = &e->tasks[at];
    /* A hook may be newer than the nodes that lead to it. */
    tc_follow_proxies(e->c, t->node);
    if (precedes_segment(e, t->node) && !t->is_target)
      return tc_fail(e->c, "the function has used a tensor that it did not use the first time; one whose variable is "
                           "assigned to later must be an argument, as in x = checkpoint(layer, x)");
    for (int i = 0; i < inputs_followed(e, t->node) && !t->runs; i++) t->runs = wanted(e, t->node->inputs[i].node);
    if (t->runs && !tc_check_saved(e->c, t->node)) return false;
  }
  reverse_order(e);
  size_t bytes = (size_t)(e->gradient_count + 1) * sizeof(tc_tensor *);
  e->gradients = tc_malloc(e->c, bytes);
  return e->gradients && memset(e->gradients, 0, bytes);
}

static void differentiate_each(engine *e, const tc_node *node, tc_tensor *const *g) {
  for (int i = 0; i < node->input_count && !e->c->failed; i++) {
    if (!wanted(e, node->inputs[i].node)) continue;
    tc_scope scope = tc_scope_open(e->c);
    tc_send_gradient(e, node->inputs[i], node->gradient(e->c, node, g, i));
    tc_scope_close(e->c, scope, NULL);
  }
}

static void differentiate_together(engine *e, const tc_node *node, tc_tensor *const *g) {
  tc_scope scope = tc_scope_open(e->c);
  tc_tensor **results = tc_workspace(e->c, TC_CPU, (size_t)node->input_count * (sizeof(tc_tensor *) + sizeof(bool)));
  if (!results) return;
  bool *is_wanted = (bool *)(results + node->input_count);
  for (int i = 0; i < node->input_count; i++) {
    results[i] = NULL;
    is_wanted[i] = wanted(e, node->inputs[i].node);
  }
  node->gradients(e->c, node, g, is_wanted, results);
  for (int i = 0; i < node->input_count && !e->c->failed; i++)
    if (is_wanted[i]) tc_send_gradient(e, node->inputs[i], results[i]);
  tc_scope_close(e->c, scope, NULL);
}

/* A gradient that is still wanted afterwards gets a second reference, so that nothing takes it to be free to write. */
static bool differentiate(engine *e, const task *t, tc_tensor *const *g) {
  tc_call *c = e->c;
  tc_node *node = t->node;
  tc_scope scope = tc_scope_open(c);
  for (int k = 0; k < node->output_count; k++)
    if (g[k] && (t->is_target || node->outputs[k].sink)) tc_hold(c, tc_retain(g[k]));
  const char *op = c->op;
  c->op = node->name;
  TC_OBSERVE(c->state, enter, c, node->name, true);
  c->defers = node->defers && !e->pass->create_graph;
  e->defers |= c->defers;
  (node->gradients ? differentiate_together : differentiate_each)(e, node, g);
  c->defers = false;
  TC_OBSERVE(c->state, leave, c);
  c->op = op;
  tc_scope_close(c, scope, NULL);
  if (!c->failed && !e->pass->retain_graph) tc_free_saved(node);
  return !c->failed;
}

static bool accumulate_grad(engine *e, tc_tensor *sink, tc_tensor *g) {
  if (!g || !sink || sink->frozen) return true;
  tc_scope scope = tc_scope_open(e->c);
  bool done = tc_hold(e->c, tc_retain(sink)) && tc_computed(e->c, g) && e->pass->math->accumulate_grad(e->c, sink, g);
  tc_scope_close(e->c, scope, NULL);
  return done;
}

static void release_cast_grads(engine *e) {
  for (int i = 0; i < e->cast_count; i++) {
    tc_release(e->cast_sinks[i]);
    tc_release(e->cast_gradients[i]);
  }
  e->cast_count = 0;
}

static bool store_cast_grads(engine *e) {
  if (e->cast_count == 0) return true;
  tc_scope scope = tc_scope_open(e->c);
  bool done = e->pass->math->accumulate_cast_grads(e->c, e->cast_count, e->cast_sinks, e->cast_gradients);
  tc_scope_close(e->c, scope, NULL);
  release_cast_grads(e);
  return done;
}

/* The leaf of a cast whose gradient g has only to be cast back and stored, or else NULL. */
static tc_tensor *sink_of_cast(const engine *e, const task *t, const tc_tensor *g) {
  const tc_node *leaf = t->node->inputs[0].node;
  tc_tensor *sink = leaf->outputs[0].sink;
  bool is_plain = !e->pass->target_count && !e->pass->create_graph && tc_is_unobserved(t) && !leaf->has_callbacks;
  bool fits = sink && !sink->frozen && sink->device == g->device && sink->dtype == TC_FLOAT32 && tc_same_shape(sink, g);
  return is_plain && fits && tc_task_of(e, leaf)->sources == 1 && !tc_is_deferred(g) ? sink : NULL;
}

static bool wait_for_cast(engine *e, tc_tensor *sink, tc_tensor *g) {
  bool is_full = e->cast_count == TC_MAX_CAST_GRADS || (e->cast_count && e->cast_gradients[0]->device != g->device);
  tc_retain(sink);
  bool done = !is_full || store_cast_grads(e);
  e->cast_sinks[e->cast_count] = sink;
  e->cast_gradients[e->cast_count++] = tc_retain(g);
  return done;
}

static bool pass_on(engine *e, task *t, tc_tensor *const *g) {
  tc_tensor *sink = t->node->casts_leaf ? sink_of_cast(e, t, g[0]) : NULL;
  if (sink) return wait_for_cast(e, sink, g[0]);
  return tc_is_partial(t->node, g[0]) ? tc_wait_as_partial(e, t, g[0]) : differentiate(e, t, g);
}

static bool run_hooks(engine *e, const tc_node *node, int output, tc_tensor **g) {
  tc_scope scope = tc_scope_open(e->c);
  tc_tensor *replaced = node->proxies->run_hooks(e->c, node, output, *g);
  bool done = tc_own_gradient(g, replaced);
  tc_scope_close(e->c, scope, NULL);
  return done;
}

/* Rounds a sum of halves that was left wide, for terms that did not come. */
static bool round_sum(engine *e, const tc_slot *slot, tc_tensor **g) {
  tc_scope scope = tc_scope_open(e->c);
  bool done = tc_own_gradient(g, e->pass->math->conform(e->c, *g, slot, slot->dtype));
  tc_scope_close(e->c, scope, NULL);
  return done;
}

static bool run_task(engine *e, task *t) {
  tc_node *node = t->node;
  tc_tensor **g = &e->gradients[t->first_gradient];
  if (t->partials && !tc_join_partials(e, t, g)) return false;
  if (t->partials && !g[0] && node->view_of && tc_is_unobserved(t)) return tc_wait_as_partial(e, t, NULL);
  if (t->partials && !tc_add_partials(e, t)) return false;
  /* The program's code may look at any .grad. */
  if (node->has_callbacks && !store_cast_grads(e)) return false;
  bool reached = false;
  for (int k = 0; k < node->output_count; k++) {
    if (!g[k]) continue;
    reached = true;
    if (g[k]->dtype != node->outputs[k].dtype && !tc_takes_wide_gradient(t) && !round_sum(e, &node->outputs[k], &g[k]))
      return false;
    if (node->has_callbacks && !precedes_segment(e, node) && !run_hooks(e, node, k, &g[k])) return false;
  }
  if (reached && t->runs && !pass_on(e, t, g)) return false;
  for (int k = 0; k < node->output_count && !t->is_target; k++) {
    if (!e->pass->target_count && !accumulate_grad(e, node->outputs[k].sink, g[k])) return false;
    tc_release(g[k]);
    g[k] = NULL;
  }
  return true;
}

/* Whether a task only hands its gradient on, so that it may take a deferred one. */
static bool continues_chain(const task *t) { return t->node->defers && tc_is_unobserved(t); }

static int list_deferred(const engine *e, const task *t, tc_tensor **list, int count) {
  for (int k = 0; k < t->node->output_count && count < LOOKAHEAD; k++) {
    tc_tensor *g = e->gradients[t->first_gradient + k];
    if (g && tc_is_deferred(g)) list[count++] = g;
  }
  return count;
}

static void hold_back_inputs(const engine *e, const task *t, const task *due) {
  for (int i = 0; t->runs && i < t->node->input_count; i++)
    if (t->node->inputs[i].node) tc_task_of(e, t->node->inputs[i].node)->behind = due;
}

/* Each sum must get its terms in the usual order, or it would round differently. */
static bool can_run_early(const engine *e, const task *t, const task *due) {
  for (int i = 0; i < t->node->input_count; i++)
    if (t->node->inputs[i].node && tc_task_of(e, t->node->inputs[i].node)->behind == due) return false;
  return t->behind != due;
}

/* Computes the deferred gradients of the task that is due. What remains of their chain runs first, out of turn, so
   that one pass gives the gradients of all its inputs. Nothing overtakes the program's own code. */
static bool compute_gradients(engine *e, task *due) {
  tc_tensor *list[LOOKAHEAD];
  int count = list_deferred(e, due, list, 0);
  if (count == 0) return true;
  hold_back_inputs(e, due, due);
  task *last = due;
  for (int seen = 0; seen < LOOKAHEAD && last->next != TC_NO_TASK && !last->node->has_callbacks; seen++) {
    task *t = &e->tasks[last->next];
    if (continues_chain(t) && can_run_early(e, t, due)) {
      last->next = t->next;
      if (!run_task(e, t)) return false;
      continue;
    }
    if (!continues_chain(t) && t->behind != due) count = list_deferred(e, t, list, count);
    hold_back_inputs(e, t, due);
    last = t;
  }
  return tc_compute_deferred(e->c, count, list) &&
         tc_compute_deferred(e->c, due->node->output_count, &e->gradients[due->first_gradient]);
}

static bool run(engine *e) {
  const tc_pass *pass = e->pass;
  for (int i = 0; i < pass->root_count; i++)
    if (!tc_send_gradient(e, tc_edge_of(pass->roots[i]), pass->seeds[i])) return false;
  for (int64_t at = e->first; at != TC_NO_TASK; at = e->tasks[at].next) {
    /* The forward pass's dead handles pin tensors that the graph lets go of here. */
    e->c->state->collect(e->c, TC_COLLECT_IF_DUE);
    if (!tc_may_go_on(e->c)) return false;
    task *t = &e->tasks[at];
    if ((e->defers && !continues_chain(t) && !compute_gradients(e, t)) || !run_task(e, t)) return false;
    t->has_had_turn = true;
    if (e->listener && !e->listener->after_node(e->c, e)) return false;
  }
  if (!store_cast_grads(e)) return false;
  for (int i = 0; i < pass->target_count; i++) {
    tc_tensor **g = tc_sum_at(e, tc_edge_of(pass->targets[i]));
    pass->results[i] = g && *g ? tc_hold(e->c, tc_retain(*g)) : NULL;
    if (!check_used(e, i, pass->results[i])) return false;
  }
  return !e->c->failed;
}

const tc_pass_listener *_Atomic tc_listener_of_passes;

bool tc_pass_awaits(const engine *e, const tc_tensor *leaf) {
  const task *t = tc_task_of(e, tc_edge_of(leaf).node);
  return t && !t->has_had_turn;
}

bool tc_store_waiting_grads(engine *e) { return store_cast_grads(e); }

uint64_t tc_oldest_operation(const engine *e) {
  uint64_t oldest = UINT64_MAX;
  for (int64_t i = 0; i < e->count; i++) {
    const tc_node *node = e->tasks[i].node;
    if (node->input_count && !node->casts_leaf && node->serial < oldest) oldest = node->serial;
  }
  return oldest;
}

static bool run_with_listener(engine *e) {
  const tc_pass_listener *listener = e->pass->target_count ? NULL : tc_listener_of_passes;
  if (!listener || !listener->begin(e->c, e)) return !e->c->failed && run(e);
  e->listener = listener;
  return listener->end(e->c, e, run(e));
}

static void release_tasks(engine *e) {
  for (int64_t i = 0; i < e->count; i++) {
    tc_release(e->tasks[i].gradient);
    tc_release(e->tasks[i].whole);
    tc_node_release(e->tasks[i].node);
  }
  free(e->table);
  free(e->tasks);
}

bool tc_run_pass(tc_call *c, const tc_pass *pass) {
  tc_tensor *cast_sinks[TC_MAX_CAST_GRADS], *cast_gradients[TC_MAX_CAST_GRADS];
  engine e = {.c = c, .pass = pass, .first = TC_NO_TASK, .cast_sinks = cast_sinks, .cast_gradients = cast_gradients};
  bool grad_enabled = c->grad_enabled;
  c->grad_enabled = pass->create_graph;
  bool done = plan(&e) && run_with_listener(&e);
  c->grad_enabled = grad_enabled;
  release_cast_grads(&e);
  for (int64_t i = 0; e.gradients && i < e.gradient_count; i++) tc_release(e.gradients[i]);
  free(e.gradients);
  release_tasks(&e);
  return done;
}

tc_tensor **tc_segment_inputs(tc_call *c, const tc_pass *pass, tc_tensor *(*stand_in)(tc_call *c, tc_edge edge),
                              int *count) {
  engine e = {.c = c, .pass = pass, .first = TC_NO_TASK};
  for (int i = 0; i < pass->root_count && !c->failed; i++) explore(&e, tc_edge_of(pass->roots[i]).node);
  tc_tensor **inputs = c->failed ? NULL : tc_workspace(c, TC_CPU, (size_t)(e.gradient_count + 1) * sizeof(tc_tensor *));
  *count = 0;
  for (int64_t i = 0; inputs && i < e.count; i++) {
    tc_node *node = e.tasks[i].node;
    for (int k = 0; precedes_segment(&e, node) && k < node->output_count && !c->failed; k++)
      if (tc_is_differentiable(node->outputs[k].dtype))
        inputs[(*count)++] = stand_in(c, (tc_edge){.node = node, .output = k});
  }
  release_tasks(&e);
  return c->failed ? NULL : inputs;
}
