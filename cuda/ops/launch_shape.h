/* The launch shape of a reduction: how many threads share each result, and whether several blocks must.

   It depends on the layout alone, so a result has the same bits on every run and on every GPU. */
#pragma once

#include "cuda/jit/kernel.h"
#include "cuda/kernels/include/arguments.h"

/* A block works on `columns` results with `lanes` threads for each, and `splits` blocks share each result. */
typedef struct tc_reduction_shape {
  int64_t lanes, columns, splits;
  bool lanes_adjacent; /* neighbouring threads share a result; otherwise they have neighbouring results */
} tc_reduction_shape;

/* Neighbouring threads read neighbouring memory: along the reduction when that is `inner`, else along the results. */
tc_reduction_shape tc_reduction_shape_for(int64_t results, int64_t length, bool inner);

/* Blocks of whole warps, in which so many neighbouring lanes, a power of two, share each result. */
tc_reduction_shape tc_shape_along_each(int64_t lanes, int64_t results);

tc_launch_layout tc_launch_layout_for(tc_reduction_shape shape);
tc_grid tc_grid_for(const tc_gpu *gpu, tc_reduction_shape shape, int64_t results);
