/* Batches of tiny products. TC_INTERLEAVED matrices at a time are transposed so that a vector holds the same element of
   several, and then their size does not matter to the kernel. */
#include "core/threads.h"
#include "cpu/linalg/products.h"
#include "cpu/ops/tiles.h"

enum { MAX_ELEMENTS = TC_TILE / TC_INTERLEAVED, SHORTEST_BATCH = 12 };

bool tc_are_small_products(const tc_matmul_job *job) {
  return job->batch >= SHORTEST_BATCH && job->m * job->n <= MAX_ELEMENTS && job->k <= MAX_ELEMENTS &&
         job->m * job->k <= MAX_ELEMENTS && job->k * job->n <= MAX_ELEMENTS;
}

/* Copies `count` matrices from `first` on to the runs of `buffer`, or with `back` from them. A matrix with no gaps is
   one line. Gives the layout of the runs. */
static tc_plane interleave(const tc_matrices *given, int64_t first, int64_t count, tc_buffer *buffer, bool back) {
  bool by_rows = tc_has_dense_rows(given);
  tc_matrices t = by_rows ? *given : tc_transposed_matrices(*given);
  tc_dtype wide = tc_product_dtype(t.dtype);
  int64_t size = (int64_t)tc_dtype_size(t.dtype), all = t.rows * t.columns;
  int64_t line = t.at.row_stride == t.columns ? all : t.columns;
  _Alignas(64) uint16_t narrow[TC_TILE];
  char *runs = wide == t.dtype ? buffer->bytes : (char *)narrow;
  if (back && wide != t.dtype) tc_cpu_kernels.cast[wide][t.dtype](all * TC_INTERLEAVED, narrow, buffer->bytes);
  if (!back && count < TC_INTERLEAVED) memset(runs, 0, (size_t)(all * TC_INTERLEAVED * size));
  for (int64_t row = 0; row * line < all; row++) {
    tc_plane there = {tc_element_of(&t, first, row, 0), t.at.batch_stride, 1};
    tc_plane here = {runs + row * line * TC_INTERLEAVED * size, 1, TC_INTERLEAVED};
    tc_move(size, back ? there : here, back ? here : there, count, line);
  }
  if (!back && wide != t.dtype) tc_cpu_kernels.cast[t.dtype][wide](all * TC_INTERLEAVED, buffer->bytes, narrow);
  return by_rows ? (tc_plane){buffer->bytes, 1, t.columns} : (tc_plane){buffer->bytes, t.columns, 1};
}

static void multiply_groups(void *context, int64_t begin, int64_t end) {
  const tc_matmul_job *job = context;
  tc_matrices a = tc_left_factor(job), b = tc_right_factor(job), out = tc_result_of(job);
  tc_buffer buffer[3];
  tc_product p = {.dtype = tc_product_dtype(job->dtype),
                  .m = job->m,
                  .n = job->n,
                  .k = job->k,
                  .out = {buffer[2].bytes, 1, job->n},
                  .accumulate = job->accumulate};
  for (int64_t first = begin * TC_INTERLEAVED; first < end * TC_INTERLEAVED; first += TC_INTERLEAVED) {
    int64_t count = tc_int_min(TC_INTERLEAVED, job->batch - first);
    if (!p.a.data || job->a.batch_stride) p.a = interleave(&a, first, count, &buffer[0], false);
    if (!p.b.data || job->b.batch_stride) p.b = interleave(&b, first, count, &buffer[1], false);
    if (job->accumulate) interleave(&out, first, count, &buffer[2], false);
    tc_cpu_kernels.multiply_interleaved[p.dtype](&p);
    interleave(&out, first, count, &buffer[2], true);
  }
}

bool tc_multiply_small(tc_call *c, const tc_matmul_job *job) {
  int64_t work = tc_batch_work(job, (double)(2 * (job->m * job->n + job->k * (job->m + job->n))));
  tc_parallel(c->state, work, tc_ceil_div(job->batch, TC_INTERLEAVED), multiply_groups, (void *)job);
  return true;
}
