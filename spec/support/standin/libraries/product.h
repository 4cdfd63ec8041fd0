/* Matrix products on device memory: the arithmetic behind the cuBLAS stand-in. */
#ifndef STANDIN_PRODUCT_H
#define STANDIN_PRODUCT_H

#include "standin.h"

#include <library_types.h>

/* A batch of matrices. The steps count elements, and any may be negative. */
typedef struct {
  CUdeviceptr address;
  cudaDataType type;
  int64_t rows, columns, row_step, column_step, batch_step;
} si_matrix;

/* c = alpha a b + beta c + bias, for each of `batches`. */
typedef struct {
  si_matrix a, b, c;
  si_matrix bias; /* one column, or no rows for none */
  double alpha, beta;
  int64_t batches;
  int fraction_bits; /* what is kept of each float32 factor: 23 unless the caller allowed tensor cores to cut it */
} si_product;

size_t si_element_size(cudaDataType type);
double si_load(const void *p, cudaDataType type);
void si_store(void *p, cudaDataType type, double x);
/* An si_job whose payload is an si_product. */
CUresult si_run_product(CUcontext context, void *payload);

#endif
