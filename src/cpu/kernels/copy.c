/* Strided copies, fills and transpositions, for each size of element. A transposition moves square tiles, one vector
   wide, which it turns in registers by interleaving. */
#include "cpu/kernels/isa.h"

#ifdef TC_ISA_avx2
#include <immintrin.h>
#endif

/* The indices that interleave two vectors of n lanes, from lane i on. */
#define ZIP_2(n, i) (i), (n) + (i)
#define ZIP_4(n, i) ZIP_2(n, i), ZIP_2(n, (i) + 1)
#define ZIP_8(n, i) ZIP_4(n, i), ZIP_4(n, (i) + 2)
#define ZIP_16(n, i) ZIP_8(n, i), ZIP_8(n, (i) + 4)

/* Transposes an N by N square in registers: each of log2(N) rounds interleaves the upper half with the lower. */
#define TRANSPOSE_SQUARE(T, N)                                                                                         \
  static inline void transpose_square_##T(T *to, int64_t to_stride, const T *from, int64_t from_stride) {              \
    typedef T V __attribute__((vector_size((N) * sizeof(T))));                                                         \
    typedef T unaligned VECTOR((N) * sizeof(T));                                                                       \
    V line[N], next[N];                                                                                                \
    UNROLLED for (int i = 0; i < (N); i++) line[i] = *(const unaligned *)(from + i * from_stride);                     \
    UNROLLED for (int round = 0; round < __builtin_ctz(N); round++) {                                                  \
      UNROLLED for (int64_t i = 0; i < (N) / 2; i++) {                                                                 \
        next[2 * i] = SHUFFLE(V, line[i], line[i + (N) / 2], ZIP_##N(N, 0));                                           \
        next[2 * i + 1] = SHUFFLE(V, line[i], line[i + (N) / 2], ZIP_##N(N, (N) / 2));                                 \
      }                                                                                                                \
      UNROLLED for (int i = 0; i < (N); i++) line[i] = next[i];                                                        \
    }                                                                                                                  \
    UNROLLED for (int i = 0; i < (N); i++) * (unaligned *)(to + i * to_stride) = line[i];                              \
  }

TRANSPOSE_SQUARE(uint8_t, 16)
TRANSPOSE_SQUARE(uint16_t, 8)

#ifdef TC_ISA_avx2
/* AVX2 interleaves quickly only within each half of a vector, so the loads bring the halves together. */
TC_INLINE __m256i load_halves(const void *low, const void *high) {
  return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128(low)), _mm_loadu_si128(high), 1);
}

TC_INLINE void store_pairs(void *first, void *second, __m256i a, __m256i b) {
  _mm256_storeu_si256(first, _mm256_unpacklo_epi64(a, b));
  _mm256_storeu_si256(second, _mm256_unpackhi_epi64(a, b));
}

static inline void transpose_square_uint32_t(uint32_t *to, int64_t to_stride, const uint32_t *from,
                                             int64_t from_stride) {
  UNROLLED for (int half = 0; half < 2; half++, from += 4, to += 4 * to_stride) {
    __m256i x[4];
    UNROLLED for (int i = 0; i < 4; i++) x[i] = load_halves(from + i * from_stride, from + (i + 4) * from_stride);
    store_pairs(to, to + to_stride, _mm256_unpacklo_epi32(x[0], x[1]), _mm256_unpacklo_epi32(x[2], x[3]));
    store_pairs(to + 2 * to_stride, to + 3 * to_stride, _mm256_unpackhi_epi32(x[0], x[1]),
                _mm256_unpackhi_epi32(x[2], x[3]));
  }
}

static inline void transpose_square_uint64_t(uint64_t *to, int64_t to_stride, const uint64_t *from,
                                             int64_t from_stride) {
  UNROLLED for (int half = 0; half < 2; half++, from += 2, to += 2 * to_stride) {
    store_pairs(to, to + to_stride, load_halves(from, from + 2 * from_stride),
                load_halves(from + from_stride, from + 3 * from_stride));
  }
}
#else
/* One more expansion turns LANES32 into the number that ZIP_ is joined to. */
#define TRANSPOSE_WITH(T, lanes) TRANSPOSE_SQUARE(T, lanes)
TRANSPOSE_WITH(uint32_t, LANES32)
TRANSPOSE_WITH(uint64_t, LANES64)
#endif

/* Shorter rows cost more to set up than to copy, and are copied a column at a time. */
enum { SHORT_ROW = 8 };

#define MOVE(T, N)                                                                                                     \
  static void move_line_##T(T *to, int64_t to_stride, const T *from, int64_t from_stride, int64_t n) {                 \
    if (to_stride == 1 && from_stride == 1) {                                                                          \
      memmove(to, from, (size_t)n * sizeof(T));                                                                        \
    } else if (to_stride == 1 && from_stride == 0) {                                                                   \
      T value = *from;                                                                                                 \
      FOR_EACH(i, n) to[i] = value;                                                                                    \
    } else if (to_stride == 1 && from_stride == -1) {                                                                  \
      FOR_EACH(i, n) to[i] = from[-i];                                                                                 \
    } else {                                                                                                           \
      _Pragma("GCC unroll 4") for (int64_t i = 0; i < n; i++) to[i * to_stride] = from[i * from_stride];               \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  /* to[i][j] = from[j][i], for i below `lines` and j below `length`. Both are at least N: a square that would pass    \
     the edge is moved back over its neighbour. */                                                                     \
  static void transpose_##T(T *to, int64_t to_stride, const T *from, int64_t from_stride, int64_t length,              \
                            int64_t lines) {                                                                           \
    for (int64_t line = 0; line < lines; line += (N))                                                                  \
      for (int64_t at = 0; at < length; at += (N)) {                                                                   \
        int64_t i = tc_int_min(line, lines - (N)), j = tc_int_min(at, length - (N));                                   \
        transpose_square_##T(to + i * to_stride + j, to_stride, from + j * from_stride + i, from_stride);              \
      }                                                                                                                \
  }                                                                                                                    \
                                                                                                                       \
  static void move_##T(const tc_plane *target, const tc_plane *source, int64_t columns, int64_t rows) {                \
    tc_plane t = *target, s = *source;                                                                                 \
    T *to = (T *)t.data;                                                                                               \
    const T *from = (const T *)s.data;                                                                                 \
    bool squares = columns >= (N) && rows >= (N);                                                                      \
    if (squares && t.column_stride == 1 && s.row_stride == 1 && s.column_stride > 1)                                   \
      transpose_##T(to, t.row_stride, from, s.column_stride, columns, rows);                                           \
    else if (squares && t.row_stride == 1 && s.column_stride == 1)                                                     \
      transpose_##T(to, t.column_stride, from, s.row_stride, rows, columns);                                           \
    else if (columns < SHORT_ROW && columns < rows)                                                                    \
      for (int64_t j = 0; j < columns; j++)                                                                            \
        move_line_##T(to + j * t.column_stride, t.row_stride, from + j * s.column_stride, s.row_stride, rows);         \
    else                                                                                                               \
      for (int64_t i = 0; i < rows; i++)                                                                               \
        move_line_##T(to + i * t.row_stride, t.column_stride, from + i * s.row_stride, s.column_stride, columns);      \
  }

MOVE(uint8_t, 16)
MOVE(uint16_t, 8)
MOVE(uint32_t, LANES32)
MOVE(uint64_t, LANES64)

void INSTALL(copy)(tc_kernels *k) {
  k->move[1] = move_uint8_t;
  k->move[2] = move_uint16_t;
  k->move[4] = move_uint32_t;
  k->move[8] = move_uint64_t;
}
