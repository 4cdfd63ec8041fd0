/* The logarithm of the gamma function and its first two derivatives, in float64 and with no branch, so that loops
   vectorize. The C library has no vector form of them, and its lgamma writes a global. */
#ifndef TC_PORTABLE_GAMMA_H
#define TC_PORTABLE_GAMMA_H

#include "portable/portable.h"

/* TC_OUTLINE and TC_ROLLED are for functions and loops that are too long to repeat. A call would make a GPU spill. */
#ifdef __CUDACC_RTC__
#define TC_OUTLINE TC_INLINE
#define TC_UNROLL _Pragma("unroll")
#define TC_ROLLED _Pragma("unroll 1")
#define TC_INFINITY __longlong_as_double(0x7ff0000000000000)
#define TC_NAN __longlong_as_double(0x7ff8000000000000)
#else
#define TC_OUTLINE static __attribute__((noinline, unused))
#define TC_UNROLL _Pragma("GCC unroll 34")
#define TC_ROLLED
#define TC_INFINITY ((double)INFINITY)
#define TC_NAN ((double)NAN)
#endif

#define TC_PI 3.141592653589793

#if defined(__FMA__) || defined(FP_FAST_FMA) || defined(__CUDACC_RTC__)
#define TC_MULTIPLY_ADD fma
#define TC_MULTIPLY_ADDF fmaf
#else
#define TC_MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#define TC_MULTIPLY_ADDF TC_MULTIPLY_ADD
#endif

/* From TC_FAR on, the asymptotic series below are good to the last place. */
enum { TC_FAR = 10 };

/* Coefficients are listed from the highest power. Those in decimals are Chebyshev fits. */
#define TC_POLYNOMIAL(name, ...)                                                                                       \
  TC_INLINE double name(double x) {                                                                                    \
    const double coefficient[] = {__VA_ARGS__};                                                                        \
    double sum = coefficient[0];                                                                                       \
    TC_UNROLL for (unsigned i = 1; i < sizeof coefficient / sizeof(double); i++) sum =                                 \
        TC_MULTIPLY_ADD(sum, x, coefficient[i]);                                                                       \
    return sum;                                                                                                        \
  }

/* lgamma(2 + x) / x, for |x| up to 1/2. */
TC_POLYNOMIAL(tc_lgamma_near_two, 2.7475390051909663e-07, -5.811277768921246e-07, 9.242852225162277e-07,
              -1.9743106888421067e-06, 4.3828545383846665e-06, -9.45628851510172e-06, 2.050601970174762e-05,
              -4.4923727564247656e-05, 9.945761692157133e-05, -0.00022315497746292723, 0.0005096695196526673,
              -0.0011927539009983087, 0.002890510330865901, -0.007385551028935545, 0.02058080842778338,
              -0.06735230105319563, 0.3224670334241132, 0.42278433509846713)
/* sin(pi z) / (pi z), for x = z^2 up to 1/4. */
TC_POLYNOMIAL(tc_sinc_of_square, 2.4502943624559793e-07, -6.972099660851199e-06, 0.0001484278414189103,
              -0.0023460808954639607, 0.02614784780555096, -0.19075182412149616, 0.8117424252833393,
              -1.6449340668482264, 1.0)
/* (atanh(s) - s) / s^3, for x = s^2 up to 0.0295. */
TC_POLYNOMIAL(tc_atanh_tail, 0.07309671726756307, 0.07665743617932867, 0.09091448091741543, 0.11111105518908294,
              0.14285714313285103, 0.19999999999949095, 0.3333333333333335)
TC_POLYNOMIAL(tc_lgamma_series, 1.0 / 156, -691.0 / 360360, 1.0 / 1188, -1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12)
TC_POLYNOMIAL(tc_digamma_series, 1.0 / 12, -691.0 / 32760, 1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12)
TC_POLYNOMIAL(tc_trigamma_series, -3617.0 / 510, 7.0 / 6, -691.0 / 2730, 5.0 / 66, -1.0 / 30, 1.0 / 42, -1.0 / 30,
              1.0 / 6)

/* sin(pi z) / pi, for |z| up to 1/2. */
TC_INLINE double tc_sine_over_pi(double z) { return z * tc_sinc_of_square(z * z); }

/* A normal x above 0 is 2^k m with m near 1, and log(m) is 2 atanh(s). Gives s, and sets k. */
TC_INLINE double tc_reduce_for_log(double x, double *k) {
  const uint64_t root_half = 0x3fe6a09e667f3bcd, one = 0x3ff0000000000000, two_to_52 = 0x4330000000000000;
  double m;
  uint64_t bits;
  memcpy(&bits, &x, sizeof bits);
  bits += one - root_half;
  uint64_t exponent = bits >> 52 | two_to_52, fraction = (bits << 12 >> 12) + root_half;
  memcpy(k, &exponent, sizeof *k);
  memcpy(&m, &fraction, sizeof m);
  *k -= 0x1p52 + 1023;
  return (m - 1) / (m + 1);
}

/* For x that is not negative. */
TC_INLINE double tc_logarithm(double x) {
  double k, s = tc_reduce_for_log(x < 0x1p-1000 ? x * 0x1p64 : x, &k);
  double result = (x < 0x1p-1000 ? k - 64 : k) * 0.6931471805599453 + 2 * (s + s * (s * s) * tc_atanh_tail(s * s));
  return x == 0 ? -1 / x : x * 0 == 0 ? result : x;
}

/* A small argument moves to within 1/2 of 2, a whole step at a time, which keeps the zeros at 1 and 2 exact. */
TC_INLINE double tc_lgamma(double x) {
  double y = x < -0.5 ? -x : x, steps = rint(y), z = y - steps,
         product = steps < 1   ? fabs(z * (1 + z))
                   : steps < 2 ? y
                               : 1;
  TC_UNROLL for (int k = 2; k < TC_FAR; k++) product *= k < steps ? z + k : 1;
  double logarithm = tc_logarithm(y < TC_FAR ? product : y), r = 1 / y;
  double small = z * tc_lgamma_near_two(z) + (steps < 2 ? -logarithm : logarithm);
  double large = (y - 0.5) * (logarithm - 1) + (0.4189385332046727 + r * tc_lgamma_series(r * r));
  double direct = y < TC_FAR ? small : large;
  double reflected = -tc_logarithm(fabs(y * tc_sine_over_pi(z))) - direct;
  return y > 0x1p1023 ? y * y : x >= -0.5 ? direct : z == 0 ? 1 / z : reflected;
}

/* The sum of 1 / (y + k)^power for k below TC_FAR, as one fraction. */
TC_INLINE double tc_reciprocals(double y, int power) {
  double above = 0, below = 1;
  TC_UNROLL for (int k = 0; k < TC_FAR; k++) {
    double term = power == 1 ? y + k : (y + k) * (y + k);
    above = above * term + below;
    below *= term;
  }
  return above / below;
}

TC_INLINE double tc_digamma(double x) {
  double y = x < 0 ? 1 - x : x, far = y < TC_FAR ? y + TC_FAR : y, r = 1 / far, z = x - rint(x);
  double direct =
      tc_logarithm(far) - r * (0.5 + r * tc_digamma_series(r * r)) - (y < TC_FAR ? tc_reciprocals(y, 1) : 0);
  double cotangent = tc_sine_over_pi(0.5 - fabs(z)) / tc_sine_over_pi(z);
  return x == 0 ? -1 / x : x > 0 ? direct : z == 0 ? z / z : direct - TC_PI * cotangent;
}

TC_INLINE double tc_trigamma(double x) {
  double y = x < 0 ? 1 - x : x, r = 1 / (y < TC_FAR ? y + TC_FAR : y), sine = tc_sine_over_pi(x - rint(x));
  double direct = r * (1 + r * (0.5 + r * tc_trigamma_series(r * r))) + (y < TC_FAR ? tc_reciprocals(y, 2) : 0);
  return x < 0 ? 1 / (sine * sine) - direct : direct;
}

/* A GPU's own function is much the faster in float32. */
#ifdef __CUDACC_RTC__
#define TC_LGAMMA(x) lgamma(x)
#else
#define TC_LGAMMA(x) tc_lgamma(x)
#endif

#endif
