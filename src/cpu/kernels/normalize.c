/* Normalization by channel. One pass sums, in float64, the distances from a pivot and their products; another writes
   (x - center) * slope + shift. Vectors run along one channel, or across the channels, 4 rows at a time. */
#include "cpu/kernels/isa.h"

enum { ROWS_AT_ONCE = 4 };

static int64_t row_start(const tc_norm_job *job, tc_norm_rows rows, int64_t row) {
  return rows.first + row * job->channels * job->inner;
}

#define SUMS(T)                                                                                                        \
  TC_INLINE void add_run_##T(int64_t n, const T *x, const T *g, bool has_g, double pivot, tc_norm_sums *sums) {        \
    double plain = 0, product = 0;                                                                                     \
    _Pragma("omp simd reduction(+ : plain, product)") for (int64_t i = 0; i < n; i++) {                                \
      double d = x[i] - pivot, u = has_g ? g[i] : d;                                                                   \
      plain += u;                                                                                                      \
      product += u * d;                                                                                                \
    }                                                                                                                  \
    sums->plain += plain;                                                                                              \
    sums->product += product;                                                                                          \
  }                                                                                                                    \
                                                                                                                       \
  static tc_norm_sums sum_along_##T(const tc_norm_job *job, tc_norm_rows rows, double pivot) {                         \
    tc_norm_sums sums = {0, 0};                                                                                        \
    for (int64_t row = 0; row < rows.count; row++) {                                                                   \
      int64_t at = row_start(job, rows, row);                                                                          \
      if (job->g)                                                                                                      \
        add_run_##T(rows.length, (const T *)job->x + at, (const T *)job->g + at, true, pivot, &sums);                  \
      else                                                                                                             \
        add_run_##T(rows.length, (const T *)job->x + at, NULL, false, pivot, &sums);                                   \
    }                                                                                                                  \
    return sums;                                                                                                       \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE void add_rows_##T(const tc_norm_job *job, int64_t at, int64_t n, int count, bool has_g,                    \
                              const double *pivots, double *sums) {                                                    \
    const T *x = (const T *)job->x + at, *g = has_g ? (const T *)job->g + at : NULL;                                   \
    FOR_EACH(i, n) {                                                                                                   \
      double plain = sums[i], product = sums[n + i];                                                                   \
      UNROLLED for (int row = 0; row < count; row++) {                                                                 \
        double d = x[row * n + i] - pivots[i], u = has_g ? g[row * n + i] : d;                                         \
        plain += u;                                                                                                    \
        product += u * d;                                                                                              \
      }                                                                                                                \
      sums[i] = plain;                                                                                                 \
      sums[n + i] = product;                                                                                           \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE void add_all_rows_##T(const tc_norm_job *job, tc_norm_rows rows, bool has_g, const double *pivots,         \
                                  double *sums) {                                                                      \
    int64_t row = 0;                                                                                                   \
    for (; row + ROWS_AT_ONCE <= rows.count; row += ROWS_AT_ONCE)                                                      \
      add_rows_##T(job, row_start(job, rows, row), rows.length, ROWS_AT_ONCE, has_g, pivots, sums);                    \
    for (; row < rows.count; row++) add_rows_##T(job, row_start(job, rows, row), rows.length, 1, has_g, pivots, sums); \
  }                                                                                                                    \
                                                                                                                       \
  static void sum_across_##T(const tc_norm_job *job, tc_norm_rows rows, const double *pivots, double *sums) {          \
    memset(sums, 0, 2 * (size_t)rows.length * sizeof *sums);                                                           \
    if (job->g)                                                                                                        \
      add_all_rows_##T(job, rows, true, pivots, sums);                                                                 \
    else                                                                                                               \
      add_all_rows_##T(job, rows, false, pivots, sums);                                                                \
  }

/* With a `step` of 0, all columns share their terms. */
#define WRITES(T)                                                                                                      \
  TC_INLINE void write_##T(const tc_norm_job *job, tc_norm_rows rows, const T *restrict terms, int64_t step) {         \
    int64_t n = rows.length, apart = step ? n : 1;                                                                     \
    const T *center = terms + TC_CENTER * apart, *slope = terms + TC_SLOPE * apart;                                    \
    const T *shift = terms + TC_SHIFT * apart, *gain = terms + TC_GAIN * apart;                                        \
    for (int64_t row = 0; row < rows.count; row++) {                                                                   \
      int64_t at = row_start(job, rows, row);                                                                          \
      const T *x = (const T *)tc_norm_source(job) + at, *g = (const T *)tc_norm_addend(job);                           \
      T *out = (T *)job->out + at;                                                                                     \
      if (g) {                                                                                                         \
        FOR_EACH_RESULT(i, n, out)                                                                                     \
          out[i] = ((x[i] - center[i * step]) * slope[i * step] + shift[i * step] + g[at + i]) * gain[i * step];       \
      } else {                                                                                                         \
        FOR_EACH_RESULT(i, n, out) out[i] = (x[i] - center[i * step]) * slope[i * step] + shift[i * step];             \
      }                                                                                                                \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  static void write_along_##T(const tc_norm_job *job, tc_norm_rows rows, const double *term) {                         \
    write_##T(job, rows, (T[TC_NORM_TERMS]){(T)term[0], (T)term[1], (T)term[2], (T)term[3]}, 0);                       \
  }                                                                                                                    \
                                                                                                                       \
  static void write_across_##T(const tc_norm_job *job, tc_norm_rows rows, const void *terms) {                         \
    write_##T(job, rows, terms, 1);                                                                                    \
  }

#define ENTRIES(layers, T)                                                                                             \
  (layers).sum_along = sum_along_##T, (layers).write_along = write_along_##T;                                          \
  (layers).sum_across = sum_across_##T, (layers).write_across = write_across_##T

SUMS(float)
SUMS(double)
WRITES(float)
WRITES(double)

void INSTALL(normalize)(tc_kernels *k) {
  ENTRIES(k->layers[false], float);
  ENTRIES(k->layers[true], double);
}
