/* Softmax and variance along a dimension. The general kernels take a dense block that has a slice in each column. The
   fused float32 softmax makes three passes over a row that fits the cache: the maximum, exp and its sum, and
   scaling. */
#include "cpu/kernels/isa.h"

#if LANES32 > 4
#include <immintrin.h>
#endif

/* One slice is vectorized along itself, and several across. */
#define BLOCK_KERNEL(name, T, expression)                                                                              \
  static void name##_##T(int64_t columns, int64_t rows, void *out, const void *in, const void *other,                  \
                         const void *operand) {                                                                        \
    const T *xs = in, *gs __attribute__((unused)) = other;                                                             \
    if (columns == 1) {                                                                                                \
      T v = *(const T *)operand;                                                                                       \
      FOR_EACH(i, rows) ((T *)out)[i] = (expression);                                                                  \
      return;                                                                                                          \
    }                                                                                                                  \
    for (int64_t start = 0; start < rows * columns; start += columns)                                                  \
      FOR_EACH(j, columns) {                                                                                           \
        int64_t i = start + j;                                                                                         \
        T v = ((const T *)operand)[j];                                                                                 \
        ((T *)out)[i] = (expression);                                                                                  \
      }                                                                                                                \
  }

/* Lanes of one slice's moments, whatever the instruction set. */
enum { LANES = 16, DOUBLES = LANES64, VECTORS = LANES / DOUBLES };

TC_INLINE doubles widened_double(const double *x) { return *(const vector_double *)x; }

/* gcc converts a generic vector in two halves. */
TC_INLINE doubles widened_float(const float *x) {
#if defined(TC_ISA_avx512)
  return _mm512_cvtps_pd(_mm256_loadu_ps(x));
#elif defined(TC_ISA_avx2)
  return _mm256_cvtps_pd(_mm_loadu_ps(x));
#else
  return (doubles){x[0], x[1]};
#endif
}

/* Adds the upper half of the lanes to the lower, until one is left. */
TC_INLINE double sum_lanes(doubles *v) {
  UNROLLED for (int level = 1; level <= __builtin_ctz(VECTORS); level++) {
    int half = VECTORS >> level;
    UNROLLED for (int i = 0; i < half; i++) v[i] += v[i + half];
  }
  doubles x = v[0];
  UNROLLED for (int level = 1; level <= __builtin_ctz(DOUBLES); level++) {
    int half = DOUBLES >> level;
    UNROLLED for (int i = 0; i < half; i++) x[i] += x[i + half];
  }
  return x[0];
}

#define MOMENTS(T)                                                                                                     \
  /* With no `first`, only the squares are added. */                                                                   \
  TC_INLINE void moments_along_##T(int64_t n, const T *x, double centre, double *first, double *second) {              \
    doubles sums[VECTORS], squares[VECTORS];                                                                           \
    UNROLLED for (int v = 0; v < VECTORS; v++) sums[v] = squares[v] = (doubles){0};                                    \
    int64_t i = 0;                                                                                                     \
    for (; i + LANES <= n; i += LANES) UNROLLED for (int64_t v = 0; v < VECTORS; v++) {                                \
        doubles d = widened_##T(x + i + v * DOUBLES) - centre;                                                         \
        sums[v] += d;                                                                                                  \
        squares[v] += d * d;                                                                                           \
      }                                                                                                                \
    double total = sum_lanes(sums), total_squares = sum_lanes(squares);                                                \
    for (; i < n; i++) {                                                                                               \
      total += x[i] - centre;                                                                                          \
      total_squares += (x[i] - centre) * (x[i] - centre);                                                              \
    }                                                                                                                  \
    if (first) *first += total;                                                                                        \
    *second += total_squares;                                                                                          \
  }                                                                                                                    \
                                                                                                                       \
  static void moments_##T(int64_t columns, int64_t rows, const void *in, int64_t stride, const double *centre,         \
                          double *first, double *second) {                                                             \
    if (columns == 1 && centre) moments_along_##T(rows, in, *centre, first, second);                                   \
    if (columns == 1 && !centre) moments_along_##T(rows, in, 0, NULL, second);                                         \
    if (columns == 1) return;                                                                                          \
    const T *x = in;                                                                                                   \
    int64_t row = 0, whole = columns / DOUBLES * DOUBLES;                                                              \
    for (; row + 4 <= rows; row += 4, x += 4 * stride) {                                                               \
      for (int64_t j = 0; j < whole; j += DOUBLES) {                                                                   \
        doubles s = widened_double(first + j), q = widened_double(second + j);                                         \
        UNROLLED for (int64_t k = 0; k < 4; k++) {                                                                     \
          doubles d = widened_##T(x + k * stride + j) - widened_double(centre + j);                                    \
          s += d;                                                                                                      \
          q += d * d;                                                                                                  \
        }                                                                                                              \
        *(vector_double *)(first + j) = s;                                                                             \
        *(vector_double *)(second + j) = q;                                                                            \
      }                                                                                                                \
    }                                                                                                                  \
    for (int64_t i = whole < columns ? 0 : row; i < rows; i++)                                                         \
      _Pragma("omp simd") for (int64_t j = i < row ? whole : 0; j < columns; j++) {                                    \
        double d = ((const T *)in)[i * stride + j] - centre[j];                                                        \
        first[j] += d;                                                                                                 \
        second[j] += d * d;                                                                                            \
      }                                                                                                                \
  }

#define KERNELS(T)                                                                                                     \
  BLOCK_KERNEL(subtract, T, xs[i] - v)                                                                                 \
  BLOCK_KERNEL(multiply, T, xs[i] * v)                                                                                 \
  BLOCK_KERNEL(weigh_difference, T, TC_STRONG_MUL(xs[i], gs[i] - v))                                                   \
  BLOCK_KERNEL(subtract_weighed, T, gs[i] - TC_STRONG_MUL(xs[i], v))                                                   \
  MOMENTS(T)
#define ENTRY(T)                                                                                                       \
  (tc_block_kernels) { subtract_##T, multiply_##T, weigh_difference_##T, subtract_weighed_##T, moments_##T, NULL, NULL }

KERNELS(float)
KERNELS(double)

#if LANES32 > 4
#include "cpu/kernels/exponentials.h"

TC_INLINE __m128 join(__m128 a, __m128 b, bool largest) { return largest ? _mm_max_ps(a, b) : _mm_add_ps(a, b); }

TC_INLINE float among_lanes(floats x, bool largest) {
  __m128 part[LANES32 / 4];
  memcpy(part, &x, sizeof x);
  UNROLLED for (int i = 1; i < LANES32 / 4; i++) part[0] = join(part[0], part[i], largest);
  __m128 two = join(part[0], _mm_movehl_ps(part[0], part[0]), largest);
  return join(two, _mm_movehdup_ps(two), largest)[0];
}

/* A row's last vector overlaps the one before it. These lanes are its own. */
TC_INLINE words fresh_lanes(int64_t n) {
  words fresh = {0};
  for (int lane = LANES32 - 1 - (int)((n - 1) % LANES32); lane < LANES32; lane++) fresh[lane] = ~0U;
  return fresh;
}

/* A NaN, or a largest element that is not finite, makes the sum NaN. */
TC_INLINE void softmax_of_row(int64_t n, float *y, const float *x, words fresh, bool logarithm) {
  int64_t last = n - LANES32;
  floats top = FLOATS_AT(x + last);
  for (int64_t i = 0; i < last; i += LANES32) top = PACKED(max)(top, FLOATS_AT(x + i));
  float largest = among_lanes(top, true);
  floats end = own_exp(FLOATS_AT(x + last) - largest), sum = (floats)((words)end & fresh);
  for (int64_t i = 0; i < last; i += LANES32) {
    floats e = own_exp(FLOATS_AT(x + i) - largest);
    if (!logarithm) FLOATS_AT(y + i) = e;
    sum += e;
  }
  float total = among_lanes(sum, false), v = logarithm ? logf(total) : 1 / total;
  for (int64_t i = 0; i < last; i += LANES32)
    FLOATS_AT(y + i) = logarithm ? FLOATS_AT(x + i) - largest - v : FLOATS_AT(y + i) * v;
  FLOATS_AT(y + last) = logarithm ? (floats)(FLOATS_AT(x + last) - largest - v) : end * v;
}

__attribute__((flatten)) static void softmax(int64_t n, int64_t rows, void *out, const void *in, bool logarithm) {
  words fresh = fresh_lanes(n);
  for (int64_t start = 0; start < rows * n; start += n)
    if (logarithm)
      softmax_of_row(n, (float *)out + start, (const float *)in + start, fresh, true);
    else
      softmax_of_row(n, (float *)out + start, (const float *)in + start, fresh, false);
}

TC_INLINE floats strong_mul(floats a, floats b) { return (floats)((words)(a * b) & (words)((a != 0) & (b != 0))); }

TC_INLINE floats summand_at(const float *y, const float *g, bool logarithm) {
  floats summand = FLOATS_AT(g);
  return logarithm ? summand : strong_mul(summand, FLOATS_AT(y));
}

TC_INLINE floats gradient_at(const float *y, const float *g, float sum, bool logarithm) {
  return logarithm ? (floats)(FLOATS_AT(g) - own_exp(FLOATS_AT(y)) * sum)
                   : strong_mul(FLOATS_AT(y), FLOATS_AT(g) - sum);
}

TC_INLINE void gradient_of_row(int64_t n, float *out, const float *y, const float *g, words fresh, bool logarithm) {
  int64_t last = n - LANES32;
  floats sum = (floats)((words)summand_at(y + last, g + last, logarithm) & fresh);
  for (int64_t i = 0; i < last; i += LANES32) sum += summand_at(y + i, g + i, logarithm);
  float total = among_lanes(sum, false);
  if (logarithm && total == 0) {
    memcpy(out, g, (size_t)n * sizeof *g);
    return;
  }
  for (int64_t i = 0; i < last; i += LANES32) FLOATS_AT(out + i) = gradient_at(y + i, g + i, total, logarithm);
  FLOATS_AT(out + last) = gradient_at(y + last, g + last, total, logarithm);
}

__attribute__((flatten)) static void softmax_gradient(int64_t n, int64_t rows, void *out, const void *y, const void *g,
                                                      bool logarithm) {
  words fresh = fresh_lanes(n);
  for (int64_t at = 0; at < rows * n; at += n)
    if (logarithm)
      gradient_of_row(n, (float *)out + at, (const float *)y + at, (const float *)g + at, fresh, true);
    else
      gradient_of_row(n, (float *)out + at, (const float *)y + at, (const float *)g + at, fresh, false);
}
#endif

void INSTALL(statistics)(tc_kernels *k) {
  k->block[TC_FLOAT32] = ENTRY(float);
  k->block[TC_FLOAT64] = ENTRY(double);
#if LANES32 > 4
  k->block[TC_FLOAT32].softmax = softmax;
  k->block[TC_FLOAT32].softmax_gradient = softmax_gradient;
#endif
}
