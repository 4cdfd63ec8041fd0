/* cuBLAS, and matrix products by it. */
#pragma once

#include "cuda/runtime/context.h"

typedef cublasStatus_t tc_blas_work(cublasHandle_t handle, const void *job);

/* Does the work with the GPU's handle. If it fails and is `repeatable`, as work in place is not, it is tried once more
   after making room. */
bool tc_gpu_with_blas(tc_call *c, const tc_gpu *gpu, tc_blas_work *work, const void *job, bool repeatable);

/* False for integers, and for sizes and strides beyond an int. */
bool tc_gpu_blas_serves(const tc_matmul_job *job);
bool tc_gpu_blas_matmul(tc_call *c, const tc_gpu *gpu, const tc_matmul_job *job);
