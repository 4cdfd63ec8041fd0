/* The sizes on which the host and the tensor-core kernels of attention agree. */
#ifndef TC_CUDA_KERNELS_INCLUDE_ATTENTION_MMA_H
#define TC_CUDA_KERNELS_INCLUDE_ATTENTION_MMA_H

enum {
  TC_MMA_THREADS = 128,
  TC_MMA_UNIT = 32, /* of the settings WIDTH_UNITS and HELD_UNITS */
  /* A row in shared memory takes an odd number of 16 bytes, which puts any eight in a run in different banks. */
  TC_MMA_ROW_PADDING = 16,
  /* A query's tc_row_softmax and delta. */
  TC_MMA_STATISTICS_BYTES = 12
};

#endif
