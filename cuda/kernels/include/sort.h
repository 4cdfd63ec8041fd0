/* What the host hands to the kernels that sort and search. */
#ifndef TC_CUDA_KERNELS_INCLUDE_SORT_H
#define TC_CUDA_KERNELS_INCLUDE_SORT_H

#include "cuda/kernels/include/arguments.h"
#include "portable/sort.h"

/* A thread holds TC_SORT_SHARE elements, and a block a tile. */
enum { TC_SORT_SHARE = 8, TC_SORT_TILE = TC_SORT_SHARE * TC_BLOCK };

/* Each row is `length` keys with their positions, in sorted runs of `run`, of which the last may be shorter. */
typedef struct tc_gpu_runs {
  char *keys, *positions; /* NULL for the job's own input, or its own results */
  int64_t length, run;
} tc_gpu_runs;

/* One launch makes each of a row's `groups` into one run: a tile, or with `merges` a pair of runs. */
typedef struct tc_sort_arguments {
  tc_sort_job job;
  tc_gpu_runs from, to;
  int64_t groups;
  int64_t pieces; /* the blocks' worth of work in the launch */
  int32_t width;  /* of a row's part of a tile: a power of two, from a thread's share up */
  bool merges;
} tc_sort_arguments;

#endif
