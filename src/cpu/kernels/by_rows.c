/* Operations between rows and a broadcast column, whose element stays in a register while its row goes by. Integers
   wrap, so those of one size share a kernel. */
#include "cpu/kernels/isa.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type, and OP an operator. */
#define BY_ROWS(name, OP, T)                                                                                           \
  static void name##_##T(tc_plane out, tc_plane x, tc_plane v, int64_t columns, int64_t rows) {                        \
    for (int64_t i = 0; i < rows; i++) {                                                                               \
      T *to = (T *)out.data + i * out.row_stride, value = ((const T *)v.data)[i * v.row_stride];                       \
      const T *from = (const T *)x.data + i * x.row_stride;                                                            \
      FOR_EACH_RESULT(j, columns, to) to[j] = (T)(1U * from[j] OP value);                                              \
    }                                                                                                                  \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

#define INTEGERS(X, name, OP) X(name, OP, uint8_t) X(name, OP, uint16_t) X(name, OP, uint32_t) X(name, OP, uint64_t)
#define NUMBERS(X, name, OP) INTEGERS(X, name, OP) X(name, OP, float) X(name, OP, double)
#define OPERATIONS(X)                                                                                                  \
  NUMBERS(X, add, +)                                                                                                   \
  NUMBERS(X, mul, *) INTEGERS(X, bitwise_and, &) INTEGERS(X, bitwise_or, |) INTEGERS(X, bitwise_xor, ^)
OPERATIONS(BY_ROWS)

#define SET_uint8_t(slots) (slots)[TC_UINT8] = (slots)[TC_INT8]
#define SET_uint16_t(slots) (slots)[TC_INT16]
#define SET_uint32_t(slots) (slots)[TC_INT32]
#define SET_uint64_t(slots) (slots)[TC_INT64]
#define SET_float(slots) (slots)[TC_FLOAT32]
#define SET_double(slots) (slots)[TC_FLOAT64]
#define ENTRY(name, OP, T) SET_##T(k->by_rows[TC_OP_##name]) = name##_##T;

void INSTALL(by_rows)(tc_kernels *k) { OPERATIONS(ENTRY) }
