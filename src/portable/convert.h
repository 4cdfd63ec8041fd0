/* Conversions between element types, defined once so that every device gives the same bits. */
#ifndef TC_PORTABLE_CONVERT_H
#define TC_PORTABLE_CONVERT_H

#include "portable/portable.h"

TC_INLINE uint32_t tc_float_bits(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

TC_INLINE float tc_bits_float(uint32_t bits) {
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

/* A float becomes an integer by truncation. NaN gives 0 and what is out of range gives the nearest limit.
   The 8- and 16-bit integers take the low bits of the int32. */
#define TC_TO_INT32(x) ((x) != (x) ? 0 : (x) >= 0x1p31f ? INT32_MAX : (x) <= -0x1p31f ? INT32_MIN : (int32_t)(x))
#define TC_TO_INT64(x) ((x) != (x) ? 0 : (x) >= 0x1p63f ? INT64_MAX : (x) <= -0x1p63f ? INT64_MIN : (int64_t)(x))

/* Both 16-bit floats round to nearest even, and every other type reaches them through float32. */
TC_INLINE float tc_from_bfloat16(uint16_t h) { return tc_bits_float((uint32_t)h << 16); }

TC_INLINE uint16_t tc_to_bfloat16(float x) {
  uint32_t bits = tc_float_bits(x);
  return x != x ? 0x7fc0 : (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

#ifdef __CUDACC_RTC__
TC_INLINE float tc_from_float16(uint16_t h) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(h));
  return x;
}

TC_INLINE uint16_t tc_to_float16(float x) {
  uint16_t h;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(x));
  return h;
}
#else
TC_INLINE float tc_from_float16(uint16_t h) {
  uint32_t sign = (uint32_t)(h & 0x8000) << 16, rest = h & 0x7fff;
  uint32_t subnormal = tc_float_bits((float)(int32_t)rest * 0x1p-24f);
  uint32_t normal = (rest << 13) + (rest >= 0x7c00 ? 224U << 23 : 112U << 23);
  return tc_bits_float(sign | (rest < 0x400 ? subnormal : normal));
}

TC_INLINE uint16_t tc_to_float16(float x) {
  uint32_t bits = tc_float_bits(x), rest = bits & 0x7fffffff;
  /* Beside 0.5 a float32 has steps of 2^-24, which are float16's subnormal steps: the addition rounds. */
  uint32_t subnormal = tc_float_bits(tc_bits_float(rest) + 0.5f) - tc_float_bits(0.5f);
  uint32_t normal = (rest - (112U << 23) + 0xfff + (rest >> 13 & 1)) >> 13;
  uint32_t h = rest > 0x7f800000 ? 0x7e00 : rest >= 143U << 23 ? 0x7c00 : rest < 113U << 23 ? subnormal : normal;
  return (uint16_t)((bits >> 16 & 0x8000) | h);
}
#endif

/* For the columns `read` and `write` of dtypes.def. A write is told whether x is a float, and its result is then cast
   to the element's type. */
#define TC_AS_IS(x) (x)
#define TC_WRITE_BOOL(x, is_float) ((x) != 0)
#define TC_WRITE_INT32(x, is_float) ((is_float) ? TC_TO_INT32(x) : (int32_t)(x))
#define TC_WRITE_INT64(x, is_float) ((is_float) ? TC_TO_INT64(x) : (int64_t)(x))
#define TC_WRITE_FLOAT16(x, is_float) tc_to_float16((float)(x))
#define TC_WRITE_BFLOAT16(x, is_float) tc_to_bfloat16((float)(x))
#define TC_WRITE_FLOAT(x, is_float) (x)

#endif
