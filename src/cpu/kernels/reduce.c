/* Sums, products and extremes. A contiguous run goes into 4 independent accumulators of 64 bytes, which are then
   halved down to one value. Columns are reduced side by side, 4 rows at a time. The order is the same for every
   instruction set, so all give the same bits. */
#include "cpu/kernels/isa.h"

/* Each reduces x into what has been accumulated so far. A NaN, once in, stays. */
#define SUM(so_far, x) ((so_far) + (x))
#define PROD(so_far, x) ((so_far) * (x))
#define MIN(so_far, x) ((((x) < (so_far)) | ((x) != (x))) ? (x) : (so_far))
#define MAX(so_far, x) ((((x) > (so_far)) | ((x) != (x))) ? (x) : (so_far))

/* The same in one instruction, which for some lets a NaN pass. */
#define QUICK_SUM SUM
#define QUICK_PROD PROD
#define QUICK_MIN(so_far, x) ((x) < (so_far) ? (x) : (so_far))
#define QUICK_MAX(so_far, x) ((x) > (so_far) ? (x) : (so_far))
#define MISSES_NAN(OP, T) (TC_##OP >= TC_MIN && (T)0.5 > 0)

/* Whether x takes the place of the best so far, which came before it. */
#define BEATS_MIN(best, x) (!((x) >= (best)) & ((best) == (best)))
#define BEATS_MAX(best, x) (!((x) <= (best)) & ((best) == (best)))

/* A run is reduced in CHAINS groups of GROUP_BYTES, so that no operation waits for the one before it. */
enum { GROUP_BYTES = 64, CHAINS = 4 };

/* Visits the chains one vector at a time, unrolled, which keeps them in registers. */
#define FOR_LANES(j, n)                                                                                                \
  UNROLLED for (int64_t start = 0; start < (n); start += VECTOR_BYTES / sizeof *x)                                     \
      _Pragma("omp simd") for (int64_t j = start; j < start + (int64_t)(VECTOR_BYTES / sizeof *x); j++)

/* Reduces the upper half of the lanes into the lower, until `to` are left of `from`. */
#define HALVE(OP, T, lane, from, to)                                                                                   \
  UNROLLED for (int level = 1; level <= __builtin_ctz((from) / (to)); level++) {                                       \
    FOR_EACH(j, (from) >> level) {                                                                                     \
      (lane)[j] = (T)OP((lane)[j], (lane)[j + ((from) >> level)]);                                                     \
    }                                                                                                                  \
  }

#define REDUCE(OP, T, Wide, identity)                                                                                  \
  static T value_##OP##_##T(int64_t n, const T *x) {                                                                   \
    enum { GROUP = GROUP_BYTES / sizeof(T), STRIDE = CHAINS * GROUP };                                                 \
    T lane[STRIDE], value = identity;                                                                                  \
    int64_t i = 0;                                                                                                     \
    if (n >= STRIDE) {                                                                                                 \
      FOR_LANES(j, STRIDE) {                                                                                           \
        lane[j] = x[j];                                                                                                \
      }                                                                                                                \
      T nan_probe[GROUP] = {0}; /* a sum, which is NaN after a NaN, or after infinities of both signs */               \
      for (i = STRIDE; i + STRIDE <= n; i += STRIDE) {                                                                 \
        FOR_LANES(j, STRIDE) {                                                                                         \
          lane[j] = (T)QUICK_##OP(lane[j], x[i + j]);                                                                  \
        }                                                                                                              \
        if (!MISSES_NAN(OP, T)) continue;                                                                              \
        FOR_LANES(j, GROUP) {                                                                                          \
          const T *at = x + i + j;                                                                                     \
          nan_probe[j] += (T)((at[0] + at[GROUP]) + (at[2 * GROUP] + at[3 * GROUP]));                                  \
        }                                                                                                              \
      }                                                                                                                \
      HALVE(SUM, T, nan_probe, GROUP, 1)                                                                               \
      for (int64_t j = 0; nan_probe[0] != nan_probe[0] && j < i; j++)                                                  \
        if (x[j] != x[j]) return x[j];                                                                                 \
      HALVE(OP, T, lane, STRIDE, GROUP)                                                                                \
    } else if (n >= GROUP) {                                                                                           \
      memcpy(lane, x, GROUP_BYTES);                                                                                    \
      i = GROUP;                                                                                                       \
    }                                                                                                                  \
    if (i > 0) {                                                                                                       \
      for (; i + GROUP <= n; i += GROUP) {                                                                             \
        FOR_EACH(j, GROUP) {                                                                                           \
          lane[j] = (T)OP(lane[j], x[i + j]);                                                                          \
        }                                                                                                              \
      }                                                                                                                \
      HALVE(OP, T, lane, GROUP, 1)                                                                                     \
      value = lane[0];                                                                                                 \
    }                                                                                                                  \
    for (; i < n; i++) value = (T)OP(value, x[i]);                                                                     \
    return value;                                                                                                      \
  }                                                                                                                    \
                                                                                                                       \
  static void along_##OP##_##T(int64_t n, void *total, const void *in) {                                               \
    Wide so_far = *(Wide *)total, value = value_##OP##_##T(n, in);                                                     \
    *(Wide *)total = (Wide)OP(so_far, value);                                                                          \
  }                                                                                                                    \
                                                                                                                       \
  static void across_##OP##_##T(int64_t n, void *out, const void *in, int64_t rows, int64_t stride) {                  \
    T *part = out;                                                                                                     \
    int64_t row = 0;                                                                                                   \
    for (; row + 4 <= rows; row += 4) {                                                                                \
      const T *x = (const T *)in + row * stride;                                                                       \
      FOR_EACH(j, n) {                                                                                                 \
        T a = x[j], b = x[j + stride], c = x[j + 2 * stride], d = x[j + 3 * stride], so_far = part[j];                 \
        so_far = (T)OP(so_far, a);                                                                                     \
        so_far = (T)OP(so_far, b);                                                                                     \
        so_far = (T)OP(so_far, c);                                                                                     \
        part[j] = (T)OP(so_far, d);                                                                                    \
      }                                                                                                                \
    }                                                                                                                  \
    for (; row < rows; row++)                                                                                          \
      FOR_EACH(j, n) {                                                                                                 \
        T so_far = part[j], x = ((const T *)in)[row * stride + j];                                                     \
        part[j] = (T)OP(so_far, x);                                                                                    \
      }                                                                                                                \
  }

typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES)));

TC_INLINE bool any_set(words lanes) {
  uint64_t any = 0;
  UNROLLED for (int i = 0; i < LANES64; i++) any |= lanes[i];
  return any != 0;
}

/* The first element that is `value`, which is there. A NaN is there only if `value` is one. */
#define FIND(T)                                                                                                        \
  static int64_t find_##T(int64_t n, const T *x, T value) {                                                            \
    typedef T vector VECTOR(VECTOR_BYTES);                                                                             \
    enum { VECTORS = 4, CHUNK = VECTORS * VECTOR_BYTES / sizeof(T) };                                                  \
    int64_t i = 0;                                                                                                     \
    for (; value == value && i + CHUNK <= n; i += CHUNK) {                                                             \
      fetch(x + i, n * (int64_t)sizeof(T), VECTORS * VECTOR_BYTES); /* the next run, while memory is idle */           \
      const vector *chunk = (const vector *)(x + i);                                                                   \
      if (any_set((words)((chunk[0] == value) | (chunk[1] == value) | (chunk[2] == value) | (chunk[3] == value))))     \
        break;                                                                                                         \
    }                                                                                                                  \
    while (x[i] != value && x[i] == x[i]) i++;                                                                         \
    return i;                                                                                                          \
  }

#define POSITIONS(OP, T)                                                                                               \
  static void along_positions_##OP##_##T(int64_t n, void *out, int64_t *position, const void *in, int64_t first) {     \
    T *best = out, value = value_##OP##_##T(n, in);                                                                    \
    if (!BEATS_##OP(*best, value)) return;                                                                             \
    int64_t i = find_##T(n, in, value);                                                                                \
    *best = ((const T *)in)[i];                                                                                        \
    *position = first + i;                                                                                             \
  }                                                                                                                    \
                                                                                                                       \
  static void across_positions_##OP##_##T(int64_t n, void *out, int64_t *position, const void *in, int64_t rows,       \
                                          int64_t stride, int64_t first) {                                             \
    T *best = out;                                                                                                     \
    for (int64_t row = 0; row < rows; row++)                                                                           \
      FOR_EACH(j, n) {                                                                                                 \
        T x = ((const T *)in)[row * stride + j], so_far = best[j];                                                     \
        int64_t at = position[j];                                                                                      \
        position[j] = BEATS_##OP(so_far, x) ? first + row : at;                                                        \
        best[j] = BEATS_##OP(so_far, x) ? x : so_far;                                                                  \
      }                                                                                                                \
  }

/* Each dtype, its element, its member of tc_element, and the values that lose to all others. */
#define ORDERED(X)                                                                                                     \
  X(TC_UINT8, uint8_t, u8, 0, UINT8_MAX)                                                                               \
  X(TC_INT32, int32_t, i32, INT32_MIN, INT32_MAX)                                                                      \
  X(TC_INT64, int64_t, i64, INT64_MIN, INT64_MAX)                                                                      \
  X(TC_FLOAT32, float, f32, -INFINITY, INFINITY)                                                                       \
  X(TC_FLOAT64, double, f64, -INFINITY, INFINITY)

/* The same for sums and products, with the dtype and element of their totals. */
#define ARITHMETIC(X)                                                                                                  \
  X(TC_INT64, int64_t, i64, TC_INT64, int64_t)                                                                         \
  X(TC_FLOAT32, float, f32, TC_FLOAT64, double)                                                                        \
  X(TC_FLOAT64, double, f64, TC_FLOAT64, double)

#define ORDERED_KERNELS(dtype, T, member, lowest, highest) REDUCE(MIN, T, T, highest) REDUCE(MAX, T, T, lowest)
#define POSITION_KERNELS(dtype, T, ...) FIND(T) POSITIONS(MIN, T) POSITIONS(MAX, T)
#define ARITHMETIC_KERNELS(dtype, T, member, wide, Wide) REDUCE(SUM, T, Wide, 0) REDUCE(PROD, T, Wide, 1)
ORDERED(ORDERED_KERNELS)
ORDERED(POSITION_KERNELS)
ARITHMETIC(ARITHMETIC_KERNELS)

static bool within(int64_t n, const int64_t *values, int64_t low, int64_t high) {
  int64_t outside = 0;
  if (low == 1 && high >= 0) { /* the signs of two differences tell, which every instruction set does quickly */
#pragma omp simd reduction(| : outside)
    for (int64_t i = 0; i < n; i++) outside |= (values[i] - 1) | (high - values[i]);
    return outside >= 0;
  }
#pragma omp simd reduction(| : outside)
  for (int64_t i = 0; i < n; i++) outside |= (values[i] == 0) | (values[i] < low) | (values[i] > high);
  return !outside;
}

#define ENTRY(OP, dtype, T, member, value, total, ...)                                                                 \
  k->reduce[TC_##OP][dtype] =                                                                                          \
      (tc_reduce_kernels){{.member = value}, total, along_##OP##_##T, across_##OP##_##T, __VA_ARGS__};
#define ORDERED_ENTRIES(dtype, T, member, lowest, highest)                                                             \
  ENTRY(MIN, dtype, T, member, highest, dtype, along_positions_MIN_##T, across_positions_MIN_##T)                      \
  ENTRY(MAX, dtype, T, member, lowest, dtype, along_positions_MAX_##T, across_positions_MAX_##T)
#define ARITHMETIC_ENTRIES(dtype, T, member, wide, Wide)                                                               \
  ENTRY(SUM, dtype, T, member, 0, wide, NULL, NULL) ENTRY(PROD, dtype, T, member, 1, wide, NULL, NULL)

void INSTALL(reduce)(tc_kernels *k) {
  ORDERED(ORDERED_ENTRIES)
  ARITHMETIC(ARITHMETIC_ENTRIES)
  k->within = within;
}
