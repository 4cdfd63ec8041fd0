/* What the host hands to the kernels of linear algebra. Compiled on both sides. */
#ifndef TC_CUDA_KERNELS_INCLUDE_LINALG_H
#define TC_CUDA_KERNELS_INCLUDE_LINALG_H

#include "cuda/kernels/include/arguments.h"

typedef enum tc_linalg_step { TC_FORM_BASIS, TC_TRANSPOSE_SQUARES } tc_linalg_step;

/* Matrices are column-major: the reflectors m by n, and `out` m by `columns`. */
typedef struct tc_linalg_arguments {
  const void *reflectors, *scales;
  void *out;
  int64_t batch;
  int32_t m, n, columns;
} tc_linalg_arguments;

/* As in tc_distance_job, with `count` distances in all. */
typedef struct tc_distances_arguments {
  const void *x, *y, *x_squares, *y_squares;
  void *out;
  int64_t count, m, n, k;
} tc_distances_arguments;

#endif
