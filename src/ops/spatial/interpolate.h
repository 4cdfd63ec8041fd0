/* Resizing of {batch, channels} and one, two or three lengths. The result keeps the input's layout. */
#pragma once

#include "ops/spatial/windows.h"

typedef struct tc_resizing {
  const char *mode;
  const tc_ints *size; /* one for all dimensions, or one for each; NULL to go by the factors */
  int factor_count;    /* likewise, or 0 */
  double factor[TC_MAX_SPATIAL];
  bool has_corners, align_corners;
  bool recompute_scale; /* positions follow from the sizes, not from the factors */
  bool antialias;
  bool widens; /* a half gives a result in float32, as under autocast on a GPU */
} tc_resizing;

tc_tensor *tc_interpolate(tc_call *c, tc_tensor *input, const tc_resizing *r);
