/* Loops for the cheap operations of operations.def that read or write less than a compute type: int8 and int16 at their
   own width, halves that are converted in registers, and predicates that store bools. These operations take less time
   than a pass that casts their operands. ops/narrowing.c says when the first two may be used. */
#include "cpu/kernels/halves.h"
#include "portable/arithmetic.h"

#include <tgmath.h>

/* A kernel is defined for every row of the table, and the compiler drops those that are not entered in it. */
#define KERNEL(kernel)                                                                                                 \
  static inline void kernel(int64_t n, void *out, const void *first, const void *second, const void *third)

#define OPERANDS(arity, first, second, third, i)                                                                       \
  T a __attribute__((unused)) = ((const T *)(first))[i];                                                               \
  T b __attribute__((unused)) = (arity) > 1 ? ((const T *)(second))[i] : 0;                                            \
  T c __attribute__((unused)) = (arity) > 2 ? ((const T *)(third))[i] : 0

#define PLAIN_KERNEL(kernel, type, Result, arity, expression)                                                          \
  KERNEL(kernel) {                                                                                                     \
    typedef type T;                                                                                                    \
    FOR_EACH_RESULT(i, n, (Result *)out) {                                                                             \
      OPERANDS(arity, first, second, third, i);                                                                        \
      ((Result *)out)[i] = (Result)(expression);                                                                       \
    }                                                                                                                  \
  }

/* Takes the last, partial vector of halves through its kernel, padded with zeros. */
__attribute__((noinline, unused)) static void finish_halves(tc_op_kernel *kernel, int arity, int64_t n, uint16_t *out,
                                                            const void *const *operands) {
  int64_t done = n & -LANES32;
  uint16_t rest[3][LANES32] = {{0}};
  for (int k = 0; k < arity; k++) memcpy(rest[k], (const uint16_t *)operands[k] + done, (size_t)(n - done) * 2);
  kernel(LANES32, rest[0], rest[0], rest[1], rest[2]);
  memcpy(out + done, rest[0], (size_t)(n - done) * 2);
}

/* The inner loop is one vector long, so its arrays are registers. */
#define HALF_KERNEL(kernel, dtype, arity, expression)                                                                  \
  KERNEL(kernel) {                                                                                                     \
    typedef float T;                                                                                                   \
    for (int64_t i = 0; i < (n & -LANES32); i += LANES32) {                                                            \
      _Alignas(VECTOR_BYTES) float x[LANES32], y[LANES32], z[LANES32], result[LANES32];                                \
      fetch(out, 2 * i + WRITE_AHEAD, 1);                                                                              \
      FLOATS_AT(x) = load_floats(dtype, first, i);                                                                     \
      if ((arity) > 1) FLOATS_AT(y) = load_floats(dtype, second, i);                                                   \
      if ((arity) > 2) FLOATS_AT(z) = load_floats(dtype, third, i);                                                    \
      FOR_EACH(j, LANES32) {                                                                                           \
        OPERANDS(arity, x, y, z, j);                                                                                   \
        result[j] = (T)(expression);                                                                                   \
      }                                                                                                                \
      store_floats(dtype, out, i, FLOATS_AT(result));                                                                  \
    }                                                                                                                  \
    if (n % LANES32) finish_halves(kernel, arity, n, out, (const void *[]){first, second, third});                     \
  }

#define REAL(name, arity, rules, parameters, real, ...)                                                                \
  HALF_KERNEL(name##_float16, TC_FLOAT16, arity, real)                                                                 \
  HALF_KERNEL(name##_bfloat16, TC_BFLOAT16, arity, real)
#define INTEGER(name, arity, rules, parameters, whole)                                                                 \
  PLAIN_KERNEL(name##_int8, int8_t, int8_t, arity, whole)                                                              \
  PLAIN_KERNEL(name##_int16, int16_t, int16_t, arity, whole)
#define LOOP(name, arity, rules, parameters, real, whole, ...)                                                         \
  REAL(name, arity, rules, parameters, real, )                                                                         \
  INTEGER(name, arity, rules, parameters, whole)                                                                       \
  PLAIN_KERNEL(name##_of_int16, int16_t, uint8_t, arity, whole)                                                        \
  PLAIN_KERNEL(name##_of_int32, int32_t, uint8_t, arity, whole)                                                        \
  PLAIN_KERNEL(name##_of_int64, int64_t, uint8_t, arity, whole)                                                        \
  PLAIN_KERNEL(name##_of_float32, float, uint8_t, arity, real)                                                         \
  PLAIN_KERNEL(name##_of_float64, double, uint8_t, arity, real)
#define LIBM(...)
#define COMPOSED(...)
#include "elementwise/operations.def"

/* Without an instruction that converts float16, a pass of its own costs no more. */
#if LANES32 > 4 || defined(__aarch64__)
#define ENTER_HALVES(name)                                                                                             \
  (k->op[TC_OP_##name][TC_FLOAT16] = name##_float16, k->op[TC_OP_##name][TC_BFLOAT16] = name##_bfloat16)
#else
#define ENTER_HALVES(name) (void)(0 ? name##_float16 : 0 ? name##_bfloat16 : NULL)
#endif
#define ENTER_INTEGERS(name) (k->op[TC_OP_##name][TC_INT8] = name##_int8, k->op[TC_OP_##name][TC_INT16] = name##_int16)
#define ENTER_PREDICATE(name, TYPE, type) k->predicate[TC_OP_##name][TC_##TYPE] = name##_of_##type

/* Follows INSTALL(elementwise), which clears the entries of these dtypes. */
void INSTALL(narrow)(tc_kernels *k) {
#define LOOP(name, arity, rules, ...)                                                                                  \
  if (!((rules)&TC_RULE_DIVIDES)) ENTER_INTEGERS(name);                                                                \
  if (!((rules) & (TC_RULE_DIVIDES | TC_RULE_BOOL | TC_RULE_NO_GRADIENT))) ENTER_HALVES(name);                         \
  if ((rules)&TC_RULE_BOOL) {                                                                                          \
    ENTER_PREDICATE(name, INT16, int16);                                                                               \
    ENTER_PREDICATE(name, INT32, int32);                                                                               \
    ENTER_PREDICATE(name, INT64, int64);                                                                               \
    ENTER_PREDICATE(name, FLOAT32, float32);                                                                           \
    ENTER_PREDICATE(name, FLOAT64, float64);                                                                           \
  }
#define REAL(name, ...)                                                                                                \
  if (TC_OP_##name == TC_OP_div || TC_OP_##name == TC_OP_sqrt || TC_OP_##name == TC_OP_lerp) ENTER_HALVES(name);
#define INTEGER(name, ...)                                                                                             \
  if (TC_OP_##name != TC_OP_integer_pow) ENTER_INTEGERS(name);
#define LIBM(...)
#define COMPOSED(...)
#include "elementwise/operations.def"
}
