/* Matrix products: who computes them, on how many threads, and in what dtype. */
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/linalg/blas.h"
#include "cpu/linalg/openblas.h"
#include "cpu/linalg/products.h"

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
  return tc_batch_work(job, multiplications(job) / PER_ADDITION + (double)job->k * (double)(job->m + job->n));
}

static tc_plane plane_of(const tc_matrix *matrix, tc_dtype dtype, int64_t index) {
  return (tc_plane){matrix->data + index * matrix->batch_stride * (int64_t)tc_dtype_size(dtype), matrix->column_stride,
                    matrix->row_stride};
}

/* A matrix times its own transpose, of which half is computed and the rest copied. */
static bool is_symmetric(const tc_matmul_job *job) {
  enum { MIN_ORDER = 48, MIN_DEPTH = 48 };
  const tc_matrix *a = &job->a, *b = &job->b;
  return a->data == b->data && job->m == job->n && a->batch_stride == b->batch_stride &&
         a->row_stride == b->column_stride && a->column_stride == b->row_stride && !job->accumulate &&
         job->n >= MIN_ORDER && job->k >= MIN_DEPTH;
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
                      .accumulate = job->accumulate,
                      .upper = is_symmetric(job)};
}

enum { MIRRORED_ROWS = 16 };

/* Fills the lower triangle of bands of rows. */
static void mirror_bands(void *context, int64_t begin, int64_t end) {
  const tc_matmul_job *job = context;
  int64_t size = (int64_t)tc_dtype_size(job->dtype), bands = tc_ceil_div(job->n, MIRRORED_ROWS);
  for (int64_t i = begin; i < end; i++) {
    int64_t row = i % bands * MIRRORED_ROWS;
    tc_plane out = product_of(job, i / bands).out, transposed = {out.data, out.row_stride, 1};
    out = tc_plane_at(out, (size_t)size, 0, row);
    transposed = tc_plane_at(transposed, (size_t)size, 0, row);
    int64_t rows = tc_int_min(MIRRORED_ROWS, job->n - row);
    tc_move(size, out, transposed, row, rows);
    for (int64_t j = 1; j < rows; j++)
      tc_move(size, tc_plane_at(out, (size_t)size, row, j), tc_plane_at(transposed, (size_t)size, row, j), j, 1);
  }
}

typedef struct blocks {
  const tc_matmul_job *job;
  tc_dtype b_dtype;
  int64_t strips, columns, bands, rows;
} blocks;

static void multiply_blocks(void *context, int64_t begin, int64_t end) {
  const blocks *cut = context;
  for (int64_t i = begin; i < end; i++) {
    int64_t column = i % cut->strips * cut->columns, row = i / cut->strips % cut->bands * cut->rows;
    int64_t index = i / cut->strips / cut->bands;
    tc_product p = product_of(cut->job, index);
    size_t size = tc_dtype_size(p.dtype);
    p.b_size = tc_dtype_size(cut->b_dtype);
    p.widen_b = cut->b_dtype == p.dtype ? NULL : tc_cpu_kernels.cast[cut->b_dtype][p.dtype];
    p.m = tc_int_min(cut->rows, p.m - row);
    p.n = tc_int_min(cut->columns, p.n - column);
    p.a = tc_plane_at(p.a, size, 0, row);
    p.b = tc_plane_at(plane_of(&cut->job->b, cut->b_dtype, index), p.b_size, column, 0);
    p.out = tc_plane_at(p.out, size, column, row);
    p.diagonal = column - row;
    tc_cpu_kernels.multiply[p.dtype](&p);
  }
}

/* Each band packs b again and each strip reads a again, so blocks are near square, and no more than it takes to give
   the threads equal shares. */
static void multiply_with_kernels(tc_call *c, const tc_matmul_job *job, tc_dtype b_dtype) {
  int64_t work = work_of(job), threads = work < TC_GRAIN ? 1 : tc_team_size(c->state);
  blocks cut = {.job = job,
                .b_dtype = b_dtype,
                .strips = 1,
                .columns = job->n,
                .bands = tc_ceil_div(job->m, BAND),
                .rows = job->m};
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
static bool multiply(tc_call *c, const tc_matmul_job *job, tc_dtype b_dtype) {
  double all = multiplications(job) * (double)job->batch;
  if (all <= UNBROKEN || all <= UNBROKEN * tc_team_size(c->state) || (job->batch == 1 && job->m < 2 * MIN_ROWS)) {
    if (b_dtype != job->dtype || !try_blas(c, job)) multiply_with_kernels(c, job, b_dtype);
    if (is_symmetric(job))
      tc_parallel(c->state, job->batch * job->n * job->n / 2, job->batch * tc_ceil_div(job->n, MIRRORED_ROWS),
                  mirror_bands, (void *)job);
    return true;
  }
  tc_matmul_job first = *job, second = *job;
  int64_t products = job->batch / 2, rows = products ? 0 : job->m / 2, size = (int64_t)tc_dtype_size(job->dtype);
  if (products) first.batch = products;
  if (rows) first.m = rows;
  second.batch -= products;
  second.m -= rows;
  second.a.data += (products * job->a.batch_stride + rows * job->a.row_stride) * size;
  second.b.data += products * job->b.batch_stride * (int64_t)tc_dtype_size(b_dtype);
  second.out += (products * job->m + rows) * job->n * size;
  return multiply(c, &first, b_dtype) && tc_may_go_on(c) && multiply(c, &second, b_dtype);
}

/* The kernels widen b as they pack it, once for each band. BLAS needs a copy, which only many rows repay. */
static bool widens_b_whole(const tc_matmul_job *job) {
  return job->m > (tc_cpu_kernels.fastest_up_to || !tc_is_float(job->dtype) ? BAND : BAND / 4);
}

/* Halves are multiplied as float32, and narrow integers as int32, whose low bits are theirs. */
static bool multiply_widened(tc_call *c, const tc_matmul_job *job) {
  tc_matmul_job wide = *job;
  tc_matrices a = tc_left_factor(job), b = tc_right_factor(job), out = tc_result_of(job), sums = out;
  wide.dtype = tc_product_dtype(job->dtype);
  if (!tc_pack_matrices(c, &a, wide.dtype, true) ||
      (widens_b_whole(job) && !tc_pack_matrices(c, &b, wide.dtype, true)) ||
      !tc_pack_matrices(c, &sums, wide.dtype, job->accumulate))
    return false;
  wide.a = a.at;
  wide.b = b.at;
  wide.out = sums.at.data;
  return multiply(c, &wide, b.dtype) && tc_copy_matrices(c, &out, &sums);
}

static bool multiply_by_shape(tc_call *c, const tc_matmul_job *job) {
  if (tc_are_dot_products(job)) return tc_multiply_pairs(c, job);
  if (tc_is_complex_dot(job)) return tc_multiply_complex_dot(c, job);
  if (tc_are_small_products(job)) return tc_multiply_small(c, job);
  if (tc_is_thin_product(job)) return tc_multiply_thin(c, job);
  return tc_cpu_kernels.multiply[job->dtype] ? multiply(c, job, job->dtype) : multiply_widened(c, job);
}

bool tc_cpu_matmul(tc_call *c, tc_device device, const tc_matmul_job *job) {
  (void)device;
  tc_scope scope = tc_scope_open(c);
  bool done = multiply_by_shape(c, job);
  tc_scope_close(c, scope, NULL);
  return done;
}
