/* Layer and RMS normalization, with a weight and a bias for each column. Up to 8 rows are summed in float64, and
   then written while they are still in the cache. Each pass fetches what the next will need. */
#include "cpu/kernels/norm_sums.h"

/* Each row's terms wait on a square root and divisions, so those of several are worked out before any is used. */
TC_INLINE void find_terms(tc_dtype dtype, const tc_norm_job *job, int64_t first, int64_t count, norm_factor by,
                          double (*term)[TC_NORM_TERMS]) {
  tc_norm_job bare = *job;
  tc_norm_sums sums[TC_ROWS_NORMALIZED];
  bare.weight = bare.bias = bare.weight_gradient = bare.bias_gradient = NULL;
  bare.doubles = dtype == TC_FLOAT64;
  bare.float16s = dtype == TC_FLOAT16;
  bare.bfloat16s = dtype == TC_BFLOAT16;
  bare.measures = true;
  bare.outer = 1;
  for (int64_t i = 0; i < count; i++)
    sums[i] = sum_run(dtype, job, (first + i) * bare.inner, bare.inner, by, tc_norm_pivot(&bare, first + i));
  for (int64_t i = 0; i < count; i++) tc_norm_finish(&bare, first + i, sums[i], term[i]);
}

#define COLUMN(U, array) load_##U(computed_in(dtype), array, i)
#define NORMALIZE(U)                                                                                                   \
  store_##U(dtype, out, at + i,                                                                                        \
            ((load_##U(dtype, x, at + i) - center) * slope + shift) * COLUMN(U, weight) + COLUMN(U, bias))
#define DIFFERENTIATE(U)                                                                                               \
  do {                                                                                                                 \
    U d = load_##U(dtype, x, at + i) - center, incoming = load_##U(dtype, g, at + i);                                  \
    store_##U(dtype, out, at + i, (d * slope + shift + incoming * COLUMN(U, weight)) * gain);                          \
    store_##U(computed_in(dtype), of_weight, i, COLUMN(U, of_weight) + (d + rest) * gain * incoming);                  \
    store_##U(computed_in(dtype), of_bias, i, COLUMN(U, of_bias) + incoming);                                          \
  } while (0)

#define KERNELS(T)                                                                                                     \
  TC_INLINE void normalize_##T(tc_dtype dtype, const tc_norm_job *job, int64_t first, int64_t count) {                 \
    double term[TC_ROWS_NORMALIZED][TC_NORM_TERMS];                                                                    \
    const char *x = job->x, *weight = job->weight, *bias = job->bias;                                                  \
    char *out = job->out;                                                                                              \
    find_terms(dtype, job, first, count, BY_ITSELF, term);                                                             \
    for (int64_t row = 0, n = job->inner, at = first * n; row < count; row++, at += n) {                               \
      T center = (T)term[row][TC_CENTER], slope = (T)term[row][TC_SLOPE], shift = (T)term[row][TC_SHIFT];              \
      EACH_STEP(T, n, x + (at + count * n) * size_of(dtype), NORMALIZE);                                               \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE void differentiate_##T(tc_dtype dtype, const tc_norm_job *job, int64_t first, int64_t count, void *sums) { \
    double term[TC_ROWS_NORMALIZED][TC_NORM_TERMS];                                                                    \
    const char *x = job->x, *g = job->g, *weight = job->weight;                                                        \
    char *out = job->out;                                                                                              \
    T *of_weight = sums, *of_bias = of_weight + job->inner;                                                            \
    find_terms(dtype, job, first, count, BY_WEIGHED_G, term);                                                          \
    for (int64_t row = 0, n = job->inner, at = first * n; row < count; row++, at += n) {                               \
      T center = (T)term[row][TC_CENTER], slope = (T)term[row][TC_SLOPE], shift = (T)term[row][TC_SHIFT];              \
      T gain = (T)term[row][TC_GAIN], rest = (T)(term[row][TC_CENTER] - job->statistics[first + row]);                 \
      EACH_STEP(T, n, x + (at + count * n) * size_of(dtype), DIFFERENTIATE);                                           \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  static void normalize_rows_##T(const tc_norm_job *job, int64_t first, int64_t count) {                               \
    WITH_DTYPE_##T(normalize_##T, job, first, count);                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  static void differentiate_rows_##T(const tc_norm_job *job, int64_t first, int64_t count, void *sums) {               \
    WITH_DTYPE_##T(differentiate_##T, job, first, count, sums);                                                        \
  }

KERNELS(float)
KERNELS(double)

void INSTALL(normalize_rows)(tc_kernels *k) {
  k->layers[false].normalize_rows = normalize_rows_float;
  k->layers[false].differentiate_rows = differentiate_rows_float;
  k->layers[true].normalize_rows = normalize_rows_double;
  k->layers[true].differentiate_rows = differentiate_rows_double;
}
