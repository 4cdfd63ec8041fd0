/* Draws that may take several attempts, as elementwise functions of a parameter and a uniform draw from 0 up to 1.
   That draw's 53 bits are the seed of the element's own attempts, so a generator moves on by a fixed amount. */
#ifndef TC_PORTABLE_REJECTION_H
#define TC_PORTABLE_REJECTION_H

#include "portable/generate.h"
#include "portable/series.h"

/* More than three attempts in four succeed, so this is only a bound. */
enum { TC_MOST_ATTEMPTS = 100 };

TC_INLINE tc_words tc_attempt(double uniform, int number) {
  return tc_philox((uint64_t)(int64_t)(uniform * 0x1p53), (uint64_t)number);
}

/* Above 0 and below 1. */
TC_INLINE double tc_open_unit(uint32_t word) { return (word + 0.5) * 0x1p-32; }

/* The logarithm of a draw from the gamma distribution of shape a (Marsaglia and Tsang, 2000). A shape below 1 is drawn
   as a + 1, times a uniform draw to the power 1 / a, which may be far below the smallest float. */
TC_OUTLINE double tc_log_gamma_draw(double a, double uniform) {
  if (!(a > 0 && a < TC_INFINITY)) return log(a);
  double d = (a < 1 ? a + 1 : a) - 1.0 / 3, c = 1 / sqrt(9 * d);
  TC_ROLLED for (int i = 0; i < TC_MOST_ATTEMPTS; i++) {
    tc_words w = tc_attempt(uniform, i);
    double z = sqrt(-2 * log(tc_open_unit(w.w0))) * TC_PI * tc_sine_over_pi(tc_open_unit(w.w1) - 0.5);
    double root = 1 + c * z, cube = root * root * root, u = tc_open_unit(w.w2);
    if (root > 0 && (u < 1 - 0.0331 * (z * z) * (z * z) || log(u) < 0.5 * z * z - d * tc_log_excess(1, cube)))
      return log(d * cube) + (a < 1 ? log(tc_open_unit(w.w3)) / a : 0);
  }
  return TC_NAN;
}

/* By adding up the probabilities for a small rate, and by Hormann's transformed rejection (1993) for a large one. */
TC_OUTLINE double tc_poisson_draw(double rate, double uniform) {
  if (!(rate >= 0 && rate < TC_INFINITY)) return rate > 0 ? rate : TC_NAN;
  if (rate < 10) {
    double k = 0, chance = exp(-rate), rest = uniform - chance;
    for (; rest >= 0 && chance > 0x1p-60; rest -= chance) chance *= rate / ++k;
    return k;
  }
  double b = 0.931 + 2.53 * sqrt(rate), a = 0.02483 * b - 0.059;
  TC_ROLLED for (int i = 0; i < TC_MOST_ATTEMPTS; i++) {
    tc_words w = tc_attempt(uniform, i);
    double u = tc_unit64(tc_join(w.w0, w.w1)) - 0.5, v = tc_open_unit(w.w2), edge = 0.5 - fabs(u);
    double k = floor((2 * a / edge + b) * u + rate + 0.43);
    if (edge >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return k;
    if (k < 0 || (edge < 0.013 && v > edge)) continue;
    double height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b);
    if (log(height * rate) <= tc_log_gamma_weight(k + 1, rate)) return k;
  }
  return TC_NAN;
}

#endif
