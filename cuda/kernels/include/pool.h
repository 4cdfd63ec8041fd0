/* The arguments of the kernels of max pooling and resampling. */
#ifndef TC_CUDA_KERNELS_INCLUDE_POOL_H
#define TC_CUDA_KERNELS_INCLUDE_POOL_H

#include "portable/filter.h"

/* The channels of one thread, where they do not move as 128 bits. */
enum { TC_SCALAR_LANES = 4 };

/* A tensor of the shape {batch, channels, height, width}. Strides count elements. */
typedef struct tc_gpu_images {
  char *data;
  int64_t stride[4];
} tc_gpu_images;

/* A thread for each pixel of `out` and each bundle of channels, in the order of memory. */
typedef struct tc_pixel_work {
  tc_gpu_images in, out;
  int64_t channels, bundles, height, width, threads;
  bool channels_last;
} tc_pixel_work;

typedef struct tc_pool_arguments {
  tc_pixel_work work;
  tc_gpu_images positions; /* whose data may be NULL */
  tc_conv_axis down, across;
} tc_pool_arguments;

/* The first result that has element i among its taps is near (i - lead) * rate. */
typedef struct tc_gpu_filter {
  tc_filter filter;
  float lead, rate;
} tc_gpu_filter;

typedef struct tc_resample_arguments {
  tc_pixel_work work;
  tc_gpu_filter down, across;
} tc_resample_arguments;

#endif
