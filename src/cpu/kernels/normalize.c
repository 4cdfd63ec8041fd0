/* Normalization by channel. One pass sums, in float64, the distances from a pivot and their products; another writes
   (x - center) * slope + shift. Vectors run along one channel, or across the channels, 4 rows at a time. */
#include "cpu/kernels/norm_sums.h"

enum { ROWS_AT_ONCE = 4 };

static int64_t row_start(const tc_norm_job *job, tc_norm_rows rows, int64_t row) {
  return rows.first + row * job->channels * job->inner;
}

TC_INLINE tc_norm_sums sum_along(tc_dtype dtype, const tc_norm_job *job, tc_norm_rows rows, double pivot) {
  tc_norm_sums sums = {0, 0};
  for (int64_t row = 0; row < rows.count; row++) {
    int64_t at = row_start(job, rows, row);
    tc_norm_sums run = job->g ? sum_run(dtype, job, at, rows.length, BY_G, pivot)
                              : sum_run(dtype, job, at, rows.length, BY_ITSELF, pivot);
    sums.plain += run.plain;
    sums.product += run.product;
  }
  return sums;
}

TC_INLINE void add_rows(tc_dtype dtype, const tc_norm_job *job, int64_t at, int64_t n, int count, bool has_g,
                        const double *pivots, double *sums) {
  const char *x = job->x, *g = job->g;
  int64_t i = 0;
  for (; i + LANES32 <= n; i += LANES32) {
    widened pivot = load_widened(TC_FLOAT64, pivots, i);
    widened plain = load_widened(TC_FLOAT64, sums, i), product = load_widened(TC_FLOAT64, sums, n + i);
    UNROLLED for (int row = 0; row < count; row++) {
      int64_t own = at + row * n + i;
      fetch(x, (own + count * n) * size_of(dtype), 1);
      if (has_g) fetch(g, (own + count * n) * size_of(dtype), 1);
      widened wide = load_widened(dtype, x, own), incoming = has_g ? load_widened(dtype, g, own) : wide;
      UNROLLED for (int k = 0; k < 2; k++) {
        doubles d = wide.half[k] - pivot.half[k], u = has_g ? incoming.half[k] : d;
        plain.half[k] += u;
        product.half[k] += u * d;
      }
    }
    UNROLLED for (int k = 0; k < 2; k++) {
      store_doubles(TC_FLOAT64, sums, i + k * LANES64, plain.half[k]);
      store_doubles(TC_FLOAT64, sums, n + i + k * LANES64, product.half[k]);
    }
  }
  for (; i < n; i++)
    for (int64_t own = at + i; own < at + count * n; own += n) {
      double d = load_double(dtype, x, own) - pivots[i], u = has_g ? load_double(dtype, g, own) : d;
      sums[i] += u;
      sums[n + i] += u * d;
    }
}

TC_INLINE void add_all_rows(tc_dtype dtype, const tc_norm_job *job, tc_norm_rows rows, bool has_g, const double *pivots,
                            double *sums) {
  int64_t row = 0;
  for (; row + ROWS_AT_ONCE <= rows.count; row += ROWS_AT_ONCE)
    add_rows(dtype, job, row_start(job, rows, row), rows.length, ROWS_AT_ONCE, has_g, pivots, sums);
  for (; row < rows.count; row++) add_rows(dtype, job, row_start(job, rows, row), rows.length, 1, has_g, pivots, sums);
}

TC_INLINE void sum_across(tc_dtype dtype, const tc_norm_job *job, tc_norm_rows rows, const double *pivots,
                          double *sums) {
  memset(sums, 0, 2 * (size_t)rows.length * sizeof *sums);
  if (job->g)
    add_all_rows(dtype, job, rows, true, pivots, sums);
  else
    add_all_rows(dtype, job, rows, false, pivots, sums);
}

/* Elements that share their terms need not keep their order in registers, so the two bfloat16 of a word are parted and
   joined with no shuffle. Gives how many of the n it has written. */
TC_INLINE int64_t write_bfloat16_pairs(const uint16_t *x, uint16_t *out, int64_t n, const double *term) {
  float center = (float)term[TC_CENTER], slope = (float)term[TC_SLOPE], shift = (float)term[TC_SHIFT];
  int64_t i = 0;
  for (; i + 2 * LANES32 <= n; i += 2 * LANES32) {
    fetch(out + i, WRITE_AHEAD, 1);
    vector_uint32_t words = *(const vector_uint32_t *)(x + i);
    vector_uint32_t low = round_for_bfloat16(((floats)(words << 16) - center) * slope + shift);
    vector_uint32_t high = round_for_bfloat16(((floats)(words & 0xffff0000) - center) * slope + shift);
    *(vector_uint32_t *)(out + i) = low >> 16 | (high & 0xffff0000);
  }
  return i;
}

#define TERM(U, which) (by_column ? load_##U(computed_in(dtype), terms, (which)*n + i) : shared[which] - (U){0})
#define LINEAR(U) ((load_##U(dtype, x, at + i) - TERM(U, TC_CENTER)) * TERM(U, TC_SLOPE) + TERM(U, TC_SHIFT))
#define WRITE(U) store_##U(dtype, out, at + i, LINEAR(U))
#define WRITE_WITH_G(U)                                                                                                \
  store_##U(dtype, out, at + i, (LINEAR(U) + load_##U(dtype, g, at + i) * factor) * TERM(U, TC_GAIN))

#define KERNELS(T)                                                                                                     \
  /* The terms are T, for each column; or float64, for all. */                                                         \
  TC_INLINE void write_##T(tc_dtype dtype, const tc_norm_job *job, tc_norm_rows rows, const void *terms,               \
                           bool by_column, T factor) {                                                                 \
    const char *x = tc_norm_source(job), *g = tc_norm_addend(job);                                                     \
    char *out = job->out;                                                                                              \
    T shared[TC_NORM_TERMS];                                                                                           \
    UNROLLED for (int k = 0; k < TC_NORM_TERMS; k++) shared[k] = by_column ? 0 : (T)((const double *)terms)[k];        \
    for (int64_t row = 0; row < rows.count; row++) {                                                                   \
      int64_t at = row_start(job, rows, row), n = rows.length;                                                         \
      if (dtype == TC_BFLOAT16 && !by_column && !g) {                                                                  \
        int64_t done = write_bfloat16_pairs((const uint16_t *)x + at, (uint16_t *)out + at, n, terms);                 \
        at += done, n -= done;                                                                                         \
      }                                                                                                                \
      const char *later = out + at * size_of(dtype) + WRITE_AHEAD;                                                     \
      if (g)                                                                                                           \
        EACH_STEP(T, n, later, WRITE_WITH_G);                                                                          \
      else                                                                                                             \
        EACH_STEP(T, n, later, WRITE);                                                                                 \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  static tc_norm_sums sum_along_##T(const tc_norm_job *job, tc_norm_rows rows, double pivot) {                         \
    return WITH_DTYPE_##T(sum_along, job, rows, pivot);                                                                \
  }                                                                                                                    \
                                                                                                                       \
  static void sum_across_##T(const tc_norm_job *job, tc_norm_rows rows, const double *pivots, double *sums) {          \
    WITH_DTYPE_##T(sum_across, job, rows, pivots, sums);                                                               \
  }                                                                                                                    \
                                                                                                                       \
  static void write_along_##T(const tc_norm_job *job, tc_norm_rows rows, const double *term, double factor) {          \
    WITH_DTYPE_##T(write_##T, job, rows, term, false, (T)factor);                                                      \
  }                                                                                                                    \
                                                                                                                       \
  static void write_across_##T(const tc_norm_job *job, tc_norm_rows rows, const void *terms) {                         \
    WITH_DTYPE_##T(write_##T, job, rows, terms, true, 1);                                                              \
  }

#define ENTRIES(layers, T)                                                                                             \
  (layers).sum_along = sum_along_##T, (layers).write_along = write_along_##T;                                          \
  (layers).sum_across = sum_across_##T, (layers).write_across = write_across_##T

KERNELS(float)
KERNELS(double)

void INSTALL(normalize)(tc_kernels *k) {
  ENTRIES(k->layers[false], float);
  ENTRIES(k->layers[true], double);
}
