/* Convolutions in one, two or three dimensions, and their transposes. */
#pragma once

#include "core/tensor.h"

/* Each list has one value for all spatial dimensions, one for each, or none for its default. */
typedef struct tc_conv_options {
  int dims; /* spatial ones */
  bool transposed;
  bool same;      /* pads so that the result has the input's size */
  tc_dtype lower; /* TC_NO_DTYPE, or what autocast makes of operands in float32 or a half */
  int64_t groups;
  tc_ints stride, padding, dilation, output_padding;
} tc_conv_options;

/* `bias` may be NULL. The result may have its channels last, in a hidden layout. */
tc_tensor *tc_convolution(tc_call *c, tc_tensor *input, tc_tensor *weight, tc_tensor *bias,
                          const tc_conv_options *options);
