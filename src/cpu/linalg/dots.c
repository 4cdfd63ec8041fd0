/* Products of a row and a column, both read where they lie. A long one is cut into pieces, for the threads. */
#include "core/threads.h"
#include "cpu/linalg/products.h"

enum { SHORTEST = 16, SHORTEST_PIECE = 1 << 16, MAX_PIECES = 64 };

typedef struct plan {
  const tc_matmul_job *job;
  tc_matrices a, b, sums;
  int64_t piece;
  tc_element partial[MAX_PIECES];
} plan;

bool tc_are_dot_products(const tc_matmul_job *job) {
  return job->m == 1 && job->n == 1 && job->k >= SHORTEST && job->a.column_stride == 1 && job->b.row_stride == 1;
}

static void dot_pairs(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  tc_cpu_kernels.vectors[p->job->dtype].dot_pairs(&(tc_vector_product){.rows = end - begin,
                                                                       .columns = p->job->k,
                                                                       .stride = p->a.at.batch_stride,
                                                                       .x_stride = p->b.at.batch_stride,
                                                                       .matrix = tc_element_of(&p->a, begin, 0, 0),
                                                                       .x = tc_element_of(&p->b, begin, 0, 0),
                                                                       .out = tc_element_of(&p->sums, begin, 0, 0),
                                                                       .accumulate = p->job->accumulate});
}

static void dot_pieces(void *context, int64_t begin, int64_t end) {
  plan *p = context;
  for (int64_t i = begin; i < end; i++) {
    int64_t first = i * p->piece;
    tc_cpu_kernels.vectors[p->job->dtype].dot_pairs(
        &(tc_vector_product){.rows = 1,
                             .columns = tc_int_min(p->piece, p->job->k - first),
                             .matrix = tc_element_of(&p->a, 0, 0, first),
                             .x = tc_element_of(&p->b, 0, first, 0),
                             .out = &p->partial[i]});
  }
}

static void dot_in_pieces(tc_call *c, plan *p) {
  const tc_matmul_job *job = p->job;
  p->piece = tc_round_up(tc_ceil_div(job->k, MAX_PIECES), SHORTEST_PIECE);
  int64_t pieces = tc_ceil_div(job->k, p->piece);
  tc_parallel(c->state, job->k / 2, pieces, dot_pieces, p);
  bool is_float = tc_is_float(job->dtype);
  tc_scalar total = job->accumulate ? tc_scalar_load(job->out, job->dtype) : is_float ? tc_real(0) : tc_integer(0);
  for (int64_t i = 0; i < pieces; i++) {
    tc_scalar term = tc_scalar_load(&p->partial[i], tc_vector_dtype(job->dtype));
    total = is_float ? tc_real(total.real + term.real) : tc_integer(total.integer + term.integer);
  }
  tc_scalar_store(job->out, job->dtype, total);
}

bool tc_multiply_pairs(tc_call *c, const tc_matmul_job *job) {
  tc_matrices out = tc_result_of(job);
  plan p = {.job = job, .a = tc_left_factor(job), .b = tc_right_factor(job), .sums = out};
  if (job->batch == 1) {
    dot_in_pieces(c, &p);
    return true;
  }
  if (!tc_pack_matrices(c, &p.sums, tc_vector_dtype(job->dtype), job->accumulate)) return false;
  tc_parallel(c->state, tc_batch_work(job, (double)job->k / 2 + SHORTEST), job->batch, dot_pairs, &p);
  return tc_copy_matrices(c, &out, &p.sums);
}

bool tc_is_complex_dot(const tc_matmul_job *job) {
  return job->batch == 1 && job->m == 2 && job->n == 2 && job->k >= SHORTEST && !job->accumulate &&
         job->a.row_stride == 1 && job->a.column_stride == 2 && job->b.row_stride == 2 && job->b.column_stride == 1 &&
         tc_cpu_kernels.pair_products[job->dtype];
}

typedef struct complex_plan {
  const tc_matmul_job *job;
  int64_t piece;
  double partial[MAX_PIECES][4];
} complex_plan;

static void complex_pieces(void *context, int64_t begin, int64_t end) {
  complex_plan *p = context;
  const tc_matmul_job *job = p->job;
  for (int64_t i = begin; i < end; i++) {
    int64_t first = i * p->piece, offset = 2 * first * (int64_t)tc_dtype_size(job->dtype);
    double totals[4] = {0};
    tc_cpu_kernels.pair_products[job->dtype](tc_int_min(p->piece, job->k - first), totals, job->a.data + offset,
                                             job->b.data + offset);
    memcpy(p->partial[i], totals, sizeof totals);
  }
}

bool tc_multiply_complex_dot(tc_call *c, const tc_matmul_job *job) {
  complex_plan p;
  p.job = job;
  p.piece = tc_round_up(tc_ceil_div(job->k, MAX_PIECES), SHORTEST_PIECE);
  int64_t pieces = tc_ceil_div(job->k, p.piece);
  tc_parallel(c->state, job->k, pieces, complex_pieces, &p);
  for (int64_t i = 1; i < pieces; i++)
    for (int j = 0; j < 4; j++) p.partial[0][j] += p.partial[i][j];
  tc_cpu_kernels.cast[TC_FLOAT64][job->dtype](4, job->out, p.partial[0]);
  return true;
}
