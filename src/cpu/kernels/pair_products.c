/* The four dot products of two columns with two others, which make up one of complex vectors. Each element meets the
   one at its own place and that one's partner, in LANES sums of each kind, which join the totals after each block. */
#include "cpu/kernels/isa.h"

enum { LANES = 32, BLOCK = 2048 };

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type. */
#define PAIR_PRODUCTS(T, Bits, ...)                                                                                    \
  static void pair_products_##T(int64_t n, double totals[4], const void *left, const void *right) {                    \
    enum { WIDTH = LANES_##T, VECTORS = LANES / WIDTH };                                                               \
    const T *a = left, *b = right, *end = a + 2 * n;                                                                   \
    while (end - a >= LANES) {                                                                                         \
      vector_##T straight[VECTORS] = {0}, crossed[VECTORS] = {0};                                                      \
      for (int64_t i = 0; i < BLOCK && end - a >= LANES; i += LANES, a += LANES, b += LANES) {                         \
        UNROLLED for (int j = 0; j < VECTORS; j++) {                                                                   \
          vector_##T x = ((const vector_##T *)a)[j], y = ((const vector_##T *)b)[j];                                   \
          straight[j] += x * y;                                                                                        \
          crossed[j] += x * (vector_##T)SHUFFLE(vector_##Bits, (vector_##Bits)y, (vector_##Bits)y, __VA_ARGS__);       \
        }                                                                                                              \
      }                                                                                                                \
      for (int64_t j = 0; j < LANES; j++) {                                                                            \
        totals[j % 2 * 3] += straight[j / WIDTH][j % WIDTH];                                                           \
        totals[1 + j % 2] += crossed[j / WIDTH][j % WIDTH];                                                            \
      }                                                                                                                \
    }                                                                                                                  \
    for (; a < end; a += 2, b += 2)                                                                                    \
      for (int j = 0; j < 4; j++) totals[j] += a[j / 2] * b[j % 2];                                                    \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

#define PARTNERS_2 1, 0
#define PARTNERS_4 PARTNERS_2, 3, 2
#define PARTNERS_8 PARTNERS_4, 5, 4, 7, 6
#define PARTNERS_16 PARTNERS_8, 9, 8, 11, 10, 13, 12, 15, 14
#define PARTNERS_OF(lanes) PARTNERS_##lanes
#define PARTNERS(lanes) PARTNERS_OF(lanes)

PAIR_PRODUCTS(float, uint32_t, PARTNERS(LANES32))
PAIR_PRODUCTS(double, uint64_t, PARTNERS(LANES64))

void INSTALL(pair_products)(tc_kernels *k) {
  k->pair_products[TC_FLOAT32] = pair_products_float;
  k->pair_products[TC_FLOAT64] = pair_products_double;
}
