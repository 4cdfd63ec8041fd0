/* The special functions that are sums of many terms: zeta, polygamma and the incomplete gamma functions. */
#ifndef TC_PORTABLE_SERIES_H
#define TC_PORTABLE_SERIES_H

#include "portable/special.h"

/* The terms of zeta from the base `far` on, by the formula of Euler and Maclaurin, given far^(1 - s). The factors are
   the ratios of neighbouring B(2k) / (2k)!, where B are the Bernoulli numbers. */
TC_INLINE double tc_zeta_tail(double s, double far, double power) {
  const double ratio[] = {-1.0 / 60, -1.0 / 42, -1.0 / 40, -5.0 / 198, -691.0 / 27300, -35.0 / 1382, -3617.0 / 142800};
  double series = 1, r = 1 / far;
  TC_UNROLL for (int k = 7; k > 0; k--) series =
      1 + series * (ratio[k - 1] * ((s + 2 * k - 1) * r) * ((s + 2 * k) * r));
  return power == 0 ? 0 : power * (1 / (s - 1) + (0.5 + s / (12 * far) * series) / far);
}

TC_OUTLINE double tc_positive_zeta(double s, double q) {
  double sum = 0, power = 0;
  TC_ROLLED for (int k = 0; k <= TC_FAR; k++) {
    sum += power;
    power = pow(q + k, (k == TC_FAR) - s);
  }
  return sum + tc_zeta_tail(s, q + TC_FAR, power);
}

/* Hurwitz's zeta function, the sum of (q + k)^-s. Its terms with a negative base are a difference of two such sums. */
TC_INLINE double tc_zeta(double s, double q) {
  if (s == 1 || (s > 1 && q <= 0 && q == floor(q))) return TC_INFINITY;
  if (!(s > 1) || (q < 0 && s != floor(s))) return TC_NAN;
  double sum = 0;
  TC_ROLLED for (int part = 0; part < (q < 0 ? 3 : 1); part++) {
    double zeta = tc_positive_zeta(s, !(q < 0) ? q : part == 0 ? q - floor(q) : part == 1 ? ceil(q) - q : 1 - q);
    sum += part == 0 ? zeta : tc_alternating(s) * (part == 1 ? zeta : -zeta);
  }
  return sum;
}

/* The nth derivative of digamma at x, for a whole n from 1, given zeta(n + 1, x). */
TC_INLINE double tc_polygamma_of_zeta(double zeta, double n) {
  double result = -tc_alternating(n) * zeta;
  TC_ROLLED for (int k = 2; k <= n && k < 400; k++) result *= k;
  return result;
}
TC_INLINE double tc_polygamma(double x, double n) { return tc_polygamma_of_zeta(tc_zeta(n + 1, x), n); }

/* m - log(1 + m), where 1 + m = x / a, given that logarithm. Near 0 the two would cancel. */
TC_INLINE double tc_excess_over(double a, double x, double logarithm) {
  double m = (x - a) / a, s = m / (2 + m), near = s * (m - 2 * s * s * tc_atanh_tail(s * s));
  return s * s < 0.0295 ? near : m - logarithm;
}
TC_INLINE double tc_log_excess(double a, double x) { return tc_excess_over(a, x, log(x / a)); }

/* log(x^a e^-x / gamma(a)). For a large a, Stirling's series takes out the parts that would cancel. */
TC_INLINE double tc_stirling_weight(double a, double log_of_a_over_two_pi, double excess) {
  return 0.5 * log_of_a_over_two_pi - tc_lgamma_series(1 / (a * a)) / a - a * excess;
}
TC_OUTLINE double tc_log_gamma_weight(double a, double x) {
  if (a < TC_FAR) return a * log(x) - x - TC_LGAMMA(a);
  return tc_stirling_weight(a, log(a / (2 * TC_PI)), tc_log_excess(a, x));
}

/* An incomplete gamma function over that weight, and its derivative by a. */
typedef struct tc_gamma_sum {
  double value, slope;
} tc_gamma_sum;

enum { TC_MOST_TERMS = 2000, TC_SHARP_SHAPE = 10000 };
#define TC_GAMMA_TOLERANCE(precise) ((precise) ? 0x1p-51 : 0x1p-26)

/* For x below a + 1, a times the lower function: the sum of x^n / ((a + 1) ... (a + n)). */
TC_INLINE tc_gamma_sum tc_lower_gamma_sum(double a, double x, double tolerance) {
  tc_gamma_sum sum = {1, 0};
  double term = 1, harmonic = 0;
  TC_ROLLED for (int n = 1; n < TC_MOST_TERMS && term > tolerance / 32 * sum.value; n++) {
    double r = 1 / (a + n);
    term *= x * r;
    harmonic += r;
    sum.value += term;
    sum.slope -= term * harmonic;
  }
  return sum;
}

/* For any other x, the upper function: Legendre's continued fraction, by Lentz's method. c and d are the ratios of
   successive numerators and denominators, and dc and dd the derivatives of their logarithms. */
TC_INLINE tc_gamma_sum tc_upper_gamma_sum(double a, double x, double tolerance) {
  double b = x - a + 1, c = TC_INFINITY, d = 1 / b, dc = 0, dd = d, value = d, slope = dd;
  TC_ROLLED for (int n = 1; n < TC_MOST_TERMS; n++) {
    double top = n * (a - n), over_c = 1 / c, last_d = d;
    b += 2;
    c = b + top * over_c;
    d = 1 / (b + top * last_d);
    dc = ((n - top * dc) * over_c - 1) / c;
    dd = (1 - (n + top * dd) * last_d) * d;
    value *= c * d;
    slope += dc + dd;
    if (!(fabs(c * d - 1) + fabs(dc + dd) > tolerance)) break;
  }
  tc_gamma_sum sum = {value, value * slope};
  return sum;
}

/* Both sums are slow where a is large and x is near it. */
TC_INLINE bool tc_is_near_peak(double a, double x) { return a > TC_SHARP_SHAPE && tc_log_excess(a, x) < 1.0 / 98; }

/* The first two coefficients of Temme's expansion (1979) for that case, at 7 eta, where eta^2 / 2 is tc_log_excess. */
TC_POLYNOMIAL(tc_temme_first, 2.056913267896006e-14, -3.231781595959893e-13, -2.6537241545512096e-12,
              3.331332379791774e-10, -1.0635755576055037e-08, 1.4691115572568155e-07, 3.3743656192628773e-06,
              -0.00030234315948595575, 0.011904761904761904, -0.3333333333333333)
TC_POLYNOMIAL(tc_temme_second, 4.906365449768123e-16, 3.515541663401141e-17, -2.7964656820539266e-13,
              9.288193577520992e-12, -1.5383513805970626e-10, -2.39113560002327e-11, 8.569817445713541e-08,
              -2.8869572520303666e-06, 5.3989849908217285e-05, -0.0004960317460317463, -0.001851851851851852)

TC_INLINE double tc_gamma_near_peak(double a, double x, bool upper) {
  double excess = tc_log_excess(a, x), eta = copysign(sqrt(2 * excess), x - a), sign = upper ? 1 : -1;
  double series = tc_temme_first(7 * eta) + (tc_temme_second(7 * eta) + (25.0 / 6048 - 139.0 / 51840 * eta) / a) / a;
  return 0.5 * erfc(sign * eta * sqrt(0.5 * a)) + sign * exp(-a * excess) / sqrt(2 * TC_PI * a) * series;
}

/* The upper function for a below 1/2 and a small x, where the lower is too near 1 to be taken from it. */
TC_INLINE double tc_small_upper_gamma(double a, double x) {
  double exponent = a * (log(x) - tc_lgamma_near_two(a)) + log1p(a), term = 1, sum = 0;
  TC_ROLLED for (int n = 1; n < 24; n++) {
    term *= -x / n;
    sum += term / (a + n);
  }
  return -expm1(exponent) - exp(exponent) * a * sum;
}

/* The share of the gamma distribution of shape a that lies below x, or above. */
TC_OUTLINE double tc_incomplete_gamma(double a, double x, bool upper, bool precise) {
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || a == TC_INFINITY))) return TC_NAN;
  if (a == 0 || x == TC_INFINITY) return !upper;
  if (x == 0 || a == TC_INFINITY) return upper;
  if (tc_is_near_peak(a, x)) return tc_gamma_near_peak(a, x, upper);
  bool sums_upper = x - a >= 1;
  if (upper && !sums_upper && a < 0.5) return tc_small_upper_gamma(a, x);
  double tolerance = TC_GAMMA_TOLERANCE(precise);
  double sum = sums_upper ? tc_upper_gamma_sum(a, x, tolerance).value : tc_lower_gamma_sum(a, x, tolerance).value / a;
  double share = exp(tc_log_gamma_weight(a, x)) * sum;
  return upper == sums_upper ? share : 1 - share;
}

/* The derivative by a of log(x), where x moves so that the share below it stays the same: the pathwise gradient of a
   draw (Figurnov et al., 2018). Near a sharp peak it comes from the Cornish-Fisher expansion of the quantile. */
TC_OUTLINE double tc_gamma_quantile_slope(double a, double log_x) {
  double x = exp(log_x), m = (x - a) / a;
  if (tc_is_near_peak(a, x)) return (m == 0 ? 1 : log1p(m) / m) / a + (2 + m) / (12 * a * x);
  bool upper = x - a >= 1;
  tc_gamma_sum sum = upper ? tc_upper_gamma_sum(a, x, 0x1p-51) : tc_lower_gamma_sum(a, x, 0x1p-51);
  return (sum.value * (log_x - tc_digamma(upper ? a : a + 1)) + sum.slope) / (upper ? 1 : -a);
}

#endif
