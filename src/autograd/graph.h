/* The graph of recorded operations.

   A tensor owns its node and a node owns older nodes, so there are no cycles: a node's way back to a tensor that keeps
   its gradient is weak, and a saved tensor is an alias with the node kept beside it. */
#ifndef TC_GRAPH_H
#define TC_GRAPH_H

#include "core/tensor.h"

typedef struct tc_node tc_node;

/* The gradient of one input, from g[k] for each output (NULL where none arrived; with one output, never). It may be
   larger by broadcasting, or of another dtype or device: the engine puts that right. NULL with no failure is none. */
typedef tc_tensor *tc_gradient_fn(tc_call *c, const tc_node *node, tc_tensor *const *g, int input);

/* The same for all inputs at once, where they share work: sets results[i] for each input that is wanted[i]. */
typedef bool tc_gradients_fn(tc_call *c, const tc_node *node, tc_tensor *const *g, const bool *wanted,
                             tc_tensor **results);

/* What a node tells its companion about who holds the node. */
typedef enum tc_news {
  TC_HELD_ONCE,
  TC_HELD_MORE,
  TC_DISOWNED, /* a tensor has let go of it, so a last holder may be another node */
  TC_FINISHED  /* the companion is of no more use, and must free itself */
} tc_news;

/* The program's own code on a node: hooks, or the body of an autograd.Function. */
typedef struct tc_companion tc_companion;
struct tc_companion {
  void (*tell)(tc_companion *self, tc_news news);
  /* Gives what takes the place of an output's gradient. */
  tc_tensor *(*hook)(tc_call *c, const tc_node *node, int output, tc_tensor *g);
};

typedef struct tc_edge {
  tc_node *node; /* NULL for an input that needs no gradient */
  int output;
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
  tc_node *next_dead;
  const char *name;
  tc_gradient_fn *gradient; /* one of these two is set, except in a leaf's node */
  tc_gradients_fn *gradients;
  tc_companion *companion;
  bool defers;                                /* its gradients may be deferred tensors, both ways */
  bool spent;                                 /* a backward pass has let go of the saved tensors or the companion */
  bool unowned;                               /* the leaf is an nn.Parameter that no module has been seen to hold */
  int input_count, output_count, saved_count; /* a leaf's node has no inputs */
  tc_edge *inputs;
  tc_slot *outputs;
  tc_saved *saved;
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
  bool defers;
} tc_recipe;

#define TC_COUNT_OF(...) (int)(sizeof((tc_tensor *[]){__VA_ARGS__}) / sizeof(tc_tensor *))
#define TC_INPUTS(...) .input_count = TC_COUNT_OF(__VA_ARGS__), .inputs = ((tc_tensor *[]){__VA_ARGS__})
#define TC_SAVE(...) .saved_count = TC_COUNT_OF(__VA_ARGS__), .saved = ((tc_tensor *[]){__VA_ARGS__})
#define TC_DATA(value) .data = &(value), .data_size = sizeof(value)

static inline tc_node *tc_node_of(const tc_tensor *t) { return (tc_node *)t->history; }
static inline tc_edge tc_edge_of(const tc_tensor *t) { return (tc_edge){t->frozen ? NULL : tc_node_of(t), t->output}; }

/* What an input looked like. Only for one whose gradient is being asked for. */
static inline const tc_slot *tc_input_slot(const tc_node *node, int input) {
  return &node->inputs[input].node->outputs[node->inputs[input].output];
}

/* Makes a node the history of `outputs`, which have none. */
bool tc_node_attach(tc_call *c, const tc_recipe *recipe, int output_count, tc_tensor *const *outputs);
void tc_node_release(tc_node *node);

/* Gives t the history of another tensor. A gradient that t retains follows it. */
void tc_take_history(tc_tensor *t, const tc_tensor *from);

/* Fails when a saved tensor has been changed in place or let go. */
bool tc_check_saved(tc_call *c, const tc_node *node);
/* A saved tensor, with its history while gradients are being recorded. NULL, with no failure, for one saved as NULL. */
tc_tensor *tc_saved_tensor(tc_call *c, const tc_node *node, int index);
/* Lets go of all that only a backward pass needs. */
void tc_spend_saved(tc_node *node);

#endif
