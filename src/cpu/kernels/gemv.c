/* A matrix times a few vectors. Each element of the matrix is read once, and a half is widened in its register, so
   memory sets the pace. That is fastest for several long streams, so a few rows go by together, far apart, each
   followed by its neighbour. Sums are held in tiles of rows by vectors:

     matrix x vectors   dot products, 8 by 1, 4 by 2, 4 by 3 or 3 by 4
     vectors x matrix   scaled rows are added to the results: 8 rows for one vector, else 6 rows of two registers

   Integers wrap in their own width, in plain loops. */
#include "cpu/kernels/halves.h"

enum { STREAMS = TC_VECTOR_STREAMS, TILE_VECTORS = 4, TILE_SUMS = 12, SHARED_ROWS = 6 };

/* A long dot product is summed in blocks of that many, and those in float64. */
enum { DOT_BLOCK = 1024, DOT_SUMS = 4 };

#define EACH(i, count) UNROLLED for (int i = 0; i < (count); i++)

TC_INLINE floats load_lanes_float(tc_dtype dtype, const void *array, int64_t i) { return load_floats(dtype, array, i); }
TC_INLINE float load_one_float(tc_dtype dtype, const void *array, int64_t i) { return load_float(dtype, array, i); }

TC_INLINE doubles load_lanes_double(tc_dtype dtype, const void *array, int64_t i) {
  (void)dtype;
  return *(const vector_double *)((const double *)array + i);
}

TC_INLINE double load_one_double(tc_dtype dtype, const void *array, int64_t i) {
  (void)dtype;
  return ((const double *)array)[i];
}

/* Clears all but the last `bytes` of a vector. */
TC_INLINE vector_uint32_t last_bytes(int64_t bytes) {
  vector_uint32_t end;
  EACH(i, LANES32) end[i] = (uint32_t)(VECTOR_BYTES - 4 * i);
  return (vector_uint32_t)(end <= (uint32_t)bytes);
}

typedef float quarter_float __attribute__((vector_size(16)));
typedef double quarter_double __attribute__((vector_size(16)));
typedef int32_t picks32 __attribute__((vector_size(16)));
typedef int64_t picks64 __attribute__((vector_size(16)));

/* Lane i of the result is the total of q[i]. */
TC_INLINE quarter_float totals_of_float(const quarter_float *q) {
  quarter_float low = SHUFFLE(picks32, q[0], q[1], 0, 4, 1, 5) + SHUFFLE(picks32, q[0], q[1], 2, 6, 3, 7);
  quarter_float high = SHUFFLE(picks32, q[2], q[3], 0, 4, 1, 5) + SHUFFLE(picks32, q[2], q[3], 2, 6, 3, 7);
  return SHUFFLE(picks32, low, high, 0, 1, 4, 5) + SHUFFLE(picks32, low, high, 2, 3, 6, 7);
}

TC_INLINE quarter_double totals_of_double(const quarter_double *q) {
  return SHUFFLE(picks64, q[0], q[1], 0, 2) + SHUFFLE(picks64, q[0], q[1], 1, 3);
}

TC_INLINE const char *row_of(tc_dtype dtype, const tc_vector_product *p, int64_t row) {
  return (const char *)p->matrix + row * p->stride * (int64_t)tc_dtype_size(dtype);
}

/* With several vectors the arithmetic takes as long as the reading, and hides it only if a stream is fetched ahead: by
   a little, so that the L1 cache holds it, or by a row where rows are short and apart. */
enum { READ_AHEAD = 1024 };
TC_INLINE int64_t bytes_ahead(tc_dtype dtype, const tc_vector_product *p) {
  int64_t size = (int64_t)tc_dtype_size(dtype);
  return p->stride == p->columns || p->columns * size > 4 * READ_AHEAD ? READ_AHEAD : p->stride * size;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type. */
#define FLOAT_LOOPS(T)                                                                                                 \
  TC_INLINE quarter_##T folded_##T(vector_##T v) {                                                                     \
    union {                                                                                                            \
      vector_##T whole;                                                                                                \
      quarter_##T part[VECTOR_BYTES / 16];                                                                             \
    } u = {v};                                                                                                         \
    EACH(i, VECTOR_BYTES / 16 - 1) u.part[0] += u.part[i + 1];                                                         \
    return u.part[0];                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  /* Rows first, first + gap and so on, times the vectors from `vector` on. Streams that have run past the last row    \
     repeat it. The last register of a row overlaps the one before, and is masked. */                                  \
  TC_INLINE void dot_tile_##T(tc_dtype dtype, const tc_vector_product *p, int64_t first, int64_t gap, int streams,     \
                              int64_t vector, int vectors) {                                                           \
    int64_t n = p->columns, i = 0, ahead = bytes_ahead(dtype, p), size = (int64_t)tc_dtype_size(dtype);                \
    const char *row[STREAMS];                                                                                          \
    const T *x[TILE_VECTORS];                                                                                          \
    vector_##T sum[TILE_SUMS], w[STREAMS];                                                                             \
    EACH(s, streams) row[s] = row_of(dtype, p, tc_int_min(first + s * gap, p->rows - 1));                              \
    EACH(v, vectors) x[v] = (const T *)p->x + (vector + v) * p->x_stride;                                              \
    EACH(j, streams *vectors) sum[j] = (vector_##T){0};                                                                \
    for (; i + LANES_##T <= n; i += LANES_##T) {                                                                       \
      if (vectors > 1) EACH(s, streams) __builtin_prefetch(row[s] + i * size + ahead, 0, 2);                           \
      if (streams < vectors) {                                                                                         \
        EACH(s, streams) w[s] = load_lanes_##T(dtype, row[s], i);                                                      \
        EACH(v, vectors) {                                                                                             \
          vector_##T factor = *(const vector_##T *)(x[v] + i);                                                         \
          IN_REGISTER(factor);                                                                                         \
          EACH(s, streams) sum[v * streams + s] += w[s] * factor;                                                      \
        }                                                                                                              \
      } else {                                                                                                         \
        EACH(v, vectors) w[v] = *(const vector_##T *)(x[v] + i);                                                       \
        EACH(s, streams) {                                                                                             \
          vector_##T factor = load_lanes_##T(dtype, row[s], i);                                                        \
          if (vectors > 1) IN_REGISTER(factor);                                                                        \
          EACH(v, vectors) sum[v * streams + s] += factor * w[v];                                                      \
        }                                                                                                              \
      }                                                                                                                \
      OPAQUE(i);                                                                                                       \
    }                                                                                                                  \
    if (i < n) {                                                                                                       \
      vector_uint32_t kept = last_bytes((n - i) * (int64_t)sizeof(T));                                                 \
      EACH(s, streams) {                                                                                               \
        vector_##T factor = (vector_##T)((vector_uint32_t)load_lanes_##T(dtype, row[s], n - LANES_##T) & kept);        \
        EACH(v, vectors)                                                                                               \
        sum[v * streams + s] += factor * (vector_##T)(*(const vector_uint32_t *)(x[v] + n - LANES_##T) & kept);        \
      }                                                                                                                \
    }                                                                                                                  \
    enum { GROUP = 16 / sizeof(T) };                                                                                   \
    quarter_##T part[TILE_SUMS], total[TILE_SUMS / GROUP];                                                             \
    EACH(j, streams *vectors) part[j] = folded_##T(sum[j]);                                                            \
    EACH(j, streams *vectors / GROUP) total[j] = totals_of_##T(part + j * GROUP);                                      \
    T *out = (T *)p->out + vector * p->out_stride + first;                                                             \
    int64_t left = p->rows - first, out_stride = p->out_stride;                                                        \
    bool adds = p->accumulate;                                                                                         \
    EACH(s, streams) {                                                                                                 \
      if (s * gap >= left) break;                                                                                      \
      EACH(v, vectors) {                                                                                               \
        T value = total[(v * streams + s) / GROUP][(v * streams + s) % GROUP],                                         \
          *result = out + v * out_stride + s * gap;                                                                    \
        *result = adds ? *result + value : value;                                                                      \
      }                                                                                                                \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  /* All the vectors meet a few rows while those are in the cache. */                                                  \
  TC_INLINE void dot_pass_##T(tc_dtype dtype, const tc_vector_product *p, int streams, int64_t begin, int64_t end,     \
                              int vectors) {                                                                           \
    int64_t gap = tc_ceil_div(p->rows, streams);                                                                       \
    for (int64_t first = 0; first < gap; first++)                                                                      \
      for (int64_t vector = begin; vector < end; vector += vectors)                                                    \
        dot_tile_##T(dtype, p, first, gap, streams, vector, vectors);                                                  \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE void dot_band_##T(tc_dtype dtype, const tc_vector_product *p) {                                            \
    int64_t whole = p->count - p->count % TILE_VECTORS;                                                                \
    if (whole) dot_pass_##T(dtype, p, 3, 0, whole, TILE_VECTORS);                                                      \
    if (p->count - whole == 1) dot_pass_##T(dtype, p, STREAMS, whole, p->count, 1);                                    \
    if (p->count - whole == 2) dot_pass_##T(dtype, p, 4, whole, p->count, 2);                                          \
    if (p->count - whole == 3) dot_pass_##T(dtype, p, 4, whole, p->count, 3);                                          \
  }                                                                                                                    \
                                                                                                                       \
  /* Adds rows first, first + gap and so on to each result, `width` registers at a time. */                            \
  TC_INLINE void add_rows_##T(tc_dtype dtype, const tc_vector_product *p, int64_t first, int64_t gap, int streams,     \
                              int width, int64_t count) {                                                              \
    const char *row[STREAMS];                                                                                          \
    T weight[TC_MAX_VECTORS][STREAMS], *out = p->out;                                                                  \
    int64_t n = p->columns, i = 0, ahead = bytes_ahead(dtype, p), out_stride = p->out_stride;                          \
    EACH(s, streams) row[s] = row_of(dtype, p, first + s * gap);                                                       \
    for (int64_t v = 0; v < count; v++)                                                                                \
      EACH(s, streams) weight[v][s] = ((const T *)p->x)[v * p->x_stride + first + s * gap];                            \
    for (; i + width * LANES_##T <= n; i += width * LANES_##T) {                                                       \
      vector_##T w[STREAMS][2], sum[2];                                                                                \
      EACH(s, streams) {                                                                                               \
        if (width > 1) __builtin_prefetch(row[s] + i * (int64_t)tc_dtype_size(dtype) + ahead, 0, 2);                   \
        EACH(j, width) w[s][j] = load_lanes_##T(dtype, row[s], i + j * LANES_##T);                                     \
      }                                                                                                                \
      for (int64_t v = 0; v < count; v++) {                                                                            \
        EACH(j, width) sum[j] = w[0][j] * weight[v][0];                                                                \
        EACH(s, streams - 1) EACH(j, width) sum[j] += w[s + 1][j] * weight[v][s + 1];                                  \
        EACH(j, width)((vector_##T *)(out + v * out_stride + i))[j] += sum[j];                                         \
      }                                                                                                                \
      OPAQUE(i);                                                                                                       \
    }                                                                                                                  \
    if (n >= LANES_##T) {                                                                                              \
      for (; i < n; i += LANES_##T) {                                                                                  \
        int64_t at = tc_int_min(i, n - LANES_##T);                                                                     \
        vector_uint32_t kept = last_bytes((at + LANES_##T - i) * (int64_t)sizeof(T));                                  \
        vector_##T w[STREAMS];                                                                                         \
        EACH(s, streams) w[s] = load_lanes_##T(dtype, row[s], at);                                                     \
        for (int64_t v = 0; v < count; v++) {                                                                          \
          vector_##T sum = w[0] * weight[v][0];                                                                        \
          EACH(s, streams - 1) sum += w[s + 1] * weight[v][s + 1];                                                     \
          *(vector_##T *)(out + v * out_stride + at) += (vector_##T)((vector_uint32_t)sum & kept);                     \
        }                                                                                                              \
      }                                                                                                                \
    }                                                                                                                  \
    for (; i < n; i++)                                                                                                 \
      for (int64_t v = 0; v < count; v++) {                                                                            \
        T sum = 0;                                                                                                     \
        for (int s = 0; s < streams; s++)                                                                              \
          sum += load_one_##T(dtype, row_of(dtype, p, first + s * gap), i) *                                           \
                 ((const T *)p->x)[v * p->x_stride + first + s * gap];                                                 \
        out[v * out_stride + i] += sum;                                                                                \
      }                                                                                                                \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE void add_scaled_rows_##T(tc_dtype dtype, const tc_vector_product *p) {                                     \
    int streams = p->count == 1 ? STREAMS : SHARED_ROWS;                                                               \
    int64_t gap = p->rows / streams;                                                                                   \
    for (int64_t v = 0; !p->accumulate && v < p->count; v++)                                                           \
      memset((T *)p->out + v * p->out_stride, 0, (size_t)p->columns * sizeof(T));                                      \
    if (p->count == 1)                                                                                                 \
      for (int64_t first = 0; first < gap; first++) add_rows_##T(dtype, p, first, gap, STREAMS, 1, 1);                 \
    else                                                                                                               \
      for (int64_t first = 0; first < gap; first++) add_rows_##T(dtype, p, first, gap, SHARED_ROWS, 2, p->count);      \
    for (int64_t row = gap * streams; row < p->rows; row++) add_rows_##T(dtype, p, row, 0, 1, 1, p->count);            \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE void dot_pairs_##T(tc_dtype dtype, const tc_vector_product *p) {                                           \
    int64_t n = p->columns;                                                                                            \
    for (int64_t row = 0; row < p->rows; row++) {                                                                      \
      const char *a = row_of(dtype, p, row),                                                                           \
                 *b = (const char *)p->x + row * p->x_stride * (int64_t)tc_dtype_size(dtype);                          \
      double total = p->accumulate ? ((T *)p->out)[row] : 0;                                                           \
      int64_t i = 0;                                                                                                   \
      while (i + LANES_##T <= n) {                                                                                     \
        vector_##T sum[DOT_SUMS] = {0};                                                                                \
        int64_t end = tc_int_min(n, i + DOT_BLOCK);                                                                    \
        for (; i + DOT_SUMS * LANES_##T <= end; i += DOT_SUMS * LANES_##T) EACH(j, DOT_SUMS)                           \
        sum[j] += load_lanes_##T(dtype, a, i + j * LANES_##T) * load_lanes_##T(dtype, b, i + j * LANES_##T);           \
        for (; i + LANES_##T <= end; i += LANES_##T)                                                                   \
          sum[0] += load_lanes_##T(dtype, a, i) * load_lanes_##T(dtype, b, i);                                         \
        quarter_##T part = folded_##T((sum[0] + sum[1]) + (sum[2] + sum[3]));                                          \
        total += totals_of_##T((quarter_##T[]){part, part, part, part})[0];                                            \
      }                                                                                                                \
      for (; i < n; i++) total += load_one_##T(dtype, a, i) * load_one_##T(dtype, b, i);                               \
      ((T *)p->out)[row] = (T)total;                                                                                   \
    }                                                                                                                  \
  }

FLOAT_LOOPS(float)
FLOAT_LOOPS(double)

/* Vectors that fill no tile take a second pass, so then rows go by in bands that stay in the L2 cache. */
static void dot_in_bands(const tc_vector_product *p, tc_dtype dtype, void (*dot_band)(const tc_vector_product *)) {
  enum { BAND_BYTES = 1 << 17, WHOLE_TILES = 24 };
  if (p->count <= TILE_VECTORS || p->count % TILE_VECTORS == 0) {
    dot_band(p);
    return;
  }
  int64_t rows = tc_round_up(tc_ceil_div(BAND_BYTES, p->columns * (int64_t)tc_dtype_size(dtype)), WHOLE_TILES);
  tc_vector_product band = *p;
  for (int64_t row = 0; row < p->rows; row += rows) {
    band.rows = tc_int_min(rows, p->rows - row);
    band.matrix = row_of(dtype, p, row);
    band.out = (char *)p->out + (size_t)row * tc_dtype_size(tc_compute_dtype(dtype));
    dot_band(&band);
  }
}

#define FLOAT_KERNELS(NAME, T)                                                                                         \
  static void dot_band_##NAME(const tc_vector_product *p) { dot_band_##T(TC_##NAME, p); }                              \
  static void dot_rows_##NAME(const tc_vector_product *p) { dot_in_bands(p, TC_##NAME, dot_band_##NAME); }             \
  static void add_scaled_rows_##NAME(const tc_vector_product *p) { add_scaled_rows_##T(TC_##NAME, p); }                \
  static void dot_pairs_##NAME(const tc_vector_product *p) { dot_pairs_##T(TC_##NAME, p); }

FLOAT_KERNELS(FLOAT16, float)
FLOAT_KERNELS(BFLOAT16, float)
FLOAT_KERNELS(FLOAT32, float)
FLOAT_KERNELS(FLOAT64, double)
_Static_assert(TC_FLOAT_DTYPE_COUNT == 4, "each float dtype needs its kernels");

/* Unsigned arithmetic gives the bits of the signed. W is the narrowest type that a processor multiplies. */
#define INTEGER_KERNELS(NAME, T, W)                                                                                    \
  static void dot_pairs_##NAME(const tc_vector_product *p) {                                                           \
    typedef W lanes VECTOR(VECTOR_BYTES);                                                                              \
    enum { STEP = VECTOR_BYTES / sizeof(T) };                                                                          \
    int64_t n = p->columns;                                                                                            \
    for (int64_t row = 0; row < p->rows; row++) {                                                                      \
      const T *a = (const T *)p->matrix + row * p->stride, *b = (const T *)p->x + row * p->x_stride;                   \
      W total = p->accumulate ? ((T *)p->out)[row] : 0;                                                                \
      lanes sum = {0};                                                                                                 \
      int64_t i = 0;                                                                                                   \
      for (; sizeof(T) < 8 && i + STEP <= n; i += STEP) {                                                              \
        lanes left = *(const lanes *)(a + i), right = *(const lanes *)(b + i);                                         \
        sum += sizeof(T) == 1 ? left * right + (left >> 8) * (right >> 8) : left * right;                              \
      }                                                                                                                \
      if (i) EACH(j, (int)(VECTOR_BYTES / sizeof(W))) total += sum[j];                                                 \
      _Pragma("GCC unroll 4") for (; i < n; i++) total += (W)(1U * a[i] * b[i]);                                       \
      ((T *)p->out)[row] = (T)total;                                                                                   \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  static void dot_rows_##NAME(const tc_vector_product *p) {                                                            \
    tc_vector_product pairs = *p;                                                                                      \
    pairs.x_stride = 0;                                                                                                \
    for (int64_t v = 0; v < p->count; v++) {                                                                           \
      pairs.x = (const T *)p->x + v * p->x_stride;                                                                     \
      pairs.out = (T *)p->out + v * p->out_stride;                                                                     \
      dot_pairs_##NAME(&pairs);                                                                                        \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  static void add_scaled_rows_##NAME(const tc_vector_product *p) {                                                     \
    int64_t n = p->columns;                                                                                            \
    for (int64_t v = 0; v < p->count; v++) {                                                                           \
      T *out = (T *)p->out + v * p->out_stride;                                                                        \
      if (!p->accumulate) memset(out, 0, (size_t)n * sizeof(T));                                                       \
      for (int64_t row = 0; row < p->rows; row++) {                                                                    \
        const T *line = (const T *)p->matrix + row * p->stride, weight = ((const T *)p->x)[v * p->x_stride + row];     \
        FOR_EACH(i, n) out[i] += (T)(1U * line[i] * weight);                                                           \
      }                                                                                                                \
    }                                                                                                                  \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

INTEGER_KERNELS(INT8, uint8_t, uint16_t)
INTEGER_KERNELS(INT16, uint16_t, uint16_t)
INTEGER_KERNELS(INT32, uint32_t, uint32_t)
INTEGER_KERNELS(INT64, uint64_t, uint64_t)

#define ENTER(NAME)                                                                                                    \
  k->vectors[TC_##NAME] = (tc_vector_kernels) { dot_rows_##NAME, add_scaled_rows_##NAME, dot_pairs_##NAME }

void INSTALL(gemv)(tc_kernels *k) {
  ENTER(INT8);
  ENTER(INT16);
  ENTER(INT32);
  ENTER(INT64);
  ENTER(FLOAT16);
  ENTER(BFLOAT16);
  ENTER(FLOAT32);
  ENTER(FLOAT64);
  k->vectors[TC_UINT8] = k->vectors[TC_INT8];
}
