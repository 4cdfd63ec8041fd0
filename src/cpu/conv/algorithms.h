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
