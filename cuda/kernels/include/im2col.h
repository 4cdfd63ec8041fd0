/* What the host hands to the kernel for im2col and col2im (tc_im2col_job). */
#ifndef TC_CUDA_KERNELS_INCLUDE_IM2COL_H
#define TC_CUDA_KERNELS_INCLUDE_IM2COL_H

#include "portable/conv_axis.h"

/* There is a thread for each element of the columns or, for col2im, for each of the images from `first_image` on. */
typedef struct tc_im2col_arguments {
  char *image, *columns;
  tc_conv_axis down, across;
  uint64_t groups, channels, first, count, first_image, threads;
} tc_im2col_arguments;

#endif
