/* The arithmetic of operations.def that is too long for its table. None of it can trap. */
#ifndef TC_PORTABLE_ARITHMETIC_H
#define TC_PORTABLE_ARITHMETIC_H

#include "portable/convert.h"
#include "portable/rejection.h"

/* No vector instruction divides integers or finds a remainder. For operands that TC_IS_QUICK_* accepts, a float
   division gives the same bits; a loop that has checked its operands defines TC_QUICK as true. */
#ifndef TC_QUICK
#define TC_QUICK false
#endif
#define TC_IS_QUICK_INTEGER(a, b)                                                                                      \
  (((a) > INT32_MIN) & ((a) <= INT32_MAX) & ((b) >= INT32_MIN) & ((b) <= INT32_MAX) & ((b) != 0))
#define TC_IS_QUICK_REAL(a, b) (!(fabs(a) >= fabs(b) * (sizeof(a) == 4 ? 0x1p22f : 0x1p51f)) & ((b)*0 == 0))

#define TC_DEFINE_REAL_ARITHMETIC(T, f)                                                                                \
  /* A quotient that rounds up to a whole number leaves a remainder of the wrong sign. */                              \
  TC_INLINE T tc_real_fmod##f(T a, T b, bool quick) {                                                                  \
    if (!quick) return fmod##f(a, b);                                                                                  \
    T rest = fma##f(-trunc##f(fabs##f(a / b)), fabs##f(b), fabs##f(a));                                                \
    return copysign##f(rest < 0 ? rest + fabs##f(b) : rest, a);                                                        \
  }                                                                                                                    \
  TC_INLINE T tc_real_remainder##f(T a, T b, bool quick) {                                                             \
    T rest = tc_real_fmod##f(a, b, quick);                                                                             \
    return (rest != 0) & ((rest < 0) ^ (b < 0)) ? rest + b : rest;                                                     \
  }                                                                                                                    \
  /* floor(a / b) would be one too large when the quotient rounds up to a whole number. */                             \
  TC_INLINE T tc_real_floor_divide##f(T a, T b, bool quick) {                                                          \
    T rest = tc_real_fmod##f(a, b, quick);                                                                             \
    T quotient = (a - rest) / b - ((rest != 0) & ((rest < 0) ^ (b < 0)) ? (T)1 : (T)0);                                \
    T whole = floor##f(quotient);                                                                                      \
    return b == 0 ? a / b : quotient == 0 ? copysign##f((T)0, a / b) : quotient - whole > (T)0.5 ? whole + 1 : whole;  \
  }
TC_DEFINE_REAL_ARITHMETIC(float, f)
TC_DEFINE_REAL_ARITHMETIC(double, )

/* Calls the float or the double form of a function above, by the type of a. */
#define TC_REAL(name, a, b)                                                                                            \
  (sizeof(a) == 4 ? (T)tc_real_##name##f((float)(a), (float)(b), TC_QUICK) : (T)tc_real_##name(a, b, TC_QUICK))

/* An optimizer's running mean of squares, which may be too large for its type though its root is not. Such a mean is
   stored negated and divided by SCALE squared, where SCALE is the root of the first power of two that overflows. */
#define TC_DEFINE_MEAN_SQUARE(T, f, SCALE)                                                                             \
  TC_INLINE T tc_mean_square##f(T mean, T x, T share) {                                                                \
    T down = ((mean < 0) | (fabs##f(x) > (SCALE) / 2)) ? 1 / (SCALE) : 1;                                              \
    T old = mean < 0 ? -mean : mean * down * down, scaled = x * down;                                                  \
    T blend = old - share * old + share * (scaled * scaled);                                                           \
    return down == 1 ? blend : blend < 1 ? blend * (SCALE) * (SCALE) : -blend;                                         \
  }                                                                                                                    \
  TC_INLINE T tc_root_of_mean##f(T mean) { return sqrt##f(fabs##f(mean)) * (mean < 0 ? (SCALE) : 1); }
TC_DEFINE_MEAN_SQUARE(float, f, 0x1p64f)
TC_DEFINE_MEAN_SQUARE(double, , 0x1p512)

/* A zero divisor is reported by a check of its own. -1 is a case of its own because the lowest integer over it traps.
 */
#define TC_QUICK_DIVIDE(a, b) (int32_t)((double)(int32_t)(a) / (double)(int32_t)(b))
#define TC_TRUNC_DIVIDE(a, b) (TC_QUICK ? TC_QUICK_DIVIDE(a, b) : (b) == 0 ? 0 : (b) + 1 == 0 ? 0 - (a) : (a) / (b))
#define TC_FMOD(a, b)                                                                                                  \
  (TC_QUICK ? (int32_t)(a)-TC_QUICK_DIVIDE(a, b) * (int32_t)(b) : (b) == 0 || (b) + 1 == 0 ? 0 : (a) % (b))
#define TC_ROUNDS_DOWN(a, b) ((TC_FMOD(a, b) != 0) & (((a) ^ (b)) < 0))

/* A count that is negative, or not below the width, shifts every bit out. No step is wider than it must be, so that
   narrow integers fill a vector. */
#define TC_LAST_BIT(a) (8 * (int)sizeof(a) - 1)
#define TC_SHIFT_FITS(a, b) (((b) & ~TC_LAST_BIT(a)) == 0)
#define TC_SHIFT_LEFT(a, b)                                                                                            \
  (!TC_SHIFT_FITS(a, b) ? 0 : sizeof(a) == 8 ? (T)((uint64_t)(a) << ((b)&63)) : (T)((uint32_t)(a) << ((b)&31)))
#define TC_SHIFT_RIGHT(a, b) (TC_SHIFT_FITS(a, b) ? (a) >> (b) : (a) >> TC_LAST_BIT(a) >> 1)

/* A choice between floats, made on their bits. gcc would merge nested choices into a longer run of masks. */
#ifdef __CUDACC_RTC__
#define TC_PICK(condition, a, b) ((condition) ? (a) : (b))
#define TC_EITHER_NAN(a, b) (((a) != (a)) | ((b) != (b)))
#else
#define TC_DEFINE_PICK(T, f, Bits)                                                                                     \
  TC_INLINE T tc_pick##f(bool condition, T a, T b) {                                                                   \
    Bits x, y, mask = -(Bits)condition;                                                                                \
    memcpy(&x, &a, sizeof x);                                                                                          \
    memcpy(&y, &b, sizeof y);                                                                                          \
    x = (x & mask) | (y & ~mask);                                                                                      \
    memcpy(&a, &x, sizeof a);                                                                                          \
    return a;                                                                                                          \
  }
TC_DEFINE_PICK(float, f, int32_t)
TC_DEFINE_PICK(double, , int64_t)
#define TC_PICK(condition, a, b) _Generic((T)0, float : tc_pickf, double : tc_pick)(condition, a, b)
#define TC_EITHER_NAN isunordered
#endif

#define TC_CLAMP(a, low, high) (((a) > (low) ? (a) : (low)) < (high) ? ((a) > (low) ? (a) : (low)) : (high))

/* From the nearer end, for a and b whose difference is finite. */
#define TC_FINITE_LERP(a, b, c) ((fabs(c) < (T)0.5 ? (a) : (b)) + ((c)-TC_PICK(fabs(c) < (T)0.5, 0, 1)) * ((b) - (a)))

#define TC_HARD_SIGMOID(a) (TC_PICK((a) < -3, 0, (a) > 3 ? 6 : (a) + 3) / 6)

/* Beyond 1000 the sigmoid is 0 or 1, and must not meet an infinity. */
#define TC_SILU_SLOPE(a, sigmoid) ((sigmoid) * (1 + TC_CLAMP(a, -1000, 1000) * (1 - (sigmoid))))

TC_INLINE int64_t tc_integer_pow(int64_t base, int64_t exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
  uint64_t result = 1;
  for (uint64_t square = (uint64_t)base; exponent; exponent >>= 1, square *= square)
    if (exponent & 1) result *= square;
  return (int64_t)result;
}

TC_INLINE uint64_t tc_magnitude(int64_t a) { return a < 0 ? 0 - (uint64_t)a : (uint64_t)a; }

/* By Euclid's algorithm. */
TC_INLINE uint64_t tc_gcd(int64_t a, int64_t b) {
  uint64_t x = tc_magnitude(a), y = tc_magnitude(b);
  while (y) {
    uint64_t rest = x % y;
    x = y;
    y = rest;
  }
  return x;
}

TC_INLINE uint64_t tc_lcm(int64_t a, int64_t b) { return a ? tc_magnitude(a) / tc_gcd(a, b) * tc_magnitude(b) : 0; }

#endif
