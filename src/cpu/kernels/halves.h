/* Loads and stores that convert float16 and bfloat16 in registers, one vector of float32 at a time. They give the bits
   of portable/convert.h, except that a load may turn a signalling NaN into a quiet one, as any arithmetic would. */
#pragma once

#include "cpu/kernels/isa.h"
#include "portable/convert.h"

#if LANES32 > 4
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

typedef uint16_t vector_half VECTOR(VECTOR_BYTES / 2);

/* A processor keeps a NaN's payload. The two minima, one for each sign, drop it. */
#if defined(TC_ISA_avx512)
TC_INLINE vector_uint32_t widen_halves(vector_half h) { return (vector_uint32_t)_mm512_cvtepu16_epi32((__m256i)h); }
TC_INLINE vector_half narrow_words(vector_uint32_t w) { return (vector_half)_mm512_cvtepi32_epi16((__m512i)w); }
TC_INLINE floats from_float16s(vector_half h) { return _mm512_cvtph_ps((__m256i)h); }
TC_INLINE vector_half to_float16s(floats x) {
  __m256i h = _mm256_min_epi16(_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT), _mm256_set1_epi16(0x7e00));
  return (vector_half)_mm256_min_epu16(h, _mm256_set1_epi16((int16_t)0xfe00));
}
#elif defined(TC_ISA_avx2)
TC_INLINE vector_uint32_t widen_halves(vector_half h) { return (vector_uint32_t)_mm256_cvtepu16_epi32((__m128i)h); }
TC_INLINE vector_half narrow_words(vector_uint32_t w) {
  return (vector_half)_mm_packus_epi32(_mm256_castsi256_si128((__m256i)w), _mm256_extracti128_si256((__m256i)w, 1));
}
TC_INLINE floats from_float16s(vector_half h) { return _mm256_cvtph_ps((__m128i)h); }
TC_INLINE vector_half to_float16s(floats x) {
  __m128i h = _mm_min_epi16(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT), _mm_set1_epi16(0x7e00));
  return (vector_half)_mm_min_epu16(h, _mm_set1_epi16((int16_t)0xfe00));
}
#else
TC_INLINE vector_uint32_t widen_halves(vector_half h) { return __builtin_convertvector(h, vector_uint32_t); }
TC_INLINE vector_half narrow_words(vector_uint32_t w) { return __builtin_convertvector(w, vector_half); }
#ifdef __aarch64__
TC_INLINE floats from_float16s(vector_half h) { return (floats)vcvt_f32_f16((float16x4_t)h); }
TC_INLINE vector_half to_float16s(floats x) {
  int16x4_t h = vmin_s16((int16x4_t)vcvt_f16_f32((float32x4_t)x), vdup_n_s16(0x7e00));
  return (vector_half)vmin_u16((uint16x4_t)h, vdup_n_u16(0xfe00));
}
#else
TC_INLINE floats from_float16s(vector_half h) {
  vector_uint32_t bits = widen_halves(h), rest = bits & 0x7fff;
  typedef int32_t integers __attribute__((vector_size(VECTOR_BYTES)));
  vector_uint32_t is_small = (vector_uint32_t)((integers)rest < 0x400);
  vector_uint32_t subnormal = (vector_uint32_t)(__builtin_convertvector((integers)rest, floats) * 0x1p-24f);
  vector_uint32_t normal = (rest << 13) + (112U << 23) + ((vector_uint32_t)((integers)rest >= 0x7c00) & 112U << 23);
  return (floats)((bits ^ rest) << 16 | (subnormal & is_small) | (normal & ~is_small));
}
TC_INLINE vector_half to_float16s(floats x) {
  uint32_t h[LANES32];
  FOR_EACH(i, LANES32) h[i] = tc_to_float16(x[i]);
  return narrow_words(*(vector_uint32_t *)h);
}
#endif
#endif

TC_INLINE floats from_bfloat16s(vector_half h) { return (floats)(widen_halves(h) << 16); }

/* Leaves each nearest bfloat16 in the upper half of its word. */
TC_INLINE vector_uint32_t round_for_bfloat16(floats x) {
  /* NOLINTNEXTLINE(misc-redundant-expression): only a NaN differs from itself */
  vector_uint32_t bits = (vector_uint32_t)x, is_nan = (vector_uint32_t)(x != x);
  return ((bits + 0x7fff + (bits >> 16 & 1)) & ~is_nan) | (is_nan & 0x7fc00000);
}

TC_INLINE vector_half to_bfloat16s(floats x) { return narrow_words(round_for_bfloat16(x) >> 16); }

/* LANES32 elements from element i on, of an array of float16, bfloat16 or float32. Give `dtype` as a constant, from an
   inlined function, and the choice costs nothing. */
TC_INLINE floats load_floats(tc_dtype dtype, const void *array, int64_t i) {
  if (dtype == TC_FLOAT32) return *(const vector_float *)((const float *)array + i);
  vector_half h = *(const vector_half *)((const uint16_t *)array + i);
  return dtype == TC_FLOAT16 ? from_float16s(h) : from_bfloat16s(h);
}

TC_INLINE void store_floats(tc_dtype dtype, void *array, int64_t i, floats x) {
  if (dtype == TC_FLOAT32)
    *(vector_float *)((float *)array + i) = x;
  else
    *(vector_half *)((uint16_t *)array + i) = dtype == TC_FLOAT16 ? to_float16s(x) : to_bfloat16s(x);
}

/* The same for one element. */
TC_INLINE float load_float(tc_dtype dtype, const void *array, int64_t i) {
  if (dtype == TC_FLOAT32) return ((const float *)array)[i];
  uint16_t h = ((const uint16_t *)array)[i];
  return dtype == TC_FLOAT16 ? tc_from_float16(h) : tc_from_bfloat16(h);
}

TC_INLINE void store_float(tc_dtype dtype, void *array, int64_t i, float x) {
  if (dtype == TC_FLOAT32)
    ((float *)array)[i] = x;
  else
    ((uint16_t *)array)[i] = dtype == TC_FLOAT16 ? tc_to_float16(x) : tc_to_bfloat16(x);
}
