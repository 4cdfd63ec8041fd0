/* Mask selection without branches: every element is stored, and the position advances only past a selected one.
   AVX-512 compresses a vector at a time. */
#include "cpu/kernels/isa.h"

#ifdef TC_ISA_avx512
#include <immintrin.h>
#endif

static int64_t count_selected(int64_t n, const uint8_t *mask) {
  uint16_t count = 0;
  /* A short mask is done before the vector loop has summed its lanes. */
  for (const uint64_t low = UINT64_C(0x7f7f7f7f7f7f7f7f); n >= 8 && n < VECTOR_BYTES; n -= 8, mask += 8) {
    uint64_t eight;
    memcpy(&eight, mask, 8);
    count += (uint16_t)(((((eight & low) + low) | eight) & ~low) / 128 * UINT64_C(0x0101010101010101) >> 56);
  }
  if (n == 0) return count;
#pragma omp simd reduction(+ : count)
  for (int64_t i = 0; i < n; i++) count += mask[i] != 0;
  return count;
}

#define PACK(T)                                                                                                        \
  static int64_t pack_##T(int64_t n, void *out, const void *in, const uint8_t *mask) {                                 \
    int64_t count = 0;                                                                                                 \
    _Pragma("GCC unroll 8") for (int64_t i = 0; i < n; i++) {                                                          \
      ((T *)out)[count] = ((const T *)in)[i];                                                                          \
      count += mask[i] != 0;                                                                                           \
    }                                                                                                                  \
    return count;                                                                                                      \
  }
PACK(uint8_t)
PACK(uint16_t)
PACK(uint32_t)
PACK(uint64_t)

#ifdef TC_ISA_avx512
/* Compressing into a register and storing it whole is much faster than compressing into memory. */
#define COMPRESS(bits)                                                                                                 \
  static int64_t compress_##bits(int64_t n, void *out, const void *in, const uint8_t *mask) {                          \
    enum { LANES = LANES##bits };                                                                                      \
    uint##bits##_t *to = out;                                                                                          \
    const uint##bits##_t *from = in;                                                                                   \
    int64_t count = 0, i = 0;                                                                                          \
    for (; i + LANES <= n; i += LANES) {                                                                               \
      __m128i bytes = _mm_maskz_loadu_epi8((1 << LANES) - 1, mask + i);                                                \
      __mmask16 selected = _mm_test_epi8_mask(bytes, bytes);                                                           \
      _mm512_storeu_si512(to + count, _mm512_maskz_compress_epi##bits(selected, _mm512_loadu_si512(from + i)));        \
      count += __builtin_popcount(selected);                                                                           \
    }                                                                                                                  \
    return count + pack_uint##bits##_t(n - i, to + count, from + i, mask + i);                                         \
  }
COMPRESS(32)
COMPRESS(64)
#endif

void INSTALL(mask)(tc_kernels *k) {
  k->count_selected = count_selected;
  k->pack_selected[1] = pack_uint8_t;
  k->pack_selected[2] = pack_uint16_t;
#ifdef TC_ISA_avx512
  k->pack_selected[4] = compress_32;
  k->pack_selected[8] = compress_64;
#else
  k->pack_selected[4] = pack_uint32_t;
  k->pack_selected[8] = pack_uint64_t;
#endif
}
