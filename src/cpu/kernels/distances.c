/* Euclidean distances from dot products, as sqrt(|x|^2 + |y|^2 - 2 x.y), a row at a time; see tc_distance_job. A
   second pass recomputes from the differences those that cancellation or overflow has spoiled. */
#include "cpu/kernels/isa.h"

#include <math.h>

TC_INLINE double squared(double x) { return x * x; }

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type. */
#define DISTANCES(T, root)                                                                                             \
  TC_INLINE double squares_##T(const T *x, const T *y, int64_t k, double scale) {                                      \
    enum { LANES = 16 };                                                                                               \
    double sums[LANES] = {0}, sum = 0;                                                                                 \
    int64_t whole = k - k % LANES;                                                                                     \
    for (int64_t i = 0; i < whole; i += LANES)                                                                         \
      FOR_EACH(j, LANES) sums[j] += squared((x[i + j] - y[i + j]) * scale);                                            \
    for (int j = 0; whole && j < LANES; j++) sum += sums[j];                                                           \
    for (int64_t i = whole; i < k; i++) sum += squared((x[i] - y[i]) * scale);                                         \
    return sum;                                                                                                        \
  }                                                                                                                    \
                                                                                                                       \
  static T exact_##T(const T *x, const T *y, int64_t k) {                                                              \
    double sum = squares_##T(x, y, k, 1), scale = sizeof(T) == sizeof(double) ? TC_SCALE_FOR_SQUARES(sum) : 1;         \
    return (T)(scale == 1 ? sqrt(sum) : sqrt(squares_##T(x, y, k, scale)) / scale);                                    \
  }                                                                                                                    \
                                                                                                                       \
  static void distances_##T(const tc_distance_job *job, int64_t row) {                                                 \
    int64_t n = job->n, k = job->k, first = row / job->m * n;                                                          \
    const T *y_squares = (const T *)job->y_squares + first, x_square = ((const T *)job->x_squares)[row];               \
    T *out = (T *)job->out + row * n;                                                                                  \
    int doubtful = 0;                                                                                                  \
    _Pragma("omp simd reduction(| : doubtful)") for (int64_t j = 0; j < n; j++) {                                      \
      T lengths = x_square + y_squares[j], square = lengths - 2 * out[j];                                              \
      bool trusted = (square > lengths / TC_MAX_CANCELLATION) & (square > TC_MIN_SQUARE_SUM(T)) & (square < INFINITY); \
      out[j] = trusted ? root(square) : -1;                                                                            \
      doubtful |= !trusted;                                                                                            \
    }                                                                                                                  \
    for (int64_t j = 0; doubtful && j < n; j++)                                                                        \
      if (out[j] < 0) out[j] = exact_##T((const T *)job->x + row * k, (const T *)job->y + (first + j) * k, k);         \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

DISTANCES(float, sqrtf)
DISTANCES(double, sqrt)

void INSTALL(distances)(tc_kernels *k) {
  k->distances[TC_FLOAT32] = distances_float;
  k->distances[TC_FLOAT64] = distances_double;
}
