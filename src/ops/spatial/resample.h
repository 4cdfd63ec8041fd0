/* Linear maps along the lengths of signals, images and volumes: what average pooling and interpolation are made of. */
#pragma once

#include "backend/conv/convolution.h"
#include "core/tensor.h"
#include "portable/filter.h"

/* For {batch, channels, height, width}: the layout that is nearest to t's. */
tc_image_layout tc_nearest_layout(const tc_tensor *t);

/* For TC_WINDOW_MEAN. A weight other than 0 is that of every tap. */
tc_filter tc_window_filter(const tc_conv_axis *axis, double weight, bool counts_padding);
/* For any other rule, from `image` elements to `output` results that lie `step` apart; TC_AREA has a step of its own.
   With `align_corners`, the first result of TC_LINEAR and TC_CUBIC lies on the first element. */
tc_filter tc_resizing_filter(tc_filter_rule rule, int64_t image, int64_t output, double step, bool align_corners);

/* Of {batch, channels} and one, two or three lengths in floats or uint8, with a filter for each. The result is new, and
   keeps the input's layout. Its dtype is the input's, or float32 for a half. */
tc_tensor *tc_resample(tc_call *c, tc_tensor *x, tc_filter_rule rule, const tc_filter *filters, tc_dtype dtype);
/* The same along the height alone of {batch, channels, height, width}. */
tc_tensor *tc_resample_rows(tc_call *c, tc_tensor *images, tc_filter_rule rule, const tc_filter *down, tc_dtype dtype);
