/* Convolution as one matrix product for each tap, over only the elements that the tap joins. */
#ifndef TC_CPU_CONV_DIRECT_H
#define TC_CPU_CONV_DIRECT_H

#include "backend/conv/convolution.h"

/* Scratch grows with the taps of a kernel, which are at most this many. */
enum { TC_DIRECT_TAPS = 49 };

/* For float32 and float64. It is fast when a group has many channels and many filters. */
tc_convolver tc_convolve_directly;

#endif
