/* cuBLAS, and matrix products by it. */
#pragma once

#include "cuda/runtime/context.h"

typedef cublasStatus_t tc_blas_work(cublasHandle_t handle, const void *job);

/* Does the work with the GPU's handle. If it fails and is `repeatable`, as work in place is not, it is tried once more
   after making room. */
bool tc_gpu_with_blas(tc_call *c, const tc_gpu *gpu, tc_blas_work *work, const void *job, bool repeatable);
/* The same for work that queues nothing on the GPU, and so need not wait for the backlog. */
bool tc_gpu_ask_blas(tc_call *c, const tc_gpu *gpu, tc_blas_work *work, const void *job);
/* If there is a backlog, adds the work to it, with a copy of the job. Otherwise, or on failure, gives false. */
bool tc_gpu_postpone_blas(tc_call *c, const tc_gpu *gpu, tc_blas_work *work, const void *job, size_t size);
/* A product with no bias, for use inside such work. */
cublasStatus_t tc_gpu_blas_multiply(cublasHandle_t handle, const tc_gemm_job *job, cublasComputeType_t compute);

/* How cuBLAS comes by the transpose of one of our matrices. */
typedef struct tc_blas_factor {
  cublasOperation_t operation;
  int leading;
} tc_blas_factor;

tc_blas_factor tc_blas_transposed(const tc_matrix *m, int64_t columns);
cudaDataType tc_blas_type(tc_dtype dtype);
cublasComputeType_t tc_blas_compute_type(const tc_call *c, const tc_gpu *gpu, tc_dtype dtype);

/* False for integers, and for sizes and strides beyond an int. */
bool tc_gpu_blas_serves(const tc_matmul_job *job);
/* For a job with no bias. */
bool tc_gpu_blas_matmul(tc_call *c, const tc_gpu *gpu, const tc_gemm_job *job);
/* For one with a bias, by cuBLASLt. False with no failure where that has no algorithm for it. */
bool tc_gpu_blas_biased(tc_call *c, const tc_gpu *gpu, const tc_gemm_job *job);
