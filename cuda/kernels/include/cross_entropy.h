/* What the host hands to the kernel of cross entropy. */
#ifndef TC_CUDA_KERNELS_INCLUDE_CROSS_ENTROPY_H
#define TC_CUDA_KERNELS_INCLUDE_CROSS_ENTROPY_H

#include "cuda/kernels/include/arguments.h"
#include "portable/cross_entropy.h"

typedef struct tc_cross_entropy_arguments {
  tc_cross_entropy_job job;
  tc_launch_layout layout;
  tc_gpu_test test;
  void *partials; /* each block's sums of the losses and of the weights */
  float scale;    /* of the terms of those sums: a power of two that keeps a mean's in range */
  uint32_t label_size, loss_size;
} tc_cross_entropy_arguments;

#endif
