/* Limits on an image's size, and the allocation of its raster. */
#include "io/image/raster.h"

#include <inttypes.h>

enum {
  MAX_SIDE = 1000000,
  MAX_PIXELS = 500000000,
  TRUSTED_BYTES = 16 << 20, /* bytes that are allocated on the header's word alone */
  TRUSTED_RATIO = 32        /* beyond those, for each byte of the file; a photo needs about 10 */
};

bool tc_check_image_size(tc_call *c, const char *path, int64_t height, int64_t width) {
  return (height <= MAX_SIDE && width <= MAX_SIDE && height * width <= MAX_PIXELS) ||
         tc_fail_file(c, path,
                      "an image %" PRId64 " pixels wide and %" PRId64
                      " high is over the limit of %d on a side and %d million in all",
                      width, height, MAX_SIDE, MAX_PIXELS / 1000000);
}

bool tc_begin_raster(tc_decoding *d, int64_t height, int64_t width, int channels, int64_t min_file_bytes) {
  if (!tc_check_image_size(d->call, d->path, height, width)) return false;
  d->dry_run = !d->verified && height * width * channels > TRUSTED_BYTES + TRUSTED_RATIO * (int64_t)d->size;
  if (d->dry_run && min_file_bytes > (int64_t)d->size)
    return tc_fail_file(d->call, d->path,
                        "the file is too short for the image that its header declares, %" PRId64
                        " pixels wide and %" PRId64 " high",
                        width, height);
  d->raster = tc_empty(d->call, 3, (int64_t[]){d->dry_run ? 1 : height, width, channels}, TC_UINT8, TC_CPU);
  return d->raster;
}
