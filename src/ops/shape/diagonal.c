/* Diagonals, triangles and the trace. */
#include "ops/shape/diagonal.h"

#include "backend/compute.h"
#include "backend/jobs/pad.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/grad/in_place.h"
#include "ops/index/mask.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/dimension_views.h"
#include "ops/shape/views.h"

typedef struct diagonal {
  int64_t offset;
  int down, across;
} diagonal;

/* The same diagonal of a matrix, by an offset that is safe to compute with. */
static int64_t bounded(int64_t offset, int64_t rows, int64_t columns) {
  return offset < -rows ? -rows : offset > columns ? columns : offset;
}

static tc_tensor *diagonal_of(tc_call *c, const tc_node *node, tc_tensor *whole) {
  const diagonal *d = node->data;
  return tc_diagonal(c, whole, d->offset, d->down, d->across);
}

static bool check_matrices(tc_call *c, const tc_tensor *t) {
  return t && (t->ndim >= 2 || tc_fail(c, "needs at least 2 dimensions, not shape %s", tc_shape_text(t).s));
}

tc_tensor *tc_diagonal(tc_call *c, tc_tensor *t, int64_t offset, int64_t dim1, int64_t dim2) {
  if (!check_matrices(c, t)) return NULL;
  diagonal d = {offset, tc_wrap_dim(c, dim1, t->ndim), tc_wrap_dim(c, dim2, t->ndim)};
  if (d.down < 0 || d.across < 0) return NULL;
  if (d.down == d.across) return tc_fail(c, "dim1 and dim2 are both dimension %d", d.down + 1);
  int ndim = 0;
  int64_t shape[TC_MAX_DIMS], stride[TC_MAX_DIMS];
  for (int i = 0; i < t->ndim; i++) {
    if (i == d.down || i == d.across) continue;
    shape[ndim] = t->shape[i];
    stride[ndim++] = t->stride[i];
  }
  offset = bounded(offset, t->shape[d.down], t->shape[d.across]);
  int64_t row = offset < 0 ? -offset : 0, column = offset > 0 ? offset : 0;
  int64_t rows = t->shape[d.down] - row, columns = t->shape[d.across] - column;
  shape[ndim] = rows < columns ? rows : columns;
  stride[ndim] = t->stride[d.down] + t->stride[d.across];
  int64_t first = shape[ndim] ? row * t->stride[d.down] + column * t->stride[d.across] : 0;
  return tc_record(c, tc_new_view(c, t, ndim + 1, shape, stride, t->offset + first),
                   &(tc_recipe){.gradient = tc_view_gradient, .view_of = diagonal_of, TC_INPUTS(t), TC_DATA(d)});
}

tc_tensor *tc_diag_embed_at(tc_call *c, tc_tensor *t, int64_t offset, int64_t dim1, int64_t dim2) {
  if (!t || !tc_check_ndim(c, t->ndim + 1)) return NULL;
  if (t->ndim == 0) return tc_fail(c, "a 0-d tensor has no dimensions");
  int square = tc_wrap_dims(c, &(tc_ints){2, {dim1, dim2}}, t->ndim + 1);
  if (c->failed) return NULL;
  int64_t shape[TC_MAX_DIMS], side = t->shape[t->ndim - 1];
  if (offset < 0 ? __builtin_sub_overflow(side, offset, &side) : __builtin_add_overflow(side, offset, &side))
    return tc_fail(c, "the result is too large for any memory");
  for (int d = 0, own = 0; d <= t->ndim; d++) shape[d] = square >> d & 1 ? side : t->shape[own++];
  tc_tensor *zeros = tc_zeros(c, t->ndim + 1, shape, t->dtype, t->device);
  return tc_copy_(c, tc_diagonal(c, zeros, offset, dim1, dim2), t) ? zeros : NULL;
}

tc_tensor *tc_diag_embed(tc_call *c, tc_tensor *t, int64_t offset) { return tc_diag_embed_at(c, t, offset, -2, -1); }

tc_tensor *tc_diag(tc_call *c, tc_tensor *t, int64_t offset) {
  if (!t) return NULL;
  if (t->ndim == 1) return tc_diag_embed(c, t, offset);
  if (t->ndim == 2) return tc_clone(c, tc_diagonal(c, t, offset, 0, 1));
  return tc_fail(c, "needs a vector or a matrix, not shape %s; :diagonal takes batches", tc_shape_text(t).s);
}

/* Shorter rows are cleared faster by a mask than by runs. */
enum { SHORTEST_RUN = 16 };

static tc_gradient_fn triangle_gradient;

/* `job` gives the side and the offset. In place, t is contiguous. */
static tc_tensor *triangle_by_runs(tc_call *c, tc_tensor *t, tc_triangle_job job, bool in_place) {
  tc_recipe recipe = {.gradient = triangle_gradient, TC_INPUTS(t), TC_DATA(job)};
  tc_tensor *out = in_place ? t : tc_empty(c, t->ndim, t->shape, t->dtype, t->device);
  tc_tensor *plan = in_place ? tc_plan_write(c, t, NULL, &recipe) : NULL;
  if (!out || c->failed || (!tc_is_contiguous(t) && !tc_copy_elements(c, out, t))) return NULL;
  job.dtype = t->dtype;
  job.rows = t->shape[t->ndim - 2];
  job.columns = t->shape[t->ndim - 1];
  job.batch = t->numel / job.rows / job.columns;
  job.in = tc_data(tc_is_contiguous(t) ? t : out);
  job.out = tc_data(out);
  if (tc_launch_triangle(c, t->device, &job) != TC_DONE) return NULL;
  return in_place ? tc_commit_write(t, plan) : tc_record(c, out, &recipe);
}

static tc_tensor *triangle_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  return triangle_by_runs(c, g[0], *(const tc_triangle_job *)node->data, false);
}

/* `cleared` compares an element's column with the diagonal's in its row. */
static tc_tensor *triangle(tc_call *c, tc_tensor *t, int64_t offset, tc_op_id cleared, bool in_place) {
  if (!check_matrices(c, t)) return NULL;
  if (t->numel == 0) return in_place ? t : tc_clone(c, t);
  int64_t rows = t->shape[t->ndim - 2], columns = t->shape[t->ndim - 1];
  offset = bounded(offset, rows, columns);
  if ((!in_place || tc_is_contiguous(t)) && columns >= SHORTEST_RUN && tc_offers_triangle(t->device) &&
      !tc_is_complex(t->dtype))
    return triangle_by_runs(c, t, (tc_triangle_job){.is_lower = cleared == TC_OP_gt, .offset = offset}, in_place);
  tc_dtype dtype = rows + columns <= INT32_MAX ? TC_INT32 : TC_INT64;
  tc_tensor *column = tc_arange(c, tc_integer(0), tc_integer(columns), tc_integer(1), false, dtype, t->device);
  tc_tensor *edge = tc_arange(c, tc_integer(offset), tc_integer(offset + rows), tc_integer(1), false, dtype, t->device);
  tc_tensor *mask = tc_apply(c, cleared, (tc_tensor *[]){column, tc_unsqueeze(c, edge, 1)}, false);
  return tc_masked_fill(c, t, mask, tc_int(c, 0), in_place);
}

tc_tensor *tc_tril(tc_call *c, tc_tensor *t, int64_t offset, bool in_place) {
  return triangle(c, t, offset, TC_OP_gt, in_place);
}

tc_tensor *tc_triu(tc_call *c, tc_tensor *t, int64_t offset, bool in_place) {
  return triangle(c, t, offset, TC_OP_lt, in_place);
}

tc_tensor *tc_trace(tc_call *c, tc_tensor *t) {
  if (t && t->ndim != 2) return tc_fail(c, "needs a matrix, not shape %s", tc_shape_text(t).s);
  return tc_sum(c, tc_diagonal(c, t, 0, 0, 1), TC_ALL_DIMS, false, TC_NO_DTYPE);
}

tc_tensor *tc_fill_diagonal_(tc_call *c, tc_tensor *t, tc_scalar value, bool wraps) {
  if (!check_matrices(c, t)) return NULL;
  for (int d = 1; t->ndim > 2 && d < t->ndim; d++)
    if (t->shape[d] != t->shape[0])
      return tc_fail(c, "shape %s is no matrix, so its sizes must all be equal", tc_shape_text(t).s);
  int64_t rows = t->shape[0], period = t->shape[1] + 1;
  tc_tensor *part = t;
  if (wraps && rows > period && t->numel) {
    int64_t whole = rows - rows % period;
    tc_tensor *blocks = tc_unflatten(c, tc_narrow(c, t, 0, 0, whole), 0, &(tc_ints){2, {whole / period, period}});
    if (!tc_fill_(c, tc_diagonal(c, blocks, 0, 1, 2), value)) return NULL;
    part = tc_narrow(c, t, 0, whole, rows - whole);
  }
  while (part && part->ndim > 1) part = tc_diagonal(c, part, 0, 0, 1);
  return tc_fill_(c, part, value) ? t : NULL;
}
