/* Copies that trade channels for pixels, or reorder channels. Results are contiguous. */
#pragma once

#include "core/tensor.h"

/* From {..., channels * factor^2, height, width} to {..., channels, height * factor, width * factor}, and back. */
tc_tensor *tc_pixel_shuffle(tc_call *c, tc_tensor *input, int64_t factor);
tc_tensor *tc_pixel_unshuffle(tc_call *c, tc_tensor *input, int64_t factor);
/* Interleaves that many runs of the second dimension. */
tc_tensor *tc_channel_shuffle(tc_call *c, tc_tensor *input, int64_t groups);
