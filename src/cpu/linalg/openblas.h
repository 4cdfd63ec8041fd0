/* Finding and loading OpenBLAS, which each distribution names and builds in its own way. */
#pragma once

#include <stdbool.h>

/* OpenBLAS maps a buffer for each of its threads and each caller, and tries for ever when the system refuses one. */
enum { TC_OPENBLAS_BUFFER_BYTES = 129 << 20 };

#define TC_GEMM(T)                                                                                                     \
  (int order, int a_form, int b_form, int m, int n, int k, T alpha, const void *a, int lda, const void *b, int ldb,    \
   T beta, void *out, int ldc)
#define TC_GEMV(T)                                                                                                     \
  (int order, int form, int m, int n, T alpha, const void *a, int lda, const void *x, int x_stride, T beta, void *y,   \
   int y_stride)
#define TC_SYRK(T)                                                                                                     \
  (int order, int half, int form, int n, int k, T alpha, const void *a, int lda, T beta, void *out, int ldc)
#define TC_DOT (int n, const void *x, int x_stride, const void *y, int y_stride)

#define TC_OPENBLAS_FUNCTIONS(X)                                                                                       \
  X(void, cblas_sgemm, TC_GEMM(float))                                                                                 \
  X(void, cblas_dgemm, TC_GEMM(double))                                                                                \
  X(void, cblas_sgemv, TC_GEMV(float))                                                                                 \
  X(void, cblas_dgemv, TC_GEMV(double))                                                                                \
  X(void, cblas_ssyrk, TC_SYRK(float))                                                                                 \
  X(void, cblas_dsyrk, TC_SYRK(double))                                                                                \
  X(double, cblas_dsdot, TC_DOT)                                                                                       \
  X(double, cblas_ddot, TC_DOT)                                                                                        \
  X(char *, openblas_get_config, (void))                                                                               \
  X(char *, openblas_get_corename, (void))                                                                             \
  X(int, openblas_get_parallel, (void))                                                                                \
  X(int, openblas_get_num_threads, (void))                                                                             \
  X(void, openblas_set_num_threads, (int threads))

typedef enum tc_threading { TC_SERIAL, TC_PTHREADS, TC_OPENMP } tc_threading; /* as openblas_get_parallel counts */

/* Set once tc_openblas_ready has said yes. */
extern struct tc_openblas {
#define TC_OPENBLAS_MEMBER(result, name, parameters) result(*name) parameters;
  TC_OPENBLAS_FUNCTIONS(TC_OPENBLAS_MEMBER)
  void *library;
  tc_threading threading;
  /* The OpenMP build follows the calling thread's OpenMP setting. The other has a setting for the whole process. */
  int (*get_threads)(void);
  void (*set_threads)(int threads);
  bool is_outdated; /* its kernels are for older instructions than ours */
  bool has_buffer;  /* one caller's buffer is mapped already */
} tc_openblas;

/* Loads it, if that has not been done and there is room. */
bool tc_openblas_ready(void);
