/* Scaled dot-product attention, as a backend sees it. */
#pragma once

#include "backend/backend.h"
#include "portable/generate.h"

/* A matrix for each sample and head. Strides count elements. Only a mask may have a column_stride other than 1. */
typedef struct tc_heads {
  char *data;
  int64_t sample_stride, head_stride, row_stride, column_stride;
} tc_heads;

/* The most that a GPU takes: of either width, and of the queries or the keys of all samples and heads. */
enum { TC_GPU_ATTENTION_WIDTH = 256, TC_GPU_ATTENTION_ROWS = 1 << 30 };

/* The CPU takes halves for at most that many queries, of at least that width. */
enum { TC_CPU_HALF_QUERIES = 32, TC_CPU_HALF_WIDTH = 16 };

/* out = dropout(softmax(scale query key^T + mask)) value. A query from which every key is hidden gives zeros.

   A GPU takes float32 and halves, and keeps to the strong zeros of ops/nn/attention.h. The CPU takes float32 and
   float64, and halves if it is not causal and has no gradient; a mask in the dtype that is computed in; no dropout, and
   no groups in a gradient. There an infinity or NaN that is hidden may give NaN, but no other wrong result. */
struct tc_attention_job {
  tc_dtype dtype;
  int64_t samples, heads, queries, keys, width, value_width;
  int64_t group; /* how many neighbouring heads of the query share one of the key and the value */
  tc_heads query, key, value;
  tc_heads mask;       /* may have no data */
  tc_dtype mask_dtype; /* bool, float32 or `dtype` */
  bool causal;         /* each query sees no key after its own position; there are as many of each */
  double scale, dropout;
  tc_philox_key random; /* with a counter for each four weights */
  tc_heads out;
  /* If these have data, `out` is read as the gradient of the result, and they are written. */
  tc_heads query_gradient, key_gradient, value_gradient;
  /* What a GPU writes, unless they are NULL, for the gradient to read: for each query its result, and two numbers. */
  float *unrounded, *softmax;
};
