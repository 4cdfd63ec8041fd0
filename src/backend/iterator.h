/* The one iterator: tensors broadcast to a shape, with dimensions ordered and merged into as few loops as may be. */
#ifndef TC_BACKEND_ITERATOR_H
#define TC_BACKEND_ITERATOR_H

#include "core/tensor.h"
#include "elementwise/program.h"

enum { TC_MAX_OPERANDS = TC_MAX_INPUTS + TC_MAX_OUTPUTS };

typedef struct tc_operand {
  char *data; /* NULL for an operand that is passed by value */
  tc_dtype dtype;
  tc_element value;            /* that value, of `dtype` */
  int64_t stride[TC_MAX_DIMS]; /* in elements; 0 where it is broadcast; negative only in the source of a copy */
} tc_operand;

/* Dimension 0 is the innermost. There is always at least one, and none has size 1 unless it is the only one. */
typedef struct tc_iter {
  int ndim, count;
  int64_t numel, size[TC_MAX_DIMS];
  tc_operand operand[TC_MAX_OPERANDS];
} tc_iter;

typedef enum tc_order {
  TC_MEMORY_ORDER, /* smallest stride innermost; earlier operands decide first */
  TC_LOGICAL_ORDER /* elements are met in row-major order */
} tc_order;

/* Every tensor must broadcast to the shape, but may be larger where the shape has a 1: its first slice is taken. */
void tc_iter_build(tc_iter *iter, int ndim, const int64_t *shape, int count, tc_tensor *const *tensors, tc_order order);

#endif
