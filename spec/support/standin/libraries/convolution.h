/* Convolutions on device memory: the arithmetic behind the cuDNN stand-in. */
#ifndef STANDIN_CONVOLUTION_H
#define STANDIN_CONVOLUTION_H

#include "libraries/product.h"

/* Sizes and steps are in the order batch, channel, row, column; for a filter, output channel first. */
typedef struct {
  CUdeviceptr address;
  int size[4], step[4];
} si_array;

enum { SI_X, SI_W, SI_Y };
enum { SI_DNN_ALIGNMENT = 16 };

/* array[result] = alpha (the sum of products of the other two) + beta array[result] + bias. */
typedef struct {
  si_array array[3];
  int result;
  cudaDataType type;
  int padding[2], stride[2], dilation[2], groups;
  bool flips;
  bool rounds;      /* each factor loses the bits that TF32 lacks */
  CUdeviceptr bias; /* 0, or one element for each channel of y */
  double alpha, beta;
  CUdeviceptr workspace;
  size_t workspace_size;
} si_convolution;

/* An si_job whose payload is an si_convolution. */
CUresult si_run_convolution(CUcontext context, void *payload);

#endif
