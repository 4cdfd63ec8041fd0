/* Sampling of images and volumes at any points, and the points of an affine map. */
#pragma once

#include "core/tensor.h"
#include "portable/grid_sample.h"

typedef enum tc_grid_mode { TC_GRID_LINEAR, TC_GRID_NEAREST, TC_GRID_CUBIC } tc_grid_mode;

/* The grid may be float32 beside an input of halves. */
tc_tensor *tc_grid_sample(tc_call *c, tc_tensor *input, tc_tensor *grid, tc_grid_mode mode, tc_grid_padding padding,
                          bool align_corners);
/* `size` is the shape of the images or volumes that the grid will give. */
tc_tensor *tc_affine_grid(tc_call *c, tc_tensor *theta, const tc_ints *size, bool align_corners);
