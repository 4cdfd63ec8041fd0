/* Sums, products and extremes. A contiguous run goes into 4 independent accumulators of 64 bytes, which are then
   halved down to one value. Short rows go into 32 bytes each, and many of those are then halved together. Columns are
   reduced side by side, 4 rows at a time. The order is the same for every instruction set, so all give the same bits.
 */
#include "cpu/kernels/halves.h"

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

#define VALUE(OP, T, identity)                                                                                         \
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
  }

#define REDUCE(OP, T, Wide, identity)                                                                                  \
  VALUE(OP, T, identity)                                                                                               \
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

/* The same on whole vectors, for which C has no conditional. */
#define CHOOSE(V, takes, a, b) (V)(((__typeof__(takes))(b) & (takes)) | ((__typeof__(takes))(a) & ~(takes)))
#define VECTOR_SUM(V, a, b) ((a) + (b))
#define VECTOR_MIN(V, a, b) CHOOSE(V, ((b) < (a)) | ((b) != (b)), a, b)
#define VECTOR_MAX(V, a, b) CHOOSE(V, ((b) > (a)) | ((b) != (b)), a, b)

enum { ROW_VECTOR = VECTOR_BYTES == 16 ? 16 : TC_ROW_BYTES, ROWS_AT_ONCE = 64 };

/* A row's last vector overlaps the one before it, so a sum takes only its fresh lanes. */
#define ROWS(OP, T)                                                                                                    \
  typedef T row_##OP##_##T VECTOR(ROW_VECTOR);                                                                         \
  TC_INLINE row_##OP##_##T join_##OP##_##T(row_##OP##_##T a, row_##OP##_##T b) {                                       \
    return VECTOR_##OP(row_##OP##_##T, a, b);                                                                          \
  }                                                                                                                    \
                                                                                                                       \
  static void rows_##OP##_##T(int64_t n, void *part, const void *in, int64_t rows, int64_t stride) {                   \
    typedef row_##OP##_##T V;                                                                                          \
    enum { WIDTH = TC_ROW_BYTES / sizeof(T), STEP = TC_ROW_BYTES / ROW_VECTOR, LANES = WIDTH / STEP };                 \
    _Alignas(64) T lanes[2][ROWS_AT_ONCE * WIDTH];                                                                     \
    int64_t whole = n / WIDTH;                                                                                         \
    T is_fresh[WIDTH];                                                                                                 \
    for (int64_t j = 0; j < WIDTH; j++) is_fresh[j] = (T)(n - WIDTH + j >= whole * WIDTH);                             \
    for (int64_t first = 0, count; (count = tc_int_min(ROWS_AT_ONCE, rows - first)) > 0; first += count) {             \
      for (int64_t row = 0; row < count; row++) UNROLLED for (int64_t lane = 0; lane < WIDTH; lane += LANES) {         \
          const T *start = (const T *)in + (first + row) * stride + lane;                                              \
          const V *x = (const V *)start, *end = x + whole * STEP, none = {0};                                          \
          V so_far = *x;                                                                                               \
          x += STEP;                                                                                                   \
          for (; end - x >= 4 * (int64_t)STEP; x += 4 * (int64_t)STEP)                                                 \
            so_far =                                                                                                   \
                join_##OP##_##T(so_far, join_##OP##_##T(join_##OP##_##T(x[0], x[STEP]),                                \
                                                        join_##OP##_##T(x[2 * (int64_t)STEP], x[3 * (int64_t)STEP]))); \
          for (; x < end; x += STEP) so_far = join_##OP##_##T(so_far, *x);                                             \
          if (n % WIDTH) {                                                                                             \
            V last = *(const V *)(start + n - WIDTH);                                                                  \
            if (TC_##OP == TC_SUM) last = CHOOSE(V, *(const V *)(is_fresh + lane) != none, none, last);                \
            so_far = join_##OP##_##T(so_far, last);                                                                    \
          }                                                                                                            \
          *(V *)(lanes[0] + row * WIDTH + lane) = so_far;                                                              \
        }                                                                                                              \
      for (int64_t left = WIDTH / 2, side = 0; left > 0; left /= 2, side = !side) {                                    \
        const T *from = lanes[side];                                                                                   \
        T *to = left > 1 ? lanes[!side] : (T *)part + first;                                                           \
        FOR_EACH(j, count * left) {                                                                                    \
          T a = from[2 * j], b = from[2 * j + 1];                                                                      \
          to[j] = (T)OP(a, b);                                                                                         \
        }                                                                                                              \
      }                                                                                                                \
    }                                                                                                                  \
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

/* Each dtype, its element, and the values that lose to all others. */
#define COMPUTE_TYPES(X)                                                                                               \
  X(TC_UINT8, uint8_t, 0, UINT8_MAX)                                                                                   \
  X(TC_INT32, int32_t, INT32_MIN, INT32_MAX)                                                                           \
  X(TC_INT64, int64_t, INT64_MIN, INT64_MAX)                                                                           \
  X(TC_FLOAT32, float, -INFINITY, INFINITY)                                                                            \
  X(TC_FLOAT64, double, -INFINITY, INFINITY)
#define ORDERED(X) COMPUTE_TYPES(X) X(TC_INT8, int8_t, INT8_MIN, INT8_MAX) X(TC_INT16, int16_t, INT16_MIN, INT16_MAX)

/* The same for sums and products, with the dtype and element of their totals. */
#define ARITHMETIC(X)                                                                                                  \
  X(TC_INT64, int64_t, TC_INT64, int64_t)                                                                              \
  X(TC_FLOAT32, float, TC_FLOAT64, double)                                                                             \
  X(TC_FLOAT64, double, TC_FLOAT64, double)

#define ORDERED_KERNELS(dtype, T, lowest, highest)                                                                     \
  REDUCE(MIN, T, T, highest) REDUCE(MAX, T, T, lowest) ROWS(MIN, T) ROWS(MAX, T)
#define POSITION_KERNELS(dtype, T, ...) FIND(T) POSITIONS(MIN, T) POSITIONS(MAX, T)
#define ARITHMETIC_KERNELS(dtype, T, wide, Wide) REDUCE(SUM, T, Wide, 0) REDUCE(PROD, T, Wide, 1) ROWS(SUM, T)
ORDERED(ORDERED_KERNELS)
COMPUTE_TYPES(POSITION_KERNELS)
ARITHMETIC(ARITHMETIC_KERNELS)

/* Runs of narrow elements are reduced as they lie, into a total of their compute type's kernels. */
#define NARROW_SUM(name, T, term)                                                                                      \
  static void along_SUM_##name(int64_t n, void *total, const void *in) {                                               \
    enum { BLOCK = 1 << 15 }; /* whose sum fits in 32 bits */                                                          \
    for (const T *x = in; n > 0; x += BLOCK, n -= BLOCK) {                                                             \
      int32_t sum = 0;                                                                                                 \
      int64_t count = tc_int_min(n, BLOCK);                                                                            \
      _Pragma("omp simd reduction(+ : sum)") for (int64_t i = 0; i < count; i++) sum += (term);                        \
      *(int64_t *)total += sum;                                                                                        \
    }                                                                                                                  \
  }
NARROW_SUM(bools, uint8_t, x[i] != 0)
NARROW_SUM(uint8_t, uint8_t, x[i])
NARROW_SUM(int8_t, int8_t, x[i])
NARROW_SUM(int16_t, int16_t, x[i])

VALUE(MAX, uint16_t, 0)

TC_INLINE floats load_terms(tc_dtype dtype, bool skips_nan, const void *in, int64_t i) {
  floats x = load_floats(dtype, in, i);
  return skips_nan ? (floats)((words)x & (words)(x == x)) : x; /* NOLINT(misc-redundant-expression): not for NaN */
}

TC_INLINE float load_term(tc_dtype dtype, bool skips_nan, const void *in, int64_t i) {
  float x = load_float(dtype, in, i);
  return skips_nan && x != x ? 0 : x;
}

TC_INLINE void sum_terms(tc_dtype dtype, bool skips_nan, int64_t n, void *total, const void *in) {
  enum { STRIDE = CHAINS * (GROUP_BYTES / sizeof(float)), VECTORS = STRIDE / LANES32 };
  floats lane[VECTORS];
  float rest[2 * STRIDE]; /* the lanes, then the last elements */
  int64_t i = 0, count = STRIDE;
  UNROLLED for (int64_t j = 0; j < VECTORS; j++) lane[j] = (floats){0};
  for (; i + STRIDE <= n; i += STRIDE) {
    UNROLLED for (int64_t j = 0; j < VECTORS; j++) lane[j] += load_terms(dtype, skips_nan, in, i + j * LANES32);
  }
  UNROLLED for (int64_t j = 0; j < VECTORS; j++) FLOATS_AT(rest + j * LANES32) = lane[j];
  for (; i + LANES32 <= n; i += LANES32, count += LANES32)
    FLOATS_AT(rest + count) = load_terms(dtype, skips_nan, in, i);
  for (; i < n; i++) rest[count++] = load_term(dtype, skips_nan, in, i);
  along_SUM_float(count, total, rest);
}

TC_INLINE void sum_columns(tc_dtype dtype, bool skips_nan, int64_t n, float *part, const void *in, int64_t rows,
                           int64_t stride) {
  int64_t row = 0, whole = n / LANES32 * LANES32;
  for (; row + 4 <= rows; row += 4)
    for (int64_t j = 0; j < whole; j += LANES32) {
      floats sum = FLOATS_AT(part + j);
      UNROLLED for (int64_t i = 0; i < 4; i++) sum += load_terms(dtype, skips_nan, in, (row + i) * stride + j);
      FLOATS_AT(part + j) = sum;
    }
  for (; row < rows; row++)
    for (int64_t j = 0; j < whole; j += LANES32)
      FLOATS_AT(part + j) += load_terms(dtype, skips_nan, in, row * stride + j);
  for (row = 0; whole < n && row < rows; row++)
    for (int64_t j = whole; j < n; j++) part[j] += load_term(dtype, skips_nan, in, row * stride + j);
}

#define FLOAT_SUM(name, dtype, skips_nan)                                                                              \
  static void along_##name(int64_t n, void *total, const void *in) { sum_terms(dtype, skips_nan, n, total, in); }      \
  static void across_##name(int64_t n, void *part, const void *in, int64_t rows, int64_t stride) {                     \
    sum_columns(dtype, skips_nan, n, part, in, rows, stride);                                                          \
  }
#define FLOAT_SUM_ENTRY(name)                                                                                          \
  (tc_reduce_kernels) { .along = along_##name, .across = across_##name }
FLOAT_SUM(NAN_SUM_float, TC_FLOAT32, true)

/* Halves of one sign are ordered as their bits are, with NaN beyond infinity. So the greatest signed integer among them
   is the largest positive one, and the greatest unsigned integer is the most negative one. */
TC_INLINE void extreme_half(tc_dtype dtype, tc_reducer reducer, int64_t n, float *total, const void *in) {
  uint16_t positive = (uint16_t)value_MAX_int16_t(n, in), negative = value_MAX_uint16_t(n, in);
  float high = load_float(dtype, &positive, 0), low = load_float(dtype, &negative, 0);
  float value = reducer == TC_MAX ? MAX(high, low) : MIN(high, low);
  if (value == value && (reducer == TC_MAX ? positive >> 15 : !(negative >> 15))) {
    uint16_t nearest_zero = (uint16_t)value_MIN_int16_t(n, in);
    value = load_float(dtype, &nearest_zero, 0);
  }
  *total = reducer == TC_MAX ? MAX(*total, value) : MIN(*total, value);
}

#define HALF_KERNELS(dtype)                                                                                            \
  static void along_MIN_##dtype(int64_t n, void *total, const void *in) { extreme_half(dtype, TC_MIN, n, total, in); } \
  static void along_MAX_##dtype(int64_t n, void *total, const void *in) { extreme_half(dtype, TC_MAX, n, total, in); } \
  FLOAT_SUM(SUM_##dtype, dtype, false)                                                                                 \
  FLOAT_SUM(NAN_SUM_##dtype, dtype, true)
HALF_KERNELS(TC_FLOAT16)
HALF_KERNELS(TC_BFLOAT16)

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

#define ENTRY(OP, dtype, T, value, total, by_rows)                                                                     \
  k->reduce[TC_##OP][dtype] =                                                                                          \
      (tc_reduce_kernels){.wide = (total), .along = along_##OP##_##T, .across = across_##OP##_##T, .rows = (by_rows)}; \
  memcpy(&k->reduce[TC_##OP][dtype].identity, &(T){value}, sizeof(T));
#define ORDERED_ENTRIES(dtype, T, lowest, highest)                                                                     \
  ENTRY(MIN, dtype, T, highest, dtype, rows_MIN_##T) ENTRY(MAX, dtype, T, lowest, dtype, rows_MAX_##T)
#define POSITION_ENTRY(OP, dtype, T)                                                                                   \
  k->reduce[TC_##OP][dtype].along_positions = along_positions_##OP##_##T;                                              \
  k->reduce[TC_##OP][dtype].across_positions = across_positions_##OP##_##T;
#define POSITION_ENTRIES(dtype, T, ...) POSITION_ENTRY(MIN, dtype, T) POSITION_ENTRY(MAX, dtype, T)
#define ARITHMETIC_ENTRIES(dtype, T, wide, Wide)                                                                       \
  ENTRY(SUM, dtype, T, 0, wide, rows_SUM_##T) ENTRY(PROD, dtype, T, 1, wide, NULL)
#define HALF_ENTRIES(dtype)                                                                                            \
  k->reduce[TC_SUM][dtype] = FLOAT_SUM_ENTRY(SUM_##dtype);                                                             \
  k->nan_sum[dtype] = FLOAT_SUM_ENTRY(NAN_SUM_##dtype);                                                                \
  k->reduce[TC_MIN][dtype].along = along_MIN_##dtype;                                                                  \
  k->reduce[TC_MAX][dtype].along = along_MAX_##dtype

void INSTALL(reduce)(tc_kernels *k) {
  ORDERED(ORDERED_ENTRIES)
  COMPUTE_TYPES(POSITION_ENTRIES)
  ARITHMETIC(ARITHMETIC_ENTRIES)
  k->nan_sum[TC_FLOAT32] = FLOAT_SUM_ENTRY(NAN_SUM_float);
  HALF_ENTRIES(TC_FLOAT16);
  HALF_ENTRIES(TC_BFLOAT16);
  k->reduce[TC_SUM][TC_BOOL].along = along_SUM_bools;
  k->reduce[TC_SUM][TC_UINT8].along = along_SUM_uint8_t;
  k->reduce[TC_SUM][TC_INT8].along = along_SUM_int8_t;
  k->reduce[TC_SUM][TC_INT16].along = along_SUM_int16_t;
  k->within = within;
}
