/* What the stand-ins for cuBLAS and cuBLASLt share. They are one library, as the first brings the second with it. */
#pragma once

#include "libraries/product.h"

#include <cublas_v2.h>

#define TRY(call)                                                                                                      \
  do {                                                                                                                 \
    cublasStatus_t status = (call);                                                                                    \
    if (status) return status;                                                                                         \
  } while (0)

#define CHECK(condition, status)                                                                                       \
  do {                                                                                                                 \
    if (!(condition)) return si_report(CUDA_ERROR_INVALID_VALUE, "needs %s", #condition), (status);                    \
  } while (0)
#define REQUIRE(condition) CHECK(condition, CUBLAS_STATUS_INVALID_VALUE)

/* A handle works only while the context that it was made in is current. */
cublasStatus_t si_check_blas_handle(const void *handle);

#define ENTER(handle)                                                                                                  \
  SI_LOCK();                                                                                                           \
  TRY(si_check_blas_handle(handle));                                                                                   \
  TRY((cublasStatus_t)si_injected(__func__))

/* A matrix as the caller passes it: column-major. */
typedef struct {
  const void *data;
  cudaDataType type;
  cublasOperation_t operation;
  int leading;
  long long stride;
} si_operand;

/* Checks the arguments of a product, and gives it without its scalars and batches. */
cublasStatus_t si_describe_product(cublasMath_t math, cublasComputeType_t compute, int m, int n, int k, si_operand a,
                                   si_operand b, si_operand c, si_product *p);
bool si_has_tensor_cores(cublasMath_t math, cudaDataType type, cublasComputeType_t compute);
/* Scalars are on the host, and are read before the call returns. */
cublasStatus_t si_read_scalar(const void *scalar, cudaDataType type, double *value);
