/* What the host hands to the kernels of normalization. */
#ifndef TC_CUDA_KERNELS_INCLUDE_NORMALIZE_H
#define TC_CUDA_KERNELS_INCLUDE_NORMALIZE_H

#include "cuda/kernels/include/arguments.h"
#include "portable/normalize.h"

typedef enum tc_norm_step {
  TC_NORM_MEASURE,     /* the moments of each channel */
  TC_NORM_SUM,         /* for the gradient: each channel's sums of g, and of g times the normalized x */
  TC_NORM_SUM_COLUMNS, /* the same, where the statistics go with the rows */
  TC_NORM_JOIN_GROUPS, /* of either kind, from the channels to their groups */
  TC_NORM_WRITE,
  TC_NORM_WRITE_GRADIENT
} tc_norm_step;

/* How many numbers of the compute dtype are in the moments of moments.cuh, and in a pair of sums. */
enum { TC_MOMENTS_SIZE = 6, TC_SUMS_SIZE = 2 };

/* The elements of a row that a thread keeps in registers, if its accesses take `width` of them. */
#define TC_KEPT_ELEMENTS(width) ((width) >= 4 ? 32 : 8 * (width))

typedef struct tc_norm_arguments {
  tc_fused_norm_job job;
  tc_launch_layout layout;
  tc_gpu_gate gate;
  void *partials;      /* moments or sums of the shape {gridDim.y, samples, channels} */
  void *totals;        /* by group, those of each sample's channels */
  void *means;         /* for each slice, the means of g * weight, and of that times the normalized x */
  int64_t slice_count; /* and how many elements each has */
  int64_t slice_length;
  double keep; /* 1 - momentum */
} tc_norm_arguments;

#endif
