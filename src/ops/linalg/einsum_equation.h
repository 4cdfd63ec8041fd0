/* Reads einsum's equation, and checks it against the operands' shapes. */
#pragma once

#include "core/tensor.h"

/* A label stands for a letter, or for one of the dimensions that "..." covers. */
enum { TC_LABEL_COUNT = TC_MAX_DIMS + 2 * 26 };

typedef struct tc_labels {
  int count;
  uint8_t at[TC_MAX_DIMS];
} tc_labels;

/* A tensor, with a label for each dimension. */
typedef struct tc_term {
  tc_tensor *tensor;
  tc_labels labels;
} tc_term;

typedef struct tc_equation {
  int count;
  tc_term *terms;
  tc_labels result;
  int64_t size[TC_LABEL_COUNT]; /* after broadcasting */
} tc_equation;

bool tc_read_equation(tc_call *c, const char *text, int count, tc_tensor *const *operands, tc_equation *e);

/* The first place of a label, or -1. */
static inline int tc_find_label(const tc_labels *labels, int label) {
  for (int d = 0; d < labels->count; d++)
    if (labels->at[d] == label) return d;
  return -1;
}
