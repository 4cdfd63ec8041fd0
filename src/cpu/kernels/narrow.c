/* Loops for the cheap operations of operations.def that read or write less than a compute type: int8 and int16 at their
   own width, halves that are converted in registers, and predicates that store bools. These operations take less time
   than a pass that casts their operands. ops/narrowing.c says when the first two may be used. */
#include "cpu/kernels/halves.h"
#include "portable/arithmetic.h"

#include <tgmath.h>

/* These loops wait for memory, so x86 has one set of them: AVX-512 takes that of AVX2, and the baseline widens. */
#ifdef TC_ISA_avx512
void INSTALL(narrow)(tc_kernels *k) { tc_install_narrow_avx2(k); }
#elif defined(__x86_64__) && !defined(TC_ISA_avx2)
void INSTALL(narrow)(tc_kernels *k) { (void)k; }
#else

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

enum { LANES16 = 2 * LANES32 };

/* One vector of halves as two of floats, in an order that only store_pair knows. For bfloat16 those are the even and
   the odd elements, which takes no shuffle. */
TC_INLINE void load_pair(tc_dtype dtype, float *pair, const uint16_t *halves) {
  vector_uint32_t words = *(const vector_uint32_t *)halves;
  FLOATS_AT(pair) = dtype == TC_BFLOAT16 ? (floats)(words << 16) : load_floats(dtype, halves, 0);
  FLOATS_AT(pair + LANES32) = dtype == TC_BFLOAT16 ? (floats)(words & 0xffff0000) : load_floats(dtype, halves, LANES32);
}

TC_INLINE void store_pair(tc_dtype dtype, uint16_t *halves, const float *pair) {
  floats first = FLOATS_AT(pair), second = FLOATS_AT(pair + LANES32);
  if (dtype == TC_BFLOAT16) {
    *(vector_uint32_t *)halves = round_for_bfloat16(first) >> 16 | (round_for_bfloat16(second) & 0xffff0000);
  } else {
    store_floats(dtype, halves, 0, first);
    store_floats(dtype, halves, LANES32, second);
  }
}

/* Takes the last, partial vector of halves through its kernel, padded with zeros. */
__attribute__((noinline)) static void finish_halves(tc_op_kernel *kernel, int arity, int64_t n, uint16_t *out,
                                                    const void *const *operands) {
  int64_t done = n & -LANES16;
  uint16_t rest[3][LANES16] = {{0}};
  for (int k = 0; k < arity; k++) memcpy(rest[k], (const uint16_t *)operands[k] + done, (size_t)(n - done) * 2);
  kernel(LANES16, rest[0], rest[0], rest[1], rest[2]);
  memcpy(out + done, rest[0], (size_t)(n - done) * 2);
}

/* The innermost loop is one vector long, so its arrays are registers. */
#define HALF_KERNEL(kernel, dtype, arity, expression)                                                                  \
  KERNEL(kernel) {                                                                                                     \
    typedef float T;                                                                                                   \
    for (int64_t i = 0; i < (n & -LANES16); i += LANES16) {                                                            \
      _Alignas(VECTOR_BYTES) float x[LANES16], y[LANES16], z[LANES16], result[LANES16];                                \
      fetch(out, 2 * i + WRITE_AHEAD, 1);                                                                              \
      load_pair(dtype, x, (const uint16_t *)first + i);                                                                \
      if ((arity) > 1) load_pair(dtype, y, (const uint16_t *)second + i);                                              \
      if ((arity) > 2) load_pair(dtype, z, (const uint16_t *)third + i);                                               \
      UNROLLED for (int at = 0; at < LANES16; at += LANES32) {                                                         \
        FOR_EACH_LANE(j, LANES32) {                                                                                    \
          OPERANDS(arity, x, y, z, at + j);                                                                            \
          result[at + j] = (T)(expression);                                                                            \
        }                                                                                                              \
      }                                                                                                                \
      store_pair(dtype, (uint16_t *)out + i, result);                                                                  \
    }                                                                                                                  \
    if (n % LANES16) finish_halves(kernel, arity, n, out, (const void *[]){first, second, third});                     \
  }

/* abs, neg and copysign only change the sign bit. A NaN ends as a conversion would leave it. */
#define FLOAT16_OF(bits) ((a & 0x7fff) > 0x7c00 ? ((bits)&INT16_MIN) | 0x7e00 : (bits))
#define BFLOAT16_OF(bits) ((a & 0x7fff) > 0x7f80 ? 0x7fc0 : (bits))
PLAIN_KERNEL(clear_sign_float16, int16_t, int16_t, 1, FLOAT16_OF(a & 0x7fff))
PLAIN_KERNEL(flip_sign_float16, int16_t, int16_t, 1, FLOAT16_OF(a ^ INT16_MIN))
PLAIN_KERNEL(clear_sign_bfloat16, int16_t, int16_t, 1, BFLOAT16_OF(a & 0x7fff))
PLAIN_KERNEL(flip_sign_bfloat16, int16_t, int16_t, 1, BFLOAT16_OF(a ^ INT16_MIN))
PLAIN_KERNEL(copy_sign_float16, int16_t, int16_t, 2, FLOAT16_OF((a & 0x7fff) | (b & INT16_MIN)))
PLAIN_KERNEL(copy_sign_bfloat16, int16_t, int16_t, 2, BFLOAT16_OF((a & 0x7fff) | (b & INT16_MIN)))

/* Shifts each field of `bits` bits by the low bits of its own count, with zeros coming in. AVX2 has no such shift for
   lanes narrower than a word. */
TC_INLINE vector_uint32_t shift_fields(vector_uint32_t words, vector_uint32_t counts, int bits, bool left) {
  vector_uint32_t result = {0};
  UNROLLED for (int at = 0; at < 32; at += bits) {
    uint32_t field = ((1U << bits) - 1) << at;
    vector_uint32_t count = counts >> at & (uint32_t)(bits - 1);
    result |= (left ? (words & field) << count : (words & field) >> count) & field;
  }
  return result;
}

/* A negative number is shifted right as its complement. */
#define SHIFT_KERNEL(kernel, type, left)                                                                               \
  KERNEL(kernel) {                                                                                                     \
    typedef type T;                                                                                                    \
    typedef T V VECTOR(VECTOR_BYTES);                                                                                  \
    int64_t i = 0;                                                                                                     \
    for (; i + (int64_t)(sizeof(V) / sizeof(T)) <= n; i += sizeof(V) / sizeof(T)) {                                    \
      V a = *(const V *)((const T *)first + i), b = *(const V *)((const T *)second + i);                               \
      V sign = (left) ? (V){0} : (V)(a < 0), fits = (V)((b & (T)~TC_LAST_BIT(T)) == 0);                                \
      fetch((T *)out + i, WRITE_AHEAD, 1);                                                                             \
      *(V *)((T *)out + i) =                                                                                           \
          (V)shift_fields((vector_uint32_t)((a ^ sign) & fits), (vector_uint32_t)b, 8 * sizeof(T), left) ^ sign;       \
    }                                                                                                                  \
    for (; i < n; i++) {                                                                                               \
      OPERANDS(2, first, second, third, i);                                                                            \
      ((T *)out)[i] = (T)((left) ? TC_SHIFT_LEFT(a, b) : TC_SHIFT_RIGHT(a, b));                                        \
    }                                                                                                                  \
  }
SHIFT_KERNEL(shift_left_8, uint8_t, true)
SHIFT_KERNEL(shift_left_16, uint16_t, true)
SHIFT_KERNEL(shift_right_uint8, uint8_t, false)
SHIFT_KERNEL(shift_right_int8, int8_t, false)
SHIFT_KERNEL(shift_right_int16, int16_t, false)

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

#define ENTER_HALVES(name)                                                                                             \
  (k->op[TC_OP_##name][TC_FLOAT16] = name##_float16, k->op[TC_OP_##name][TC_BFLOAT16] = name##_bfloat16)
#define ENTER_INTEGERS(name) (k->op[TC_OP_##name][TC_INT8] = name##_int8, k->op[TC_OP_##name][TC_INT16] = name##_int16)
#define ENTER_PREDICATE(name, TYPE, type) k->predicate[TC_OP_##name][TC_##TYPE] = name##_of_##type

/* The rows of REAL that are worth loops for halves. */
TC_INLINE bool is_cheap(tc_op_id op) {
  return op == TC_OP_div || op == TC_OP_sqrt || op == TC_OP_rsqrt || op == TC_OP_add_quotient ||
         op == TC_OP_to_finite || op == TC_OP_beyond || op == TC_OP_softshrink || op == TC_OP_hardsigmoid ||
         op == TC_OP_hardswish;
}

/* Follows INSTALL(elementwise), which clears the entries of these dtypes. */
void INSTALL(narrow)(tc_kernels *k) {
#define LOOP(name, arity, rules, ...)                                                                                  \
  if (!((rules)&TC_RULE_DIVIDES)) ENTER_INTEGERS(name);                                                                \
  if (!((rules) & (TC_RULE_DIVIDES | TC_RULE_BOOL))) ENTER_HALVES(name);                                               \
  if ((rules)&TC_RULE_BOOL) {                                                                                          \
    ENTER_PREDICATE(name, INT16, int16);                                                                               \
    ENTER_PREDICATE(name, INT32, int32);                                                                               \
    ENTER_PREDICATE(name, INT64, int64);                                                                               \
    ENTER_PREDICATE(name, FLOAT32, float32);                                                                           \
    ENTER_PREDICATE(name, FLOAT64, float64);                                                                           \
  }
#define REAL(name, ...)                                                                                                \
  if (is_cheap(TC_OP_##name)) ENTER_HALVES(name);
#define INTEGER(name, arity, rules, ...)                                                                               \
  if (!((rules)&TC_RULE_COSTLY)) ENTER_INTEGERS(name);
#define LIBM(...)
#define COMPOSED(...)
#include "elementwise/operations.def"
  k->op[TC_OP_abs][TC_FLOAT16] = clear_sign_float16;
  k->op[TC_OP_neg][TC_FLOAT16] = flip_sign_float16;
  k->op[TC_OP_abs][TC_BFLOAT16] = clear_sign_bfloat16;
  k->op[TC_OP_neg][TC_BFLOAT16] = flip_sign_bfloat16;
  k->op[TC_OP_copysign][TC_FLOAT16] = copy_sign_float16;
  k->op[TC_OP_copysign][TC_BFLOAT16] = copy_sign_bfloat16;
  k->op[TC_OP_bitwise_left_shift][TC_UINT8] = k->op[TC_OP_bitwise_left_shift][TC_INT8] = shift_left_8;
  k->op[TC_OP_bitwise_left_shift][TC_INT16] = shift_left_16;
  k->op[TC_OP_bitwise_right_shift][TC_UINT8] = shift_right_uint8;
  k->op[TC_OP_bitwise_right_shift][TC_INT8] = shift_right_int8;
  k->op[TC_OP_bitwise_right_shift][TC_INT16] = shift_right_int16;
}
#endif
