/* Seeds: spec/io/images/jpeg/turned-5.jpg spec/io/images/jpeg/turned-6.jpg */
#include "io/image/exif.h"
#include "spec/fuzz/support/harness.h"

#include <string.h>

/* The data run to the end of the input, where a read past them shows. Inside an image file it would not. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const uint8_t *label = memmem(data, size, "Exif", 4), *start = label ? label : data;
  int orientation = tc_exif_orientation(start, size - (size_t)(start - data));
  fuzz_require(orientation >= 0 && orientation <= 8, "an orientation is from 0 to 8");
  return 0;
}
