/* Checks matrices, copies them into column-major order, and fills in the job of a LAPACK routine. */
#include "ops/linalg/lapack.h"

#include "backend/compute.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/reduce/reduce.h"

#include <inttypes.h>
#include <limits.h>

bool tc_check_matrix(tc_call *c, const tc_tensor *t) {
  if (!t) return false;
  if (t->ndim < 2) return tc_fail(c, "needs a matrix or a batch of them, not shape %s", tc_shape_text(t).s);
  return t->dtype == TC_FLOAT32 || t->dtype == TC_FLOAT64 ||
         tc_fail(c, "needs float32 or float64, not %s; convert with :float()", tc_dtype_name(t->dtype));
}

bool tc_check_square(tc_call *c, const tc_tensor *t) {
  return tc_check_matrix(c, t) &&
         (tc_height(t) == tc_width(t) || tc_fail(c, "needs square matrices, not shape %s", tc_shape_text(t).s));
}

bool tc_check_system(tc_call *c, const tc_tensor *a, const tc_tensor *b, bool left) {
  if (!b || !tc_check_same_dtype(c, a->dtype, b->dtype) || !tc_check_same_device(c, a->device, b->device) ||
      !tc_check_matrix(c, b))
    return false;
  int64_t wanted = tc_height(a), given = left ? tc_height(b) : tc_width(b);
  if (wanted != given)
    return tc_fail(c, "shapes %s and %s do not fit (%" PRId64 " ~= %" PRId64 ")", tc_shape_text(a).s,
                   tc_shape_text(b).s, wanted, given);
  tc_ints batch;
  return tc_common_batch(c, a, b, &batch);
}

bool tc_holds_vectors(const tc_tensor *a, const tc_tensor *b) {
  return b->ndim == 1 || tc_has_shape(b, a->ndim - 1, a->shape);
}

bool tc_refuse_flagged(tc_call *c, tc_tensor *flags, const char *complaint) {
  flags = tc_on_host(c, flags);
  if (!flags) return false;
  const char *bytes = tc_data(flags);
  int64_t size = (int64_t)tc_dtype_size(flags->dtype), end = flags->numel * size, at = 0;
  while (at < end && !bytes[at]) at++;
  if (at == end) return true;
  if (flags->ndim == 0) return tc_fail(c, "the matrix %s", complaint);
  int64_t place[TC_MAX_DIMS], rest = at / size;
  for (int d = flags->ndim - 1; d >= 0; d--) {
    place[d] = rest % flags->shape[d] + 1;
    rest /= flags->shape[d];
  }
  return tc_fail(c, "matrix %s of the batch %s", tc_sizes_text(flags->ndim, place).s, complaint);
}

bool tc_report_flagged(tc_call *c, tc_tensor *flags, tc_tensor **info, const char *complaint) {
  return info ? (*info = flags) != NULL : tc_refuse_flagged(c, flags, complaint);
}

bool tc_check_finite_matrices(tc_call *c, tc_tensor *a) {
  tc_tensor *zeros = TC_APPLY(c, mul, a, tc_int(c, 0));
  return tc_refuse_flagged(c, tc_any(c, zeros, tc_matrix_dims(zeros), false), "holds NaN or an infinity");
}

static tc_tensor *new_matrices(tc_call *c, const tc_tensor *like, tc_ints shape) {
  tc_tensor *t = tc_empty(c, shape.count, shape.at, like->dtype, like->device);
  if (!t || t->numel == 0) return t;
  t->stride[t->ndim - 2] = 1;
  t->stride[t->ndim - 1] = tc_height(t);
  if (tc_height(t) * tc_width(t) <= INT_MAX) return t;
  return tc_fail(c, "a matrix may have up to %d elements here, and shape %s has more", INT_MAX, tc_shape_text(t).s);
}

tc_tensor *tc_new_matrices(tc_call *c, const tc_tensor *like, int64_t rows, int64_t columns) {
  return like ? new_matrices(c, like, tc_with_matrix(tc_batch_of(like), rows, columns)) : NULL;
}

tc_tensor *tc_new_vectors(tc_call *c, const tc_tensor *like, int64_t length, tc_dtype dtype) {
  if (!like) return NULL;
  tc_ints shape = tc_batch_of(like);
  shape.at[shape.count++] = length;
  return tc_empty(c, shape.count, shape.at, dtype, like->device);
}

static tc_tensor *filled_from(tc_call *c, tc_tensor *target, tc_tensor *source) {
  return target && tc_copy_elements(c, target, source) ? target : NULL;
}

static tc_tensor *broadcast_copy(tc_call *c, tc_tensor *t, const tc_ints *batch) {
  return filled_from(c, new_matrices(c, t, tc_with_matrix(*batch, tc_height(t), tc_width(t))), t);
}

tc_tensor *tc_by_columns(tc_call *c, tc_tensor *t) {
  return t ? filled_from(c, tc_new_matrices(c, t, tc_height(t), tc_width(t)), t) : NULL;
}

tc_tensor *tc_identity_for(tc_call *c, const tc_tensor *like, int64_t order) {
  return like ? tc_eye(c, order, order, like->dtype, like->device) : NULL;
}

tc_tensor *tc_run_linalg(tc_call *c, tc_linalg_job job, tc_linalg_operands with) {
  const tc_tensor *a = with.a;
  tc_tensor *status = c->failed || !a ? NULL : tc_empty(c, a->ndim - 2, a->shape, TC_INT32, a->device);
  if (!status || a->numel == 0 || (with.b && with.b->numel == 0)) return tc_filled(c, status, tc_integer(0));
  job.dtype = a->dtype;
  job.batch = status->numel;
  job.m = (int)tc_height(a);
  job.n = (int)tc_width(a);
  job.k = with.b ? (int)(with.b->numel / job.batch / job.m) : 0;
  job.a = tc_data_or_null(a);
  job.b = tc_data_or_null(with.b);
  job.vt = tc_data_or_null(with.vt);
  job.values = tc_data_or_null(with.values);
  job.pivots = tc_data_or_null(with.pivots);
  job.status = tc_data_or_null(status);
  tc_scope scope = tc_scope_open(c);
  bool done = tc_launch_linalg(c, a->device, &job);
  tc_scope_close(c, scope, NULL);
  return done ? status : NULL;
}

/* For a lone matrix, a column-major batch of right-hand sides is one wide matrix. */
tc_tensor *tc_run_solver(tc_call *c, tc_linalg_job job, tc_tensor *a, tc_tensor *pivots, tc_tensor *b) {
  tc_ints batch;
  if (c->failed || !tc_common_batch(c, a, b, &batch)) return NULL;
  tc_tensor *x = broadcast_copy(c, b, &batch);
  if (!x || x->numel == 0) return x;
  int64_t n = tc_height(a), matrices = a->numel / (n * n), systems = x->numel / (n * tc_width(x));
  if (matrices != systems && (matrices > 1 || x->numel > INT_MAX)) {
    a = broadcast_copy(c, a, &batch);
    if (pivots) pivots = filled_from(c, tc_new_vectors(c, a, n, TC_INT32), pivots);
  }
  return tc_run_linalg(c, job, (tc_linalg_operands){.a = a, .b = x, .pivots = pivots}) ? x : NULL;
}
