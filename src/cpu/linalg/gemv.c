/* Shares the product of a matrix and a few vectors among threads. They take whole rows, even where each must then sum
   apart: reading part of every row is half as fast. The matrix is never copied, whatever its dtype. */
#include "core/threads.h"
#include "cpu/linalg/products.h"

enum {
  STRIP_BYTES = 16384, /* of the results, which stay in the L1 cache while rows are added to them */
  SHORTEST_STRIP = 1024,
  TALL = 512, /* rows that give the threads enough bands; strips are then as long as the L2 cache allows */
  TALL_STRIP_BYTES = 1 << 17,
  BAND_BYTES = 1 << 18,
  BAND_UNIT = 24, /* rows that fill every tile */
  SHORTEST_BAND = 4 * TC_VECTOR_STREAMS,
  ENOUGH_TASKS = 64,
  LONGEST_DOT = 1 << 14, /* longer rows go in pieces, which keep the vectors in the cache and the sums accurate */
  CACHED_BYTES = 1 << 19
};

typedef struct plan {
  const tc_matmul_job *job;
  tc_matrices matrix; /* as it lies in memory */
  tc_matrices x, out; /* with a row for each vector */
  bool dots;
  int64_t strip, strips, bands;
  tc_matrices sums; /* a batch for each band but the first, which adds to `out` */
} plan;

static plan make_plan(const tc_matmul_job *job) {
  plan p = {.job = job, .matrix = tc_right_factor(job), .x = tc_left_factor(job), .out = tc_result_of(job)};
  if (job->n < job->m) {
    p.matrix = tc_transposed_matrices(tc_left_factor(job));
    p.x = tc_transposed_matrices(tc_right_factor(job));
    p.out = tc_transposed_matrices(p.out);
  }
  p.dots = p.matrix.at.row_stride == 1 && job->k > 1;
  if (p.dots) p.matrix = tc_transposed_matrices(p.matrix);
  return p;
}

/* GEMM is the faster once enough vectors repay its packing, and only while the matrix is in the cache or, as the left
   factor, needs no packing. */
static int64_t max_vectors(const plan *p) {
  const tc_matmul_job *job = p->job;
  bool is_narrow = tc_dtype_size(job->dtype) <= 2;
  if (p->matrix.columns < 64) return is_narrow || job->dtype == TC_INT64 ? 4 : 1;
  if (!p->dots && p->matrix.rows < 2 * BAND_UNIT) return 2;
  /* Results that lie a multiple of a page apart compete for the ways of the L1 cache. */
  int64_t fitting = !p->dots && tc_is_float(job->dtype) && p->matrix.columns % 512 == 0 ? 10 : TC_MAX_VECTORS;
  if (is_narrow) return fitting;
  if (!tc_is_float(job->dtype)) return job->dtype == TC_INT32 || !p->dots ? 2 : 4;
  if (p->dots && job->n < job->m && job->m > TC_MAX_VECTORS) return 4;
  bool is_cached = job->k * tc_int_max(job->m, job->n) <= CACHED_BYTES / (int64_t)tc_dtype_size(job->dtype);
  return !is_cached || (p->dots && job->k >= 256) ? fitting : 4;
}

bool tc_is_thin_product(const tc_matmul_job *job) {
  if (tc_int_min(job->m, job->n) > TC_MAX_VECTORS || tc_int_max(job->k, tc_int_max(job->m, job->n)) < TC_SHORTEST_DOT)
    return false;
  plan p = make_plan(job);
  if (!tc_has_dense_rows(&p.matrix)) return false;
  if (p.matrix.columns < TC_SHORTEST_DOT) return !tc_is_float(job->dtype) && p.dots && p.x.rows == 1;
  bool has_streams = p.matrix.rows >= TC_VECTOR_STREAMS || p.dots || !tc_cpu_kernels.multiply[job->dtype];
  return has_streams && p.x.rows <= max_vectors(&p);
}

static tc_vector_product part_of(const plan *p, int64_t index, int64_t row, int64_t column) {
  return (tc_vector_product){.stride = p->matrix.at.row_stride,
                             .count = p->x.rows,
                             .x_stride = p->x.at.row_stride,
                             .out_stride = p->out.at.row_stride,
                             .matrix = tc_element_of(&p->matrix, index, row, column),
                             .x = tc_element_of(&p->x, index, 0, p->dots ? column : row),
                             .out = tc_element_of(&p->out, index, 0, p->dots ? row : column),
                             .accumulate = p->job->accumulate};
}

static void dot_rows(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  while (begin < end) {
    int64_t row = begin % p->matrix.rows, rows = tc_int_min(p->matrix.rows - row, end - begin);
    for (int64_t column = 0, left; (left = p->matrix.columns - column) > 0;) {
      tc_vector_product part = part_of(p, begin / p->matrix.rows, row, column);
      part.rows = rows;
      part.columns = left < 2 * LONGEST_DOT ? left : LONGEST_DOT;
      part.accumulate |= column > 0;
      tc_cpu_kernels.vectors[p->job->dtype].dot_rows(&part);
      column += part.columns;
    }
    begin += rows;
  }
}

static int64_t band_start(const plan *p, int64_t band) {
  int64_t unit = p->x.rows == 1 ? TC_VECTOR_STREAMS : BAND_UNIT;
  return band == p->bands ? p->matrix.rows : p->matrix.rows / unit * band / p->bands * unit;
}

static void add_scaled_rows(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  for (int64_t i = begin; i < end; i++) {
    int64_t column = i % p->strips * p->strip, band = i / p->strips % p->bands, index = i / p->strips / p->bands;
    tc_vector_product part = part_of(p, index, band_start(p, band), column);
    part.rows = band_start(p, band + 1) - band_start(p, band);
    part.columns = tc_int_min(p->strip, p->matrix.columns - column);
    if (band > 0) {
      part.out = tc_element_of(&p->sums, (band - 1) * p->job->batch + index, 0, column);
      part.out_stride = p->sums.at.row_stride;
      part.accumulate = false;
    }
    tc_cpu_kernels.vectors[p->job->dtype].add_scaled_rows(&part);
  }
}

/* The shape alone decides the bands. Their number is a power of two, which most teams share evenly. Narrow integers
   have no kernel that would add them up. */
static bool add_in_bands(tc_call *c, plan *p, int64_t work) {
  int64_t size = (int64_t)tc_dtype_size(p->out.dtype), columns = p->matrix.columns, count = p->x.rows;
  int64_t bytes = p->matrix.rows >= TALL ? TALL_STRIP_BYTES : STRIP_BYTES;
  p->strips = tc_ceil_div(columns, tc_int_max(SHORTEST_STRIP, bytes / size / count));
  p->strip = tc_round_up(tc_ceil_div(columns, p->strips), 64);
  p->strips = tc_ceil_div(columns, p->strip);
  int64_t others = p->job->batch * p->strips, results = p->job->batch * count * columns;
  int64_t shortest = tc_int_max(SHORTEST_BAND, BAND_BYTES / size / tc_int_min(p->strip, columns));
  if (count > 1) shortest *= 2;
  tc_op_kernel *add =
      tc_compute_dtype(p->out.dtype) == p->out.dtype ? tc_cpu_kernels.op[TC_OP_add][p->out.dtype] : NULL;
  for (p->bands = 1; add && others * p->bands < ENOUGH_TASKS && p->matrix.rows / p->bands >= 2 * shortest;)
    p->bands *= 2;
  p->sums = p->out;
  p->sums.at = (tc_matrix){.batch_stride = count * columns, .row_stride = columns, .column_stride = 1};
  if (p->bands > 1 && !(p->sums.at.data = tc_workspace(c, TC_CPU, (size_t)((p->bands - 1) * results * size))))
    return false;
  tc_parallel(c->state, work, others * p->bands, add_scaled_rows, p);
  for (int64_t band = 1; add && band < p->bands; band++)
    add(results, p->out.at.data, p->out.at.data, tc_element_of(&p->sums, (band - 1) * p->job->batch, 0, 0), NULL);
  return true;
}

bool tc_multiply_thin(tc_call *c, const tc_matmul_job *job) {
  plan p = make_plan(job);
  tc_matrices result = p.out;
  tc_dtype dtype = tc_vector_dtype(job->dtype);
  if (!tc_pack_matrices(c, &p.x, dtype, true) || !tc_pack_matrices(c, &p.out, dtype, job->accumulate)) return false;
  int64_t work = tc_batch_work(job, (double)p.matrix.rows * (double)p.matrix.columns * (double)(p.x.rows + 3) / 8);
  if (p.dots)
    tc_parallel(c->state, work, job->batch * p.matrix.rows, dot_rows, &p);
  else if (!add_in_bands(c, &p, work))
    return false;
  return tc_copy_matrices(c, &result, &p.out);
}
