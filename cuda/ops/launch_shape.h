/* How many threads share each result of a reduction, and whether several blocks must.

   The plan depends on the layout alone, so a result has the same bits on every run and on every GPU. */
#ifndef TC_CUDA_OPS_LAUNCH_SHAPE_H
#define TC_CUDA_OPS_LAUNCH_SHAPE_H

#include "cuda/jit/kernel.h"
#include "cuda/kernels/include/arguments.h"

/* A block works on `columns` results with `lanes` threads for each, and `splits` blocks share each result. */
typedef struct tc_plan {
  int64_t lanes, columns, splits;
  bool lanes_adjacent; /* neighbouring threads share a result; otherwise they have neighbouring results */
} tc_plan;

/* Neighbouring threads read neighbouring memory: along the reduction when that is `inner`, else along the results. */
tc_plan tc_make_plan(int64_t results, int64_t length, bool inner);

tc_launch_layout tc_launch_layout_for(tc_plan p);
tc_grid tc_grid_for(const tc_gpu *gpu, tc_plan p, int64_t results);

#endif
