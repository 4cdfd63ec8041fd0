/* The graph of recorded operations.

   A tensor owns its node and a node owns older nodes, so there are no cycles: a node's way back to a tensor that keeps
   its gradient is weak, and a saved tensor is an alias with the node kept beside it. */
#pragma once

#include "core/tensor.h"

typedef struct tc_node tc_node;

/* The gradient of one input, from g[k] for each output (NULL where none arrived; with one output, never). It may be
   larger by broadcasting, or of another dtype or device: the engine puts that right. NULL with no failure is none. */
typedef tc_tensor *tc_gradient_fn(tc_call *c, const tc_node *node, tc_tensor *const *g, int input);

/* The same for all inputs at once, where they share work: sets results[i] for each input that is wanted[i]. */
typedef bool tc_gradients_fn(tc_call *c, const tc_node *node, tc_tensor *const *g, const bool *wanted,
                             tc_tensor **results);

/* Where a node's output is a view of its one input: the same view of `whole`, which has the input's shape. NULL with
   no failure when the strides of `whole` allow none. */
typedef tc_tensor *tc_view_fn(tc_call *c, const tc_node *node, tc_tensor *whole);

/* Where it is a copy of some of that input's elements: adds their gradient g to their places in `whole`. */
typedef bool tc_add_fn(tc_call *c, const tc_node *node, tc_tensor *whole, tc_tensor *g);

/* Proxies let Lua's collector free a graph that has callbacks: hooks, or the backward of an autograd.Function.

   After y:register_hook(function() print(y) end), the hook holds y, y holds its node, and the node holds the hook. Were
   the hook kept in Lua's registry, that cycle would never be freed. So such a node, and each that leads to it, has a
   *proxy*: a Lua object that holds its callbacks, and mirrors its edges for the collector to see.

   A reference to a node, from an edge or a tensor, is *tied* when the Lua side of its holder also holds the node's
   proxy. While every reference is tied, the collector sees the whole truth. Otherwise the proxy is *kept*: anchored, so
   that it lives regardless. So a failure to tie can leak, but never frees too early.

   The binding provides these functions. Only the first two may run Lua code. */
typedef struct tc_proxies {
  /* Gives what takes the place of an output's gradient. */
  tc_tensor *(*run_hooks)(tc_call *c, const tc_node *node, int output, tc_tensor *g);
  /* Gives the node a proxy, and ties its edges to those that have one, as far as memory allows. */
  void (*tie_edges)(tc_call *c, tc_node *node);
  /* Anchors the proxy, or lets go of it, as node->kept says. */
  void (*keep)(const tc_node *node);
  /* Makes the first node's proxy hold the second's, unless it has done that for another. */
  bool (*hand_over)(const tc_node *from, const tc_node *to);
  void (*drop_callbacks)(const tc_node *node);
  void (*drop_proxy)(const tc_node *node);
} tc_proxies;

/* The first member of a record that a node owns: all that the node must know in order to free it. */
typedef struct tc_attachment {
  void (*drop)(tc_node *node);
} tc_attachment;

typedef struct tc_edge {
  tc_node *node; /* NULL for an input that needs no gradient */
  int output;
  bool tied;
} tc_edge;

/* One output of a node: what its gradient must look like, and the tensor, if any, whose .grad receives it. */
typedef struct tc_slot {
  tc_dtype dtype;
  tc_device device;
  int ndim;
  int64_t *shape;
  tc_tensor *sink;
} tc_slot;

typedef struct tc_saved {
  tc_tensor *value;
  uint64_t version;
  tc_edge edge; /* not owned when it is the saving node itself */
} tc_saved;

struct tc_node {
  tc_history history;
  size_t references;
  uint64_t serial; /* a newer node's is greater */
  tc_node *next_dead;
  const char *name;
  tc_gradient_fn *gradient; /* one of these two is set, except in a leaf's node */
  tc_gradients_fn *gradients;
  tc_view_fn *view_of; /* with either of these, a gradient costs as much as the output, however large the input */
  tc_add_fn *add_to;
  const tc_proxies *proxies; /* NULL unless it has a proxy */
  size_t tied;               /* how many of the references are tied */
  bool kept;                 /* some are not, so the proxy is anchored */
  bool has_callbacks;
  bool sums;       /* its gradient is summed, so it is better not rounded to a half first */
  bool defers;     /* its gradients may be deferred tensors, both ways */
  bool casts_leaf; /* it only casts a leaf, whose gradient may wait to be cast back with others */
  bool spent;      /* a backward pass has let go of the saved tensors or the callbacks */
  bool unowned;    /* the leaf is an nn.Parameter that no module has been seen to hold */
  int input_count, output_count, saved_count; /* a leaf's node has no inputs */
  tc_edge *inputs;
  tc_slot *outputs;
  tc_saved *saved;
  tc_attachment *cast; /* of a leaf that autocast has cast: see casts.h */
  void *data;
};

/* What a node is made from. Inputs and saved tensors may be NULL; `data` is copied. */
typedef struct tc_recipe {
  tc_gradient_fn *gradient;
  int input_count, saved_count;
  tc_tensor *const *inputs, *const *saved;
  const void *data;
  size_t data_size;
  tc_gradients_fn *gradients; /* in place of `gradient` */
  bool defers, sums, casts_leaf;
  tc_view_fn *view_of;
  tc_add_fn *add_to;
} tc_recipe;

#define TC_COUNT_OF(...) (int)(sizeof((tc_tensor *[]){__VA_ARGS__}) / sizeof(tc_tensor *))
#define TC_INPUTS(...) .input_count = TC_COUNT_OF(__VA_ARGS__), .inputs = ((tc_tensor *[]){__VA_ARGS__})
#define TC_SAVE(...) .saved_count = TC_COUNT_OF(__VA_ARGS__), .saved = ((tc_tensor *[]){__VA_ARGS__})
#define TC_DATA(value) .data = &(value), .data_size = sizeof(value)

static inline tc_node *tc_node_of(const tc_tensor *t) { return (tc_node *)t->history; }
static inline tc_edge tc_edge_of(const tc_tensor *t) {
  return (tc_edge){.node = t->frozen ? NULL : tc_node_of(t), .output = t->output};
}

/* What an input looked like. Only for one whose gradient is being asked for. */
static inline const tc_slot *tc_input_slot(const tc_node *node, int input) {
  return &node->inputs[input].node->outputs[node->inputs[input].output];
}

static inline tc_ints tc_slot_shape(const tc_slot *slot) {
  tc_ints shape = {.count = slot->ndim};
  for (int d = 0; d < slot->ndim; d++) shape.at[d] = slot->shape[d];
  return shape;
}

/* Makes a node the history of `outputs`, which have none. */
bool tc_node_attach(tc_call *c, const tc_recipe *recipe, int output_count, tc_tensor *const *outputs);
void tc_node_retain(tc_node *node);
void tc_node_release(tc_node *node);
/* It exceeds the serial number of every node so far, and that of no later one. */
uint64_t tc_next_serial(void);

/* The edges of the inputs, then those of the saved tensors. */
static inline tc_edge *tc_edge_at(const tc_node *node, int i) {
  return i < node->input_count ? &node->inputs[i] : &node->saved[i - node->input_count].edge;
}
static inline bool tc_can_tie(const tc_node *node, const tc_edge *edge) {
  return edge->node && edge->node->proxies && !edge->tied && edge->node != node;
}

/* Each records that a reference to a node with a proxy has been tied: an edge, or a tensor's history. */
void tc_tie_edge(tc_edge *edge);
void tc_tie_history(tc_tensor *t);
/* For when t may be reached in some way that does not hold the proxy, as from C. */
void tc_untie_history(tc_tensor *t);
/* Ties the node's edges, if one of them leads to a proxy. It may run finalizers. */
void tc_follow_proxies(tc_call *c, tc_node *node);

/* For a tensor that has no history. */
void tc_set_history(tc_tensor *t, tc_edge edge);
/* Gives t the history of another tensor. A gradient that t retains follows it. */
void tc_take_history(tc_tensor *t, const tc_tensor *from);

/* Fails when a saved tensor has been changed in place or let go. */
bool tc_check_saved(tc_call *c, const tc_node *node);
/* A saved tensor, with its history while gradients are being recorded. NULL, with no failure, for one saved as NULL. */
tc_tensor *tc_saved_tensor(tc_call *c, const tc_node *node, int index);
/* Lets go of all that only a backward pass needs. */
void tc_free_saved(tc_node *node);
