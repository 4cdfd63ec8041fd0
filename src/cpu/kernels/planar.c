/* The micro-kernels of planar convolution. Vectors run along the pixels, and weights are broadcast. Registers hold 6
   or 4 filters by 2 vectors, 2 by 4, or 1 by 8. A weight's gradient is a dot product along the pixels, and those of 4
   filters by 3 taps, or of 1 by 9, are summed at once. */
#include "cpu/kernels/isa.h"

enum { MOST_FILTERS = 6, MOST_VECTORS = 8, MOST_TAPS = 9 };
_Static_assert(MOST_VECTORS *VECTOR_BYTES <= TC_PLANAR_SLACK, "a strip may start at a line's last element");

/* The even elements of 2n - 1, from a vector of the first n and one of the last n. */
#define PAIRS_2(i) (i)
#define PAIRS_4(i) PAIRS_2(i), PAIRS_2((i) + 2)
#define PAIRS_8(i) PAIRS_4(i), PAIRS_4((i) + 4)
#define PAIRS_16(i) PAIRS_8(i), PAIRS_8((i) + 8)
#define EVENS_OF(n) PAIRS_##n(0), PAIRS_##n((n) + 1)
#define EVENS(n) EVENS_OF(n)

#define EACH(i, n) UNROLLED for (int i = 0; i < (n); i++)

#define PLANAR(T, V, BITS, LANES)                                                                                      \
  TC_INLINE void sum_filters_##T(const tc_planar_product *p, int64_t first, int filters, int vectors) {                \
    const int64_t depth = p->depth, *offsets = p->offsets;                                                             \
    const T *weights = (const T *)p->weights + first * depth, *bias = p->bias;                                         \
    for (int64_t line = 0; line < p->lines; line++)                                                                    \
      for (int64_t at = line * p->pitch, end = at + p->length; at < end; at += (int64_t)vectors * (LANES)) {           \
        const T *source = (const T *)p->source + at;                                                                   \
        V sum[MOST_FILTERS][MOST_VECTORS];                                                                             \
        EACH(f, filters) EACH(v, vectors) sum[f][v] = (V){0} + (bias ? bias[first + f] : 0);                           \
        for (int64_t j = 0; j < depth; j++) {                                                                          \
          const vector_##T *x = (const vector_##T *)(source + offsets[j]);                                             \
          EACH(f, filters) EACH(v, vectors) sum[f][v] += weights[f * depth + j] * x[v];                                \
        }                                                                                                              \
        T *out = (T *)p->out + first * p->out_step + at;                                                               \
        int64_t step = p->out_step;                                                                                    \
        EACH(f, filters) EACH(v, vectors)((vector_##T *)(out + f * step))[v] = sum[f][v];                              \
      }                                                                                                                \
  }                                                                                                                    \
                                                                                                                       \
  static void planar_##T(const tc_planar_product *p) {                                                                 \
    int64_t f = 0;                                                                                                     \
    for (; p->filters - f >= 6 && p->filters - f != 8; f += 6) sum_filters_##T(p, f, 6, 2);                            \
    for (; p->filters - f >= 4; f += 4) sum_filters_##T(p, f, 4, 2);                                                   \
    for (; p->filters - f >= 2; f += 2) sum_filters_##T(p, f, 2, 4);                                                   \
    if (f < p->filters) sum_filters_##T(p, f, 1, MOST_VECTORS);                                                        \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE T total_##T(V v) {                                                                                         \
    typedef T part __attribute__((vector_size(16)));                                                                   \
    union {                                                                                                            \
      V whole;                                                                                                         \
      part parts[VECTOR_BYTES / 16];                                                                                   \
    } split = {v};                                                                                                     \
    part sum = split.parts[0];                                                                                         \
    EACH(i, VECTOR_BYTES / 16 - 1) sum += split.parts[i + 1];                                                          \
    T result = sum[0];                                                                                                 \
    EACH(i, (int)(16 / sizeof(T)) - 1) result += sum[i + 1];                                                           \
    return result;                                                                                                     \
  }                                                                                                                    \
                                                                                                                       \
  /* Taps past the last one repeat it. */                                                                              \
  TC_INLINE void sum_weights_##T(const tc_planar_product *p, int64_t first, int filters, int taps, double *sums) {     \
    const T *g = (const T *)p->out + first * p->out_step;                                                              \
    for (int64_t j = 0; j < p->depth; j += taps) {                                                                     \
      const T *x[MOST_TAPS];                                                                                           \
      V sum[MOST_FILTERS][MOST_TAPS];                                                                                  \
      EACH(t, taps) x[t] = (const T *)p->source + p->offsets[tc_int_min(j + t, p->depth - 1)];                         \
      EACH(f, filters) EACH(t, taps) sum[f][t] = (V){0};                                                               \
      for (int64_t at = 0; at < p->length; at += (LANES)) {                                                            \
        OPAQUE(at);                                                                                                    \
        EACH(f, filters)                                                                                               \
        EACH(t, taps) sum[f][t] += *(const vector_##T *)(g + f * p->out_step + at) * *(const vector_##T *)(x[t] + at); \
      }                                                                                                                \
      EACH(t, taps) EACH(f, filters) {                                                                                 \
        if (j + t < p->depth) sums[(first + f) * p->depth + j + t] += total_##T(sum[f][t]);                            \
      }                                                                                                                \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  static void planar_weights_##T(const tc_planar_product *p, double *sums) {                                           \
    int64_t f = 0;                                                                                                     \
    for (; p->filters - f >= 4; f += 4) sum_weights_##T(p, f, 4, 3, sums);                                             \
    for (; f < p->filters; f++) sum_weights_##T(p, f, 1, MOST_TAPS, sums);                                             \
  }                                                                                                                    \
                                                                                                                       \
  /* A row's last vector is moved back over its neighbour. */                                                          \
  TC_INLINE void copy_rows_##T(tc_plane to, tc_plane from, int64_t columns, int64_t rows, int stride) {                \
    for (int64_t row = 0; row < rows; row++)                                                                           \
      for (int64_t next = 0; next < columns; next += (LANES)) {                                                        \
        int64_t at = tc_int_min(next, columns - (LANES));                                                              \
        const T *x = (const T *)from.data + row * from.row_stride + at * stride;                                       \
        V v = *(const vector_##T *)x;                                                                                  \
        if (stride == 2) v = SHUFFLE(BITS, v, (V) * (const vector_##T *)(x + (LANES)-1), EVENS(LANES));                \
        *(vector_##T *)((T *)to.data + row * to.row_stride + at) = v;                                                  \
      }                                                                                                                \
  }                                                                                                                    \
                                                                                                                       \
  static void move_rows_##T(const tc_plane *to, const tc_plane *from, int64_t columns, int64_t rows) {                 \
    bool fills_vectors = to->column_stride == 1 && columns >= (LANES);                                                 \
    if (fills_vectors && from->column_stride == 1)                                                                     \
      copy_rows_##T(*to, *from, columns, rows, 1);                                                                     \
    else if (fills_vectors && from->column_stride == 2)                                                                \
      copy_rows_##T(*to, *from, columns, rows, 2);                                                                     \
    else                                                                                                               \
      tc_move(sizeof(T), *to, *from, columns, rows);                                                                   \
  }

PLANAR(float, floats, vector_uint32_t, LANES32)
PLANAR(double, doubles, vector_uint64_t, LANES64)

#define ENTRIES(thin, T)                                                                                               \
  (thin).planar = planar_##T, (thin).planar_weights = planar_weights_##T, (thin).move_rows = move_rows_##T

void INSTALL(planar)(tc_kernels *k) {
  ENTRIES(k->thin[false], float);
  ENTRIES(k->thin[true], double);
}
