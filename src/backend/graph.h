/* A graph of cuda.graphed: captured GPU work, and all that must hold before it is replayed and be done afterwards.
   backend/recording.c fills it while the function runs, and ops/graphs ends and replays it.

   A storage or a tensor is *local* if it was made during the recording. The memory of local ones is in the graph's
   own pool. The others are held until the recording's launch, and then only watched, so that they can be freed. */
#pragma once

#include "backend/gpu.h"

/* A growing array. */
#define TC_LIST(type)                                                                                                  \
  struct {                                                                                                             \
    type *at;                                                                                                          \
    int count, capacity;                                                                                               \
  }
#define TC_EACH(item, list)                                                                                            \
  for (__typeof__(*(list).at) *item = (list).at; item && item < (list).at + (list).count; item++)

/* A storage that the work may use. */
typedef struct tc_use {
  tc_storage *storage; /* watched; NULL once it is of no more interest */
  char *data;          /* where the graph expects its bytes */
  uint64_t version;    /* when it was first seen */
  bool is_local, is_held, is_touched, is_written, had_readers;
  bool is_product;  /* it is held for a tc_product */
  bool is_gradient; /* it is a local one, and such a product is a .grad */
  int new_index;    /* while the list is compacted */
  size_t placed;    /* during a replay: how many of its references are such a .grad, which nothing else can see */
} tc_use;

/* A tensor that a replay makes again: a header that holds no reference, over the storage of a held use. */
typedef struct tc_product {
  tc_tensor header;
  int use;
} tc_product;

/* What a tensor's .grad must be before a replay, and what becomes of it. */
typedef enum tc_grad_rule { TC_GRAD_ABSENT, TC_GRAD_PRESENT, TC_GRAD_ANY, TC_GRAD_IN_PLACE } tc_grad_rule;
typedef enum tc_grad_effect { TC_GRAD_KEPT, TC_GRAD_DROPPED, TC_GRAD_SET } tc_grad_effect;

/* A tensor's layout, with its storage's address in place of the storage. */
typedef struct tc_placement {
  tc_tensor header;
  char *data;
} tc_placement;

/* An argument, or a tensor from outside that the function was seen to use. */
typedef struct tc_subject {
  tc_tensor *tensor;   /* held; NULL after the recording if an argument or a Lua handle leads to it */
  tc_tensor *old_grad; /* held during the recording */
  bool has_handle;
  tc_placement before, grad_before;
  bool required_grad, requires_grad; /* before and after */
  tc_grad_rule rule;
  bool writes_grad; /* in place */
  tc_grad_effect effect;
  tc_product grad;
} tc_subject;

/* The first subjects are the arguments. */
typedef struct tc_input {
  tc_tensor *buffer; /* that it is copied to, held; NULL if the graph uses it where it lies */
  bool is_written;
} tc_input;

typedef struct tc_draws {
  tc_generator *generator; /* which the binding keeps alive */
  uint64_t first_offset;
  const uint64_t *start; /* the variable with its state before a replay, or NULL; `variable` is the id */
  int variable;
  bool is_seeded;    /* by the function, after which its draws are the same in every replay */
  tc_generator last; /* its state after the recording */
} tc_draws;

typedef struct tc_recording {
  tc_listener listener;
  struct tc_recording *next, **link; /* in the state's list */
  tc_state *state;
  tc_device device;
  uint32_t number;
  tc_gpu_graph *captured;
  bool only_once; /* the work is right for the recording's own call, and for no replay */
  bool lacks_memory;
  bool is_busy; /* it is being recorded or replayed */
  TC_LIST(tc_use) uses;
  TC_LIST(tc_subject) subjects;
  TC_LIST(tc_input) inputs;
  TC_LIST(tc_product) results;
  TC_LIST(tc_draws) draws;
  /* During the recording, a hash table from each storage to its use and from each tensor to its subject. */
  struct tc_known {
    const void *key;
    int index;
  } * known;
  size_t known_count, known_capacity;
} tc_graph;

/* Adds a zeroed item to a list of the graph, and gives it; or notes the lack of memory, and gives NULL. */
#define TC_APPEND(graph, list)                                                                                         \
  ((__typeof__((list).at))tc_append(graph, (void **)&(list).at, &(list).count, &(list).capacity, sizeof *(list).at))
void *tc_append(tc_graph *g, void **items, int *count, int *capacity, size_t size);

/* Prepares a zeroed graph. Arguments are added between this and the next. */
void tc_prepare_graph(tc_graph *g, tc_state *state, tc_device device);
/* Between these two, the state's work on the device is captured, and what it uses is noted. */
bool tc_start_recording(tc_call *c, tc_graph *g);
void tc_stop_recording(tc_graph *g);

/* Each gives the use or the subject, new or known; NULL when memory is short. */
tc_use *tc_note_storage(tc_graph *g, tc_storage *s);
tc_subject *tc_note_subject(tc_graph *g, tc_tensor *t);
/* The use of a storage, if it has been noted. */
tc_use *tc_find_use(const tc_graph *g, const tc_storage *s);

static inline tc_placement tc_placement_of(const tc_tensor *t) { return (tc_placement){*t, t->storage->data}; }

/* Lets go of a use's storage. */
void tc_drop_use(tc_use *use);
/* Lets go of everything, and leaves the graph zeroed. */
void tc_clear_graph(tc_graph *g);
