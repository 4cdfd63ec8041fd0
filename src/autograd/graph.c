/* Makes and frees nodes, counts their references, and guards the tensors that they save. */
#include "autograd/graph.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static _Atomic uint64_t next_serial = 1;

uint64_t tc_next_serial(void) { return atomic_load_explicit(&next_serial, memory_order_relaxed); }

/* Anchors the proxy exactly while the node has an untied reference. It must follow each change of either count. */
static void update_anchor(tc_node *node) {
  if (!node->proxies || node->kept == (node->references > node->tied)) return;
  node->kept = !node->kept;
  node->proxies->keep(node);
}

void tc_node_retain(tc_node *node) {
  node->references++;
  update_anchor(node);
}

static tc_edge retain_edge(tc_edge edge) {
  if (edge.node) tc_node_retain(edge.node);
  return edge;
}

void tc_tie_edge(tc_edge *edge) {
  edge->tied = true;
  edge->node->tied++;
  update_anchor(edge->node);
}

void tc_tie_history(tc_tensor *t) {
  t->tied = true;
  tc_node_of(t)->tied++;
  update_anchor(tc_node_of(t));
}

void tc_untie_history(tc_tensor *t) {
  t->tied_handles = 0;
  if (!t->tied) return;
  t->tied = false;
  tc_node_of(t)->tied--;
  update_anchor(tc_node_of(t));
}

void tc_follow_proxies(tc_call *c, tc_node *node) {
  for (int i = 0; i < node->input_count + node->saved_count; i++) {
    const tc_edge *edge = tc_edge_at(node, i);
    if (!tc_can_tie(node, edge)) continue;
    edge->node->proxies->tie_edges(c, node);
    return;
  }
}

static void drop(tc_edge edge, tc_node **dead) {
  tc_node *node = edge.node;
  if (!node) return;
  node->tied -= edge.tied;
  if (--node->references) {
    update_anchor(node);
    return;
  }
  node->next_dead = *dead;
  *dead = node;
}

static void drop_saved(tc_node *node, tc_node **dead) {
  if (node->has_callbacks) node->proxies->drop_callbacks(node);
  node->spent |= node->has_callbacks;
  node->has_callbacks = false;
  for (int i = 0; i < node->saved_count; i++) {
    tc_saved *saved = &node->saved[i];
    if (!saved->value) continue;
    tc_release(saved->value);
    if (saved->edge.node != node) drop(saved->edge, dead);
    *saved = (tc_saved){0};
    node->spent = true;
  }
}

/* A list in place of recursion, because a graph may be millions of nodes deep. */
static void free_nodes(tc_node *dead) {
  while (dead) {
    tc_node *node = dead;
    dead = node->next_dead;
    drop_saved(node, &dead);
    if (node->proxies) node->proxies->drop_proxy(node);
    if (node->cast) node->cast->drop(node);
    for (int i = 0; i < node->input_count; i++) drop(node->inputs[i], &dead);
    free(node);
  }
}

void tc_node_release(tc_node *node) {
  tc_node *dead = NULL;
  drop((tc_edge){.node = node}, &dead);
  free_nodes(dead);
}

void tc_free_saved(tc_node *node) {
  tc_node *dead = NULL;
  drop_saved(node, &dead);
  free_nodes(dead);
}

static void forget(tc_tensor *t) {
  tc_node *node = tc_node_of(t);
  tc_untie_history(t);
  if (node->outputs[t->output].sink == t) node->outputs[t->output].sink = NULL;
  t->history = NULL;
  t->frozen = false;
  tc_node_release(node);
}

void tc_set_history(tc_tensor *t, tc_edge edge) {
  t->history = (tc_history *)retain_edge(edge).node;
  t->output = edge.output;
}

void tc_take_history(tc_tensor *t, const tc_tensor *from) {
  tc_node *old = tc_node_of(t);
  if (old && old->input_count && old->outputs[t->output].sink == t) tc_node_of(from)->outputs[from->output].sink = t;
  /* Every handle of a tied t holds the old proxy. If that can hold the new one, t stays tied. */
  bool stays_tied = old && t->tied && tc_node_of(from)->proxies && old->proxies->hand_over(old, tc_node_of(from));
  if (old) forget(t);
  tc_set_history(t, tc_edge_of(from));
  if (stays_tied) tc_tie_history(t);
}

static void *carve(char **at, int count, size_t size) {
  void *part = *at;
  *at += (size_t)count * size;
  return part;
}

/* The node and all its arrays are one allocation. */
static tc_node *new_node(tc_call *c, const tc_recipe *r, int output_count, tc_tensor *const *outputs) {
  size_t bytes = sizeof(tc_node) + (size_t)r->input_count * sizeof(tc_edge) + (size_t)r->saved_count * sizeof(tc_saved);
  for (int k = 0; k < output_count; k++) bytes += sizeof(tc_slot) + (size_t)outputs[k]->ndim * sizeof(int64_t);
  tc_node *node = tc_malloc(c, bytes + r->data_size);
  if (!node) return NULL;
  char *at = (char *)(node + 1);
  *node = (tc_node){.history = {forget},
                    .references = 1,
                    .serial = atomic_fetch_add_explicit(&next_serial, 1, memory_order_relaxed),
                    .name = c->op,
                    .gradient = r->gradient,
                    .gradients = r->gradients,
                    .view_of = r->view_of,
                    .add_to = r->add_to,
                    .defers = r->defers,
                    .casts_leaf = r->casts_leaf,
                    .sums = r->sums};
  node->inputs = carve(&at, r->input_count, sizeof(tc_edge));
  node->saved = carve(&at, r->saved_count, sizeof(tc_saved));
  node->outputs = carve(&at, output_count, sizeof(tc_slot));
  for (; node->output_count < output_count; node->output_count++) {
    const tc_tensor *t = outputs[node->output_count];
    int64_t *shape = memcpy(carve(&at, t->ndim, sizeof(int64_t)), t->shape, (size_t)t->ndim * sizeof(int64_t));
    node->outputs[node->output_count] =
        (tc_slot){.dtype = t->dtype, .device = t->device, .ndim = t->ndim, .shape = shape};
  }
  for (; node->input_count < r->input_count; node->input_count++) {
    const tc_tensor *t = r->inputs[node->input_count];
    node->inputs[node->input_count] = t ? retain_edge(tc_edge_of(t)) : (tc_edge){0};
  }
  node->data = r->data_size ? memcpy(at, r->data, r->data_size) : NULL;
  return node;
}

static bool save(tc_call *c, tc_node *node, tc_tensor *t, tc_tensor *const *outputs) {
  tc_saved *saved = &node->saved[node->saved_count];
  *saved = (tc_saved){0};
  if (t) {
    tc_tensor *alias = tc_alias(c, t);
    if (!alias) return false;
    alias->saved = true;
    int k = 0;
    while (k < node->output_count && outputs[k] != t) k++;
    tc_edge edge = k < node->output_count ? (tc_edge){.node = node, .output = k} : retain_edge(tc_edge_of(t));
    *saved = (tc_saved){tc_retain(alias), t->storage->version, edge};
  }
  node->saved_count++;
  return true;
}

bool tc_node_attach(tc_call *c, const tc_recipe *recipe, int output_count, tc_tensor *const *outputs) {
  tc_node *node = new_node(c, recipe, output_count, outputs);
  if (!node) return false;
  bool whole = true;
  for (int i = 0; whole && i < recipe->saved_count; i++) whole = save(c, node, recipe->saved[i], outputs);
  for (int k = 0; whole && k < output_count; k++)
    if (tc_is_differentiable(outputs[k]->dtype)) tc_set_history(outputs[k], (tc_edge){.node = node, .output = k});
  if (whole) tc_follow_proxies(c, node);
  tc_node_release(node);
  return whole;
}

/* Checks the saved tensors from `first` up to `end`. */
static bool check_saved(tc_call *c, const tc_node *node, int first, int end) {
  if (node->spent)
    return tc_fail(c,
                   "an earlier backward freed the saved tensors and hooks of %s; give that one {retain_graph = true}",
                   node->name);
  for (int i = first; i < end; i++) {
    const tc_tensor *t = node->saved[i].value;
    if (t && t->storage->version != node->saved[i].version)
      return tc_fail(c,
                     "the %s tensor of shape %s that %s needs for its gradient was changed in place; change a :clone()",
                     tc_dtype_name(t->dtype), tc_shape_text(t).s, node->name);
  }
  return true;
}

bool tc_check_saved(tc_call *c, const tc_node *node) { return check_saved(c, node, 0, node->saved_count); }

tc_tensor *tc_saved_tensor(tc_call *c, const tc_node *node, int index) {
  const tc_saved *saved = &node->saved[index];
  if (!check_saved(c, node, index, index + 1) || !saved->value) return NULL;
  tc_tensor *t = tc_hold(c, tc_retain(saved->value));
  if (!t || !c->grad_enabled || !saved->edge.node || !tc_is_differentiable(t->dtype)) return t;
  t = tc_alias(c, t);
  /* Allocating may have run a finalizer, and that another backward. */
  if (!t || !check_saved(c, node, index, index + 1)) return NULL;
  tc_set_history(t, saved->edge);
  return t;
}
