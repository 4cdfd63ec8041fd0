/* Image files, as uint8 tensors of the shape {channels, height, width}. */
#pragma once

#include "core/tensor.h"

/* Reads a PNG or a JPEG, whatever its name, as 1 (gray), 3 (RGB) or 4 (RGBA) channels on the CPU, upright. int32
   gives the samples as they are stored, and uint8 their upper bytes. So does TC_NO_DTYPE, unless grays would merge. */
tc_tensor *tc_read_image(tc_call *c, const char *path, int channels, tc_dtype dtype);

/* The extension picks the format. The tensor may be on any device, and may leave out a lone channel's dimension. */
bool tc_write_image(tc_call *c, tc_tensor *t, const char *path);
/* Whether a file's first bytes are those of a common kind of picture, whatever its name. A broken link fails. */
bool tc_starts_as_image(tc_call *c, const char *path);
