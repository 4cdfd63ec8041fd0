#include "cuda/ops/launch_shape.h"

enum {
  SHORTEST_SHARE = 8, /* elements that make a thread worth starting */
  LONGEST_SHARE = 32, /* elements for each thread, up to which a second launch would cost more than it saves */
};

tc_plan tc_make_plan(int64_t results, int64_t length, bool inner) {
  int64_t useful = tc_ceil_div(length, SHORTEST_SHARE);
  int64_t wanted = tc_int_min(tc_ceil_div(TC_ENOUGH_THREADS, results), useful);
  tc_plan p = {.lanes_adjacent = inner, .splits = 1};
  if (inner) {
    p.lanes = tc_power_of_two(wanted < TC_WARP ? tc_int_min(useful, TC_WARP) : wanted, TC_BLOCK);
  } else {
    p.lanes = tc_power_of_two(wanted, TC_BLOCK / tc_power_of_two(results, TC_WARP));
  }
  p.columns = tc_power_of_two(results, TC_BLOCK / p.lanes);
  if (p.lanes * p.columns < TC_WARP) p.columns = TC_WARP / p.lanes;
  if (length > p.lanes * LONGEST_SHARE) p.splits = tc_ceil_div(wanted, p.lanes);
  return p;
}

tc_launch_layout tc_launch_layout_for(tc_plan p) {
  uint32_t lanes = (uint32_t)p.lanes, columns = (uint32_t)p.columns;
  return (tc_launch_layout){lanes, columns, p.lanes_adjacent ? 1 : columns, p.lanes_adjacent ? lanes : 1};
}

tc_grid tc_grid_for(const tc_gpu *gpu, tc_plan p, int64_t results) {
  return (tc_grid){tc_gpu_blocks(gpu, tc_ceil_div(results, p.columns)), (unsigned)p.splits,
                   (unsigned)(p.lanes * p.columns)};
}
