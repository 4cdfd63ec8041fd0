/* Matrix products in which one factor is a vector. */
#ifndef TC_CPU_LINALG_GEMV_H
#define TC_CPU_LINALG_GEMV_H

#include "backend/backend.h"

enum { TC_VECTOR_STREAMS = 8 }; /* rows of a matrix that are read at once */

/* The elements of a row, of x and of `out` are contiguous. */
typedef struct tc_vector_product {
  int64_t rows, columns, stride;
  const void *matrix, *x;
  void *out;
  bool accumulate;
} tc_vector_product;

typedef struct tc_vector_kernels {
  void (*dot_rows)(const tc_vector_product *p);   /* out = matrix x. A result does not depend on the other rows. */
  void (*weigh_rows)(const tc_vector_product *p); /* out = x matrix */
} tc_vector_kernels;

/* Whether the job is one for tc_multiply_vector. */
bool tc_is_vector_product(const tc_matmul_job *job);
bool tc_multiply_vector(tc_call *c, const tc_matmul_job *job);

#endif
