/* Chooses the launch shape of a reduction from its sizes. */
#include "cuda/ops/launch_shape.h"

enum {
  SHORTEST_SHARE = 8, /* elements that make a thread worth starting */
  LONGEST_SHARE = 32, /* elements for each thread, up to which a second launch would cost more than it saves */
};

tc_reduction_shape tc_reduction_shape_for(int64_t results, int64_t length, bool inner) {
  int64_t useful = tc_ceil_div(length, SHORTEST_SHARE);
  int64_t wanted = tc_int_min(tc_ceil_div(TC_ENOUGH_THREADS, results), useful);
  tc_reduction_shape shape = {.lanes_adjacent = inner, .splits = 1};
  if (inner) {
    shape.lanes = tc_power_of_two(wanted < TC_WARP ? tc_int_min(useful, TC_WARP) : wanted, TC_BLOCK);
  } else {
    shape.lanes = tc_power_of_two(wanted, TC_BLOCK / tc_power_of_two(results, TC_WARP));
  }
  shape.columns = tc_power_of_two(results, TC_BLOCK / shape.lanes);
  if (shape.lanes * shape.columns < TC_WARP) shape.columns = TC_WARP / shape.lanes;
  if (length > shape.lanes * LONGEST_SHARE) shape.splits = tc_ceil_div(wanted, shape.lanes);
  return shape;
}

tc_reduction_shape tc_shape_along_each(int64_t lanes, int64_t results) {
  int64_t columns = tc_int_max(tc_power_of_two(results, TC_BLOCK / lanes), TC_WARP / lanes);
  return (tc_reduction_shape){.lanes = lanes, .columns = columns, .splits = 1, .lanes_adjacent = true};
}

tc_launch_layout tc_launch_layout_for(tc_reduction_shape shape) {
  uint32_t lanes = (uint32_t)shape.lanes, columns = (uint32_t)shape.columns;
  return (tc_launch_layout){.lanes = lanes,
                            .columns = columns,
                            .lane_step = shape.lanes_adjacent ? 1 : columns,
                            .column_step = shape.lanes_adjacent ? lanes : 1};
}

tc_grid tc_grid_for(const tc_gpu *gpu, tc_reduction_shape shape, int64_t results) {
  return (tc_grid){tc_gpu_blocks(gpu, tc_ceil_div(results, shape.columns)), (unsigned)shape.splits,
                   (unsigned)(shape.lanes * shape.columns)};
}
