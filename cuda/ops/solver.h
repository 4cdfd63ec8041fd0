/* The routines of linear algebra that cuSOLVER does. */
#pragma once

#include "cuda/runtime/context.h"

/* One call's worth of a job: one matrix, or else a batch that a batched routine takes. */
typedef struct tc_linalg_call {
  tc_linalg_job job;
  bool batched;
  /* For the batched routines that want them: arrays on the GPU, of the address of each matrix or vector. */
  void *a_list, *b_list, *value_list;
} tc_linalg_call;

/* Calls a function of cuBLAS or cuSOLVER in the job's dtype. */
#define TC_CALL_REAL(job, prefix, name, ...)                                                                           \
  ((job)->dtype == TC_FLOAT32 ? tc_cuda.prefix##S##name(__VA_ARGS__) : tc_cuda.prefix##D##name(__VA_ARGS__))

/* Batched, it does Cholesky, and the eigenvalues and SVD up to this order. That SVD leaves V, not its transpose. */
enum { TC_LARGEST_JACOBI = 32 };

bool tc_gpu_solver(tc_call *c, const tc_gpu *gpu, const tc_linalg_call *call);
