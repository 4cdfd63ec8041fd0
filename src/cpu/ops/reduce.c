/* Reductions. Results are made a tile at a time, each from its own run of elements, or side by side, one in each lane
   of a vector, whichever follows memory. When tiles are too few to share, what reduces into them is cut into pieces,
   by shape alone: the order of a sum never depends on the number of threads.

   A float sum is blocked: short runs add up in the compute type, and those into a float64 total. One that comes
   out infinite or NaN may only have overflowed on the way, and is taken again with care. */
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/ops/tiles.h"

enum { INPUT, RESULT, POSITIONS }; /* the operands of a job's `kept` */

enum {
  DIRECT_RUN = 8192,  /* elements reduced at once where they lie */
  SHORT_RUN = 32,     /* fewer elements than this for each result are reduced side by side */
  RAW_INTEGERS = 128, /* from so many on, runs are read raw where there are kernels for that */
  RAW_FLOATS = 384,
  LONG_RUN = 1024, /* up to so many, the runs of many results share one call of a kernel */
  DEPTH = 64,      /* rows reduced side by side before they join the totals */
  WIDE_ROW = 256,  /* elements that short rows are joined into */
  FEW_RESULTS = 4, /* fewer gain nothing from sharing a call */
  ENOUGH_TASKS = 64
};

typedef struct reduction {
  const tc_reduce_job *job;
  const tc_reduce_kernels *kernels, *wide_kernels;
  tc_dtype input;  /* of the elements in memory */
  tc_dtype loaded; /* what they are read as: the compute type, or bool */
  /* Those that read the input as it lies, though it is narrower or has a prologue; or NULL. */
  const tc_reduce_kernels *raw;
  bool has_prologue, positions, raw_runs, by_rows, side_by_side;
  tc_tiling kept, reduced;
  int64_t pieces;
  char *partial_totals; /* for each tile and piece, the results of a whole tile */
  int64_t *partial_positions;
} reduction;

/* The results of one tile, or of one of its rows. */
typedef struct totals {
  int64_t count;
  void *value;
  int64_t *position;
} totals;

static totals row_of(const reduction *r, const totals *t, const tc_tile *tile, int64_t row) {
  int64_t at = row * tile->columns;
  return (totals){tile->columns, (char *)t->value + at * (int64_t)tc_dtype_size(r->kernels->wide),
                  r->positions ? t->position + at : NULL};
}

static void start_totals(const reduction *r, const totals *t, int64_t first_position) {
  tc_fill(t->value, r->kernels->wide, t->count, &r->wide_kernels->identity);
  if (r->positions) tc_fill(t->position, TC_INT64, t->count, &first_position);
}

/* A plane's elements as a contiguous run, after the prologue. */
static inline const void *read_run(const reduction *r, tc_buffer *buffer, tc_dtype dtype, const tc_plane *p,
                                   int64_t columns, int64_t rows) {
  const void *run = tc_read(buffer->bytes, dtype, p, r->input, columns, rows);
  if (!r->has_prologue) return run;
  tc_cpu_kernels.op[r->job->prologue][dtype](columns * rows, buffer->bytes, run, run, run);
  return buffer->bytes;
}

static inline void reduce_run(const reduction *r, void *total, const tc_plane *p, int64_t columns, int64_t rows) {
  tc_buffer buffer;
  if (r->raw_runs)
    r->raw->along(columns * rows, total, tc_read(buffer.bytes, r->input, p, r->input, columns, rows));
  else
    r->kernels->along(columns * rows, total, read_run(r, &buffer, r->loaded, p, columns, rows));
}

static bool is_buffered(const reduction *r) { return r->input != r->loaded || r->has_prologue; }

/* Reduces tiles begin to end - 1 of the reduced elements into each total in turn. */
static void reduce_runs(const reduction *r, const tc_plane *kept, const totals *t, int64_t begin, int64_t end) {
  size_t size = tc_dtype_size(r->input), total_size = tc_dtype_size(r->kernels->wide);
  const int64_t *stride = r->job->reduced.operand[0].stride;
  tc_buffer buffer;
  tc_tile tile;
  TC_FOR_TILES(&r->reduced, &tile, begin, end) {
    int64_t n = tile.columns * tile.rows, offset = tc_tile_offset(&r->reduced, &tile, 0);
    int64_t first = r->positions ? tc_tile_position(&r->reduced, &tile) + 1 : 0;
    for (int64_t i = 0; i < t->count; i++) {
      tc_plane p = {kept->data + (offset + i * kept->column_stride) * (int64_t)size, stride[0],
                    stride[r->reduced.across]};
      void *total = (char *)t->value + (size_t)i * total_size;
      if (r->positions)
        r->kernels->along_positions(n, total, &t->position[i],
                                    read_run(r, &buffer, r->loaded, &p, tile.columns, tile.rows), first);
      else
        reduce_run(r, total, &p, tile.columns, tile.rows);
    }
  }
}

static bool joins_rows(int64_t n, int64_t stride) { return stride == n && n <= WIDE_ROW / 16; }

/* Short rows with no gaps between them are reduced several to a vector, and the groups then into one another. */
static void merge_rows(const reduction *r, int64_t n, void *part, const char *in, int64_t rows, int64_t stride) {
  enum { FEW_ROWS = 4 }; /* that the groups come down to */
  int64_t group = joins_rows(n, stride) ? tc_int_min(WIDE_ROW / n, rows / 4) / 16 * 16 : 0;
  if (group == 0) {
    r->kernels->across(n, part, in, rows, stride);
    return;
  }
  int64_t pitch = n * (int64_t)tc_dtype_size(r->loaded), rest = rows % group;
  _Alignas(64) char wide[WIDE_ROW * sizeof(tc_element)];
  memcpy(wide, in, (size_t)(group * pitch));
  r->kernels->across(group * n, wide, in + group * pitch, rows / group - 1, group * n);
  if (rest) r->kernels->across(rest * n, wide, in + (rows - rest) * pitch, 1, 0);
  r->kernels->across(FEW_ROWS * n, wide, wide + FEW_ROWS * pitch, group / FEW_ROWS - 1, FEW_ROWS * n);
  r->kernels->across(n, part, wide, FEW_ROWS, n);
}

/* Reduces the rows of a plane, whose columns belong to the totals, into `part`. */
TC_INLINE void merge_plane(const reduction *r, const totals *t, void *part, tc_plane p, int64_t rows, int64_t first) {
  if (r->raw && r->raw->across && p.column_stride == 1 && t->count >= SHORT_RUN) {
    r->raw->across(t->count, part, p.data, rows, p.row_stride);
    return;
  }
  bool direct = !is_buffered(r) && p.column_stride == 1;
  int64_t at_once = direct ? rows : TC_TILE / t->count;
  tc_buffer buffer;
  for (int64_t row = 0; row < rows; row += at_once) {
    int64_t n = tc_int_min(at_once, rows - row), stride = direct ? p.row_stride : t->count;
    tc_plane some = tc_plane_at(p, tc_dtype_size(r->input), 0, row);
    const void *in = direct ? some.data : read_run(r, &buffer, r->loaded, &some, t->count, n);
    if (r->positions)
      r->kernels->across_positions(t->count, part, t->position, in, n, stride, first + row);
    else
      merge_rows(r, t->count, part, in, n, stride);
  }
}

static void add_part(const reduction *r, const totals *t, const void *part) {
  tc_buffer buffer;
  const void *wide = tc_read(buffer.bytes, r->kernels->wide, &(tc_plane){(char *)part, 1, 0}, r->loaded, t->count, 1);
  r->wide_kernels->across(t->count, t->value, wide, 1, 0);
}

/* The same as reduce_runs, where each of those tiles is one short row. */
static void reduce_rows(const reduction *r, const tc_plane *kept, const totals *t, int64_t begin, int64_t end) {
  size_t size = tc_dtype_size(r->input);
  int64_t n = r->reduced.columns, at_once = is_buffered(r) ? TC_TILE / n : t->count;
  tc_buffer part, buffer;
  tc_tile tile;
  TC_FOR_TILES(&r->reduced, &tile, begin, end) {
    tc_plane all = {kept->data + tc_tile_offset(&r->reduced, &tile, 0) * (int64_t)size, 1, kept->column_stride};
    for (int64_t i = 0, rows; (rows = tc_int_min(at_once, t->count - i)) > 0; i += rows) {
      tc_plane p = tc_plane_at(all, size, 0, i);
      const void *in = is_buffered(r) ? read_run(r, &buffer, r->loaded, &p, n, rows) : p.data;
      r->kernels->rows(n, part.bytes + i * (int64_t)tc_dtype_size(r->loaded), in, rows,
                       is_buffered(r) ? n : p.row_stride);
    }
    add_part(r, t, part.bytes);
  }
}

/* The same for all the totals of a tile at once. Only float sums and products round, and need a part. */
static void reduce_side_by_side(const reduction *r, const tc_tile *results, const totals *t, int64_t begin,
                                int64_t end) {
  bool rounds = r->job->reducer <= TC_PROD && tc_is_float(r->loaded);
  int64_t depth = 0, size = (int64_t)tc_dtype_size(r->input),
          pitch = results->columns * (int64_t)tc_dtype_size(r->loaded);
  tc_plane kept = tc_tile_plane(&r->kept, results, INPUT);
  tc_buffer part;
  tc_tile tile;
  TC_FOR_TILES(&r->reduced, &tile, begin, end) {
    int64_t offset = tc_tile_offset(&r->reduced, &tile, 0), first = tc_tile_position(&r->reduced, &tile) + 1;
    if (rounds && depth == 0) tc_fill(part.bytes, r->loaded, t->count, &r->kernels->identity);
    for (int64_t y = 0; y < results->rows; y++) {
      totals row = row_of(r, t, results, y);
      tc_plane p = {kept.data + (offset + y * kept.row_stride) * size, kept.column_stride,
                    r->job->reduced.operand[0].stride[0]};
      merge_plane(r, &row, rounds ? part.bytes + y * pitch : row.value, p, tile.columns, first);
    }
    depth += tile.columns;
    if (rounds && depth >= DEPTH) {
      add_part(r, t, part.bytes);
      depth = 0;
    }
  }
  if (rounds && depth > 0) add_part(r, t, part.bytes);
}

static void reduce_piece(const reduction *r, const tc_tile *tile, const totals *t, int64_t begin, int64_t end) {
  tc_plane kept = tc_tile_plane(&r->kept, tile, INPUT);
  start_totals(r, t, 1);
  if (r->side_by_side)
    reduce_side_by_side(r, tile, t, begin, end);
  else
    (r->by_rows ? reduce_rows : reduce_runs)(r, &kept, t, begin, end);
}

static bool is_real_sum(const reduction *r) { return r->job->reducer == TC_SUM && r->kernels->wide == TC_FLOAT64; }

static bool divides(const reduction *r) { return is_real_sum(r) && r->job->divisor != 1; }

static const double careful_scale = 0x1p-64;

/* A plane's elements in float64, scaled down so far that no sum of them overflows. */
static const void *read_scaled(const reduction *r, tc_buffer *buffer, tc_plane p, int64_t columns, int64_t rows) {
  const void *run = read_run(r, buffer, TC_FLOAT64, &p, columns, rows);
  tc_cpu_kernels.block[TC_FLOAT64].multiply(1, columns * rows, buffer->bytes, run, NULL, &careful_scale);
  return buffer->bytes;
}

static double unscaled(const reduction *r, double total) { return total / (double)r->job->divisor / careful_scale; }

/* One result of a sum or a mean, from such elements. */
static double careful_result(const reduction *r, char *first) {
  tc_tiling tiling = tc_tile_in_order(&r->job->reduced, TC_TILE);
  const int64_t *stride = r->job->reduced.operand[0].stride;
  double total = 0;
  tc_buffer buffer;
  tc_tile tile;
  TC_FOR_TILES(&tiling, &tile, 0, tiling.count) {
    int64_t n = tile.columns * tile.rows, offset = tc_tile_offset(&tiling, &tile, 0);
    tc_plane p = {first + offset * (int64_t)tc_dtype_size(r->input), stride[0], stride[tiling.across]};
    r->wide_kernels->along(n, &total, read_scaled(r, &buffer, p, tile.columns, tile.rows));
    if (isnan(total)) break;
  }
  return unscaled(r, total);
}

/* The scaled totals of `count` results at once, in the order of memory. */
static void sum_scaled_side_by_side(const reduction *r, const tc_plane *kept, int64_t count, double *sums) {
  size_t size = tc_dtype_size(r->input);
  memset(sums, 0, (size_t)count * sizeof *sums);
  tc_buffer buffer;
  tc_tile tile;
  TC_FOR_TILES(&r->reduced, &tile, 0, r->reduced.count) {
    tc_plane p = {kept->data + tc_tile_offset(&r->reduced, &tile, 0) * (int64_t)size, kept->column_stride,
                  r->job->reduced.operand[0].stride[0]};
    for (int64_t row = 0; row < tile.columns; row += TC_TILE / count) {
      int64_t n = tc_int_min(TC_TILE / count, tile.columns - row);
      r->wide_kernels->across(count, sums, read_scaled(r, &buffer, tc_plane_at(p, size, 0, row), count, n), n, count);
    }
  }
}

/* Whether each total that is not finite has a NaN among its elements, and so is right. Their maxima tell. */
static bool nans_explain(const reduction *r, const tc_plane *kept, const totals *t) {
  reduction maxima = *r;
  maxima.kernels = &tc_cpu_kernels.reduce[TC_MAX][r->loaded];
  maxima.raw = NULL;
  const double *value = t->value;
  for (int64_t i = 0; i < t->count; i++)
    if (isinf(value[i])) return false;
  int64_t settled = 0;
  tc_buffer largest;
  tc_fill(largest.bytes, r->loaded, t->count, &maxima.kernels->identity);
  tc_tile tile;
  TC_FOR_TILES(&r->reduced, &tile, 0, r->reduced.count) {
    tc_plane p = {kept->data + tc_tile_offset(&r->reduced, &tile, 0) * (int64_t)tc_dtype_size(r->input),
                  kept->column_stride, r->job->reduced.operand[0].stride[0]};
    merge_plane(&maxima, t, largest.bytes, p, tile.columns, 0);
    while (!isnan(value[settled]) || isnan(tc_float_at(r->loaded, largest.bytes, settled)))
      if (++settled == t->count) return true;
  }
  return false;
}

static bool are_finite(const reduction *r, const totals *t) {
  double all = 0;
  r->wide_kernels->along(t->count, &all, t->value);
  return isfinite(all);
}

static void redo_overflows(const reduction *r, tc_plane kept, const totals *t) {
  double *value = t->value;
  if (are_finite(r, t)) return;
  _Alignas(64) double sums[TC_TILE];
  if (r->side_by_side && nans_explain(r, &kept, t)) return;
  if (r->side_by_side) sum_scaled_side_by_side(r, &kept, t->count, sums);
  for (int64_t i = 0; i < t->count; i++) {
    if (isfinite(value[i])) continue;
    value[i] = r->side_by_side ? unscaled(r, sums[i])
                               : careful_result(r, tc_plane_at(kept, tc_dtype_size(r->input), i, 0).data);
  }
}

static void store(const reduction *r, const tc_tile *tile, const totals *t) {
  if (divides(r)) {
    tc_buffer divisors;
    tc_fill(divisors.bytes, TC_FLOAT64, t->count, &(double){(double)r->job->divisor});
    tc_cpu_kernels.op[TC_OP_div][TC_FLOAT64](t->count, t->value, t->value, divisors.bytes, NULL);
  }
  if (is_real_sum(r) && !are_finite(r, t))
    for (int64_t y = 0; y < tile->rows; y++) {
      totals row = row_of(r, t, tile, y);
      redo_overflows(r, tc_plane_at(tc_tile_plane(&r->kept, tile, INPUT), tc_dtype_size(r->input), 0, y), &row);
    }
  tc_plane p = tc_tile_plane(&r->kept, tile, RESULT);
  tc_unpack(&p, r->job->kept.operand[RESULT].dtype, t->value, r->kernels->wide, tile->columns, tile->rows);
  if (!r->positions) return;
  p = tc_tile_plane(&r->kept, tile, POSITIONS);
  tc_unpack(&p, TC_INT64, t->position, TC_INT64, tile->columns, tile->rows);
}

static void reduce_tiles(void *context, int64_t begin, int64_t end) {
  const reduction *r = context;
  _Alignas(64) int64_t value[TC_TILE], position[TC_TILE];
  tc_tile tile;
  TC_FOR_TILES(&r->kept, &tile, begin, end) {
    totals t = {tile.columns * tile.rows, value, position};
    reduce_piece(r, &tile, &t, 0, r->reduced.count);
    store(r, &tile, &t);
  }
}

/* Rows of partial results are a cache line apart at least, because different threads write them. */
static int64_t partial_stride(const reduction *r) { return (r->kept.columns * r->kept.rows + 63) & ~63; }

static totals partial(const reduction *r, const tc_tile *tile, int64_t tile_index, int64_t piece) {
  int64_t at = (tile_index * r->pieces + piece) * partial_stride(r);
  return (totals){tile->columns * tile->rows, r->partial_totals + at * (int64_t)tc_dtype_size(r->kernels->wide),
                  r->positions ? r->partial_positions + at : NULL};
}

static void reduce_pieces(void *context, int64_t begin, int64_t end) {
  const reduction *r = context;
  for (int64_t i = begin; i < end; i++) {
    int64_t piece = i / r->kept.count, tile_index = i % r->kept.count;
    tc_tile tile;
    tc_tile_seek(&r->kept, &tile, tile_index);
    totals t = partial(r, &tile, tile_index, piece);
    reduce_piece(r, &tile, &t, piece * r->reduced.count / r->pieces, (piece + 1) * r->reduced.count / r->pieces);
  }
}

/* A piece in which nothing beats the identity has no position of its own, and wins only if it is the first. */
static void join_pieces(const reduction *r, int64_t tile_index) {
  _Alignas(64) int64_t value[TC_TILE], position[TC_TILE];
  tc_tile tile;
  tc_tile_seek(&r->kept, &tile, tile_index);
  totals t = {tile.columns * tile.rows, value, position}, pieces = partial(r, &tile, tile_index, 0);
  start_totals(r, &t, 0);
  if (r->positions) {
    r->kernels->across_positions(t.count, value, position, pieces.value, r->pieces, partial_stride(r), 0);
    for (int64_t i = 0; i < t.count; i++) position[i] = pieces.position[position[i] * partial_stride(r) + i];
  } else {
    r->wide_kernels->across(t.count, value, pieces.value, r->pieces, partial_stride(r));
  }
  store(r, &tile, &t);
}

static bool reduce_in_pieces(tc_call *c, reduction *r, int64_t work) {
  int64_t tasks = r->kept.count * r->pieces;
  size_t bytes = (size_t)(tasks * partial_stride(r)) * sizeof(tc_element);
  tc_scope scope = tc_scope_open(c);
  r->partial_totals = tc_workspace(c, TC_CPU, r->positions ? 2 * bytes : bytes);
  if (!r->partial_totals) return false;
  r->partial_positions = (int64_t *)(r->partial_totals + bytes);
  tc_parallel(c->state, work, tasks, reduce_pieces, r);
  for (int64_t i = 0; i < r->kept.count; i++) join_pieces(r, i);
  tc_scope_close(c, scope, NULL);
  return true;
}

/* Whether any element is true is the maximum of them all as bools, and whether all are is the minimum. */
static void choose_kernels(reduction *r) {
  const tc_reduce_job *job = r->job;
  bool logical = job->reducer == TC_ANY || job->reducer == TC_ALL;
  tc_reducer reducer = job->reducer;
  if (logical) reducer = reducer == TC_ANY ? TC_MAX : TC_MIN;
  const tc_reduce_kernels *kernels = tc_cpu_kernels.reduce[reducer];
  r->input = job->kept.operand[INPUT].dtype;
  r->positions = job->kept.count > POSITIONS;
  r->has_prologue = job->prologue != TC_NO_PROLOGUE;
  r->loaded = logical || (r->input == TC_BOOL && job->compute == TC_UINT8) ? TC_BOOL : job->compute;
  /* An extreme of unsigned bytes is 0 just when that of their truths is, and storing it as a bool tests that. */
  if (logical && r->input == TC_UINT8 && job->kept.operand[RESULT].dtype == TC_BOOL) r->loaded = TC_UINT8;
  tc_dtype own_compute = reducer == TC_SUM && !tc_is_float(r->input) ? TC_INT64 : tc_compute_dtype(r->input);
  bool is_narrow = r->input != r->loaded && r->loaded == own_compute && !r->positions && !r->has_prologue;
  if (is_narrow && kernels[r->input].rows) r->loaded = r->input;
  r->raw = is_narrow && r->loaded != r->input && kernels[r->input].along ? &kernels[r->input] : NULL;
  if (job->prologue == TC_OP_nan_to_zero && reducer == TC_SUM && r->loaded == TC_FLOAT32)
    r->raw = &tc_cpu_kernels.nan_sum[r->input];
  r->raw_runs = r->raw && job->reduced.size[0] >= (tc_is_float(r->input) ? RAW_FLOATS : RAW_INTEGERS);
  r->kernels = &kernels[r->loaded == TC_BOOL ? TC_UINT8 : r->loaded];
  r->wide_kernels = &kernels[r->kernels->wide];
}

static bool goes_by_rows(const reduction *r) {
  const tc_iter *reduced = &r->job->reduced;
  int64_t run = reduced->size[0];
  return r->kernels->rows && !r->positions && !r->raw_runs && reduced->operand[0].stride[0] == 1 &&
         run * (int64_t)tc_dtype_size(r->loaded) >= TC_ROW_BYTES && run <= LONG_RUN &&
         r->job->kept.size[0] >= FEW_RESULTS;
}

static bool goes_side_by_side(const tc_reduce_job *job) {
  int64_t width = job->kept.size[0], run = job->reduced.size[0];
  int64_t kept_stride = job->kept.operand[INPUT].stride[0], reduced_stride = job->reduced.operand[0].stride[0];
  if (width == 1) return false;
  if (job->reduced.numel < SHORT_RUN && width > run) return true;
  if (kept_stride == 0 || job->reduced.numel == 1) return false;
  return reduced_stride == 0 ? width >= SHORT_RUN : kept_stride < reduced_stride;
}

static void tile_side_by_side(reduction *r) {
  const tc_iter *kept = &r->job->kept, *reduced = &r->job->reduced;
  /* Results that are not neighbours in memory are packed, with all their elements at once if those are few. Of others
     that need a buffer, it holds four rows. */
  bool neighbours = kept->operand[INPUT].stride[0] == 1, is_direct = !is_buffered(r) || (r->raw && r->raw->across);
  int64_t columns = TC_TILE / (!neighbours ? tc_int_min(reduced->size[0], SHORT_RUN) : is_direct ? 1 : 4);
  /* Short rows of results share a tile, until that is worth its upkeep. */
  int64_t rows = kept->ndim > 1 ? tc_int_min(columns, DIRECT_RUN / reduced->numel) / kept->size[0] : 0;
  r->kept = tc_tile_as(kept, columns, rows > 1, rows);
  bool joins =
      neighbours && !is_buffered(r) && !r->positions && joins_rows(kept->size[0], reduced->operand[0].stride[0]);
  int64_t depth = joins ? DIRECT_RUN / kept->size[0] : r->kept.columns < SHORT_RUN ? DEPTH * 8 : DEPTH;
  r->reduced = tc_tile_as(reduced, depth, 0, 1);
}

static void tile_runs(reduction *r) {
  const tc_iter *kept = &r->job->kept, *reduced = &r->job->reduced;
  bool direct = (r->raw_runs || !is_buffered(r)) && reduced->operand[0].stride[0] == 1 &&
                (reduced->ndim == 1 || reduced->size[0] >= TC_TILE);
  r->reduced =
      r->by_rows ? tc_tile_as(reduced, LONG_RUN, 0, 1) : tc_tile_in_order(reduced, direct ? DIRECT_RUN : TC_TILE);
  int64_t results = 1;
  if ((r->by_rows || r->reduced.count == 1) && kept->numel > 1) {
    /* Enough to be worth a tile's upkeep, or more if that leaves enough tiles to share. */
    int64_t min_results = DIRECT_RUN / (r->reduced.columns * r->reduced.rows),
            max = tc_int_min(kept->numel / ENOUGH_TASKS, 8 * min_results);
    results = tc_int_min(TC_TILE, tc_int_max(max, min_results));
  }
  r->kept = tc_tile_as(kept, results, 0, 1);
}

/* One short run into one result, where planning would cost more than the work. */
static void reduce_small(const reduction *r) {
  const tc_reduce_job *job = r->job;
  const tc_operand *result = &job->kept.operand[RESULT];
  int64_t n = job->reduced.numel;
  tc_plane p = {job->kept.operand[INPUT].data, job->reduced.operand[0].stride[0], 0};
  tc_element total = r->wide_kernels->identity;
  reduce_run(r, &total, &p, n, 1);
  if (divides(r)) total.f64 /= (double)job->divisor;
  if (is_real_sum(r) && !isfinite(total.f64)) total.f64 = careful_result(r, p.data);
  tc_cpu_kernels.cast[r->kernels->wide][result->dtype](1, result->data, &total);
}

bool tc_cpu_reduce(tc_call *c, tc_device device, const tc_reduce_job *job) {
  (void)device;
  reduction r;
  r.job = job;
  choose_kernels(&r);
  if (job->kept.numel == 1 && job->reduced.ndim == 1 && job->reduced.numel <= TC_TILE && !r.positions) {
    reduce_small(&r);
    return true;
  }
  r.by_rows = goes_by_rows(&r);
  r.side_by_side = !r.by_rows && goes_side_by_side(job);
  (r.side_by_side ? tile_side_by_side : tile_runs)(&r);
  int64_t work = job->kept.numel * job->reduced.numel / 2; /* nothing is written */
  if (work >= TC_GRAIN && r.kept.count < ENOUGH_TASKS) {
    int64_t worthwhile = tc_int_min(work / (TC_GRAIN / 2) / r.kept.count, job->reduced.numel / DEPTH);
    r.pieces = tc_int_min(tc_int_min(ENOUGH_TASKS / r.kept.count, r.reduced.count), worthwhile);
    if (r.pieces > 1) return reduce_in_pieces(c, &r, work);
  }
  tc_parallel(c->state, work, r.kept.count, reduce_tiles, &r);
  return true;
}
