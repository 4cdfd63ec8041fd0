/* exp, tanh, sigmoid, SiLU and GELU of float32, for instruction sets with a fused multiply-add. Networks spend their
   time in these. Inlined, they keep their constants in registers, and unlike libmvec's they have no slow path for
   arguments such as -inf. exp is within 1 unit in the last place, and tanh within 3. */
#pragma once

#include "cpu/kernels/isa.h"

#include <immintrin.h>

typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));

#ifdef TC_ISA_avx512
#define PACKED(operation) _mm512_##operation##_ps
#else
#define PACKED(operation) _mm256_##operation##_ps
#endif
#define ALL PACKED(set1)
#define FMA PACKED(fmadd)

/* Adding this rounds a small number n to a whole one, and leaves the exponent field of 2^n in the low bits. */
#define ROUNDER (0x1.8p23f + 127)

TC_INLINE floats power_of_two(floats rounded) { return (floats)((words)rounded << 23); }

/* x 2^n, rounded once, for a whole n that may be twice as large as an exponent. */
TC_INLINE floats scale(floats x, floats n) {
#ifdef TC_ISA_avx512
  return PACKED(scalef)(x, n);
#else
  floats half = FMA(n, ALL(0.5f), ALL(ROUNDER));
  return x * power_of_two(half) * power_of_two(n - (half - ROUNDER) + ROUNDER);
#endif
}

/* x = n log 2 + r, where n is whole and r is at most log 2 / 2; and e^r = 1 + r + r^2 rest. */
typedef struct reduced {
  floats n, r, rest;
  floats power; /* 2^n, if that is a normal number */
} reduced;

/* The polynomial is the one of its degree with the least relative error in e^r - 1. */
TC_INLINE reduced reduce(floats x) {
  floats rounded = FMA(x, ALL(0x1.715476p0f), ALL(ROUNDER)), n = rounded - ROUNDER;
  floats r = FMA(n, ALL(0x1.05c61p-29f), FMA(n, ALL(-0x1.62e43p-1f), x));
  floats rest = FMA(r, ALL(0x1.6bebf2p-10f), ALL(0x1.1227f6p-7f));
  rest = FMA(r, rest, ALL(0x1.555674p-5f));
  rest = FMA(r, rest, ALL(0x1.5554bp-3f));
  return (reduced){n, r, FMA(r, rest, ALL(0x1.fffffep-2f)), power_of_two(rounded)};
}

/* Beyond the limits the result is 0 or infinite. min and max give their second operand when it is NaN. */
static inline floats own_exp(floats x) {
  reduced e = reduce(PACKED(max)(ALL(-104), PACKED(min)(ALL(89), x)));
  return scale(FMA(e.r, FMA(e.r, e.rest, ALL(1)), ALL(1)), e.n);
}

static inline floats own_sigmoid(floats x) { return 1 / (1 + own_exp(-x)); }
static inline floats own_silu(floats x) { return PACKED(max)(ALL(-1000), x) / (1 + own_exp(-x)); }

static inline floats own_silu_slope(floats x) {
  floats sigmoid = own_sigmoid(x);
  return sigmoid * FMA(PACKED(max)(ALL(-1000), PACKED(min)(ALL(1000), x)), 1 - sigmoid, ALL(1));
}

/* tanh |x| = m / (m + 2), where m = e^(2 |x|) - 1. From 10 on it rounds to 1. */
static inline floats own_tanh(floats x) {
  words sign = (words)x & 0x80000000U;
  reduced e = reduce(2 * PACKED(min)(ALL(10), (floats)((words)x ^ sign)));
  floats m = FMA(e.power, FMA(e.r * e.r, e.rest, e.r), e.power - 1);
  return (floats)((words)(m / (m + 2)) | sign);
}

/* e^(-x^2 / 2). Its n is from -150 to 0, so 2^(n + 64) is a normal number. */
TC_INLINE floats bell_at(floats x) {
  reduced e = reduce(PACKED(max)(ALL(-104), -0.5f * x * x));
  return FMA(e.r, FMA(e.r, e.rest, ALL(1)), ALL(1)) * power_of_two(e.n + (ROUNDER + 64)) * 0x1p-64f;
}

/* The normal distribution's tail beyond |x| is e^(-x^2 / 2) t P(t), where t = 1 / (1 + 0.3 |x|). Rounding aside, that
   is within 5e-8 of it up to 4, and 5e-7 after. */
TC_INLINE floats normal_share_below(floats x, floats bell) {
  static const float P[] = {0x1.2fa4a2p-5f, -0x1.4d7f2p-3f, 0x1.b9d81p-3f,  -0x1.fbac66p-5f,
                            0x1.0fcf0ep-3f, 0x1.946d94p-4f, 0x1.ef5078p-4f, 0x1.e9f5ep-4f};
  floats t = 1 / FMA((floats)((words)x & 0x7fffffffU), ALL(0.3f), ALL(1)), sum = ALL(P[0]);
  UNROLLED for (int i = 1; i < 8; i++) sum = FMA(sum, t, ALL(P[i]));
  words negative = (words)(x < 0);
  floats tail = sum * t * bell;
  return (floats)(((words)tail & negative) | ((words)(1 - tail) & ~negative));
}

/* Beyond 40 the bell is 0, and must not meet an infinity. */
static inline floats own_gelu(floats x) { return PACKED(max)(ALL(-40), x) * normal_share_below(x, bell_at(x)); }

static inline floats own_gelu_slope(floats x) {
  floats bell = bell_at(x), bounded = PACKED(max)(ALL(-40), PACKED(min)(ALL(40), x));
  return FMA(bounded * 0.3989422804f, bell, normal_share_below(x, bell));
}
