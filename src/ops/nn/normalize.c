/* Batch, layer, RMS and group normalization, each as the normalization of channels or of rows. */
#include "ops/nn/normalize.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/arithmetic.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/basic/update.h"
#include "ops/grad/in_place.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/statistics.h"
#include "ops/shape/views.h"
#include "portable/normalize.h"

#include <inttypes.h>

/* A node's inputs. It saves the first two, and the statistics in the place of the third. */
enum { X, WEIGHT, BIAS, STATISTICS = BIAS };
enum { MEAN, VARIANCE };
enum { ALL_BUT_CHANNELS = TC_ALL_DIMS & ~(1 << 1), ALL_BUT_COLUMNS = TC_ALL_DIMS & ~(1 << 2) };

typedef struct settings {
  tc_norm_job job;
  bool by_column; /* x is contiguous {1, rows, columns}, and the parameters go with its columns */
} settings;

/* The channels are the second dimension. In any order of dense strides, memory is {outer, channels, inner}. */
static bool run(tc_call *c, tc_norm_job job, bool by_column, const tc_tensor *x, const tc_tensor *statistics) {
  if (c->failed || !x || !statistics) return false;
  job.channels = x->shape[1];
  job.inner = job.channels == 1 ? x->numel : x->stride[1];
  job.outer = x->numel / job.channels / job.inner;
  job.x = tc_data(x);
  job.statistics = (double *)tc_data(statistics);
  job.doubles = x->dtype == TC_FLOAT64;
  return (by_column ? tc_launch_normalize_rows : tc_launch_normalize)(c, x->device, &job) == TC_DONE;
}

static tc_tensor *dense(tc_call *c, tc_tensor *t) {
  return !t || tc_is_dense(t) ? t : tc_copy_of(c, t, t->dtype, t->device, TC_MEMORY_ORDER);
}

static tc_tensor *laid_out_as(tc_call *c, tc_tensor *t, const tc_tensor *model) {
  if (tc_same_strides(t, model)) return t;
  tc_tensor *copy = tc_empty_like(c, model, t->dtype, t->device);
  return copy && tc_copy_elements(c, copy, t) ? copy : NULL;
}

/* A value for each channel, under a shape that broadcasts over `ndim` dimensions. */
static tc_tensor *by_channel(tc_call *c, tc_tensor *t, int ndim) {
  for (int d = 2; d < ndim; d++) t = tc_unsqueeze(c, t, -1);
  return t;
}

static tc_tensor *channel_mean(tc_call *c, tc_tensor *t) { return tc_mean(c, t, ALL_BUT_CHANNELS, true, TC_NO_DTYPE); }

/* The gradients from operations that have gradients themselves, for when they are differentiated again. */
static bool compose_gradients(tc_call *c, const settings *s, tc_tensor *x, tc_tensor *weight, tc_tensor *statistics,
                              tc_tensor *g, tc_tensor **results) {
  const tc_norm_job *job = &s->job;
  tc_tensor *given = by_channel(c, tc_cast(c, statistics, x->dtype), x->ndim), *d = x;
  if (job->centers) d = TC_APPLY(c, sub, x, job->measures ? channel_mean(c, x) : tc_select(c, given, 0, MEAN));
  tc_tensor *variance = job->measures ? channel_mean(c, TC_APPLY(c, square, d)) : tc_select(c, given, 0, VARIANCE);
  tc_tensor *scale = TC_APPLY(c, rsqrt, TC_APPLY(c, add, variance, tc_float(c, job->eps)));
  tc_tensor *normalized = TC_APPLY(c, mul, d, scale);
  int others = s->by_column ? ALL_BUT_COLUMNS : ALL_BUT_CHANNELS;
  results[WEIGHT] = tc_sum(c, TC_APPLY(c, mul, g, normalized), others, false, TC_NO_DTYPE);
  results[BIAS] = tc_sum(c, g, others, false, TC_NO_DTYPE);
  if (weight) g = TC_APPLY(c, mul, g, s->by_column ? weight : by_channel(c, weight, x->ndim));
  tc_tensor *rest = g;
  if (job->measures)
    rest = TC_APPLY(c, sub, rest, TC_APPLY(c, mul, normalized, channel_mean(c, TC_APPLY(c, mul, g, normalized))));
  if (job->measures && job->centers) rest = TC_APPLY(c, sub, rest, channel_mean(c, g));
  results[X] = TC_APPLY(c, mul, rest, scale);
  return !c->failed;
}

static bool gradients(tc_call *c, const tc_node *node, tc_tensor *const *g, const bool *wanted, tc_tensor **results) {
  const settings *s = node->data;
  tc_norm_job job = s->job;
  tc_tensor *x = tc_saved_tensor(c, node, X), *weight = tc_saved_tensor(c, node, WEIGHT);
  tc_tensor *statistics = tc_saved_tensor(c, node, STATISTICS);
  if (c->failed) return false;
  if (x->numel == 0) {
    for (int i = X; i <= BIAS; i++) results[i] = wanted[i] ? tc_zeros_for(c, tc_input_slot(node, i)) : NULL;
    return !c->failed;
  }
  if (c->grad_enabled) return compose_gradients(c, s, x, weight, statistics, g[0], results);
  if (!(x = dense(c, x))) return false;
  if (wanted[X] || s->by_column) results[X] = tc_empty_like(c, x, x->dtype, x->device);
  for (int i = WEIGHT; i <= BIAS; i++)
    results[i] = wanted[i] ? tc_empty(c, 1, &x->shape[s->by_column ? 2 : 1], x->dtype, x->device) : NULL;
  job.g = tc_data_or_null(laid_out_as(c, g[0], x));
  job.out = tc_data_or_null(results[X]);
  job.weight = tc_data_or_null(weight);
  job.weight_gradient = tc_data_or_null(results[WEIGHT]);
  job.bias_gradient = tc_data_or_null(results[BIAS]);
  return run(c, job, s->by_column, x, statistics);
}

/* A parameter, or NULL, as a job takes it. */
static tc_tensor *packed(tc_call *c, tc_tensor *t, tc_dtype dtype) { return tc_contiguous(c, tc_cast(c, t, dtype)); }

/* Normalizes each channel of x, which is float32 or float64. Measures it unless statistics are `given`. */
static tc_tensor *normalize_as_is(tc_call *c, tc_tensor *x, tc_affine affine, settings s, const tc_running *given,
                                  tc_tensor **statistics) {
  if (!x) return NULL;
  tc_tensor *weight = packed(c, affine.weight, x->dtype), *bias = packed(c, affine.bias, x->dtype);
  tc_tensor *source = dense(c, x), *y = source ? tc_empty_like(c, source, x->dtype, x->device) : NULL;
  *statistics = tc_empty(c, 2, (int64_t[]){2, x->numel ? x->shape[1] : 0}, TC_FLOAT64, x->device);
  s.job.eps = affine.eps;
  s.job.measures = !given;
  tc_norm_job job = s.job;
  job.out = tc_data_or_null(y);
  job.weight = tc_data_or_null(weight);
  job.bias = tc_data_or_null(bias);
  job.mean = given ? tc_data_or_null(packed(c, given->mean, x->dtype)) : NULL;
  job.variance = given ? tc_data_or_null(packed(c, given->variance, x->dtype)) : NULL;
  if (x->numel && !run(c, job, s.by_column, source, *statistics)) return NULL;
  tc_recipe recipe = {.gradients = gradients, TC_INPUTS(x, weight, bias), TC_SAVE(x, weight, *statistics), TC_DATA(s)};
  return tc_record(c, y, &recipe);
}

static bool variances_are_in_safe_range(const tc_tensor *statistics, double eps) {
  const double *variance = (const double *)tc_data(statistics) + statistics->shape[1];
  for (int64_t i = 0; i < statistics->shape[1]; i++)
    if (!(variance[i] < 1e200 && variance[i] + eps > 1e-200)) return false;
  return true;
}

/* Squares of float64 may overflow or underflow, and have no wider type. But scaling a channel changes no result where
   eps is negligible beside it. A GPU always scales. The CPU looks at the variances, and scales only if it must. */
static tc_tensor *normalize(tc_call *c, tc_tensor *x, tc_affine affine, settings s, const tc_running *given,
                            tc_tensor **statistics) {
  if (!x) return NULL;
  bool squares = x->dtype == TC_FLOAT64 && !given && x->numel;
  if (!squares || x->device == TC_CPU) {
    tc_tensor *y = normalize_as_is(c, x, affine, s, given, statistics);
    if (!squares || !y || variances_are_in_safe_range(*statistics, affine.eps)) return y;
  }
  tc_tensor *unit = tc_unit_of(c, x, ALL_BUT_CHANNELS), *min = tc_float(c, affine.eps > 0 ? 0 : 0x1p-300);
  unit = TC_APPLY(c, div, unit, tc_clamp(c, unit, min, tc_float(c, 0x1p300), false));
  tc_tensor *y = normalize_as_is(c, TC_APPLY(c, div, x, unit), affine, s, NULL, statistics);
  if (!y) return NULL;
  unit = tc_flatten(c, unit, 0, -1);
  *statistics = TC_APPLY(c, mul, *statistics, unit);
  return TC_APPLY_(c, mul, tc_select(c, *statistics, 0, VARIANCE), unit) ? y : NULL;
}

static bool check_parameter(tc_call *c, const tc_tensor *input, const char *name, const tc_tensor *t, int ndim,
                            const int64_t *shape) {
  if (!t) return true;
  if (!tc_has_shape(t, ndim, shape))
    return tc_fail(c, "%s has the shape %s, but an input of shape %s needs %s", name, tc_shape_text(t).s,
                   tc_shape_text(input).s, tc_sizes_text(ndim, shape).s);
  return tc_check_same_device(c, input->device, t->device) &&
         (t->dtype == tc_compute_dtype(input->dtype) || tc_check_same_dtype(c, input->dtype, t->dtype));
}

static bool check_affine(tc_call *c, const tc_tensor *input, tc_affine affine, int ndim, const int64_t *shape) {
  if (!(affine.eps >= 0)) return tc_fail(c, "eps must be 0 or more, not %s", tc_scalar_text(tc_real(affine.eps)).s);
  return tc_check_float(c, input) && check_parameter(c, input, "weight", affine.weight, ndim, shape) &&
         check_parameter(c, input, "bias", affine.bias, ndim, shape);
}

static bool check_channels(tc_call *c, const tc_tensor *input, tc_affine affine) {
  if (input->ndim < 2)
    return tc_fail(c, "the input must have the shape {batch, channels, ...}, not %s", tc_shape_text(input).s);
  return check_affine(c, input, affine, 1, &input->shape[1]);
}

static bool check_running(tc_call *c, const tc_tensor *input, const tc_running *r) {
  if (!r->mean != !r->variance || (!r->mean && !r->training))
    return tc_fail(c, "needs both running_mean and running_var, or else neither and training = true");
  if (!r->mean) return true;
  if (tc_is_recorded(c, r->mean) || tc_is_recorded(c, r->variance))
    return tc_fail(c, "running_mean and running_var have no gradient, but one requires grad; :detach() it");
  if (!check_parameter(c, input, "running_mean", r->mean, 1, &input->shape[1]) ||
      !check_parameter(c, input, "running_var", r->variance, 1, &input->shape[1]))
    return false;
  bool shared =
      tc_overlaps_itself(r->mean) || tc_overlaps_itself(r->variance) || tc_same_elements(r->mean, r->variance);
  if (!r->training || input->numel == 0) return true;
  if (shared) return tc_fail(c, "running_mean and running_var must each have memory of their own; :clone() them");
  return tc_check_writable(c, r->mean) && tc_check_writable(c, r->variance);
}

/* One pass writes both, so a failure changes neither, nor does a batch that a GPU made from a bad position.
   The running variance is the unbiased one. */
static bool update_running(tc_call *c, const tc_running *r, tc_tensor *statistics, int64_t count) {
  tc_program program;
  if (!tc_program_parse_statements(&program, "m v mean variance keep k unbiased", 2,
                                   "m = strong_mul(m, keep) + strong_mul(mean, k);"
                                   "v = strong_mul(v, keep) + strong_mul(variance, unbiased)"))
    return tc_fail(c, "%s", tc_program_error());
  tc_update update = {
      .program = &program,
      .compute = TC_FLOAT64,
      .tensor_count = 4,
      .tensors = {r->mean, r->variance, tc_select(c, statistics, 0, MEAN), tc_select(c, statistics, 0, VARIANCE)},
      .settings = {1 - r->momentum, r->momentum, r->momentum * (double)count / (double)(count - 1)}};
  return !c->failed && tc_run_updates(c, 1, &update);
}

tc_tensor *tc_batch_norm(tc_call *c, tc_tensor *input, const tc_running *running, tc_affine affine) {
  if (!input || c->failed || !check_channels(c, input, affine) || !check_running(c, input, running)) return NULL;
  int64_t count = input->numel ? input->numel / input->shape[1] : 0;
  if (running->training && count == 1)
    return tc_fail(c,
                   "training needs more than one value for each channel, but the input has the shape %s; use a "
                   "larger batch, or :eval()",
                   tc_shape_text(input).s);
  tc_tensor *statistics = NULL;
  tc_tensor *y = normalize(c, tc_widen(c, input), affine, (settings){.job.centers = true},
                           running->training ? NULL : running, &statistics);
  y = tc_cast(c, y, input->dtype);
  bool updates = y && running->training && running->mean && count;
  return !updates || update_running(c, running, statistics, count) ? y : NULL;
}

/* Normalizes the input as so many rows. The weight and the bias broadcast over the input. */
static tc_tensor *normalize_rows(tc_call *c, tc_tensor *input, int64_t rows, tc_affine affine, bool centers) {
  tc_ints slices = {3, {1, rows, rows ? input->numel / rows : 0}}, shape = tc_shape_of(input);
  tc_tensor *statistics, *x = tc_reshape(c, tc_widen(c, input), &slices);
  tc_tensor *y = tc_reshape(
      c, normalize(c, x, (tc_affine){.eps = affine.eps}, (settings){.job.centers = centers}, NULL, &statistics),
      &shape);
  if (affine.weight && affine.bias)
    y = TC_APPLY(c, addcmul, tc_widen(c, affine.bias), y, tc_widen(c, affine.weight), tc_int(c, 1));
  else if (affine.weight || affine.bias)
    y = affine.weight ? TC_APPLY(c, mul, y, affine.weight) : TC_APPLY(c, add, y, affine.bias);
  return tc_cast(c, y, input->dtype);
}

static tc_tensor *flat(tc_call *c, tc_tensor *t) { return tc_flatten(c, t, 0, -1); }

/* The same in one step, for parameters that have the shape of a row. */
static tc_tensor *normalize_rows_at_once(tc_call *c, tc_tensor *input, int64_t rows, tc_affine affine, bool centers) {
  tc_ints slices = {3, {1, rows, input->numel / rows}}, shape = tc_shape_of(input);
  tc_tensor *statistics, *x = tc_view(c, tc_contiguous(c, tc_widen(c, input)), &slices);
  affine = (tc_affine){flat(c, affine.weight), flat(c, affine.bias), affine.eps};
  tc_tensor *y = normalize(c, x, affine, (settings){.job.centers = centers, .by_column = true}, NULL, &statistics);
  return tc_cast(c, tc_view(c, y, &shape), input->dtype);
}

tc_tensor *tc_layer_norm(tc_call *c, tc_tensor *input, const tc_ints *shape, tc_affine affine, bool centers) {
  if (!input || c->failed) return NULL;
  int kept = input->ndim - shape->count;
  if (shape->count == 0 || kept < 0 ||
      memcmp(input->shape + kept, shape->at, (size_t)shape->count * sizeof(int64_t)) != 0)
    return tc_fail(c, "normalized_shape must be the last sizes of the input's shape %s, but is %s",
                   tc_shape_text(input).s, tc_sizes_text(shape->count, shape->at).s);
  if (!check_affine(c, input, affine, shape->count, shape->at)) return NULL;
  int64_t rows = input->numel ? tc_count_elements(c, kept, input->shape) : 0;
  bool at_once = rows > 0 && tc_offers_normalize_rows(input->device);
  return (at_once ? normalize_rows_at_once : normalize_rows)(c, input, rows, affine, centers);
}

tc_tensor *tc_group_norm(tc_call *c, tc_tensor *input, int64_t groups, tc_affine affine) {
  if (!input || c->failed || !check_channels(c, input, affine)) return NULL;
  if (groups < 1 || input->shape[1] % groups != 0)
    return tc_fail(
        c, "num_groups must be positive and divide the %" PRId64 " channels of an input of shape %s, but is %" PRId64,
        input->shape[1], tc_shape_text(input).s, groups);
  affine.weight = by_channel(c, affine.weight, input->ndim);
  affine.bias = by_channel(c, affine.bias, input->ndim);
  return c->failed ? NULL : normalize_rows(c, input, input->numel ? input->shape[0] * groups : 0, affine, true);
}
