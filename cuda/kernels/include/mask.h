/* What the host hands to mask.cu. */
#ifndef TC_CUDA_KERNELS_INCLUDE_MASK_H
#define TC_CUDA_KERNELS_INCLUDE_MASK_H

#include "cuda/kernels/include/arguments.h"

/* A warp reads TC_MASK_SELECT_ROUND elements at a time. */
enum {
  TC_MASK_SELECT_DEPTH = 4,
  TC_MASK_SELECT_ROUND = TC_MASK_SELECT_DEPTH * TC_WARP,
  TC_MASK_SELECT_WARPS = TC_BLOCK / TC_WARP
};

typedef struct tc_mask_select_arguments {
  const uint8_t *mask;
  const char *elements; /* NULL when positions are wanted */
  char *out;            /* NULL while the true elements are being counted */
  uint64_t *block_count, *warp_start;
  uint64_t span, room; /* the mask's elements for each warp, and the result's length */
  int32_t element_size;
  tc_gpu_shape shape;
} tc_mask_select_arguments;

#endif
