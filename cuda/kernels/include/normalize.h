/* What the host hands to the kernels of normalization. */
#ifndef TC_CUDA_KERNELS_INCLUDE_NORMALIZE_H
#define TC_CUDA_KERNELS_INCLUDE_NORMALIZE_H

#include "portable/normalize.h"

/* The first step is TC_NORM_MEASURE, or for a gradient TC_NORM_SUM. */
enum { TC_NORM_MEASURE, TC_NORM_SUM, TC_NORM_FINISH, TC_NORM_WRITE };

/* Room for what the first step finds of a part: the moments of moments.cuh, or a tc_norm_sums. */
enum { TC_NORM_PART_BYTES = 6 * sizeof(double) };

/* Each channel is summed in `parts` of `span` loads. In the first two steps, `lanes` threads of a warp share a
   sum. */
typedef struct tc_norm_arguments {
  tc_norm_job job;
  void *found; /* {parts, channels} */
  char *terms; /* {channels, TC_NORM_TERMS}, of the job's type */
  uint64_t parts, span, threads;
  uint32_t lanes;
} tc_norm_arguments;

#endif
