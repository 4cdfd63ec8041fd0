/* Finds a photo's orientation in its EXIF data.
   EXIF data are a TIFF file: a byte order, the number 42 and the offset of a directory. That is a count, and entries of
   a tag, a type, a number of values and four bytes that hold a small value. */
#include "io/image/exif.h"

#include <stdbool.h>
#include <string.h>

enum { ENTRY_BYTES = 12, TAG_ORIENTATION = 0x0112, TYPE_SHORT = 3, TYPE_LONG = 4 };

typedef struct tiff {
  const uint8_t *bytes;
  size_t size;
  bool big_endian;
} tiff;

/* 0 past the end, which no tag, type or orientation is. */
static uint32_t number_at(const tiff *t, uint64_t offset, unsigned width) {
  if (offset + width > t->size) return 0;
  uint32_t value = 0;
  for (unsigned i = 0; i < width; i++) value = value << 8 | t->bytes[offset + (t->big_endian ? i : width - 1 - i)];
  return value;
}

static int orientation_in(const tiff *t, uint64_t entry) {
  uint32_t type = number_at(t, entry + 2, 2);
  if ((type != TYPE_SHORT && type != TYPE_LONG) || number_at(t, entry + 4, 4) != 1) return 0;
  uint32_t value = number_at(t, entry + 8, type == TYPE_SHORT ? 2 : 4);
  return value <= 8 ? (int)value : 0;
}

int tc_exif_orientation(const uint8_t *bytes, size_t size) {
  /* JPEG puts this in front, and programs that convert to PNG often keep it. */
  static const char label[] = "Exif\0";
  if (size >= sizeof label && memcmp(bytes, label, sizeof label) == 0) bytes += sizeof label, size -= sizeof label;
  if (size < 4 || (memcmp(bytes, "MM\0*", 4) != 0 && memcmp(bytes, "II*\0", 4) != 0)) return 0;

  tiff t = {bytes, size, .big_endian = bytes[0] == 'M'};
  uint64_t directory = number_at(&t, 4, 4), entry = directory + 2;
  for (uint32_t left = number_at(&t, directory, 2); left > 0 && entry < size; left--, entry += ENTRY_BYTES)
    if (number_at(&t, entry, 2) == TAG_ORIENTATION) return orientation_in(&t, entry);
  return 0;
}
