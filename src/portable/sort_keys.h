/* The order of elements, defined once for every device: each has an unsigned key, and keys compare as integers.
   NaN is above infinity, all NaNs are equal, and so are the two zeros. */
#ifndef TC_PORTABLE_SORT_KEYS_H
#define TC_PORTABLE_SORT_KEYS_H

#include "portable/portable.h"

typedef struct tc_key_format {
  uint64_t sign;     /* the sign bit; 0 for an unsigned type */
  uint64_t infinity; /* its bits; 0 for an integer */
  uint64_t flip;     /* every bit of an element, to reverse the order, or none */
  int32_t size;      /* of an element, in bytes. A key has no more bits than that. */
} tc_key_format;

#define TC_DEFINE_KEY(name, U)                                                                                         \
  TC_INLINE U name(tc_key_format format, U bits) {                                                                     \
    U sign = (U)format.sign, infinity = (U)format.infinity, magnitude = bits & (sign - 1);                             \
    U real = magnitude > infinity ? sign + infinity + 1 : bits & sign ? sign - magnitude : sign + magnitude;           \
    return (infinity ? real : bits ^ sign) ^ (U)format.flip;                                                           \
  }
TC_DEFINE_KEY(tc_key32, uint32_t)
TC_DEFINE_KEY(tc_key64, uint64_t)

TC_INLINE uint64_t tc_bits_at(const char *data, int size, int64_t i) {
  if (size == 4) return ((const uint32_t *)data)[i];
  if (size == 8) return ((const uint64_t *)data)[i];
  return size == 2 ? ((const uint16_t *)data)[i] : ((const uint8_t *)data)[i];
}

#endif
