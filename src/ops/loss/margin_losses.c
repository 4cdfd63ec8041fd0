/* The margin losses, composed from elementwise operations and reductions, in float32 for halves. */
#include "ops/loss/margin_losses.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/index/gather.h"
#include "ops/index/sort.h"
#include "ops/nn/similarity.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/scan.h"
#include "ops/reduce/statistics.h"
#include "ops/shape/views.h"

#include <inttypes.h>
#include <math.h>

static tc_tensor *computable(tc_call *c, tc_tensor *t, tc_dtype result) {
  return tc_cast(c, t, tc_compute_dtype(result));
}

static tc_tensor *finished(tc_call *c, tc_tensor *losses, tc_reduction reduction, tc_dtype dtype) {
  return tc_cast(c, tc_reduce_losses(c, losses, reduction), dtype);
}

tc_tensor *tc_soft_margin_loss(tc_call *c, tc_tensor *t, tc_tensor *target, tc_reduction reduction) {
  if (!tc_check_regression(c, t, target)) return NULL;
  tc_dtype dtype = tc_float_result(c, 2, (tc_tensor *[]){t, target});
  return finished(c, TC_APPLY_WIDE(c, soft_margin, t, target), reduction, dtype);
}

tc_tensor *tc_hinge_embedding_loss(tc_call *c, tc_tensor *t, tc_tensor *target, double margin, tc_reduction reduction) {
  if (!tc_check_regression(c, t, target) || !tc_check_float(c, t)) return NULL;
  return finished(c, TC_APPLY_WIDE(c, hinge_embedding, t, target, tc_float(c, margin)), reduction, t->dtype);
}

static bool check_alike(tc_call *c, tc_tensor *const *three) {
  if (!three[0] || !three[1] || !three[2]) return false;
  return (three[0]->ndim == three[1]->ndim && three[0]->ndim == three[2]->ndim) ||
         tc_fail(c, "needs three tensors with one number of dimensions, not shapes %s, %s and %s",
                 tc_shape_text(three[0]).s, tc_shape_text(three[1]).s, tc_shape_text(three[2]).s);
}

tc_tensor *tc_margin_ranking_loss(tc_call *c, tc_tensor *a, tc_tensor *b, tc_tensor *target, double margin,
                                  tc_reduction reduction) {
  tc_tensor *all[] = {a, b, target};
  if (!check_alike(c, all)) return NULL;
  tc_dtype dtype = tc_float_result(c, 3, all);
  tc_tensor *lead = TC_APPLY(c, sub, computable(c, a, dtype), computable(c, b, dtype));
  return finished(c, TC_APPLY(c, hinge, lead, target, tc_float(c, margin)), reduction, dtype);
}

/* PyTorch adds 1e-12 to each squared length. */
static tc_tensor *directions(tc_call *c, tc_tensor *t, int dim) {
  return TC_APPLY(c, div, t, TC_APPLY(c, hypot, tc_norm(c, t, 2, 1 << dim, true), tc_float(c, 1e-6)));
}

tc_tensor *tc_cosine_embedding_loss(tc_call *c, tc_tensor *a, tc_tensor *b, tc_tensor *target, double margin,
                                    tc_reduction reduction) {
  if (!a || !b || !target) return NULL;
  int dim = target->ndim;
  if (dim > 1 || a->ndim != dim + 1 || b->ndim != dim + 1)
    return tc_fail(c, "needs inputs {batch, features} and a target {batch}, or no batch in any, not %s, %s and %s",
                   tc_shape_text(a).s, tc_shape_text(b).s, tc_shape_text(target).s);
  tc_dtype dtype = tc_float_result(c, 2, (tc_tensor *[]){a, b});
  tc_tensor *x = directions(c, computable(c, a, dtype), dim), *y = directions(c, computable(c, b, dtype), dim);
  tc_tensor *cosines = tc_sum(c, TC_APPLY(c, mul, x, y), 1 << dim, false, TC_NO_DTYPE);
  return finished(c, TC_APPLY(c, cosine_embedding, cosines, tc_alias(c, target), tc_float(c, margin)), reduction,
                  dtype);
}

tc_tensor *tc_triplet_margin_loss(tc_call *c, tc_tensor *const *points, const tc_triplet_options *options) {
  if (!check_alike(c, points)) return NULL;
  if (!(options->margin > 0))
    return tc_fail(c, "margin must be above 0, not %s", tc_scalar_text(tc_real(options->margin)).s);
  tc_dtype dtype = tc_float_result(c, 3, points);
  tc_tensor *anchor = computable(c, points[0], dtype), *positive = computable(c, points[1], dtype);
  tc_tensor *negative = computable(c, points[2], dtype);
  tc_tensor *near = tc_pairwise_distance(c, anchor, positive, options->p, options->eps, false);
  tc_tensor *far = tc_pairwise_distance(c, anchor, negative, options->p, options->eps, false);
  if (options->swaps)
    far = TC_APPLY(c, minimum, far, tc_pairwise_distance(c, positive, negative, options->p, options->eps, false));
  tc_tensor *losses = TC_APPLY(c, hinge, TC_APPLY(c, sub, far, near), tc_int(c, 1), tc_float(c, options->margin));
  return finished(c, losses, options->reduction, dtype);
}

/* The scores as {batch, classes}, widened. */
static tc_tensor *score_rows(tc_call *c, tc_tensor *t, const tc_tensor *target) {
  if (!t || !target || !tc_check_float(c, t) || !tc_check_integers(c, "labels", target) ||
      !tc_check_same_device(c, t->device, target->device))
    return NULL;
  if (t->ndim > 2 || tc_size_along(t, t->ndim - 1) == 0)
    return tc_fail(c, "the input must be {batch, classes} or {classes}, not shape %s", tc_shape_text(t).s);
  return tc_reshape(c, tc_widen(c, t), &(tc_ints){2, {t->ndim == 2 ? t->shape[0] : 1, tc_size_along(t, t->ndim - 1)}});
}

tc_tensor *tc_multi_margin_loss(tc_call *c, tc_tensor *t, tc_tensor *target, int64_t p, double margin,
                                tc_tensor *weight, tc_reduction reduction) {
  if (p != 1 && p != 2) return tc_fail(c, "p must be 1 or 2, not %" PRId64, p);
  tc_tensor *x = score_rows(c, t, target);
  if (!x) return NULL;
  int64_t batch = x->shape[0], classes = x->shape[1];
  if (target->ndim > 1 || target->numel != batch)
    return tc_fail(c, "an input of shape %s needs one label for each sample, not shape %s", tc_shape_text(t).s,
                   tc_shape_text(target).s);
  if (weight && (weight->ndim > 1 || weight->numel != classes))
    return tc_fail(c, "weight has shape %s, but needs one value for each of %" PRId64 " classes",
                   tc_shape_text(weight).s, classes);
  tc_tensor *labels = tc_reshape(c, target, &(tc_ints){2, {batch, 1}});
  if (!labels || !tc_check(c, labels, TC_LABEL, classes)) return NULL;
  tc_tensor *leads = TC_APPLY(c, sub, tc_gather(c, x, 1, labels), x);
  tc_tensor *terms = TC_APPLY(c, relu, TC_APPLY(c, sub, tc_float(c, margin), leads));
  terms = tc_scatter(c, p == 2 ? TC_APPLY(c, square, terms) : terms, 1, labels, tc_int(c, 0), false);
  tc_tensor *losses = tc_mean(c, terms, 1 << 1, false, TC_NO_DTYPE);
  if (weight) {
    tc_tensor *weights = tc_flatten(c, tc_cast(c, weight, x->dtype), 0, -1);
    losses = TC_APPLY(c, strong_mul, losses, tc_index_select(c, weights, 0, tc_flatten(c, labels, 0, -1)));
  }
  if (target->ndim == 0 && t->ndim < 2 && reduction == TC_NO_REDUCTION) reduction = TC_SUM_OF_LOSSES;
  return finished(c, losses, reduction, t->dtype);
}

/* A label's rivals are the other classes whose negated scores lie under its bar. Sorted, they come first, so their
   terms add up from a running sum, and no pair is formed. */
tc_tensor *tc_multilabel_margin_loss(tc_call *c, tc_tensor *t, tc_tensor *target, tc_reduction reduction) {
  tc_tensor *x = score_rows(c, t, target);
  if (!x) return NULL;
  if (!tc_same_shape(t, target) && !(t->ndim < 2 && target->ndim < 2 && t->numel == target->numel))
    return tc_fail(c, "the input has shape %s but the target %s; fill each row of labels up with -1",
                   tc_shape_text(t).s, tc_shape_text(target).s);
  tc_ints shape = tc_shape_of(x);
  tc_tensor *labels = tc_cast(c, tc_reshape(c, target, &shape), TC_INT64);
  tc_tensor *listed = tc_cumprod(c, TC_APPLY(c, ne, labels, tc_int(c, -1)), 1, TC_INT64);
  labels = TC_APPLY(c, where, listed, labels, tc_int(c, 1));
  if (!labels || !tc_check(c, labels, TC_LABEL, shape.at[1])) return NULL;
  tc_tensor *counts = tc_scatter_add(c, tc_zeros(c, 2, shape.at, TC_INT64, x->device), 1, labels, listed, true);
  x = tc_cast(c, x, TC_FLOAT64);
  tc_tensor *bars = TC_APPLY(c, sub, tc_int(c, 1), tc_gather(c, x, 1, labels)), *positions;
  tc_tensor *others = TC_APPLY(c, where, tc_cast(c, counts, TC_BOOL), tc_float(c, INFINITY), TC_APPLY(c, neg, x));
  others = tc_sort(c, others, 1, false, &positions);
  tc_tensor *rivals = c->failed ? NULL : TC_APPLY(c, sub, tc_searchsorted(c, others, bars, false, NULL), tc_int(c, 1));
  tc_tensor *totals = tc_gather(c, tc_cumsum(c, others, 1, TC_NO_DTYPE), 1, TC_APPLY(c, maximum, rivals, tc_int(c, 1)));
  /* A NaN is sorted past every bar, and so is passed on by itself. */
  tc_tensor *terms = TC_APPLY(c, where, TC_APPLY(c, logical_and, listed, rivals),
                              TC_APPLY(c, sub, TC_APPLY(c, mul, rivals, bars), totals), tc_int(c, 0));
  terms = TC_APPLY(c, where, TC_APPLY(c, isnan, x), x, terms);
  tc_tensor *losses = TC_APPLY(c, div, tc_sum(c, terms, 1 << 1, false, TC_NO_DTYPE), tc_int(c, shape.at[1]));
  return finished(c, losses, t->ndim < 2 ? TC_SUM_OF_LOSSES : reduction, t->dtype);
}
