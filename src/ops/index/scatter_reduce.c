/* scatter_reduce and its gradients. */
#include "ops/index/scatter_reduce.h"

#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/index/gather.h"
#include "ops/shape/views.h"

#include <math.h>

typedef struct settings {
  tc_reducer reducer;
  int dim;
  bool include_self;
} settings;

static tc_gradients_fn product_gradients, extreme_gradients;

static tc_tensor *reduce(tc_call *c, settings s, tc_tensor *t, tc_tensor *index, tc_tensor *source) {
  if (s.reducer == TC_SUM) return tc_scatter_add(c, t, s.dim, index, source, false);
  tc_tensor *y = tc_scatter_reducing(c, s.reducer, t, s.dim, index, source);
  bool multiplies = s.reducer == TC_PROD;
  tc_recipe recipe = {.gradients = multiplies ? product_gradients : extreme_gradients,
                      TC_INPUTS(t, source),
                      TC_SAVE(t, source, index, multiplies ? NULL : y),
                      TC_DATA(s)};
  return tc_record(c, y, &recipe);
}

/* For each position, the sum of a pair of terms: one for the element of t, and one for each element of the source. */
static tc_tensor *totals(tc_call *c, int dim, tc_tensor *index, tc_tensor *const terms[2], tc_dtype dtype) {
  return tc_scatter_add(c, tc_cast(c, terms[0], dtype), dim, index, tc_cast(c, terms[1], dtype), false);
}

/* What belongs to each position, as input 0 or input 1 meets it. */
static tc_tensor *as_met_by(tc_call *c, int input, int dim, tc_tensor *index, tc_tensor *by_position) {
  return input ? tc_gather(c, by_position, dim, index) : by_position;
}

/* Equal extremes share the gradient. */
static bool extreme_gradients(tc_call *c, const tc_node *node, tc_tensor *const *g, const bool *wanted,
                              tc_tensor **results) {
  const settings *s = node->data;
  tc_tensor *index = tc_saved_tensor(c, node, 2), *y = tc_saved_tensor(c, node, 3), *wins[2];
  for (int i = 0; i < 2; i++)
    wins[i] = TC_APPLY(c, same_value, tc_saved_tensor(c, node, i), as_met_by(c, i, s->dim, index, y));
  if (!s->include_self) wins[0] = tc_scatter(c, wins[0], s->dim, index, tc_int(c, 0), true);
  tc_tensor *shares = TC_APPLY(c, div, g[0], totals(c, s->dim, index, wins, g[0]->dtype));
  for (int i = 0; i < 2; i++)
    if (wanted[i]) results[i] = TC_APPLY(c, where, wins[i], as_met_by(c, i, s->dim, index, shares), tc_int(c, 0));
  return !c->failed;
}

/* A factor's slope is the product of the others: that of those which are not 0, unless one of them is. Where exactly
   one is, it stays in the formula, for the sake of second derivatives. */
static bool product_gradients(tc_call *c, const tc_node *node, tc_tensor *const *g, const bool *wanted,
                              tc_tensor **results) {
  const settings *s = node->data;
  tc_tensor *index = tc_saved_tensor(c, node, 2), *zero = tc_int(c, 0), *is_zero[2], *nonzero[2], *zeros[2] = {0};
  for (int i = 0; i < 2; i++) {
    tc_tensor *x = tc_saved_tensor(c, node, i);
    is_zero[i] = TC_APPLY(c, logical_not, x);
    nonzero[i] = TC_APPLY(c, where, is_zero[i], tc_int(c, 1), x);
    if (c->grad_enabled) zeros[i] = TC_APPLY(c, where, is_zero[i], x, zero);
  }
  tc_tensor *product = TC_APPLY(c, strong_mul, g[0], reduce(c, *s, nonzero[0], index, nonzero[1]));
  tc_tensor *count = totals(c, s->dim, index, is_zero, TC_INT32);
  tc_tensor *sum = zeros[0] ? totals(c, s->dim, index, zeros, g[0]->dtype) : NULL;
  for (int i = 0; i < 2; i++) {
    if (!wanted[i]) continue;
    tc_tensor *others = TC_APPLY(c, sub, as_met_by(c, i, s->dim, index, count), tc_cast(c, is_zero[i], TC_INT32));
    tc_tensor *slope = TC_APPLY(c, div, as_met_by(c, i, s->dim, index, product), nonzero[i]), *otherwise = zero;
    if (sum) {
      tc_tensor *other_zero = TC_APPLY(c, sub, as_met_by(c, i, s->dim, index, sum), zeros[i]);
      otherwise =
          TC_APPLY(c, where, TC_APPLY(c, eq, others, tc_int(c, 1)), TC_APPLY(c, strong_mul, slope, other_zero), zero);
    }
    results[i] = TC_APPLY(c, where, others, otherwise, slope);
  }
  return !c->failed;
}

/* How many values land at each position. Where whole slices share their positions, one count serves each slice. */
static tc_tensor *arrivals(tc_call *c, const tc_tensor *t, int dim, tc_tensor *index) {
  tc_ints shape = tc_shape_of(t);
  for (int d = 0; index && index->numel && index->ndim == t->ndim && d < t->ndim; d++) {
    if (d == dim || index->stride[d] || index->shape[d] != t->shape[d]) continue;
    shape.at[d] = 1;
    index = tc_narrow(c, index, d, 0, 1);
  }
  return tc_scatter_add(c, tc_zeros(c, shape.count, shape.at, TC_INT64, t->device), dim, index, tc_int(c, 1), true);
}

static tc_scalar identity_of(tc_reducer reducer, tc_dtype dtype) {
  if (reducer == TC_SUM || reducer == TC_PROD) return tc_integer(reducer == TC_PROD);
  if (tc_is_float(dtype)) return tc_real(reducer == TC_MIN ? INFINITY : -INFINITY);
  return tc_integer(reducer == TC_MIN ? INT64_MAX : INT64_MIN);
}

tc_tensor *tc_scatter_reduce(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index, tc_tensor *source, tc_merging how,
                             bool include_self) {
  static const tc_reducer reducers[] = {TC_SUM, TC_PROD, TC_SUM, TC_MAX, TC_MIN};
  if (!(source = tc_scattered_part(c, t, dim, &index, source))) return NULL;
  if (how == TC_MERGE_MEAN && t->dtype == TC_BOOL)
    return tc_fail(c, "the mean is not defined for bool; convert with :float()");
  if (tc_is_complex(t->dtype)) return tc_fail(c, "does not reduce complex tensors; scatter_add sums them");
  settings s = {reducers[how], tc_wrap_dim(c, dim, t->ndim), include_self};
  tc_dtype dtype = tc_is_float(t->dtype)                         ? tc_compute_dtype(t->dtype)
                   : s.reducer == TC_SUM && how != TC_MERGE_MEAN ? t->dtype
                                                                 : TC_INT64;
  tc_tensor *start = tc_cast(c, t, dtype);
  if (!include_self) start = tc_scatter(c, start, s.dim, index, tc_number(c, identity_of(s.reducer, dtype)), false);
  tc_tensor *y = reduce(c, s, start, index, tc_cast(c, source, dtype));
  if (y && how == TC_MERGE_MEAN) {
    tc_tensor *counts = tc_apply(c, include_self ? TC_OP_add : TC_OP_maximum,
                                 (tc_tensor *[]){arrivals(c, t, s.dim, index), tc_int(c, 1)}, false);
    y = tc_apply(c, tc_is_float(dtype) ? TC_OP_div : TC_OP_floor_divide, (tc_tensor *[]){y, counts}, false);
  }
  return tc_cast(c, y, t->dtype);
}
