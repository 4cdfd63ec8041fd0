/* Matrix products: who computes them, on how many threads, and in what dtype. */
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/linalg/blas.h"
#include "cpu/linalg/gemv.h"
#include "cpu/linalg/openblas.h"
#include "cpu/ops/tiles.h"

/* Sizes are in multiplications. */
enum {
  TINY = 16 * 16 * 16,     /* BLAS takes longer to start than this takes, even for a vector */
  LARGE = 256 * 256 * 256, /* BLAS shares one product of this size well among its threads */
  PER_ADDITION = 16        /* done in the time of one elementwise addition */
};

/* What one thread multiplies in about a third of a second. */
static const double UNBROKEN = 0x1p34;
enum { MIN_ROWS = 512 };

/* Threads share a result in blocks of at most BAND rows, whose part of a stays in the L2 cache. */
enum { BAND = 43 * TC_PRODUCT_ROWS };

static double multiplications(const tc_matmul_job *job) { return (double)job->m * (double)job->n * (double)job->k; }

static int64_t work_of(const tc_matmul_job *job) {
  double each = multiplications(job) / PER_ADDITION + (double)job->k * (double)(job->m + job->n);
  double all = each * (double)job->batch;
  return all < 0x1p62 ? (int64_t)all : INT64_MAX;
}

static tc_plane plane_of(const tc_matrix *matrix, tc_dtype dtype, int64_t index) {
  return (tc_plane){matrix->data + index * matrix->batch_stride * (int64_t)tc_dtype_size(dtype), matrix->column_stride,
                    matrix->row_stride};
}

static tc_product product_of(const tc_matmul_job *job, int64_t index) {
  tc_matrix out = {job->out, job->m * job->n, job->n, 1};
  return (tc_product){.dtype = job->dtype,
                      .m = job->m,
                      .n = job->n,
                      .k = job->k,
                      .a = plane_of(&job->a, job->dtype, index),
                      .b = plane_of(&job->b, job->dtype, index),
                      .out = plane_of(&out, job->dtype, index),
                      .accumulate = job->accumulate};
}

typedef struct blocks {
  const tc_matmul_job *job;
  int64_t strips, columns, bands, rows;
} blocks;

static void multiply_blocks(void *context, int64_t begin, int64_t end) {
  const blocks *cut = context;
  for (int64_t i = begin; i < end; i++) {
    int64_t column = i % cut->strips * cut->columns, row = i / cut->strips % cut->bands * cut->rows;
    tc_product p = product_of(cut->job, i / cut->strips / cut->bands);
    size_t size = tc_dtype_size(p.dtype);
    p.m = tc_int_min(cut->rows, p.m - row);
    p.n = tc_int_min(cut->columns, p.n - column);
    p.a = tc_plane_at(p.a, size, 0, row);
    p.b = tc_plane_at(p.b, size, column, 0);
    p.out = tc_plane_at(p.out, size, column, row);
    tc_cpu_kernels.multiply[p.dtype](&p);
  }
}

/* Each band packs b again and each strip reads a again, so blocks are near square, and no more than it takes to give
   the threads equal shares. */
static void multiply_with_kernels(tc_call *c, const tc_matmul_job *job) {
  int64_t work = work_of(job), threads = work < TC_GRAIN ? 1 : tc_team_size(c->state);
  blocks cut = {.job = job, .strips = 1, .columns = job->n, .bands = tc_ceil_div(job->m, BAND), .rows = job->m};
  if (threads > 1 || cut.bands > 1) {
    int64_t width = tc_cpu_kernels.strip_bytes / (int64_t)tc_dtype_size(job->dtype);
    for (int64_t count; (count = job->batch * cut.strips * cut.bands) < 8 * threads && count % threads != 0;) {
      if (job->n / cut.strips >= tc_int_max(job->m / cut.bands, 2 * width))
        cut.strips++;
      else
        cut.bands++;
    }
    cut.rows = tc_ceil_div(job->m, cut.bands * TC_PRODUCT_ROWS) * TC_PRODUCT_ROWS;
    cut.bands = tc_ceil_div(job->m, cut.rows);
    cut.columns = tc_ceil_div(job->n, cut.strips * width) * width;
    cut.strips = tc_ceil_div(job->n, cut.columns);
  }
  tc_parallel(c->state, work, job->batch * cut.strips * cut.bands, multiply_blocks, &cut);
}

static void multiply_with_blas(void *context, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; i++) {
    tc_product p = product_of(context, i);
    tc_blas_multiply(&p);
  }
}

/* Our kernels are the faster when it has fewer threads, or is for older instructions; but not for a vector, whose speed
   is memory's. Threads take whole products of a batch, unless those are large or too few. */
static bool try_blas(tc_call *c, const tc_matmul_job *job) {
  bool has_vector = job->m == 1 || job->n == 1;
  int64_t min = has_vector ? TINY : tc_int_max(TINY, tc_cpu_kernels.fastest_up_to);
  if (!tc_is_float(job->dtype) || multiplications(job) <= (double)min) return false;
  int64_t work = work_of(job);
  int threads = work < TC_GRAIN ? 1 : tc_team_size(c->state);
  if (tc_blas_threads(threads) < threads || (tc_openblas.is_outdated && !has_vector)) return false;
  bool by_product = job->batch >= threads && (multiplications(job) < LARGE || job->batch % threads == 0);
  tc_blas_use use = tc_blas_begin(by_product ? 1 : threads);
  tc_parallel(c->state, by_product ? work : 0, job->batch, multiply_with_blas, (void *)job);
  tc_blas_end(use);
  return true;
}

/* A product of seconds is halved, so that Ctrl-C can stop it between halves. They stay tall enough to repay packing. */
static bool multiply(tc_call *c, const tc_matmul_job *job) {
  double all = multiplications(job) * (double)job->batch;
  if (all <= UNBROKEN || all <= UNBROKEN * tc_team_size(c->state) || (job->batch == 1 && job->m < 2 * MIN_ROWS)) {
    if (!try_blas(c, job)) multiply_with_kernels(c, job);
    return true;
  }
  tc_matmul_job first = *job, second = *job;
  int64_t products = job->batch / 2, rows = products ? 0 : job->m / 2, size = (int64_t)tc_dtype_size(job->dtype);
  if (products) first.batch = products;
  if (rows) first.m = rows;
  second.batch -= products;
  second.m -= rows;
  second.a.data += (products * job->a.batch_stride + rows * job->a.row_stride) * size;
  second.b.data += products * job->b.batch_stride * size;
  second.out += (products * job->m + rows) * job->n * size;
  return multiply(c, &first) && tc_may_go_on(c) && multiply(c, &second);
}

/* Casts a batch of matrices, to contiguous ones. */
static bool convert(tc_call *c, char *to, tc_dtype to_dtype, const tc_matrix *from, tc_dtype from_dtype, int64_t batch,
                    int64_t rows, int64_t columns) {
  tc_map_job job = {.program = tc_program_copy(), .compute = tc_is_float(to_dtype) ? TC_FLOAT32 : TC_INT32};
  job.iter = (tc_iter){.ndim = 3, .count = 2, .numel = batch * rows * columns, .size = {columns, rows, batch}};
  job.iter.operand[0] = (tc_operand){.data = to, .dtype = to_dtype, .stride = {1, columns, rows * columns}};
  job.iter.operand[1] = (tc_operand){
      .data = from->data, .dtype = from_dtype, .stride = {from->column_stride, from->row_stride, from->batch_stride}};
  return tc_cpu_map(c, TC_CPU, &job);
}

/* Replaces a matrix by a contiguous copy in the dtype `wide`, which has four bytes. */
static bool widen(tc_call *c, const tc_matmul_job *job, tc_matrix *matrix, tc_dtype wide, int64_t rows, int64_t columns,
                  bool copies) {
  int64_t batch = matrix->batch_stride ? job->batch : 1;
  int64_t count = tc_count_elements(c, 3, (int64_t[]){batch, rows, columns});
  char *data = count < 0 ? NULL : tc_workspace(c, TC_CPU, (size_t)count * tc_dtype_size(wide));
  if (!data || (copies && !convert(c, data, wide, matrix, job->dtype, batch, rows, columns))) return false;
  *matrix = (tc_matrix){data, matrix->batch_stride ? rows * columns : 0, columns, 1};
  return true;
}

/* Halves are multiplied as float32, and narrow integers as int32, whose low bits are theirs. */
static bool multiply_widened(tc_call *c, const tc_matmul_job *job) {
  tc_matmul_job wide = *job;
  tc_matrix out = {job->out, job->m * job->n, job->n, 1};
  wide.dtype = tc_is_float(job->dtype) ? TC_FLOAT32 : TC_INT32;
  if (!widen(c, job, &wide.a, wide.dtype, job->m, job->k, true) ||
      !widen(c, job, &wide.b, wide.dtype, job->k, job->n, true) ||
      !widen(c, job, &out, wide.dtype, job->m, job->n, job->accumulate))
    return false;
  wide.out = out.data;
  return multiply(c, &wide) && convert(c, job->out, job->dtype, &out, wide.dtype, job->batch, job->m, job->n);
}

bool tc_cpu_matmul(tc_call *c, tc_device device, const tc_matmul_job *job) {
  (void)device;
  if (tc_is_vector_product(job)) return tc_multiply_vector(c, job);
  if (tc_cpu_kernels.multiply[job->dtype]) return multiply(c, job);
  tc_scope scope = tc_scope_open(c);
  bool done = multiply_widened(c, job);
  tc_scope_close(c, scope, NULL);
  return done;
}
