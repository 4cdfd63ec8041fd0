#include "io/image/raster.h"

#include <inttypes.h>

enum {
  MAX_SIDE = 1000000,
  MAX_PIXELS = 500000000,
  ON_TRUST = 16 << 20, /* bytes that are allocated on the header's word alone */
  GROWTH = 32          /* beyond those, for each byte of the file; a photo needs about 10 */
};

bool tc_check_image_size(tc_call *c, const char *path, int64_t height, int64_t width) {
  return (height <= MAX_SIDE && width <= MAX_SIDE && height * width <= MAX_PIXELS) ||
         tc_fail_file(c, path,
                      "an image %" PRId64 " pixels wide and %" PRId64
                      " high is over the limit of %d on a side and %d million in all",
                      width, height, MAX_SIDE, MAX_PIXELS / 1000000);
}

bool tc_begin_raster(tc_decoding *d, int64_t height, int64_t width, int channels, int64_t least_bytes) {
  if (!tc_check_image_size(d->call, d->path, height, width)) return false;
  d->rehearsal = !d->proven && height * width * channels > ON_TRUST + GROWTH * (int64_t)d->size;
  if (d->rehearsal && least_bytes > (int64_t)d->size)
    return tc_fail_file(d->call, d->path,
                        "the file is too short for the image that its header declares, %" PRId64
                        " pixels wide and %" PRId64 " high",
                        width, height);
  d->raster = tc_empty(d->call, 3, (int64_t[]){d->rehearsal ? 1 : height, width, channels}, TC_UINT8, TC_CPU);
  return d->raster;
}
