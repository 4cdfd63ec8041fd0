/* Calling OpenBLAS: on how many threads, and with matrices of any size. */
#pragma once

#include "cpu/kernels.h"

/* How many of that many threads may work in the library, be they its own or callers: 0 when it cannot be used, for
   the reason that tc_cpu_blas gives. Must precede the rest. */
int tc_blas_threads(int wanted);

/* What tc_blas_end puts back. */
typedef struct tc_blas_use {
  int threads, previous;
} tc_blas_use;

/* Between these two, each product runs on `threads` threads. With 1, several threads may multiply at once. */
tc_blas_use tc_blas_begin(int threads);
void tc_blas_end(tc_blas_use use);

/* For float32 and float64, of any size. Each operand has a unit stride, as a tc_matrix has. */
void tc_blas_multiply(const tc_product *p);
