/* Splits factors into halves, and sums the products of those pieces that float32 can see. */
#include "ops/linalg/split_product.h"

#include "core/integers.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/shape/views.h"

tc_factor tc_factor_of(tc_call *c, tc_tensor *t, tc_dtype dtype) {
  tc_factor factor = {.count = t ? tc_piece_count(t->dtype, dtype) : 1};
  for (int k = 0; t && k < factor.count; k++) {
    tc_tensor *piece = tc_packed(c, t, dtype, t->device);
    factor.piece[k] = tc_flatten(c, piece, 0, -2);
    if (k + 1 < factor.count) t = TC_APPLY(c, sub, t, piece);
  }
  return factor;
}

static int64_t height(const tc_factor *f) { return f->piece[0]->shape[f->transposed]; }
static int64_t width(const tc_factor *f) { return f->piece[0]->shape[!f->transposed]; }

static tc_matrix matrix_of(const tc_factor *f, int k) {
  bool by_columns = f->transposed && height(f) > 1 && width(f) > 1;
  return (tc_matrix){.data = tc_data(f->piece[k]),
                     .row_stride = by_columns ? 1 : width(f),
                     .column_stride = by_columns ? height(f) : 1};
}

tc_matmul_job tc_rows_times(int64_t rows, const tc_factor *b) {
  tc_dtype dtype = b->piece[0]->dtype;
  return (tc_matmul_job){.dtype = dtype,
                         .batch = 1,
                         .m = rows,
                         .n = width(b),
                         .k = height(b),
                         .a = {.row_stride = height(b), .column_stride = 1},
                         .b = matrix_of(b, 0),
                         .widens = dtype != tc_compute_dtype(dtype)};
}

tc_tensor *tc_split_product(tc_call *c, tc_factor a, tc_factor b) {
  if (c->failed) return NULL;
  tc_matmul_job job = tc_rows_times(height(&a), &b);
  tc_tensor *out = tc_empty(c, 2, (int64_t[]){job.m, job.n}, tc_compute_dtype(job.dtype), a.piece[0]->device);
  if (!out || out->numel == 0 || job.k == 0) return tc_filled(c, out, tc_integer(0));
  /* The smallest terms come first. */
  for (int rank = (int)tc_int_max(a.count, b.count) - 1; rank >= 0; rank--) {
    for (int i = 0; i < a.count && i <= rank; i++) {
      if (rank - i >= b.count) continue;
      job.a = matrix_of(&a, i);
      job.b = matrix_of(&b, rank - i);
      job.out = tc_data(out);
      if (!tc_launch_matmul(c, out->device, &job)) return NULL;
      job.accumulate = true;
    }
  }
  return out;
}
