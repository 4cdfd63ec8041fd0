/* Layer and RMS normalization, with a weight and a bias for each column. Up to 8 rows are summed in float64, and
   then written while they are still in the cache. */
#include "cpu/kernels/isa.h"

enum { CHAINS = 2, STEP = CHAINS * LANES64 };

TC_INLINE double total(doubles v) {
  double sum = v[0];
  UNROLLED for (int i = 1; i < LANES64; i++) sum += v[i];
  return sum;
}

#define KERNELS(T)                                                                                                     \
  TC_INLINE doubles widened_##T(const T *from) {                                                                       \
    doubles v;                                                                                                         \
    UNROLLED for (int i = 0; i < LANES64; i++) v[i] = from[i];                                                         \
    return v;                                                                                                          \
  }                                                                                                                    \
                                                                                                                       \
  /* With g, the sums are of g times the weight. */                                                                    \
  TC_INLINE tc_norm_sums sum_row_##T(int64_t n, const T *x, const T *g, bool has_g, const T *weight, double pivot) {   \
    doubles plain[CHAINS] = {0}, product[CHAINS] = {0};                                                                \
    int64_t i = 0;                                                                                                     \
    for (; i + STEP <= n; i += STEP) UNROLLED for (int k = 0; k < CHAINS; k++) {                                       \
        int64_t at = i + k * LANES64;                                                                                  \
        doubles d = widened_##T(x + at) - pivot, u = has_g ? widened_##T(g + at) * widened_##T(weight + at) : d;       \
        plain[k] += u;                                                                                                 \
        product[k] += u * d;                                                                                           \
      }                                                                                                                \
    tc_norm_sums sums = {total(plain[0] + plain[1]), total(product[0] + product[1])};                                  \
    for (; i < n; i++) {                                                                                               \
      double d = x[i] - pivot, u = has_g ? (double)g[i] * weight[i] : d;                                               \
      sums.plain += u;                                                                                                 \
      sums.product += u * d;                                                                                           \
    }                                                                                                                  \
    return sums;                                                                                                       \
  }                                                                                                                    \
                                                                                                                       \
  /* Each row's terms wait on a square root and divisions, so those of several are worked out before any is used. */   \
  TC_INLINE void find_terms_##T(const tc_norm_job *job, int64_t first, int64_t count, bool has_g,                      \
                                double(*term)[TC_NORM_TERMS]) {                                                        \
    tc_norm_job bare = *job;                                                                                           \
    tc_norm_sums sums[TC_ROWS_NORMALIZED];                                                                             \
    bare.weight = bare.bias = bare.weight_gradient = bare.bias_gradient = NULL;                                        \
    bare.doubles = sizeof(T) == sizeof(double);                                                                        \
    bare.measures = true;                                                                                              \
    bare.outer = 1;                                                                                                    \
    for (int64_t i = 0, at = first * bare.inner; i < count; i++, at += bare.inner)                                     \
      sums[i] = sum_row_##T(bare.inner, (const T *)bare.x + at, has_g ? (const T *)bare.g + at : NULL, has_g,          \
                            (const T *)job->weight, tc_norm_pivot(&bare, first + i));                                  \
    for (int64_t i = 0; i < count; i++) tc_norm_finish(&bare, first + i, sums[i], term[i]);                            \
  }                                                                                                                    \
                                                                                                                       \
  static void normalize_rows_##T(const tc_norm_job *job, int64_t first, int64_t count) {                               \
    double term[TC_ROWS_NORMALIZED][TC_NORM_TERMS];                                                                    \
    const T *weight = (const T *)job->weight, *bias = (const T *)job->bias;                                            \
    int64_t n = job->inner;                                                                                            \
    find_terms_##T(job, first, count, false, term);                                                                    \
    for (int64_t row = 0; row < count; row++) {                                                                        \
      const T *x = (const T *)job->x + (first + row) * n;                                                              \
      T *out = (T *)job->out + (first + row) * n;                                                                      \
      T center = (T)term[row][TC_CENTER], slope = (T)term[row][TC_SLOPE], shift = (T)term[row][TC_SHIFT];              \
      FOR_EACH(i, n) out[i] = ((x[i] - center) * slope + shift) * weight[i] + bias[i];                                 \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  static void differentiate_rows_##T(const tc_norm_job *job, int64_t first, int64_t count, void *sums) {               \
    double term[TC_ROWS_NORMALIZED][TC_NORM_TERMS];                                                                    \
    const T *weight = (const T *)job->weight;                                                                          \
    int64_t n = job->inner;                                                                                            \
    T *of_weight = sums, *of_bias = of_weight + n;                                                                     \
    find_terms_##T(job, first, count, true, term);                                                                     \
    for (int64_t row = 0; row < count; row++) {                                                                        \
      const T *x = (const T *)job->x + (first + row) * n, *g = (const T *)job->g + (first + row) * n;                  \
      T *out = (T *)job->out + (first + row) * n;                                                                      \
      T center = (T)term[row][TC_CENTER], slope = (T)term[row][TC_SLOPE], shift = (T)term[row][TC_SHIFT];              \
      T gain = (T)term[row][TC_GAIN], rest = (T)(term[row][TC_CENTER] - job->statistics[first + row]);                 \
      FOR_EACH(i, n) {                                                                                                 \
        T d = x[i] - center, incoming = g[i];                                                                          \
        out[i] = (d * slope + shift + incoming * weight[i]) * gain;                                                    \
        of_weight[i] += (d + rest) * gain * incoming;                                                                  \
        of_bias[i] += incoming;                                                                                        \
      }                                                                                                                \
    }                                                                                                                  \
  }

KERNELS(float)
KERNELS(double)

void INSTALL(normalize_rows)(tc_kernels *k) {
  k->layers[false].normalize_rows = normalize_rows_float;
  k->layers[false].differentiate_rows = differentiate_rows_float;
  k->layers[true].normalize_rows = normalize_rows_double;
  k->layers[true].differentiate_rows = differentiate_rows_double;
}
