/* GEMM in the manner of Goto and BLIS, with no memory beyond the stack. A panel of b, at most DEPTH rows of one
   strip's width, is packed and stays in the L1 cache while every row of a passes over it. The micro-kernel sums a tile
   of 6 rows by 2 vectors (4 with AVX-512) in three quarters of the registers, with fused multiply-adds where there are
   any. The last rows go in tiles of 4 where that wastes less. */
#include "cpu/kernels/isa.h"

enum { ROWS = TC_PRODUCT_ROWS, FEW_ROWS = 4, WIDEST = STRIP_VECTORS, DEPTH = VECTOR_BYTES == 64 ? 128 : 256 };

/* The part of b that a panel holds: one strip, or as many shallow ones as fit, so that results are written in runs. */
typedef struct panel {
  const void *data;
  int64_t column, width, start, depth;
  int64_t rows; /* of a, that meet it */
} panel;

/* Packs a strip of halves or narrow integers, as rows of `lanes`. */
static void pack_widened(const tc_product *p, const panel *b, void *packed, int64_t lanes) {
  _Alignas(64) uint16_t narrow[DEPTH * WIDEST * LANES32];
  tc_plane from = tc_plane_at(p->b, p->b_size, b->column, b->start);
  enum { RUN = WIDEST * LANES32 * sizeof(uint16_t) };
  if (from.column_stride == 1 && (size_t)b->width * p->b_size == RUN) {
    for (int64_t j = 0; j < b->depth; j++)
      memcpy((char *)narrow + j * RUN, tc_plane_at(from, p->b_size, 0, j).data, RUN);
  } else {
    if (b->width < lanes) memset(narrow, 0, (size_t)(b->depth * lanes) * p->b_size);
    tc_move((int64_t)p->b_size, (tc_plane){(char *)narrow, 1, lanes}, from, b->width, b->depth);
  }
  p->widen_b(b->depth * lanes, packed, narrow);
}

#define MULTIPLY(T)                                                                                                    \
  TC_INLINE void sum_block_##T(const T *const *a, int64_t step, const vector_##T *line, int64_t depth, int rows,       \
                               int vectors, T *out, int64_t stride, bool adds) {                                       \
    vector_##T sum[ROWS][WIDEST];                                                                                      \
    UNROLLED for (int i = 0; i < rows; i++) {                                                                          \
      UNROLLED for (int v = 0; v < vectors; v++) {                                                                     \
        sum[i][v] = (vector_##T){0};                                                                                   \
        __builtin_prefetch(out + i * stride + v * LANES_##T, 1);                                                       \
      }                                                                                                                \
    }                                                                                                                  \
    const vector_##T *end = line + depth * vectors;                                                                    \
    int64_t at = 0;                                                                                                    \
    do {                                                                                                               \
      UNROLLED for (int i = 0; i < rows; i++) {                                                                        \
        UNROLLED for (int v = 0; v < vectors; v++) sum[i][v] += a[i][at] * line[v];                                    \
      }                                                                                                                \
      at += step;                                                                                                      \
      OPAQUE(at);                                                                                                      \
    } while ((line += vectors) < end);                                                                                 \
    UNROLLED for (int i = 0; i < rows; i++) {                                                                          \
      vector_##T *result = (vector_##T *)(out + i * stride);                                                           \
      UNROLLED for (int v = 0; v < vectors; v++) {                                                                     \
        if (adds) sum[i][v] += result[v];                                                                              \
        result[v] = sum[i][v];                                                                                         \
      }                                                                                                                \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  static void store_edge_##T(T *out, int64_t stride, const T *edge, int64_t lanes, int64_t columns, int64_t rows,      \
                             bool adds) {                                                                              \
    for (; rows > 0; rows--, out += stride, edge += lanes) {                                                           \
      if (adds) {                                                                                                      \
        FOR_EACH(j, columns) out[j] += edge[j];                                                                        \
      } else {                                                                                                         \
        memcpy(out, edge, (size_t)columns * sizeof(T));                                                                \
      }                                                                                                                \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  /* Rows past the last one repeat it. A block at the edge of the result is summed aside. */                           \
  TC_INLINE void multiply_rows_##T(const tc_product *p, const panel *b, int64_t row, int rows, int vectors) {          \
    bool adds = p->accumulate || b->start > 0;                                                                         \
    int64_t lanes = vectors * LANES_##T, stride = p->out.row_stride, left = b->rows - row;                             \
    _Alignas(64) T edge[ROWS * WIDEST * LANES_##T];                                                                    \
    const T *a[ROWS];                                                                                                  \
    UNROLLED for (int i = 0; i < rows; i++) a[i] =                                                                     \
        (const T *)tc_plane_at(p->a, sizeof(T), b->start, row + tc_int_min(i, left - 1)).data;                         \
    const vector_##T *strip = b->data;                                                                                 \
    for (int64_t column = 0; column < b->width; column += lanes, strip += b->depth * vectors) {                        \
      T *out = (T *)p->out.data + row * stride + b->column + column;                                                   \
      bool whole = left >= rows && b->width >= lanes;                                                                  \
      sum_block_##T(a, p->a.column_stride, strip, b->depth, rows, vectors, whole ? out : edge, whole ? stride : lanes, \
                    whole &&adds);                                                                                     \
      if (!whole) store_edge_##T(out, stride, edge, lanes, tc_int_min(lanes, b->width), tc_int_min(rows, left), adds); \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE void pack_strip_##T(const tc_product *p, const panel *b, vector_##T *packed, int vectors) {                \
    int64_t lanes = vectors * LANES_##T;                                                                               \
    tc_plane from = p->widen_b ? p->b : tc_plane_at(p->b, sizeof(T), b->column, b->start);                             \
    if (p->widen_b) {                                                                                                  \
      pack_widened(p, b, packed, lanes);                                                                               \
    } else if (b->width == lanes && from.column_stride == 1) {                                                         \
      for (int64_t j = 0; j < b->depth; j++) {                                                                         \
        const vector_##T *line = (const vector_##T *)tc_plane_at(from, sizeof(T), 0, j).data;                          \
        UNROLLED for (int v = 0; v < vectors; v++) packed[j * vectors + v] = line[v];                                  \
      }                                                                                                                \
    } else {                                                                                                           \
      if (b->width < lanes) memset(packed, 0, (size_t)(b->depth * lanes) * sizeof(T));                                 \
      tc_cpu_kernels.move[sizeof(T)](&(tc_plane){(char *)packed, 1, lanes}, &from, b->width, b->depth);                \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE void multiply_panel_##T(const tc_product *p, const panel *b, vector_##T *packed, int vectors) {            \
    panel strip = *b;                                                                                                  \
    strip.width = tc_int_min(vectors * LANES_##T, b->width);                                                           \
    for (; strip.column < b->column + b->width; strip.column += strip.width, packed += b->depth * vectors)             \
      pack_strip_##T(p, &strip, packed, vectors);                                                                      \
    for (int64_t row = 0, left; (left = b->rows - row) > 0;) {                                                         \
      bool is_short = left <= FEW_ROWS || (left > ROWS && left <= 2 * FEW_ROWS);                                       \
      if (is_short)                                                                                                    \
        multiply_rows_##T(p, b, row, FEW_ROWS, vectors);                                                               \
      else                                                                                                             \
        multiply_rows_##T(p, b, row, ROWS, vectors);                                                                   \
      row += is_short ? FEW_ROWS : ROWS;                                                                               \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  static void multiply_##T(const tc_product *p) {                                                                      \
    enum { STRIP = WIDEST * LANES_##T };                                                                               \
    _Alignas(64) vector_##T packed[DEPTH * WIDEST];                                                                    \
    panel b = {.data = packed};                                                                                        \
    int64_t depth = p->k <= DEPTH ? tc_int_max(1, p->k) : tc_ceil_div(p->k, tc_ceil_div(p->k, DEPTH));                 \
    int64_t widest = p->upper ? STRIP : DEPTH / (int)depth * STRIP;                                                    \
    for (; b.start < p->k; b.start += depth) {                                                                         \
      b.depth = tc_int_min(depth, p->k - b.start);                                                                     \
      for (b.column = 0; b.column < p->n; b.column += b.width) {                                                       \
        int64_t left = p->n - b.column;                                                                                \
        int vectors = left > (WIDEST - 1) * LANES_##T ? WIDEST : left > LANES_##T ? 2 : 1;                             \
        b.width = left >= STRIP ? tc_int_min(widest, left - left % STRIP) : tc_int_min(vectors * LANES_##T, left);     \
        b.rows = p->upper ? tc_int_min(p->m, b.column + b.width + p->diagonal) : p->m;                                 \
        if (b.rows <= 0) continue;                                                                                     \
        if (vectors == 1)                                                                                              \
          multiply_panel_##T(p, &b, packed, 1);                                                                        \
        else if (vectors < WIDEST)                                                                                     \
          multiply_panel_##T(p, &b, packed, 2);                                                                        \
        else                                                                                                           \
          multiply_panel_##T(p, &b, packed, WIDEST);                                                                   \
      }                                                                                                                \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  static void multiply_interleaved_##T(const tc_product *p) {                                                          \
    enum { RUN = TC_INTERLEAVED * sizeof(T), VECTORS = RUN / VECTOR_BYTES };                                           \
    const tc_product q = *p;                                                                                           \
    for (int64_t i = 0; i < q.m; i++) {                                                                                \
      for (int64_t j = 0; j < q.n; j++) {                                                                              \
        vector_##T sum[VECTORS] = {0}, *out = (vector_##T *)tc_plane_at(q.out, RUN, j, i).data;                        \
        for (int64_t k = 0; k < q.k; k++) {                                                                            \
          const vector_##T *a = (const vector_##T *)tc_plane_at(q.a, RUN, k, i).data;                                  \
          const vector_##T *b = (const vector_##T *)tc_plane_at(q.b, RUN, j, k).data;                                  \
          UNROLLED for (int v = 0; v < VECTORS; v++) sum[v] += a[v] * b[v];                                            \
        }                                                                                                              \
        if (q.accumulate) UNROLLED for (int v = 0; v < VECTORS; v++) sum[v] += out[v];                                 \
        UNROLLED for (int v = 0; v < VECTORS; v++) out[v] = sum[v];                                                    \
      }                                                                                                                \
    }                                                                                                                  \
  }

/* Unsigned arithmetic wraps, and gives the bits of the signed. */
MULTIPLY(uint32_t)
MULTIPLY(uint64_t)
MULTIPLY(float)
MULTIPLY(double)

void INSTALL(matmul)(tc_kernels *k) {
  k->multiply[TC_INT32] = multiply_uint32_t;
  k->multiply[TC_INT64] = multiply_uint64_t;
  k->multiply[TC_FLOAT32] = multiply_float;
  k->multiply[TC_FLOAT64] = multiply_double;
  k->multiply_interleaved[TC_INT32] = multiply_interleaved_uint32_t;
  k->multiply_interleaved[TC_INT64] = multiply_interleaved_uint64_t;
  k->multiply_interleaved[TC_FLOAT32] = multiply_interleaved_float;
  k->multiply_interleaved[TC_FLOAT64] = multiply_interleaved_double;
  k->fastest_up_to = VECTOR_BYTES >= 32 ? 512 * 512 * 512 : 0;
}
