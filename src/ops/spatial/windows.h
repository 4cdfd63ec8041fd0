/* The sliding windows of convolution and pooling: their options, and their elements as a tensor. */
#pragma once

#include "core/tensor.h"
#include "portable/conv_axis.h"

enum { TC_MAX_SPATIAL = 3 };

static inline const char *tc_length_names(int dims) {
  return dims == 1 ? "length" : dims == 2 ? "height, width" : "depth, height, width";
}

/* The axis that lets fewer dimensions pass for two: each of `length` elements is its own window. */
static inline tc_conv_axis tc_unit_axis(int64_t length) {
  return (tc_conv_axis){.image = length, .taps = 1, .output = length, .stride = 1, .dilation = 1};
}

/* Fails unless the input is {batch, channels} and `dims` lengths, with no size of 0 past the batch. */
bool tc_check_spatial(tc_call *c, const tc_tensor *input, int dims, bool batch_is_optional);
/* For such an input: it with a batch, and a result with a batch only if the input has one. */
tc_tensor *tc_batched(tc_call *c, tc_tensor *input, int dims);
tc_tensor *tc_batched_as(tc_call *c, tc_tensor *result, const tc_tensor *input);

/* The value for dimension d of a list that has one for all `dims`, or one for each. An empty one gives `otherwise`, or
   fails if that is below `min`. */
int64_t tc_window_option(tc_call *c, const char *name, const tc_ints *list, int dims, int d, int64_t min,
                         int64_t otherwise);

typedef struct tc_window_options {
  int dims;
  tc_ints kernel_size, stride, padding, dilation;
  bool ceil_mode;
} tc_window_options;

/* Dimension d of windows that slide over `length` elements, by default a whole window at a time if `tiles`. */
bool tc_plan_windows(tc_call *c, const tc_window_options *o, int d, int64_t length, bool tiles, tc_conv_axis *axis);

/* From {batch, channels, lengths..., others...} to {batch, channels, taps..., windows..., others...}, where padding is
   zeros. The result may share x's memory without being its view, so it is only for reading. */
tc_tensor *tc_windows_of(tc_call *c, tc_tensor *x, int dims, const tc_conv_axis *axes);
/* The transpose of that, which sums what overlaps. The result is contiguous. */
tc_tensor *tc_overlap_add(tc_call *c, tc_tensor *windows, int dims, const tc_conv_axis *axes);

/* nn.functional's unfold and fold: the same two, with a column for each window. */
tc_tensor *tc_image_to_columns(tc_call *c, tc_tensor *input, const tc_window_options *o);
tc_tensor *tc_columns_to_image(tc_call *c, tc_tensor *input, const tc_ints *size, const tc_window_options *o);
