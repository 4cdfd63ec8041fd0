/* The state of a backward pass, which engine.c and sums.c share. */
#pragma once

#include "autograd/listener.h"
#include "autograd/pass.h"

enum { TC_NO_TASK = -1 };

/* A node's part in one pass. */
typedef struct task {
  tc_node *node;
  int64_t parent, next; /* the task that the search reached it from; the task that runs after it */
  int64_t first_gradient;
  const struct task *behind; /* it cannot run ahead of that task, since a gradient is still to come */
  int inputs_seen;
  int64_t sources, awaited; /* how many gradients may reach it, and how many of those have not yet */
  /* The partial gradients that wait to be added to its own, and how many elements they have: see sums.c. */
  struct task *partials;
  int64_t partial_elements;
  /* While it waits as a partial itself: its gradient, and the tensor that this is added to. It owns both. */
  struct task *next_partial;
  tc_tensor *gradient, *whole;
  bool is_target, runs; /* it runs when a wanted gradient lies beyond it */
  bool has_had_turn;
} task;

typedef struct engine {
  tc_call *c;
  const tc_pass *pass;
  task *tasks; /* each owns a reference to its node */
  int64_t count, capacity, first;
  int64_t *table;        /* open addressing from node to task; twice `capacity` long */
  tc_tensor **gradients; /* owned sums, one for each output of each task */
  int64_t gradient_count;
  bool defers;                      /* some gradient may be deferred */
  const tc_pass_listener *listener; /* or NULL */
  /* Leaves and their gradients, both owned, that wait to be cast together. */
  int cast_count;
  tc_tensor **cast_sinks, **cast_gradients;
} engine;

static inline int64_t *tc_task_entry(const engine *e, const tc_node *node) {
  uint64_t mask = 2 * (uint64_t)e->capacity - 1, i = (uintptr_t)node * 0x9e3779b97f4a7c15 >> 24 & mask;
  while (e->table[i] != TC_NO_TASK && e->tasks[e->table[i]].node != node) i = (i + 1) & mask;
  return &e->table[i];
}

static inline task *tc_task_of(const engine *e, const tc_node *node) {
  int64_t index = node && e->table ? *tc_task_entry(e, node) : TC_NO_TASK;
  return index == TC_NO_TASK ? NULL : &e->tasks[index];
}

static inline tc_tensor **tc_sum_at(const engine *e, tc_edge edge) {
  const task *t = tc_task_of(e, edge.node);
  return t ? &e->gradients[t->first_gradient + edge.output] : NULL;
}

/* Makes `place` own g, unless that is NULL after a failure. */
static inline bool tc_own_gradient(tc_tensor **place, tc_tensor *g) {
  if (!g) return false;
  tc_retain(g);
  tc_release(*place);
  *place = g;
  return true;
}

/* Whether the program never sees the gradient of a task that has one output. */
static inline bool tc_is_unobserved(const task *t) {
  return !t->node->has_callbacks && !t->is_target && !t->node->outputs[0].sink;
}

static inline bool tc_takes_wide_gradient(const task *t) { return t->node->sums && tc_is_unobserved(t); }
