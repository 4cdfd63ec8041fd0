/* Fused float arithmetic: an interpreter for the accumulator instructions of ops/schedule.h. It runs them all on 8
   vectors at a time, so intermediate results stay in registers. */
#include "cpu/kernels/isa.h"

/* Vectors in a block: enough to hide both the latency of an operation and the choice of the next. */
enum { VECTORS = 8 };

#define EACH(count, statement)                                                                                         \
  UNROLLED for (int j = 0; j < (count); j++) statement;                                                                \
  break

/* Does whole blocks of `count` values of type V, from byte `at` on, and gives the byte that it has reached. */
#define BLOCKS(name, V, count)                                                                                         \
  TC_INLINE int64_t name(int64_t at, int64_t bytes, const tc_instruction *first, const tc_instruction *end,            \
                         const void *const *value) {                                                                   \
    enum { BLOCK = (count) * sizeof(V) };                                                                              \
    V sum[count] = {0};                                                                                                \
    for (; at + BLOCK <= bytes; at += BLOCK) {                                                                         \
      for (const tc_instruction *instruction = first; instruction < end; instruction++) {                              \
        V *x = (V *)((char *)value[instruction->reg] + (at & instruction->moves));                                     \
        switch ((tc_opcode)instruction->opcode) {                                                                      \
        case TC_LOAD: EACH(count, sum[j] = x[j]);                                                                      \
        case TC_STORE: EACH(count, x[j] = sum[j]);                                                                     \
        case TC_PREFETCH: fetch(x, bytes, BLOCK); break;                                                               \
        case TC_ADD: EACH(count, sum[j] += x[j]);                                                                      \
        case TC_SUBTRACT: EACH(count, sum[j] -= x[j]);                                                                 \
        case TC_SUBTRACT_FROM: EACH(count, sum[j] = x[j] - sum[j]);                                                    \
        case TC_MULTIPLY: EACH(count, sum[j] *= x[j]);                                                                 \
        case TC_DIVIDE: EACH(count, sum[j] /= x[j]);                                                                   \
        case TC_DIVIDE_INTO: EACH(count, sum[j] = x[j] / sum[j]);                                                      \
        default: __builtin_unreachable();                                                                              \
        }                                                                                                              \
      }                                                                                                                \
    }                                                                                                                  \
    return at;                                                                                                         \
  }

#define FUSED_KERNEL(T)                                                                                                \
  BLOCKS(blocks_of_##T, vector_##T, VECTORS)                                                                           \
  BLOCKS(vectors_of_##T, vector_##T, 1)                                                                                \
  BLOCKS(elements_of_##T, T, 1)                                                                                        \
  static void fused_##T(int64_t n, const tc_instruction *first, const tc_instruction *end, const void *const *value) { \
    int64_t bytes = n * (int64_t)sizeof(T), at = blocks_of_##T(0, bytes, first, end, value);                           \
    elements_of_##T(vectors_of_##T(at, bytes, first, end, value), bytes, first, end, value);                           \
  }
FUSED_KERNEL(float)
FUSED_KERNEL(double)

void INSTALL(fused_arithmetic)(tc_kernels *k) {
  k->fused_arithmetic[TC_FLOAT32] = fused_float;
  k->fused_arithmetic[TC_FLOAT64] = fused_double;
}
