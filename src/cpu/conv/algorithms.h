/* The CPU's convolution algorithms beside im2col. convolution.c chooses among them. */
#pragma once

#include "backend/conv/convolution.h"

/* For float32 and float64, and filters of at most TC_DIRECT_TAPS elements, since scratch grows with them. It is fast
   when a group has many channels and many filters. */
tc_convolver tc_convolve_directly;
enum { TC_DIRECT_TAPS = 49 };

/* For float32. Declines (NULL, with no failure) when oneDNN is absent or has no tuned code for the job. */
tc_convolver tc_convolve_with_onednn;

/* Declines when the result is not finite: the differences that it takes turn infinities into NaN. */
tc_convolver tc_convolve_by_winograd;
bool tc_winograd_wins(const tc_conv_job *job);

/* For float32 and float64, with few channels in a group. Gives the result the layout that is asked for. Declines when
   its tiles would be vast, and when the filter or its gradient is not finite: it multiplies by zeros of its own. */
tc_tensor *tc_convolve_by_planes(tc_call *c, const tc_conv_job *job, bool channels_last);

/* For float32 and float64, and the jobs that the function beside each accepts. */
tc_convolver tc_convolve_depthwise, tc_convolve_pointwise;
bool tc_can_be_depthwise(const tc_conv_job *job);
bool tc_is_pointwise(const tc_conv_shape *s);
