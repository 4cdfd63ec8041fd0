/* What the image codecs share. A raster is a contiguous uint8 tensor on the CPU, {height, width, channels}, whose 1 to
   4 channels are gray, gray and alpha, RGB or RGBA. */
#pragma once

#include "core/tensor.h"
#include "io/file.h"

/* One pass of a decoder over a whole file. */
typedef struct tc_decoding {
  tc_call *call;
  const char *path;
  const uint8_t *bytes;
  size_t size;
  bool verified; /* an earlier pass found all the pixels that the header declares */

  tc_tensor *raster;
  bool dry_run;     /* the raster is one row, which each row of the image overwrites */
  bool has_16_bits; /* each sample takes two of the raster's channels, the upper byte first */
  int orientation;  /* see exif.h */
} tc_decoding;

/* Fails when an image is larger than any that is read or written. */
bool tc_check_image_size(tc_call *c, const char *path, int64_t height, int64_t width);

/* Makes the raster that a header declares. `min_file_bytes` is the size of the smallest file that could hold it.
   When the raster is far larger than the file and nothing is verified, the pass becomes a dry run, which decodes
   without keeping the pixels, so that a false header cannot take much memory. */
bool tc_begin_raster(tc_decoding *d, int64_t height, int64_t width, int channels, int64_t min_file_bytes);

static inline uint8_t *tc_raster_row(const tc_tensor *raster, int64_t y) {
  return (uint8_t *)tc_data(raster) + y % raster->shape[0] * raster->shape[1] * raster->shape[2];
}

/* libpng and libjpeg report a failure with longjmp, which never leaves png.c or jpeg.c. */
bool tc_decode_png(tc_decoding *d);
bool tc_decode_jpeg(tc_decoding *d);
bool tc_encode_png(const tc_tensor *raster, tc_output *out);
bool tc_encode_jpeg(const tc_tensor *raster, tc_output *out);
