/* Seeds: spec/io/images/jpeg spec/io/images/png */
#include "io/image/image.h"
#include "spec/fuzz/support/harness.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { SIGNATURE_BYTES = 8, FRAME_BYTES = 12 /* a chunk's length, name and checksum */ };

/* Without this, no change to a PNG would get past its checksums. */
static void mend_checksums(uint8_t *png, size_t size) {
  for (size_t at = SIGNATURE_BYTES; at + FRAME_BYTES <= size;) {
    size_t length = 0;
    for (int i = 0; i < 4; i++) length = length << 8 | png[at + i];
    if (length > size - at - FRAME_BYTES) return;
    uLong sum = crc32_z(0, png + at + 4, length + 4);
    at += length + FRAME_BYTES;
    for (int i = 0; i < 4; i++) png[at - 1 - i] = (uint8_t)(sum >> 8 * i);
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  uint8_t *bytes = memcpy(malloc(size + 1), data, size);
  if (size > SIGNATURE_BYTES && bytes[1] == 'P') mend_checksums(bytes, size);
  fuzz_trial trial;
  fuzz_open(&trial, bytes, size, ".image");
  free(bytes);
  int channels = (int[]){1, 3, 4}[size % 3];
  const tc_tensor *image = tc_read_image(&trial.call, trial.path, channels, TC_NO_DTYPE);
  fuzz_require(!image || (image->shape[0] == channels && image->numel > 0), "an image has the channels asked for");
  return fuzz_close(&trial, image != NULL);
}
