/* hstack and its kin, broadcast_tensors, block_diag, cartesian_prod and combinations. */
#include "ops/shape/assemble.h"

#include "core/integers.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/index/advanced_indexing.h"
#include "ops/shape/dimension_views.h"
#include "ops/shape/join.h"
#include "ops/shape/views.h"

#include <inttypes.h>

tc_tensor *tc_atleast(tc_call *c, tc_tensor *t, int ndim) {
  while (t && t->ndim < ndim) t = tc_unsqueeze(c, t, t->ndim < 2 ? 0 : -1);
  return t;
}

tc_tensor *tc_stack_as(tc_call *c, tc_stacking how, int count, tc_tensor **parts) {
  int ndim = how == TC_VSTACK ? 2 : how == TC_DSTACK ? 3 : 1;
  for (int i = 0; i < count; i++) {
    parts[i] = tc_atleast(c, parts[i], ndim);
    if (how == TC_COLUMN_STACK && parts[i] && parts[i]->ndim == 1) parts[i] = tc_unsqueeze(c, parts[i], 1);
    if (!parts[i]) return NULL;
  }
  return tc_cat(c, count, parts, how == TC_VSTACK ? 0 : how == TC_DSTACK ? 2 : count && parts[0]->ndim > 1);
}

bool tc_broadcast_tensors(tc_call *c, int count, tc_tensor **parts) {
  tc_ints shape = {0};
  for (int i = 0; i < count; i++)
    if (!tc_broadcast_with(&shape, parts[i]->ndim, parts[i]->shape))
      return tc_fail(c, "shapes %s and %s do not broadcast", tc_sizes_text(shape.count, shape.at).s,
                     tc_shape_text(parts[i]).s);
  for (int i = 0; i < count && !c->failed; i++) parts[i] = tc_expand(c, parts[i], &shape);
  return !c->failed;
}

static int64_t rows_of(const tc_tensor *block) { return block->ndim == 2 ? block->shape[0] : 1; }
static int64_t columns_of(const tc_tensor *block) { return tc_size_along(block, block->ndim - 1); }

tc_tensor *tc_block_diag(tc_call *c, int count, tc_tensor *const *blocks) {
  if (count == 0) return tc_fail(c, "needs at least one tensor");
  int64_t shape[2] = {0};
  tc_dtype dtype = blocks[0]->dtype;
  for (int i = 0; i < count; i++) {
    if (blocks[i]->ndim > 2)
      return tc_fail(c, "tensor %d has shape %s, but a block has at most 2 dimensions", i + 1,
                     tc_shape_text(blocks[i]).s);
    shape[0] += rows_of(blocks[i]);
    shape[1] += columns_of(blocks[i]);
    dtype = tc_promote(dtype, blocks[i]->dtype);
    if (!tc_check_same_device(c, blocks[0]->device, blocks[i]->device) || tc_count_elements(c, 2, shape) < 0)
      return NULL;
  }
  tc_tensor *whole = tc_zeros(c, 2, shape, dtype, blocks[0]->device);
  for (int64_t i = 0, row = 0, column = 0; whole && i < count; i++) {
    tc_box box = {.dim = {{row, rows_of(blocks[i]), 1}, {column, columns_of(blocks[i]), 1}}};
    if (!tc_copy_(c, tc_slice(c, whole, &box), blocks[i])) return NULL;
    row += box.dim[0].length;
    column += box.dim[1].length;
  }
  return whole;
}

static bool check_vector(tc_call *c, const tc_tensor *t) {
  return t && (t->ndim == 1 || tc_fail(c, "needs a vector, not shape %s", tc_shape_text(t).s));
}

tc_tensor *tc_cartesian_prod(tc_call *c, int count, tc_tensor *const *vectors) {
  for (int i = 0; i < count; i++)
    if (!check_vector(c, vectors[i])) return NULL;
  if (count == 1) return vectors[0];
  tc_tensor *grids[TC_MAX_DIMS];
  if (!tc_meshgrid(c, count, vectors, false, grids)) return NULL;
  return tc_flatten(c, tc_stack(c, count, grids, -1), 0, -2);
}

/* n choose k, or INT64_MAX when no memory could hold that many. */
static int64_t binomial(int64_t n, int64_t k) {
  int64_t count = k <= n;
  for (int64_t i = 1; i <= tc_int_min(k, n - k); i++) {
    if (__builtin_mul_overflow(count, n - i + 1, &count)) return INT64_MAX;
    count /= i;
  }
  return count;
}

/* Each row of positions rises by at least `gap`. The next row moves the last position that can still move. */
tc_tensor *tc_combinations(tc_call *c, tc_tensor *vector, int64_t length, bool with_replacement) {
  if (!check_vector(c, vector)) return NULL;
  if (length < 0) return tc_fail(c, "r must not be negative, but is %" PRId64, length);
  if (length == 0) return tc_clone(c, tc_narrow(c, vector, 0, 0, 0));
  if (tc_count_elements(c, 1, &length) < 0) return NULL;
  int64_t n = vector->numel, gap = !with_replacement, count = binomial(gap ? n : n + length - 1, length);
  tc_tensor *positions = tc_empty(c, 2, (int64_t[]){count, length}, TC_INT64, TC_CPU);
  if (!positions) return NULL;
  for (int64_t i = 0, *row = (int64_t *)tc_data(positions); i < count; i++, row += length) {
    int64_t moved = i ? length - 1 : 0;
    while (i && row[moved - length] == n - (length - 1 - moved) * gap) moved--;
    for (int64_t j = 0; j < moved; j++) row[j] = row[j - length];
    row[moved] = i ? row[moved - length] + 1 : 1;
    for (int64_t j = moved + 1; j < length; j++) row[j] = row[j - 1] + gap;
  }
  return tc_take(c, vector, &positions);
}
