/* Distances of order 0 and 1, and a gradient; see tc_manhattan_job. Vectors run across the results of a row. A tile of
   b, DEPTH by COLUMNS, serves several rows while it is in the cache, and its sums then join totals in float64. */
#include "cpu/kernels/isa.h"

#include <math.h>

enum { DEPTH = 32, COLUMNS = 256 };

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type. */
#define MANHATTAN(T, magnitude)                                                                                        \
  TC_INLINE T term_##T(int term, T a, T b, const T *x, int64_t j) {                                                    \
    if (term == TC_MISMATCHES) return a - b != 0 ? 1 : 0;                                                              \
    if (term == TC_MAGNITUDES) return magnitude(a - b);                                                                \
    T rise = x[j] > b ? a : 0, fall = x[j] < b ? a : 0;                                                                \
    return rise - fall;                                                                                                \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE void add_tile_##T(int term, double *totals, const T *a, const T *b, const T *x, int64_t depth,             \
                              int64_t width, int64_t n) {                                                              \
    _Alignas(64) T sums[COLUMNS];                                                                                      \
    FOR_EACH(j, width) sums[j] = 0;                                                                                    \
    for (; depth >= 4; depth -= 4, a += 4, b += 4 * n) {                                                               \
      T p = a[0], q = a[1], r = a[2], s = a[3];                                                                        \
      FOR_EACH(j, width) {                                                                                             \
        sums[j] += (term_##T(term, p, b[j], x, j) + term_##T(term, q, b[n + j], x, j)) +                               \
                   (term_##T(term, r, b[2 * n + j], x, j) + term_##T(term, s, b[3 * n + j], x, j));                    \
      }                                                                                                                \
    }                                                                                                                  \
    for (; depth > 0; depth--, b += n) {                                                                               \
      T p = *a++;                                                                                                      \
      FOR_EACH(j, width) sums[j] += term_##T(term, p, b[j], x, j);                                                     \
    }                                                                                                                  \
    FOR_EACH(j, width) totals[j] += sums[j];                                                                           \
  }                                                                                                                    \
                                                                                                                       \
  static void manhattan_##T(const tc_manhattan_job *job, int64_t row, int64_t count) {                                 \
    int64_t n = job->n, k = job->k;                                                                                    \
    for (int64_t column = 0; column < n; column += COLUMNS) {                                                          \
      int64_t width = tc_int_min(COLUMNS, n - column), corner = row * n + column;                                      \
      _Alignas(64) double totals[TC_MANHATTAN_ROWS][COLUMNS];                                                          \
      for (int64_t i = 0; i < count; i++) memset(totals[i], 0, (size_t)width * sizeof(double));                        \
      for (int64_t d = 0; d < k; d += DEPTH) {                                                                         \
        const T *a = (const T *)job->a + row * k + d, *b = (const T *)job->b + (row / job->m * k + d) * n + column;    \
        for (int64_t i = 0, depth = tc_int_min(DEPTH, k - d); i < count; i++, a += k)                                  \
          if (job->term == TC_MISMATCHES)                                                                              \
            add_tile_##T(TC_MISMATCHES, totals[i], a, b, NULL, depth, width, n);                                       \
          else if (job->term == TC_MAGNITUDES)                                                                         \
            add_tile_##T(TC_MAGNITUDES, totals[i], a, b, NULL, depth, width, n);                                       \
          else                                                                                                         \
            add_tile_##T(TC_WEIGHED_SIGNS, totals[i], a, b, (const T *)job->x + corner + i * n, depth, width, n);      \
      }                                                                                                                \
      for (int64_t i = 0; i < count; i++)                                                                              \
        FOR_EACH(j, width) ((T *)job->out)[corner + i * n + j] = (T)totals[i][j];                                      \
    }                                                                                                                  \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

MANHATTAN(float, fabsf)
MANHATTAN(double, fabs)

void INSTALL(manhattan)(tc_kernels *k) {
  k->manhattan[TC_FLOAT32] = manhattan_float;
  k->manhattan[TC_FLOAT64] = manhattan_double;
}
