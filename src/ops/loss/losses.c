/* The losses, composed from elementwise operations and reductions, in float32 for halves. */
#include "ops/loss/losses.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/index/advanced_indexing.h"
#include "ops/index/gather.h"
#include "ops/nn/similarity.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/shape/views.h"

#include <inttypes.h>
#include <math.h>

tc_tensor *tc_reduce_losses(tc_call *c, tc_tensor *losses, tc_reduction reduction) {
  if (reduction == TC_NO_REDUCTION) return losses;
  return (reduction == TC_MEAN_OF_LOSSES ? tc_mean : tc_sum)(c, losses, TC_ALL_DIMS, false, TC_NO_DTYPE);
}

static bool check_scores(tc_call *c, const tc_tensor *t, const tc_tensor *target, const tc_tensor *weight) {
  if (!t || !target || !tc_check_float(c, t) || !tc_check_same_device(c, t->device, target->device)) return false;
  if (t->ndim == 0 || t->shape[tc_class_dim(t)] == 0)
    return tc_fail(c, "the input must be {batch, classes, ...} or {classes}, not shape %s", tc_shape_text(t).s);
  if (weight && !tc_has_shape(weight, 1, &t->shape[tc_class_dim(t)]))
    return tc_fail(c, "weight has shape %s, but needs one value for each of %" PRId64 " classes",
                   tc_shape_text(weight).s, t->shape[tc_class_dim(t)]);
  return !weight || tc_check_same_device(c, t->device, weight->device);
}

/* A single sample may have its label as a 0-d tensor or as a vector of one. */
static tc_tensor *labels_for(tc_call *c, const tc_tensor *t, tc_tensor *target) {
  tc_ints shape = {0};
  for (int d = 0; d < t->ndim; d++)
    if (d != tc_class_dim(t)) shape.at[shape.count++] = t->shape[d];
  if (t->ndim == 1 && target->ndim == 1 && target->numel == 1) target = tc_view(c, target, &shape);
  if (target && !tc_has_shape(target, shape.count, shape.at))
    return tc_fail(c, "an input of shape %s needs labels of shape %s, one for each sample, not %s", tc_shape_text(t).s,
                   tc_sizes_text(shape.count, shape.at).s, tc_shape_text(target).s);
  return target && tc_check_integers(c, "labels", target) ? target : NULL;
}

/* The result has the compute type. */
static tc_tensor *nll_of_labels(tc_call *c, tc_tensor *t, tc_tensor *target, const tc_class_loss *options) {
  int dim = tc_class_dim(t);
  tc_dtype compute = tc_compute_dtype(t->dtype);
  tc_tensor *weight = tc_cast(c, options->weight, compute), *labels = tc_cast(c, labels_for(c, t, target), TC_INT64);
  tc_tensor *counted = TC_APPLY(c, ne, labels, tc_int(c, options->ignored));
  labels = TC_APPLY(c, where, counted, labels, tc_int(c, 1));
  if (!labels || !tc_check(c, labels, TC_LABEL, t->shape[dim])) return NULL;

  tc_tensor *picked = tc_squeeze(c, tc_gather(c, t, dim, tc_unsqueeze(c, labels, dim)), &(tc_ints){1, {dim}});
  tc_tensor *shares = weight ? TC_APPLY(c, where, counted, tc_take(c, weight, &labels), tc_int(c, 0)) : counted;
  tc_tensor *losses = TC_APPLY(c, weighted_nll, tc_widen(c, picked), shares);
  if (options->smoothing > 0) {
    tc_tensor *every = weight ? TC_APPLY(c, strong_mul, t, tc_by_class(c, weight, t)) : t;
    tc_tensor *uniform = TC_APPLY(c, weighted_nll, tc_mean(c, every, 1 << dim, false, compute), counted);
    losses = TC_APPLY(c, lerp, losses, uniform, tc_float(c, options->smoothing));
  }
  losses = tc_reduce_losses(c, losses, options->reduction);
  /* Means, since a sum might overflow. */
  return options->reduction == TC_MEAN_OF_LOSSES
             ? TC_APPLY(c, div, losses, tc_mean(c, shares, TC_ALL_DIMS, false, compute))
             : losses;
}

static tc_tensor *nll_of_probabilities(tc_call *c, tc_tensor *t, tc_tensor *target, const tc_class_loss *options) {
  if (options->ignored >= 0) return tc_fail(c, "ignore_index needs labels, but the target holds probabilities");
  int dim = tc_class_dim(t);
  tc_tensor *shares = tc_widen(c, target);
  if (options->smoothing > 0)
    shares = TC_APPLY(c, add_scaled, tc_float(c, options->smoothing / (double)t->shape[dim]), shares,
                      tc_float(c, 1 - options->smoothing));
  if (options->weight)
    shares = TC_APPLY(c, strong_mul, shares, tc_by_class(c, tc_cast(c, options->weight, t->dtype), t));
  return tc_reduce_losses(c, tc_sum(c, TC_APPLY(c, weighted_nll, t, shares), 1 << dim, false, TC_NO_DTYPE),
                          options->reduction);
}

/* The one rounding of a loss, which is computed in float32 for halves. */
static tc_tensor *rounded(tc_call *c, tc_tensor *loss, tc_tensor *t, tc_tensor *target) {
  return tc_cast(c, loss, tc_common_dtype(c, 2, (tc_tensor *[]){t, target}));
}

tc_tensor *tc_nll_loss(tc_call *c, tc_tensor *t, tc_tensor *target, const tc_class_loss *options) {
  if (!check_scores(c, t, target, options->weight)) return NULL;
  tc_tensor *loss = nll_of_labels(c, t, target, options);
  return options->widens ? loss : tc_cast(c, loss, t->dtype);
}

tc_tensor *tc_cross_entropy(tc_call *c, tc_tensor *logits, tc_tensor *target, const tc_class_loss *options) {
  if (!check_scores(c, logits, target, options->weight)) return NULL;
  bool is_soft = tc_is_float(target->dtype) && tc_same_shape(target, logits);
  bool trains_weight = options->weight && tc_is_recorded(c, options->weight);
  if (!is_soft && !trains_weight && logits->numel && tc_offers_cross_entropy(logits->device)) {
    tc_tensor *labels = labels_for(c, logits, target);
    return labels ? tc_fused_cross_entropy(c, logits, labels, options) : NULL;
  }
  tc_tensor *t = tc_log_softmax(c, logits, tc_class_dim(logits), tc_compute_dtype(logits->dtype));
  tc_tensor *loss = t ? (is_soft ? nll_of_probabilities : nll_of_labels)(c, t, target, options) : NULL;
  return options->widens ? loss : rounded(c, loss, logits, target);
}

static bool fail_shapes(tc_call *c, const tc_tensor *t, const tc_tensor *target) {
  return tc_fail(c, "the input has shape %s but the target %s; give the target :view_as(input)", tc_shape_text(t).s,
                 tc_shape_text(target).s);
}

bool tc_check_regression(tc_call *c, const tc_tensor *t, const tc_tensor *target) {
  if (!t || !target || !(tc_is_float(target->dtype) || tc_check_float(c, t))) return false;
  return tc_broadcasts_to(target, t->ndim, t->shape) || tc_broadcasts_to(t, target->ndim, target->shape) ||
         fail_shapes(c, t, target);
}

static bool check_weight(tc_call *c, const char *name, const tc_tensor *weight, const tc_tensor *t) {
  return !weight || tc_broadcasts_to(weight, t->ndim, t->shape) ||
         tc_fail(c, "%s has shape %s, which does not broadcast to the input's %s", name, tc_shape_text(weight).s,
                 tc_shape_text(t).s);
}

static tc_tensor *weighted(tc_call *c, tc_tensor *losses, tc_tensor *weight) {
  return losses && weight ? TC_APPLY(c, strong_mul, losses, tc_cast(c, weight, losses->dtype)) : losses;
}

/* As in PyTorch, a mean is divided by the sum of the weights, which broadcast. */
static tc_tensor *weighted_errors(tc_call *c, tc_op_id op, tc_tensor *t, tc_tensor *target, tc_tensor *weight,
                                  tc_reduction reduction) {
  if (!tc_check_regression(c, t, target)) return NULL;
  tc_tensor *errors = tc_apply_wide(c, op, (tc_tensor *[]){t, target, tc_float(c, 1)});
  if (!errors || !check_weight(c, "weight", weight, errors)) return NULL;
  weight = tc_cast(c, weight, errors->dtype);
  tc_tensor *loss = tc_reduce_losses(c, TC_APPLY(c, strong_mul, errors, weight), reduction);
  if (reduction == TC_MEAN_OF_LOSSES) loss = TC_APPLY(c, div, loss, tc_reduce_losses(c, weight, reduction));
  return rounded(c, loss, t, target);
}

/* For a mean, the squares are scaled by a power of two, so that none overflows unless the mean does. */
tc_tensor *tc_mse_loss(tc_call *c, tc_tensor *t, tc_tensor *target, tc_tensor *weight, tc_reduction reduction) {
  if (weight) return weighted_errors(c, TC_OP_squared_error, t, target, weight, reduction);
  if (!tc_check_regression(c, t, target)) return NULL;
  double scale = 1, count = (double)(t->numel > target->numel ? t->numel : target->numel);
  while (reduction == TC_MEAN_OF_LOSSES && scale < count) scale *= 2;
  tc_tensor *squares = TC_APPLY_WIDE(c, squared_error, t, target, tc_float(c, 1 / scale));
  tc_tensor *loss = tc_reduce_losses(c, squares, reduction);
  return rounded(c, scale > 1 ? TC_APPLY(c, mul, loss, tc_float(c, scale)) : loss, t, target);
}

/* For a mean the losses are halved, so that no difference overflows unless the mean does. */
static tc_tensor *times_smooth_l1(tc_call *c, tc_tensor *t, tc_tensor *target, double factor, double beta,
                                  tc_reduction reduction) {
  if (!tc_check_regression(c, t, target)) return NULL;
  bool halves = reduction == TC_MEAN_OF_LOSSES;
  tc_tensor *scale = tc_float(c, halves ? 0.5 : 1);
  tc_tensor *losses = beta == 0 ? TC_APPLY_WIDE(c, absolute_error, t, target, scale)
                                : TC_APPLY_WIDE(c, smooth_l1, t, target, tc_float(c, halves ? beta / 2 : beta), scale);
  tc_tensor *loss = tc_reduce_losses(c, losses, reduction);
  if (halves) factor *= 2;
  return rounded(c, factor == 1 ? loss : TC_APPLY(c, mul, loss, tc_float(c, factor)), t, target);
}

tc_tensor *tc_l1_loss(tc_call *c, tc_tensor *t, tc_tensor *target, tc_tensor *weight, tc_reduction reduction) {
  if (weight) return weighted_errors(c, TC_OP_absolute_error, t, target, weight, reduction);
  return times_smooth_l1(c, t, target, 1, 0, reduction);
}

tc_tensor *tc_smooth_l1_loss(tc_call *c, tc_tensor *t, tc_tensor *target, double beta, tc_reduction reduction) {
  if (!(beta >= 0)) return tc_fail(c, "beta must not be negative or NaN");
  return times_smooth_l1(c, t, target, 1, beta, reduction);
}

tc_tensor *tc_huber_loss(tc_call *c, tc_tensor *t, tc_tensor *target, double delta, tc_tensor *weight,
                         tc_reduction reduction) {
  if (!(delta > 0 && isfinite(delta))) return tc_fail(c, "delta must be above 0 and finite");
  if (!weight) return times_smooth_l1(c, t, target, delta, delta, reduction);
  tc_tensor *losses = times_smooth_l1(c, tc_widen(c, t), tc_widen(c, target), delta, delta, TC_NO_REDUCTION);
  if (!losses || !check_weight(c, "weight", weight, losses)) return NULL;
  return rounded(c, tc_reduce_losses(c, weighted(c, losses, weight), reduction), t, target);
}

tc_tensor *tc_kl_div(tc_call *c, tc_tensor *t, tc_tensor *target, bool log_target, tc_reduction reduction,
                     bool by_batch) {
  if (!tc_check_regression(c, t, target) || !tc_check_float(c, t) || !tc_check_float(c, target)) return NULL;
  tc_tensor *terms = tc_apply_wide(c, log_target ? TC_OP_log_divergence : TC_OP_divergence, (tc_tensor *[]){t, target});
  tc_tensor *loss = tc_reduce_losses(c, terms, reduction);
  return rounded(c, by_batch ? TC_APPLY(c, div, loss, tc_int(c, tc_size_along(t, 0))) : loss, t, target);
}

tc_tensor *tc_poisson_nll_loss(tc_call *c, tc_tensor *t, tc_tensor *target, bool log_input,
                               const tc_likelihood *options) {
  if (!t || !target) return NULL;
  tc_dtype dtype = tc_float_result(c, 2, (tc_tensor *[]){t, target});
  tc_tensor *counts = tc_cast(c, target, tc_compute_dtype(dtype)), *rates = tc_cast(c, t, tc_compute_dtype(dtype));
  if (!tc_check_regression(c, rates, counts)) return NULL;
  tc_tensor *losses = log_input ? TC_APPLY(c, log_poisson_nll, rates, counts)
                                : TC_APPLY(c, poisson_nll, rates, counts, tc_float(c, options->eps));
  if (options->full) losses = TC_APPLY(c, add, losses, TC_APPLY(c, stirling, counts));
  return tc_cast(c, tc_reduce_losses(c, losses, options->reduction), dtype);
}

static bool check_variance(tc_call *c, tc_tensor *variance) {
  tc_tensor *sound = TC_APPLY(c, logical_not, TC_APPLY(c, lt, variance, tc_int(c, 0)));
  return sound && tc_check(c, sound, TC_NOISE, 1);
}

tc_tensor *tc_gaussian_nll_loss(tc_call *c, tc_tensor *t, tc_tensor *target, tc_tensor *variance,
                                const tc_likelihood *options) {
  if (!tc_check_regression(c, t, target) || !variance) return NULL;
  tc_dtype dtype = tc_common_dtype(c, 3, (tc_tensor *[]){t, target, variance});
  if (t->ndim > 1 && tc_has_shape(variance, t->ndim - 1, t->shape)) variance = tc_unsqueeze(c, variance, -1);
  if (!variance || !check_weight(c, "var", variance, t) || !check_variance(c, variance)) return NULL;
  tc_tensor *losses = TC_APPLY_WIDE(c, gaussian_nll, t, target, variance, tc_float(c, options->eps));
  if (options->full) losses = TC_APPLY(c, add, losses, tc_float(c, 0.5 * log(2 * M_PI)));
  return tc_cast(c, tc_reduce_losses(c, losses, options->reduction), dtype);
}

static bool check_binary(tc_call *c, const tc_tensor *t, const tc_tensor *target) {
  if (!t || !target || !tc_check_float(c, t) || !tc_check_float(c, target)) return false;
  return tc_same_shape(t, target) || fail_shapes(c, t, target);
}

/* What has a weight of 0 may hold anything. */
static bool check_probabilities(tc_call *c, tc_tensor *t, tc_tensor *weight) {
  tc_tensor *within = TC_APPLY(c, logical_and, TC_APPLY(c, ge, t, tc_int(c, 0)), TC_APPLY(c, le, t, tc_int(c, 1)));
  if (weight) within = TC_APPLY(c, logical_or, within, TC_APPLY(c, logical_not, weight));
  return within && tc_check(c, within, TC_PROBABILITY, 1);
}

tc_tensor *tc_binary_cross_entropy(tc_call *c, tc_tensor *t, tc_tensor *target, tc_tensor *weight,
                                   tc_reduction reduction) {
  if (!check_binary(c, t, target) || !check_weight(c, "weight", weight, t)) return NULL;
  tc_tensor *losses = TC_APPLY_WIDE(c, binary_entropy, t, target);
  tc_tensor *loss = rounded(c, tc_reduce_losses(c, weighted(c, losses, weight), reduction), t, target);
  return loss && check_probabilities(c, t, weight) && check_probabilities(c, target, weight) ? loss : NULL;
}

tc_tensor *tc_binary_cross_entropy_with_logits(tc_call *c, tc_tensor *t, tc_tensor *target, tc_tensor *weight,
                                               tc_tensor *positive_weight, tc_reduction reduction) {
  if (!check_binary(c, t, target) || !check_weight(c, "weight", weight, t) ||
      !check_weight(c, "pos_weight", positive_weight, t))
    return NULL;
  tc_tensor *positive = positive_weight ? positive_weight : tc_int(c, 1);
  if (!positive) return NULL;
  tc_tensor *losses = TC_APPLY_WIDE(c, logit_entropy, t, target, positive);
  return tc_cast(c, tc_reduce_losses(c, weighted(c, losses, weight), reduction),
                 tc_common_dtype(c, 3, (tc_tensor *[]){t, target, positive}));
}

tc_tensor *tc_multilabel_soft_margin_loss(tc_call *c, tc_tensor *t, tc_tensor *target, tc_tensor *weight,
                                          tc_reduction reduction) {
  if (!tc_check_regression(c, t, target) || !check_weight(c, "weight", weight, t)) return NULL;
  tc_tensor *terms = weighted(c, TC_APPLY_WIDE(c, logit_entropy, t, target, tc_int(c, 1)), weight);
  tc_tensor *losses = terms ? tc_mean(c, terms, terms->ndim ? 1 << (terms->ndim - 1) : 1, false, TC_NO_DTYPE) : NULL;
  return rounded(c, tc_reduce_losses(c, losses, reduction), t, target);
}
