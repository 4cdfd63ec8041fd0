/* Linear maps along the height and the width of images: what average pooling and interpolation are made of. */
#pragma once

#include "backend/conv/convolution.h"
#include "core/tensor.h"
#include "portable/pool.h"

typedef struct tc_filter tc_filter;

/* A result is a weighted sum, whose terms are its taps. Gives their number, and writes them unless `taps` is NULL. */
typedef int64_t tc_tap_rule(const tc_filter *filter, int64_t result, tc_tap *taps);

/* How `axis.output` results come from `axis.image` elements. The other fields are for the rule. */
struct tc_filter {
  tc_tap_rule *rule; /* NULL leaves the dimension as it is */
  tc_conv_axis axis;
  double scale;
  bool align_corners, counts_padding;
};

/* For {batch, channels, height, width}: the layout that is nearest to t's. */
tc_image_layout tc_nearest_layout(const tc_tensor *t);
/* Fails unless the input holds floats, and has no size of 0 from its channels on. */
bool tc_check_planes(tc_call *c, const tc_tensor *input, int channel_dim);

/* Of {batch, channels, height, width} in floats, with a filter for the height and one for the width. The result is
   new, and keeps the input's layout. */
tc_tensor *tc_resample(tc_call *c, tc_tensor *images, const tc_filter *filters);

/* Equal shares of the elements that each result overlaps. */
tc_tap_rule tc_area_taps;
/* `weight` for each element of a range. */
int64_t tc_even_taps(tc_range range, double weight, tc_tap *taps);
