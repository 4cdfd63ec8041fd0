/* Attention composed from other operations, which defines it. The operands have passed the checks of
   attention.h. Halves give float32. */
#pragma once

#include "core/tensor.h"
#include "portable/generate.h"

typedef struct tc_attention {
  tc_tensor *query, *key, *value;
  tc_tensor *mask; /* may be NULL; a bool one hides where it is false */
  bool causal;     /* needs as many queries as keys */
  bool grouped;    /* each head of the key and the value serves a run of the query's heads */
  double scale, dropout;
} tc_attention;

/* The mask, which may be NULL, as one that is added to the scores. */
tc_tensor *tc_added_mask(tc_call *c, tc_tensor *mask, tc_dtype dtype);
/* The same attention with no halves, and with a mask that is added to the scores. */
tc_attention tc_widen_attention(tc_call *c, tc_attention a);
/* The same attention with a head of the key and of the value for each of the query. */
tc_attention tc_ungroup_attention(tc_call *c, tc_attention a);

/* Also gives the weights, unless `weights` is NULL. */
tc_tensor *tc_compose_attention(tc_call *c, tc_attention a, tc_tensor **weights);
/* Sets the gradients of the query, the key and the value, which have one batch but for groups, given that of the
   result. `random` is where dropout drew its mask. */
bool tc_compose_attention_gradients(tc_call *c, tc_attention a, tc_philox_key random, tc_tensor *g,
                                    tc_tensor **results);
