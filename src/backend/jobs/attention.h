/* Scaled dot-product attention, as a backend sees it. */
#pragma once

#include "backend/backend.h"

/* A matrix for each sample and head. Strides count elements. Only a mask may have a column_stride other than 1. */
typedef struct tc_heads {
  char *data;
  int64_t sample_stride, head_stride, row_stride, column_stride;
} tc_heads;

/* out = softmax(scale query key^T + mask) value, in float32 or float64. A query from which the mask hides every key,
   with -inf, gives zeros. An infinity or NaN that is hidden may give NaN, but no other wrong result. */
struct tc_attention_job {
  tc_dtype dtype;
  int64_t samples, heads, queries, keys, width, value_width;
  tc_heads query, key, value;
  tc_heads mask; /* may have no data */
  bool causal;   /* each query sees no key after its own position; there are as many of each */
  double scale;
  tc_heads out;
  /* If these have data, `out` is read as the gradient of the result, and they are written. */
  tc_heads query_gradient, key_gradient, value_gradient;
};
