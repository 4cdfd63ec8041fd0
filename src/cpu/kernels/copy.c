/* Strided copies, fills and transpositions, for each size of element. A transposition moves square tiles, one vector
   wide, which it turns in registers by interleaving. Runs are moved by vectors, of which the last overlaps the one
   before it. Rows of a few bytes are gathered several at a time, by one shuffle of 16 bytes. */
#include "cpu/kernels/isa.h"

#include <stdlib.h>

#if LANES32 > 4
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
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

enum {
  SHORT_ROW = 8,  /* shorter rows cost more to set up than to copy, and are copied a column at a time */
  LONG_RUN = 512, /* bytes, which repay aligning the stores */
  HUGE_RUN = 32768,
  MANY_ROWS = 64, /* repay the making of a shuffle's pattern */
  WINDOW = 16     /* bytes in a shuffle */
};

/* Rows of contiguous bytes. */
typedef struct runs {
  char *to;
  const char *from;
  int64_t to_step, from_step, bytes, count;
} runs;

/* For runs of `width` to twice `width` bytes. */
TC_INLINE void copy_ends(runs r, int width) {
  for (int64_t i = 0; i < r.count; i++, r.to += r.to_step, r.from += r.from_step) {
    memcpy(r.to, r.from, (size_t)width);
    memcpy(r.to + r.bytes - width, r.from + r.bytes - width, (size_t)width);
  }
}

TC_INLINE void copy_line(char *to, const char *from) {
  UNROLLED for (int k = 0; k < 64; k += VECTOR_BYTES) FLOATS_AT(to + k) = FLOATS_AT(from + k);
}

/* How many rows of so many bytes to fetch ahead. */
TC_INLINE int64_t rows_ahead(int64_t bytes) { return 1 + (WRITE_AHEAD >> (64 - __builtin_clzll((uint64_t)bytes))); }

TC_INLINE void copy_by_lines(runs r) {
  int64_t last = r.bytes - 64, ahead = rows_ahead(r.bytes) * r.to_step;
  for (int64_t i = 0; i < r.count; i++, r.to += r.to_step, r.from += r.from_step) {
    for (int64_t at = 0; at < last; at += 64) {
      fetch(r.to, at + ahead, 64);
      copy_line(r.to + at, r.from + at);
    }
    fetch(r.to, last + ahead, 64);
    copy_line(r.to + last, r.from + last);
  }
}

/* The C library's string instruction is a little faster for huge runs, but on some processors ten times slower when the
   target's place in its page is just past the source's. */
TC_INLINE void copy_long_run(char *to, const char *from, int64_t bytes, int64_t next) {
  if (bytes >= HUGE_RUN && ((uintptr_t)to - (uintptr_t)from - 1) % 4096 >= 63) {
    memmove(to, from, (size_t)bytes);
    return;
  }
  int64_t at = (int64_t)(-(uintptr_t)to % VECTOR_BYTES);
  FLOATS_AT(to) = FLOATS_AT(from);
  for (int64_t ahead = bytes > WRITE_AHEAD ? WRITE_AHEAD : next; at + 64 <= bytes; at += 64) {
    fetch(to, at + ahead, 64);
    copy_line(to + at, from + at);
  }
  copy_line(to + bytes - 64, from + bytes - 64);
}

/* For runs of at least 2 bytes. */
static void copy_runs(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t bytes, int64_t count) {
  runs r = {.to = to, .from = from, .to_step = to_step, .from_step = from_step, .bytes = bytes, .count = count};
  if (to_step == bytes && from_step == bytes) {
    r.bytes *= count;
    r.count = 1;
  }
  if (r.bytes >= LONG_RUN)
    for (int64_t i = 0; i < r.count; i++)
      copy_long_run(to + i * to_step, from + i * from_step, r.bytes, rows_ahead(r.bytes) * to_step);
  else if (r.bytes >= 64)
    copy_by_lines(r);
  else if (r.bytes > 32)
    copy_ends(r, 32);
  else if (r.bytes >= 16)
    copy_ends(r, 16);
  else if (r.bytes >= 8)
    copy_ends(r, 8);
  else if (r.bytes >= 4)
    copy_ends(r, 4);
  else
    copy_ends(r, 2);
}

#if LANES32 > 4 || defined(__aarch64__)
typedef uint8_t window VECTOR(WINDOW);

TC_INLINE window pick_bytes(window from, window pattern) {
#ifdef __aarch64__
  return (window)vqtbl1q_u8((uint8x16_t)from, (uint8x16_t)pattern);
#else
  return (window)_mm_shuffle_epi8((__m128i)from, (__m128i)pattern);
#endif
}

/* Copies to a dense target as many rows at a time as a window holds, and gives how many it did in all. Windows reach
   into later rows on both sides, so the last rows are left. */
static int64_t gather_rows(int64_t size, char *to, tc_plane from, int64_t columns, int64_t rows) {
  int64_t pitch = columns * size, down = from.row_stride * size, along = from.column_stride * size;
  int64_t reach = (columns - 1) * along, span = llabs(reach) + size, at_once = 0;
  while (down && (at_once + 1) * pitch <= WINDOW && at_once * llabs(down) + span <= WINDOW) at_once++;
  if (at_once * columns < 3) return 0;
  int64_t start = down > 0 ? tc_int_min(reach, 0) : tc_int_max(reach, 0) + size - WINDOW, row = 0;
  uint8_t places[WINDOW] = {0}, *place = places;
  for (int64_t i = 0; i < at_once; i++)
    for (int64_t j = 0; j < columns; j++)
      for (int64_t k = 0; k < size; k++) *place++ = (uint8_t)(i * down + j * along + k - start);
  window pattern = *(const window *)places;
  for (; row + WINDOW < rows; row += at_once)
    *(window *)(to + row * pitch) = pick_bytes(*(const window *)(from.data + row * down + start), pattern);
  return row;
}
#else
static int64_t gather_rows(int64_t size, char *to, tc_plane from, int64_t columns, int64_t rows) {
  (void)size, (void)to, (void)from, (void)columns, (void)rows;
  return 0;
}
#endif

#define SET_CHUNK(bytes, first, value)                                                                                 \
  FOR_EACH(k, (int64_t)((bytes) / sizeof *to)) {                                                                       \
    int64_t i = (first) + k;                                                                                           \
    to[i] = (value);                                                                                                   \
  }
#define BY_CHUNKS(bytes, value)                                                                                        \
  {                                                                                                                    \
    const int64_t chunk = (bytes) / sizeof *to;                                                                        \
    for (int64_t at = 0; at < n - chunk; at += chunk) SET_CHUNK(bytes, at, value)                                      \
    SET_CHUNK(bytes, n - chunk, value)                                                                                 \
  }

/* Sets to[i] for each i below n. The last chunk overlaps the one before it. */
#define SET_RUN(value)                                                                                                 \
  if (n * sizeof *to >= 64)                                                                                            \
    BY_CHUNKS(64, value)                                                                                               \
  else if (n * sizeof *to >= 16)                                                                                       \
    BY_CHUNKS(16, value)                                                                                               \
  else                                                                                                                 \
    for (int64_t i = 0; i < n; i++) to[i] = (value)

#define MOVE(T, N)                                                                                                     \
  TC_INLINE void move_line_##T(T *to, int64_t to_stride, const T *from, int64_t from_stride, int64_t n) {              \
    if (to_stride == 1 && from_stride == 1 && n > 1) {                                                                 \
      copy_runs((char *)to, 0, (const char *)from, 0, n *(int64_t)sizeof(T), 1);                                       \
    } else if (to_stride == 1 && from_stride == 0) {                                                                   \
      T value = *from;                                                                                                 \
      SET_RUN(value);                                                                                                  \
    } else if (to_stride == 1 && from_stride == -1 && n * sizeof(T) >= WRITE_AHEAD) {                                  \
      FOR_EACH_RESULT(i, n, to) to[i] = from[-i];                                                                      \
    } else if (to_stride == 1 && from_stride == -1) {                                                                  \
      SET_RUN(from[-i]);                                                                                               \
    } else if (to_stride == 1 && from_stride == 2 && sizeof(T) >= 4) {                                                 \
      FOR_EACH(i, n) to[i] = from[2 * i];                                                                              \
    } else {                                                                                                           \
      bool gathers = sizeof(T) <= 2 && to_stride == 1 && n >= MANY_ROWS && llabs(from_stride) < WINDOW / 2;            \
      int64_t done = gathers ? gather_rows(sizeof(T), (char *)to, (tc_plane){(char *)from, 0, from_stride}, 1, n) : 0; \
      _Pragma("GCC unroll 4") for (int64_t i = done; i < n; i++) to[i * to_stride] = from[i * from_stride];            \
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
  /* Planes are read a member at a time: a wider load of what the caller has just stored would wait for the cache. */  \
  static void move_##T(const tc_plane *target, const tc_plane *source, int64_t columns, int64_t rows) {                \
    const int64_t size = sizeof(T), to_along = target->column_stride, from_along = source->column_stride;              \
    const int64_t to_down = target->row_stride, from_down = source->row_stride;                                        \
    T *to = (T *)target->data;                                                                                         \
    const T *from = (const T *)source->data;                                                                           \
    if (columns == 2 && to_along == 1 && to_down == 2 && from_down == 1 && size >= 4) {                                \
      FOR_EACH(i, rows) to[2 * i] = from[i], to[2 * i + 1] = from[from_along + i];                                     \
      return;                                                                                                          \
    }                                                                                                                  \
    if (rows >= MANY_ROWS && columns > 1 && columns * size <= WINDOW && to_along == 1 && to_down == columns &&         \
        (from_along != 1 || from_down != columns)) {                                                                   \
      int64_t done = gather_rows(size, (char *)to, *source, columns, rows);                                            \
      to += done * to_down;                                                                                            \
      from += done * from_down;                                                                                        \
      rows -= done;                                                                                                    \
    }                                                                                                                  \
    bool squares = columns >= (N) && rows >= (N);                                                                      \
    if (rows > 1 && columns > 1 && to_along == 1 && from_along == 1)                                                   \
      copy_runs((char *)to, to_down *size, (const char *)from, from_down *size, columns *size, rows);                  \
    else if (squares && to_along == 1 && from_down == 1 && from_along > 1)                                             \
      transpose_##T(to, to_down, from, from_along, columns, rows);                                                     \
    else if (squares && to_down == 1 && from_along == 1)                                                               \
      transpose_##T(to, to_along, from, from_down, rows, columns);                                                     \
    else if (columns < SHORT_ROW && columns < rows)                                                                    \
      for (int64_t j = 0; j < columns; j++)                                                                            \
        move_line_##T(to + j * to_along, to_down, from + j * from_along, from_down, rows);                             \
    else if (rows > 1 && to_along == 1 && from_along == -1 && columns * size >= 64 && columns * size < WRITE_AHEAD)    \
      for (int64_t i = 0, ahead = rows_ahead(columns * size); i < rows; i++, to += to_down, from += from_down) {       \
        /* A processor does not foresee short runs that are read backwards. */                                         \
        for (int64_t at = 0; at < columns * size; at += 64) {                                                          \
          fetch(from, ahead *from_down *size - at, 64);                                                                \
          fetch(to, ahead *to_down *size + at, 64);                                                                    \
        }                                                                                                              \
        move_line_##T(to, 1, from, -1, columns);                                                                       \
      }                                                                                                                \
    else                                                                                                               \
      for (int64_t i = 0; i < rows; i++)                                                                               \
        move_line_##T(to + i * to_down, to_along, from + i * from_down, from_along, columns);                          \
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
