/* Winograd's F(2x2, 3x3), for float32 at stride 1. A tile of 2 by 2 results takes 16 multiplications for each pair
   of channels, not 36: images and filters are transformed into 16 planes, which are multiplied as matrices. */
#pragma once

#include "portable/portable.h"

enum { TC_PLANES = 16, TC_WINOGRAD_CHANNELS = 64 }; /* of the widest strip */

/* A tensor with its channels last, cut into tiles that are numbered through the batch. */
typedef struct tc_tiled {
  float *data;
  const float *zeros; /* one pixel of them */
  int64_t rows, columns, channels;
  int64_t top, left; /* how far outside the first tile starts */
  int64_t tiles_down, tiles_across;
} tc_tiled;

/* 16 matrices, `step` elements apart. */
typedef struct tc_planes {
  float *data;
  int64_t step;
} tc_planes;

typedef struct tc_winograd_kernels {
  /* Each gives the planes a row of all the channels for each of `count` tiles. */
  void (*transform_image)(const tc_tiled *image, int64_t first, int64_t count, tc_planes to);
  void (*transform_output)(const tc_tiled *output, int64_t first, int64_t count, tc_planes to);
  /* Between 9 rows of a strip, one for each tap, and one row in each plane. The second says whether all is finite. */
  void (*transform_filter)(const float *taps, bool flipped, tc_planes to);
  bool (*untransform_filter)(tc_planes from, float *taps);
  /* Computes one strip, from `channel` on, of `count` tiles, and says whether all is finite. The image's planes have
     rows up to a multiple of TC_PRODUCT_ROWS. */
  bool (*convolve_tiles)(const tc_tiled *out, int64_t first, int64_t count, int64_t channel, tc_planes image,
                         tc_planes filter, int64_t depth, const float *bias);
} tc_winograd_kernels;
