/* One loop for each operation of operations.def and each compute type. */
#define TC_QUICK quick
#include "cpu/kernels/isa.h"
#include "portable/arithmetic.h"

#if LANES32 > 4
#include "cpu/kernels/exponentials.h"
#endif

#include <tgmath.h>

/* A quick remainder of floats needs a fused multiply-add. */
#if defined(__FMA__) || defined(FP_FAST_FMA)
#define IS_QUICK_REAL TC_IS_QUICK_REAL
#else
#define IS_QUICK_REAL(a, b) ((void)(a), (void)(b), 0)
#endif

#define ALL_QUICK(T, Mask, IS_QUICK)                                                                                   \
  static bool all_quick_##T(int64_t n, const T *a, const T *b) {                                                       \
    Mask slow = 0;                                                                                                     \
    _Pragma("omp simd reduction(| : slow)") for (int64_t i = 0; i < n; i++) slow |= IS_QUICK(a[i], b[i]) ? 0 : 1;      \
    return !slow;                                                                                                      \
  }
ALL_QUICK(uint8_t, uint8_t, TC_IS_QUICK_INTEGER)
ALL_QUICK(int32_t, int32_t, TC_IS_QUICK_INTEGER)
ALL_QUICK(int64_t, int64_t, TC_IS_QUICK_INTEGER)
ALL_QUICK(float, int32_t, IS_QUICK_REAL)
ALL_QUICK(double, int64_t, IS_QUICK_REAL)

#define EXPRESSION_LOOP(arity, expression, is_quick)                                                                   \
  FOR_EACH_RESULT(i, n, (T *)out) {                                                                                    \
    enum { quick = (is_quick) };                                                                                       \
    T a = ((const T *)first)[i];                                                                                       \
    T b __attribute__((unused)) = (arity) > 1 ? ((const T *)second)[i] : 0;                                            \
    T c __attribute__((unused)) = (arity) > 2 ? ((const T *)third)[i] : 0;                                             \
    ((T *)out)[i] = (T)(expression);                                                                                   \
  }

#define EXPRESSION_KERNEL(kernel, type, arity, rules, expression)                                                      \
  static void kernel(int64_t n, void *out, const void *first, const void *second, const void *third) {                 \
    typedef type T;                                                                                                    \
    if ((rules)&TC_RULE_DIVIDES && all_quick_##type(n, first, second)) {                                               \
      EXPRESSION_LOOP(arity, expression, true)                                                                         \
    } else {                                                                                                           \
      EXPRESSION_LOOP(arity, expression, false)                                                                        \
    }                                                                                                                  \
  }

#define ARGUMENTS_1(a, b) a
#define ARGUMENTS_2(a, b) a, b
#define SIGNATURE_1 "v_"
#define SIGNATURE_2 "vv_"
#define TEXT(x) #x

#define APPLY(arity, i) f(ARGUMENTS_##arity(*(const unaligned *)(a + (i)), *(const unaligned *)(b + (i))))

/* Maps a vector function, two vectors at a time so that their chains of operations overlap. The last, partial vector
   is padded with its own first element, which keeps it off the function's slow paths, and goes through the same
   function: a result never depends on its position. */
#define VECTOR_MAP(V, T, arity)                                                                                        \
  static void map_##V##arity(V (*f)(ARGUMENTS_##arity(V, V)), int64_t n, T *out, const T *a, const T *b) {             \
    typedef T unaligned VECTOR(VECTOR_BYTES);                                                                          \
    enum { LANES = sizeof(V) / sizeof(T) };                                                                            \
    int64_t i = 0;                                                                                                     \
    for (; i + 2 * LANES <= n; i += 2 * LANES) {                                                                       \
      fetch(out + i, WRITE_AHEAD, 2 * VECTOR_BYTES);                                                                   \
      V first = APPLY(arity, i), second = APPLY(arity, i + LANES);                                                     \
      *(unaligned *)(out + i) = first;                                                                                 \
      *(unaligned *)(out + i + LANES) = second;                                                                        \
    }                                                                                                                  \
    for (; i + LANES <= n; i += LANES) *(unaligned *)(out + i) = APPLY(arity, i);                                      \
    if (i == n) return;                                                                                                \
    T rest[2][LANES];                                                                                                  \
    for (int j = 0; j < LANES; j++) {                                                                                  \
      rest[0][j] = a[i + j < n ? i + j : i];                                                                           \
      if ((arity) > 1) rest[1][j] = b[i + j < n ? i + j : i];                                                          \
    }                                                                                                                  \
    V result = f(ARGUMENTS_##arity(*(unaligned *)rest[0], *(unaligned *)rest[1]));                                     \
    memcpy(out + i, &result, (size_t)(n - i) * sizeof(T));                                                             \
  }
VECTOR_MAP(floats, float, 1)
VECTOR_MAP(floats, float, 2)
VECTOR_MAP(doubles, double, 1)
VECTOR_MAP(doubles, double, 2)

/* The reference to libmvec is weak: where the C library has no vector form of a function, it is NULL. */
#define LIBRARY_KERNEL(kernel, T, V, lanes, arity, function)                                                           \
  V tc_vector_##kernel(ARGUMENTS_##arity(V, V)) __asm__("_ZGV" VECTOR_ABI "N" TEXT(lanes) SIGNATURE_##arity #function) \
      __attribute__((weak));                                                                                           \
  static void kernel(int64_t n, void *out, const void *a, const void *b, const void *c __attribute__((unused))) {      \
    if (tc_vector_##kernel)                                                                                            \
      map_##V##arity(tc_vector_##kernel, n, out, a, b);                                                                \
    else                                                                                                               \
      for (int64_t i = 0; i < n; i++)                                                                                  \
        ((T *)out)[i] = (function)(ARGUMENTS_##arity(((const T *)a)[i], ((const T *)b)[i]));                           \
  }

#define REAL_KERNELS(name, arity, rules, expression)                                                                   \
  EXPRESSION_KERNEL(name##_float32, float, arity, rules, expression)                                                   \
  EXPRESSION_KERNEL(name##_float64, double, arity, rules, expression)
#define INTEGER_KERNELS(name, arity, rules, expression)                                                                \
  EXPRESSION_KERNEL(name##_uint8, uint8_t, arity, rules, expression)                                                   \
  EXPRESSION_KERNEL(name##_int32, int32_t, arity, rules, expression)                                                   \
  EXPRESSION_KERNEL(name##_int64, int64_t, arity, rules, expression)

/* A truncated quotient of floats has no quick form to check its operands for. */
#define LOOP(name, arity, rules, parameters, real, whole, ...)                                                         \
  REAL_KERNELS(name, arity, TC_OP_##name == TC_OP_trunc_divide ? 0 : (rules), real)                                    \
  INTEGER_KERNELS(name, arity, rules, whole)
#define REAL(name, arity, rules, parameters, real, ...) REAL_KERNELS(name, arity, rules, real)
#define INTEGER(name, arity, rules, parameters, whole) INTEGER_KERNELS(name, arity, rules, whole)
#define LIBM(name, arity, rules, parameters, function, ...)                                                            \
  LIBRARY_KERNEL(name##_float32, float, floats, LANES32, arity, function##f)                                           \
  LIBRARY_KERNEL(name##_float64, double, doubles, LANES64, arity, function)
#define COMPOSED(...)
#include "elementwise/operations.def"

#define OWN_KERNEL(name)                                                                                               \
  __attribute__((flatten)) static void own_##name##_float32(int64_t n, void *out, const void *a, const void *b,        \
                                                            const void *c) {                                           \
    (void)c;                                                                                                           \
    map_floats1(own_##name, n, out, a, b);                                                                             \
  }
#if LANES32 > 4
OWN_KERNEL(exp)
OWN_KERNEL(tanh)
OWN_KERNEL(sigmoid)
OWN_KERNEL(silu)
OWN_KERNEL(silu_slope)
OWN_KERNEL(gelu)
OWN_KERNEL(gelu_slope)
#endif

/* The expressions of these activations would call the scalar erfc and exp. Here a chunk goes through the vector ones,
   which leaves erfc(-a / sqrt(2)) in `twice_below`, and e to the `exponent` in `power`. */
enum { CHUNK = 256 };
#define CHUNKED_KERNEL(name, T, type, has_erfc, has_exp, exponent, expression)                                         \
  static void chunked_##name##_##type(int64_t n, void *out, const void *in, const void *b, const void *c) {            \
    (void)b, (void)c;                                                                                                  \
    T twice_below[CHUNK], power[CHUNK];                                                                                \
    for (int64_t start = 0; start < n; start += CHUNK) {                                                               \
      const T *a = (const T *)in + start;                                                                              \
      int64_t count = tc_int_min(CHUNK, n - start);                                                                    \
      FOR_EACH(i, count) {                                                                                             \
        twice_below[i] = a[i] * (T)-0.7071067811865475244;                                                             \
        power[i] = (exponent);                                                                                         \
      }                                                                                                                \
      if (has_erfc) erfc_##type(count, twice_below, twice_below, NULL, NULL);                                          \
      if (has_exp) exp_##type(count, power, power, NULL, NULL);                                                        \
      FOR_EACH(i, count) ((T *)out)[start + i] = (expression);                                                         \
    }                                                                                                                  \
  }
#define ACTIVATIONS(T, type)                                                                                           \
  CHUNKED_KERNEL(sigmoid, T, type, false, true, -a[i], 1 / (1 + power[i]))                                             \
  CHUNKED_KERNEL(silu, T, type, false, true, -a[i], (a[i] < -1000 ? -1000 : a[i]) / (1 + power[i]))                    \
  CHUNKED_KERNEL(silu_slope, T, type, false, true, -a[i], TC_SILU_SLOPE(a[i], 1 / (1 + power[i])))                     \
  CHUNKED_KERNEL(gelu, T, type, true, false, 0, TC_STRONG_MUL((T)0.5 * a[i], twice_below[i]))                          \
  CHUNKED_KERNEL(gelu_slope, T, type, true, true, (T)-0.5 * a[i] * a[i],                                               \
                 (T)0.5 * twice_below[i] + TC_STRONG_MUL(a[i] * (T)0.3989422804014326779, power[i]))
ACTIVATIONS(double, float64)
#if LANES32 > 4
#define FLOAT32_ACTIVATION(name) own_##name##_float32
#else
#define FLOAT32_ACTIVATION(name) chunked_##name##_float32
ACTIVATIONS(float, float32)
#endif
#define ENTER_ACTIVATION(name)                                                                                         \
  (k->op[TC_OP_##name][TC_FLOAT32] = FLOAT32_ACTIVATION(name),                                                         \
   k->op[TC_OP_##name][TC_FLOAT64] = chunked_##name##_float64)

TC_INLINE bool any_bit(const void *vector) {
  vector_uint64_t parts = *(const vector_uint64_t *)vector;
  uint64_t all = 0;
  UNROLLED for (int j = 0; j < LANES64; j++) all |= parts[j];
  return all != 0;
}

/* Takes a plain formula, four vectors at a time, until some element is rare. That spares nearly every tile the
   operation's full expression. A block waits in registers until it is known to be right, since out may be an operand.
 */
#define QUICK_KERNEL(name, arity, type, suffix, Mask, is_rare, plain, fetches)                                         \
  static void quick_##name##_##suffix(int64_t n, void *out, const void *first, const void *second,                     \
                                      const void *third) {                                                             \
    typedef type T;                                                                                                    \
    enum { LANES = LANES_##type, BLOCK = 4 * LANES };                                                                  \
    const T *x = first, *y = (arity) > 1 ? second : first, *z = (arity) > 2 ? third : first;                           \
    int64_t i = 0;                                                                                                     \
    for (; i + BLOCK <= n; i += BLOCK) {                                                                               \
      _Alignas(VECTOR_BYTES) T result[BLOCK];                                                                          \
      _Alignas(VECTOR_BYTES) Mask rare[LANES] = {0};                                                                   \
      fetch((T *)out + i, WRITE_AHEAD, sizeof result);                                                                 \
      if (fetches) fetch(x + i + n, 0, sizeof result);                                                                 \
      UNROLLED for (int at = 0; at < BLOCK; at += LANES) {                                                             \
        FOR_EACH_LANE(j, LANES) {                                                                                      \
          T a = x[i + at + j], b __attribute__((unused)) = y[i + at + j], c __attribute__((unused)) = z[i + at + j];   \
          rare[j] |= -(Mask)(is_rare);                                                                                 \
          result[at + j] = (plain);                                                                                    \
        }                                                                                                              \
      }                                                                                                                \
      if (any_bit(rare)) break;                                                                                        \
      UNROLLED for (int at = 0; at < BLOCK; at += LANES) * (vector_##type *)((T *)out + i + at) =                      \
          *(vector_##type *)(result + at);                                                                             \
    }                                                                                                                  \
    if (i < n) name##_##suffix(n - i, (T *)out + i, x + i, y + i, z + i);                                              \
  }
/* In an optimizer's step, nothing else has asked for the next tile's means. */
#define QUICK_KERNELS(T, type, Mask, huge)                                                                             \
  QUICK_KERNEL(mean_square, 3, T, type, Mask, (a < 0) | (fabs(b) > (huge)), a - c * a + c * (b * b), true)             \
  QUICK_KERNEL(lerp, 3, T, type, Mask, (b - a) * 0 != 0, TC_FINITE_LERP(a, b, c), false)
QUICK_KERNELS(float, float32, int32_t, 0x1p63f)
QUICK_KERNELS(double, float64, int64_t, 0x1p511)

/* 2^y, where that is a normal number. */
TC_INLINE float normal_exp2f(float y) {
  union {
    float value;
    uint32_t bits;
  } power = {rint(y) + (0x1p23f + 127)};
  power.bits <<= 23;
  return power.value * tc_small_exp2f(y - rint(y));
}
QUICK_KERNEL(ldexp, 2, float, float32, int32_t, !(fabs(b) <= 125), a *normal_exp2f(b), false)
QUICK_KERNEL(ldexp, 2, double, float64, int64_t, !(fabs(b) <= 1000),
             a *(tc_two_to(rint(b)) * tc_small_exp2(b - rint(b))), false)
QUICK_KERNEL(erfinv, 1, double, float64, int64_t, !((1 - a) * (1 + a) > TC_ERFINV_CENTRE),
             tc_central_inverse_erf(a, (1 - a) * (1 + a)), false)

#define REAL_ENTRIES(name) [TC_FLOAT32] = name##_float32, [TC_FLOAT64] = name##_float64
#define INTEGER_ENTRIES(name) [TC_UINT8] = name##_uint8, [TC_INT32] = name##_int32, [TC_INT64] = name##_int64

void INSTALL(elementwise)(tc_kernels *k) {
  static tc_op_kernel *const table[TC_OP_COUNT][TC_DTYPE_COUNT] = {
#define LOOP(name, ...) [TC_OP_##name] = {REAL_ENTRIES(name), INTEGER_ENTRIES(name)},
#define REAL(name, ...) [TC_OP_##name] = {REAL_ENTRIES(name)},
#define INTEGER(name, ...) [TC_OP_##name] = {INTEGER_ENTRIES(name)},
#define LIBM REAL
#define COMPOSED(...)
#include "elementwise/operations.def"
  };
  memcpy(k->op, table, sizeof table);
  k->op[TC_OP_mean_square][TC_FLOAT32] = quick_mean_square_float32;
  k->op[TC_OP_mean_square][TC_FLOAT64] = quick_mean_square_float64;
  k->op[TC_OP_lerp][TC_FLOAT32] = quick_lerp_float32;
  k->op[TC_OP_lerp][TC_FLOAT64] = quick_lerp_float64;
  k->op[TC_OP_ldexp][TC_FLOAT32] = quick_ldexp_float32;
  k->op[TC_OP_ldexp][TC_FLOAT64] = quick_ldexp_float64;
  k->op[TC_OP_erfinv][TC_FLOAT64] = quick_erfinv_float64;
  ENTER_ACTIVATION(sigmoid);
  ENTER_ACTIVATION(silu);
  ENTER_ACTIVATION(silu_slope);
  ENTER_ACTIVATION(gelu);
  ENTER_ACTIVATION(gelu_slope);
#if LANES32 > 4
  k->op[TC_OP_exp][TC_FLOAT32] = own_exp_float32;
  k->op[TC_OP_tanh][TC_FLOAT32] = own_tanh_float32;
#endif
}
