/* The loops of ops/lookup.c. A lookup reads a table element by element and stores 16 bytes at a time, which is faster
   than a gather instruction on many processors. */
#include "cpu/kernels/isa.h"

static tc_code_range code_range(int64_t n, const int16_t *codes) {
  int16_t low = INT16_MAX, high = INT16_MIN, flipped_low = INT16_MAX, flipped_high = INT16_MIN;
#pragma omp simd reduction(min : low, flipped_low) reduction(max : high, flipped_high)
  for (int64_t i = 0; i < n; i++) {
    int16_t code = codes[i], flipped = (int16_t)(code ^ INT16_MIN);
    low = code < low ? code : low;
    high = code > high ? code : high;
    flipped_low = flipped < flipped_low ? flipped : flipped_low;
    flipped_high = flipped > flipped_high ? flipped : flipped_high;
  }
  return (tc_code_range){{low, flipped_low}, {high, flipped_high}};
}

#define LOOK_UP(Code, Result)                                                                                          \
  static void look_up_##Code##_##Result(int64_t n, void *out, const void *in, const void *table) {                     \
    typedef Result V VECTOR(16);                                                                                       \
    enum { LANES = sizeof(V) / sizeof(Result) };                                                                       \
    const Code *codes = in;                                                                                            \
    const Result *results = table;                                                                                     \
    int64_t i = 0;                                                                                                     \
    for (; i + LANES <= n; i += LANES) {                                                                               \
      V found = {0};                                                                                                   \
      UNROLLED for (int j = 0; j < LANES; j++) found[j] = results[codes[i + j]];                                       \
      *(V *)((Result *)out + i) = found;                                                                               \
    }                                                                                                                  \
    for (; i < n; i++) ((Result *)out)[i] = results[codes[i]];                                                         \
  }
#define ENTER(Code, Result) k->look_up[sizeof(Code)][sizeof(Result)] = look_up_##Code##_##Result;
#define EACH_RESULT(X, Code) X(Code, uint8_t) X(Code, uint16_t) X(Code, uint32_t) X(Code, uint64_t)

EACH_RESULT(LOOK_UP, uint8_t)
EACH_RESULT(LOOK_UP, uint16_t)

void INSTALL(lookup)(tc_kernels *k) {
  k->code_range = code_range;
  EACH_RESULT(ENTER, uint8_t)
  EACH_RESULT(ENTER, uint16_t)
}
