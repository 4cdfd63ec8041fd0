/* What the host hands to pad.cu. */
#ifndef TC_CUDA_KERNELS_INCLUDE_PAD_H
#define TC_CUDA_KERNELS_INCLUDE_PAD_H

#include "cuda/kernels/include/arguments.h"
#include "portable/pad.h"

enum { TC_PADDED_PER_THREAD = 4 };

/* Dimension 0 is the innermost. Along it, `shape` counts the threads that share a row. */
typedef struct tc_pad_arguments {
  const char *in;
  char *out;
  uint64_t value; /* repeated to fill these bytes */
  int32_t mode;
  tc_gpu_shape shape;
  tc_pad_axis axis[TC_MAX_DIMS];
} tc_pad_arguments;

#endif
