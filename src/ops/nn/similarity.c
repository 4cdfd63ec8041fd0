/* Unit vectors, cosines, distances and bilinear forms, composed from norms and products, in float32 for halves. */
#include "ops/nn/similarity.h"

#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/index/gather.h"
#include "ops/index/mask.h"
#include "ops/index/sort.h"
#include "ops/linalg/cdist.h"
#include "ops/linalg/matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/scan.h"
#include "ops/reduce/statistics.h"

#include <string.h>

tc_dtype tc_float_result(const tc_call *c, int count, tc_tensor *const *operands) {
  tc_dtype common = tc_common_dtype(c, count, operands);
  return tc_is_float(common) ? common : c->state->default_dtype;
}

tc_tensor *tc_unit_vectors(tc_call *c, tc_tensor *t, double p, int dims, double eps) {
  tc_tensor *x = tc_widen(c, t), *lengths = TC_APPLY(c, clamp_min, tc_norm(c, x, p, dims, true), tc_float(c, eps));
  return lengths ? tc_cast(c, TC_APPLY(c, div, x, lengths), t->dtype) : NULL;
}

/* t is expanded along d alone, so that its lengths are found once. As in PyTorch, raising a length to eps leaves its
   gradient as it was. */
static tc_tensor *directions(tc_call *c, tc_tensor *t, const tc_ints *whole, int d, double eps) {
  tc_ints shape = *whole;
  for (int k = 0, missing = whole->count - t->ndim; k < whole->count; k++)
    if (k != d) shape.at[k] = k < missing ? 1 : t->shape[k - missing];
  tc_tensor *x = tc_expand(c, t, &shape), *lengths = tc_norm(c, x, 2, 1 << d, true);
  tc_tensor *shortfall = TC_APPLY(c, hinge, tc_alias(c, lengths), tc_int(c, 1), tc_float(c, eps));
  return TC_APPLY(c, div, x, TC_APPLY(c, add, lengths, shortfall));
}

tc_tensor *tc_cosine_similarity(tc_call *c, tc_tensor *a, tc_tensor *b, int64_t dim, double eps) {
  if (!a || !b || !(tc_is_float(b->dtype) || tc_check_float(c, a))) return NULL;
  if (!(eps >= 0)) return tc_fail(c, "eps must be 0 or more, not %s", tc_scalar_text(tc_real(eps)).s);
  tc_ints shape = tc_shape_of(a);
  if (!tc_broadcast_with(&shape, b->ndim, b->shape))
    return tc_fail(c, "shapes %s and %s do not broadcast", tc_shape_text(a).s, tc_shape_text(b).s);
  tc_dtype dtype = tc_common_dtype(c, 2, (tc_tensor *[]){a, b});
  tc_tensor *x = tc_cast(c, a, tc_compute_dtype(dtype)), *y = tc_cast(c, b, tc_compute_dtype(dtype));
  int d = x && y ? tc_wrap_dim(c, dim, shape.count) : -1;
  if (d < 0) return NULL;
  tc_tensor *products = TC_APPLY(c, mul, directions(c, x, &shape, d, eps), directions(c, y, &shape, d, eps));
  return tc_cast(c, tc_sum(c, products, 1 << d, false, TC_NO_DTYPE), dtype);
}

tc_tensor *tc_pairwise_distance(tc_call *c, tc_tensor *a, tc_tensor *b, double p, double eps, bool keepdim) {
  if (!a || !b) return NULL;
  tc_dtype dtype = tc_float_result(c, 2, (tc_tensor *[]){a, b});
  tc_tensor *x = tc_cast(c, a, tc_compute_dtype(dtype)), *y = tc_cast(c, b, tc_compute_dtype(dtype));
  tc_tensor *differences = TC_APPLY(c, shifted_difference, x, y, tc_float(c, eps));
  if (!differences) return NULL;
  return tc_cast(c, tc_norm(c, differences, p, differences->ndim ? 1 << (differences->ndim - 1) : 1, keepdim), dtype);
}

/* A mask would make a GPU wait. There pair k is in the first row i whose pairs, with those before it, number k or more.
   The triangle that the result leaves out has 1 + ... + i elements by then. */
tc_tensor *tc_pdist(tc_call *c, tc_tensor *t, double p) {
  if (!t) return NULL;
  if (t->ndim != 2) return tc_fail(c, "needs a matrix with a point in each row, not shape %s", tc_shape_text(t).s);
  tc_tensor *x = tc_widen(c, t), *all = tc_cdist(c, x, x, p, true);
  if (!all) return NULL;
  int64_t n = t->shape[0];
  tc_tensor *rows = tc_positions(c, n, t->device);
  if (t->device == TC_CPU)
    return tc_cast(c, tc_masked_select(c, all, TC_APPLY(c, lt, tc_unsqueeze(c, rows, 1), rows)), t->dtype);
  tc_tensor *pairs = tc_positions(c, n * (n - 1) / 2, t->device);
  tc_tensor *row =
      tc_searchsorted(c, tc_cumsum(c, TC_APPLY(c, sub, tc_int(c, n), rows), 0, TC_INT64), pairs, false, NULL);
  tc_tensor *skipped = tc_index_select(c, tc_cumsum(c, rows, 0, TC_INT64), 0, row);
  return tc_cast(c, tc_index_select(c, tc_flatten(c, all, 0, 1), 0, TC_APPLY(c, add, pairs, skipped)), t->dtype);
}

static bool check_bilinear(tc_call *c, const tc_tensor *a, const tc_tensor *b, const tc_tensor *weight,
                           const tc_tensor *bias) {
  if (weight->ndim != 3 || a->ndim == 0 || a->ndim != b->ndim || a->shape[a->ndim - 1] != weight->shape[1] ||
      b->shape[b->ndim - 1] != weight->shape[2] ||
      memcmp(a->shape, b->shape, (size_t)(a->ndim - 1) * sizeof *a->shape) != 0)
    return tc_fail(c, "needs inputs {..., in1} and {..., in2} and a weight {out, in1, in2}, not %s, %s and %s",
                   tc_shape_text(a).s, tc_shape_text(b).s, tc_shape_text(weight).s);
  if (bias && !tc_has_shape(bias, 1, weight->shape))
    return tc_fail(c, "a weight of shape %s needs a bias for each output, not shape %s", tc_shape_text(weight).s,
                   tc_shape_text(bias).s);
  return tc_check_same_dtype(c, a->dtype, b->dtype) && tc_check_same_dtype(c, a->dtype, weight->dtype) &&
         (!bias || tc_check_same_dtype(c, a->dtype, bias->dtype));
}

tc_tensor *tc_bilinear(tc_call *c, tc_tensor *a, tc_tensor *b, tc_tensor *weight, tc_tensor *bias) {
  if (!a || !b || !weight || !check_bilinear(c, a, b, weight, bias) || !tc_check_ndim(c, a->ndim + 1)) return NULL;
  tc_ints shape = tc_shape_of(a);
  shape.count--;
  shape = tc_with_matrix(shape, weight->shape[0], weight->shape[1]);
  tc_tensor *partial =
      tc_reshape(c, tc_linear(c, tc_widen(c, b), tc_flatten(c, tc_widen(c, weight), 0, 1), NULL), &shape);
  tc_tensor *out = tc_select(c, tc_matmul(c, partial, tc_unsqueeze(c, tc_widen(c, a), -1)), -1, 0);
  out = tc_cast(c, bias ? TC_APPLY(c, add, out, tc_widen(c, bias)) : out, a->dtype);
  if (out) tc_settle(out);
  return out;
}
