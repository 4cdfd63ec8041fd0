/* Shares a matrix-vector product among threads. They take whole rows, even where each must then sum apart: reading
   part of every row is half as fast. */
#include "cpu/linalg/gemv.h"

#include "core/threads.h"
#include "cpu/kernels.h"

enum {
  SHORTEST_ROW = 16,
  STRIP_BYTES = 16384, /* of a result that stays in the L1 cache while rows are added to it */
  BAND_BYTES = 1 << 18,
  SHORTEST_BAND = 4 * TC_VECTOR_STREAMS,
  ENOUGH_TASKS = 64
};

typedef struct plan {
  const tc_matmul_job *job;
  const tc_matrix *matrix, *vector;
  int64_t rows, columns, stride; /* of the matrix as it lies in memory */
  int64_t size, vector_step;
  bool dots;
  int64_t strip, strips, bands;
  char *sums; /* of every band but the first, which adds to the result */
} plan;

static plan make_plan(const tc_matmul_job *job) {
  bool left = job->n == 1;
  plan p = {.job = job,
            .matrix = left ? &job->a : &job->b,
            .vector = left ? &job->b : &job->a,
            .size = (int64_t)tc_dtype_size(job->dtype)};
  int64_t inner_step = left ? job->a.column_stride : job->b.row_stride;
  int64_t outer_step = left ? job->a.row_stride : job->b.column_stride;
  p.vector_step = left ? job->b.row_stride : job->a.column_stride;
  p.dots = inner_step == 1 && job->k > 1;
  p.rows = p.dots ? job->m * job->n : job->k;
  p.columns = p.dots ? job->k : job->m * job->n;
  p.stride = p.dots ? outer_step : inner_step;
  return p;
}

bool tc_is_vector_product(const tc_matmul_job *job) {
  if ((job->m > 1 && job->n > 1) || !tc_cpu_kernels.vectors[job->dtype].dot_rows) return false;
  plan p = make_plan(job);
  return p.vector_step == 1 && p.rows >= TC_VECTOR_STREAMS && p.columns >= SHORTEST_ROW;
}

static tc_vector_product part_of(const plan *p, int64_t index, int64_t row, int64_t column) {
  int64_t results = p->job->m * p->job->n;
  return (tc_vector_product){
      .stride = p->stride,
      .matrix = p->matrix->data + (index * p->matrix->batch_stride + row * p->stride + column) * p->size,
      .x = p->vector->data + (index * p->vector->batch_stride + (p->dots ? column : row)) * p->size,
      .out = p->job->out + (index * results + (p->dots ? row : column)) * p->size,
      .accumulate = p->job->accumulate};
}

static void dot_rows(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  while (begin < end) {
    int64_t row = begin % p->rows;
    tc_vector_product part = part_of(p, begin / p->rows, row, 0);
    part.rows = tc_int_min(p->rows - row, end - begin);
    part.columns = p->columns;
    tc_cpu_kernels.vectors[p->job->dtype].dot_rows(&part);
    begin += part.rows;
  }
}

static int64_t band_start(const plan *p, int64_t band) {
  return band == p->bands ? p->rows : p->rows / TC_VECTOR_STREAMS * band / p->bands * TC_VECTOR_STREAMS;
}

static char *sums_of(const plan *p, int64_t band) {
  return p->sums + (band - 1) * p->job->batch * p->columns * p->size;
}

static void add_scaled_rows(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  for (int64_t i = begin; i < end; i++) {
    int64_t column = i % p->strips * p->strip, band = i / p->strips % p->bands, index = i / p->strips / p->bands;
    tc_vector_product part = part_of(p, index, band_start(p, band), column);
    part.rows = band_start(p, band + 1) - band_start(p, band);
    part.columns = tc_int_min(p->strip, p->columns - column);
    if (band > 0) {
      part.out = sums_of(p, band) + (index * p->columns + column) * p->size;
      part.accumulate = false;
    }
    tc_cpu_kernels.vectors[p->job->dtype].add_scaled_rows(&part);
  }
}

/* The shape alone decides the bands. Their number is a power of two, which most teams share evenly. */
static bool add_in_bands(tc_call *c, plan *p, int64_t work) {
  p->strip = STRIP_BYTES / p->size;
  p->strips = tc_ceil_div(p->columns, p->strip);
  int64_t others = p->job->batch * p->strips, results = p->job->batch * p->columns;
  int64_t shortest = tc_int_max(SHORTEST_BAND, BAND_BYTES / p->size / tc_int_min(p->strip, p->columns));
  for (p->bands = 1; others * p->bands < ENOUGH_TASKS && p->rows / p->bands >= 2 * shortest;) p->bands *= 2;
  if (p->bands > 1 && !(p->sums = tc_workspace(c, TC_CPU, (size_t)((p->bands - 1) * results * p->size)))) return false;
  tc_parallel(c->state, work, others * p->bands, add_scaled_rows, p);
  for (int64_t band = 1; band < p->bands; band++)
    tc_cpu_kernels.op[TC_OP_add][p->job->dtype](results, p->job->out, p->job->out, sums_of(p, band), NULL);
  return true;
}

bool tc_multiply_vector(tc_call *c, const tc_matmul_job *job) {
  plan p = make_plan(job);
  int64_t each = p.rows * p.columns / 2, work = job->batch > INT64_MAX / each ? INT64_MAX : job->batch * each;
  if (p.dots) {
    tc_parallel(c->state, work, job->batch * p.rows, dot_rows, &p);
    return true;
  }
  tc_scope scope = tc_scope_open(c);
  bool done = add_in_bands(c, &p, work);
  tc_scope_close(c, scope, NULL);
  return done;
}
