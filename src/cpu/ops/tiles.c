/* Walks the tiles of an iterator, and packs them into contiguous buffers and back. */
#include "cpu/ops/tiles.h"

/* A row this long repays the cost of a tile by itself, and one this short does not repay a call of a kernel. */
enum { LONG_ROW = 256, SHORT_ROW = 32 };

static int64_t extent(const tc_tiling *tiling, int d) {
  return d == 0 ? tiling->columns : d == tiling->across ? tiling->rows : 1;
}

tc_tiling tc_tile_as(const tc_iter *iter, int64_t columns, int across, int64_t rows) {
  tc_tiling tiling = {.iter = iter,
                      .across = across,
                      .columns = tc_int_min(columns, iter->size[0]),
                      .rows = across ? tc_int_min(rows, iter->size[across]) : 1,
                      .count = 1};
  for (int d = 0; d < iter->ndim; d++) tiling.count *= tc_ceil_div(iter->size[d], extent(&tiling, d));
  return tiling;
}

tc_tiling tc_tile_in_order(const tc_iter *iter, int64_t capacity) {
  int64_t length = iter->size[0];
  if (iter->ndim == 1 || length >= tc_int_min(LONG_ROW, capacity)) return tc_tile_as(iter, capacity, 0, 1);
  return tc_tile_as(iter, length, 1, capacity / length);
}

static void measure(const tc_tiling *tiling, tc_tile *tile) {
  const int64_t *size = tiling->iter->size;
  tile->columns = tc_int_min(tiling->columns, size[0] - tile->at[0]);
  tile->rows = tc_int_min(tiling->rows, size[tiling->across] - tile->at[tiling->across]);
}

void tc_tile_seek(const tc_tiling *tiling, tc_tile *tile, int64_t index) {
  for (int d = 0; d < tiling->iter->ndim; d++) {
    int64_t parts = index ? tc_ceil_div(tiling->iter->size[d], extent(tiling, d)) : 0;
    tile->at[d] = index ? index % parts * extent(tiling, d) : 0;
    if (index) index /= parts;
  }
  measure(tiling, tile);
}

void tc_tile_next(const tc_tiling *tiling, tc_tile *tile) {
  for (int d = 0; d < tiling->iter->ndim; d++) {
    tile->at[d] += extent(tiling, d);
    if (tile->at[d] < tiling->iter->size[d]) break;
    tile->at[d] = 0;
  }
  measure(tiling, tile);
}

int64_t tc_tile_position(const tc_tiling *tiling, const tc_tile *tile) {
  int64_t position = 0;
  for (int d = tiling->iter->ndim - 1; d >= 0; d--) position = position * tiling->iter->size[d] + tile->at[d];
  return position;
}

/* Casts between two planes, if both have runs that are worth a call each. */
static bool cast_runs(const tc_plane *to, tc_dtype to_dtype, const tc_plane *from, tc_dtype from_dtype, int64_t columns,
                      int64_t rows) {
  tc_cast_kernel *cast = tc_cpu_kernels.cast[from_dtype][to_dtype];
  if (tc_plane_is_dense(to, columns, rows) && tc_plane_is_dense(from, columns, rows)) {
    cast(columns * rows, to->data, from->data);
    return true;
  }
  if (to->column_stride != 1 || from->column_stride != 1 || columns < SHORT_ROW) return false;
  for (int64_t i = 0; i < rows; i++)
    cast(columns, tc_plane_at(*to, tc_dtype_size(to_dtype), 0, i).data,
         tc_plane_at(*from, tc_dtype_size(from_dtype), 0, i).data);
  return true;
}

void tc_pack(void *run, tc_dtype run_dtype, const tc_plane *p, tc_dtype dtype, int64_t columns, int64_t rows) {
  tc_move_kernel *move = tc_cpu_kernels.move[tc_dtype_size(dtype)];
  tc_plane packed = {run, 1, columns};
  if (dtype == run_dtype) {
    move(&packed, p, columns, rows);
  } else if (!cast_runs(&packed, run_dtype, p, dtype, columns, rows)) {
    tc_buffer spare;
    move(&(tc_plane){spare.bytes, 1, columns}, p, columns, rows);
    tc_cpu_kernels.cast[dtype][run_dtype](columns * rows, run, spare.bytes);
  }
}

void tc_unpack(const tc_plane *p, tc_dtype dtype, const void *run, tc_dtype run_dtype, int64_t columns, int64_t rows) {
  tc_move_kernel *move = tc_cpu_kernels.move[tc_dtype_size(dtype)];
  tc_plane packed = {(char *)run, 1, columns};
  if (dtype == run_dtype) {
    move(p, &packed, columns, rows);
  } else if (!cast_runs(p, dtype, &packed, run_dtype, columns, rows)) {
    tc_buffer spare;
    tc_cpu_kernels.cast[run_dtype][dtype](columns * rows, spare.bytes, run);
    move(p, &(tc_plane){spare.bytes, 1, columns}, columns, rows);
  }
}
