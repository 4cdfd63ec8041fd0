/* What the host hands to the kernels of attention. backend/jobs/attention.h says what they compute. */
#ifndef TC_CUDA_KERNELS_INCLUDE_ATTENTION_H
#define TC_CUDA_KERNELS_INCLUDE_ATTENTION_H

#include "portable/generate.h"

enum { TC_WIDEST_HEAD = 256 };

/* For the kernels that use no tensor cores: a block's threads, and the columns of a head that make a panel. */
enum { TC_ATTENTION_THREADS = 128, TC_PANEL = 64 };

/* One launch each. The gradient takes the last two, in this order. */
typedef enum tc_attention_step {
  TC_ATTEND,         /* writes `out`, and `unrounded` and `softmax` unless they are NULL; or else `partials` */
  TC_QUERY_GRADIENT, /* writes `query_gradient` and `delta` */
  TC_KEY_GRADIENT    /* writes `key_gradient` and `value_gradient`, summed over each group of query heads */
} tc_attention_step;

/* How many rows a block of attention.cu owns: as many as leave its sums in registers. */
#define TC_OWNED_ROWS(step, panels) ((panels) * ((step) == TC_KEY_GRADIENT ? 2 : 1) <= 2 ? 64 : 32)

/* A matrix for each sample and head, whose rows are dense. Strides count elements. */
typedef struct tc_gpu_heads {
  char *data;
  int64_t sample_stride, head_stride, row_stride;
} tc_gpu_heads;

/* A query's weights are exp(score - largest) * inverse. One log-sum-exp in their place would lose the sum where a mask
   adds -1e9 to every score. Both are 0 for a query that sees no key. */
typedef struct tc_row_softmax {
  float largest, inverse;
} tc_row_softmax;

/* Weight i of {samples, heads, queries, keys} is kept if word i % 4 of Philox counter offset + i / 4, without its low
   8 bits, reaches the threshold. That is the mask of tc_dropout. */
typedef struct tc_gpu_dropout {
  tc_philox_key key;
  uint32_t threshold; /* 0 when nothing is dropped */
  float scale;        /* of the weights that are kept; 1 when nothing is dropped */
} tc_gpu_dropout;

typedef struct tc_attention_arguments {
  tc_gpu_heads query, key, value;
  tc_gpu_heads out; /* in the steps of the gradient, the gradient of the result */
  tc_gpu_heads query_gradient, key_gradient, value_gradient;
  tc_gpu_heads mask; /* {queries, keys}; may have no data */
  int64_t mask_column_stride;
  /* These are dense, with a row for each of {samples, heads, queries}. */
  float *unrounded; /* the result */
  tc_row_softmax *softmax;
  float *delta; /* the dot product of the result and its gradient */
  /* With more than one split, block y of TC_ATTEND sees only the `span` keys from y * span, and leaves for each row
     and split a partial: the weighted sum of the values before any division, then the largest score, then the sum of
     exp(score - largest). `partials` is {rows, splits, value_width + 2}. Another launch joins them. */
  float *partials;
  int32_t splits, span;
  tc_gpu_dropout dropout;
  int32_t samples, heads, queries, keys, width, value_width;
  int32_t group;      /* query head h reads head h / group of the key and the value */
  int32_t mask_dtype; /* bool, float32, or the dtype of the rest */
  float scale;
  bool causal;
  bool aligned; /* every row but a mask's starts at a multiple of 16 bytes, and both widths are such multiples */
} tc_attention_arguments;

/* The blocks of one split, where each owns so many rows. */
TC_INLINE int64_t tc_attention_blocks(tc_attention_step step, int rows, const tc_attention_arguments *a) {
  bool owns_keys = step == TC_KEY_GRADIENT;
  int64_t tiles = ((owns_keys ? a->keys : a->queries) + rows - 1) / rows;
  return tiles * (owns_keys ? a->heads / a->group : a->heads) * a->samples;
}

#endif
