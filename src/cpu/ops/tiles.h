/* An iterator cut into tiles: rectangles that are small enough for the L1 cache, and that kernels see as
   contiguous runs of one dtype, whatever the operands' strides and dtypes. */
#pragma once

#include "cpu/kernels.h"

/* The most elements in a tile that is read or written through a buffer. */
enum { TC_TILE = 2048 };

typedef struct tc_buffer {
  _Alignas(64) char bytes[TC_TILE * sizeof(tc_element)];
} tc_buffer;

/* Columns run along dimension 0 and rows along dimension `across`, which is 0 when tiles have one row. */
typedef struct tc_tiling {
  const tc_iter *iter;
  int across;
  int64_t columns, rows, count;
} tc_tiling;

typedef struct tc_tile {
  int64_t columns, rows, at[TC_MAX_DIMS];
} tc_tile;

tc_tiling tc_tile_as(const tc_iter *iter, int64_t columns, int across, int64_t rows);
/* Tiles of at most `capacity` elements that meet them in the iterator's order. Short rows share a tile. */
tc_tiling tc_tile_in_order(const tc_iter *iter, int64_t capacity);

void tc_tile_seek(const tc_tiling *tiling, tc_tile *tile, int64_t index);
void tc_tile_next(const tc_tiling *tiling, tc_tile *tile);
/* How many elements come before the tile's first, in the iterator's order. */
int64_t tc_tile_position(const tc_tiling *tiling, const tc_tile *tile);

#define TC_FOR_TILES(tiling, tile, begin, end)                                                                         \
  for (int64_t left_ = (tc_tile_seek(tiling, tile, begin), (end) - (begin)); left_ > 0;                                \
       --left_ ? tc_tile_next(tiling, tile) : (void)0)

static inline char *tc_operand_data(const tc_operand *o) { return o->data ? o->data : (char *)&o->value; }

/* In elements, from the operand's first. */
static inline int64_t tc_tile_offset(const tc_tiling *tiling, const tc_tile *tile, int operand) {
  int64_t offset = 0;
  for (int d = 0; d < tiling->iter->ndim; d++) offset += tile->at[d] * tiling->iter->operand[operand].stride[d];
  return offset;
}

static inline tc_plane tc_tile_plane(const tc_tiling *tiling, const tc_tile *tile, int operand) {
  const tc_operand *o = &tiling->iter->operand[operand];
  return (tc_plane){tc_operand_data(o) + tc_tile_offset(tiling, tile, operand) * (int64_t)tc_dtype_size(o->dtype),
                    o->stride[0], o->stride[tiling->across]};
}

static inline bool tc_plane_is_dense(const tc_plane *p, int64_t columns, int64_t rows) {
  return (p->column_stride == 1 || columns == 1) && (p->row_stride == columns || rows == 1);
}

/* Copies a plane that would fit a tc_buffer to or from a contiguous run, with a cast if the dtypes differ. */
void tc_pack(void *run, tc_dtype run_dtype, const tc_plane *p, tc_dtype dtype, int64_t columns, int64_t rows);
void tc_unpack(const tc_plane *p, tc_dtype dtype, const void *run, tc_dtype run_dtype, int64_t columns, int64_t rows);

/* The plane as a contiguous run of `wanted`: where it lies if it is one already, else packed into `buffer`. */
static inline const void *tc_read(void *buffer, tc_dtype wanted, const tc_plane *p, tc_dtype dtype, int64_t columns,
                                  int64_t rows) {
  if (dtype == wanted && tc_plane_is_dense(p, columns, rows)) return p->data;
  tc_pack(buffer, wanted, p, dtype, columns, rows);
  return buffer;
}

static inline void tc_fill(void *run, tc_dtype dtype, int64_t n, const void *element) {
  if (n == 1)
    memcpy(run, element, tc_dtype_size(dtype));
  else
    tc_cpu_kernels.move[tc_dtype_size(dtype)](&(tc_plane){run, 1, 0}, &(tc_plane){(char *)element, 0, 0}, n, 1);
}
