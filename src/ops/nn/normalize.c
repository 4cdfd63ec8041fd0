/* Batch, layer, RMS, group and instance normalization: their checks, and each as the normalization of channels, groups
   or rows, for where it is not fused. */
#include "ops/nn/normalize.h"

#include "backend/compute.h"
#include "backend/jobs/normalize.h"
#include "core/layout.h"
#include "ops/basic/arithmetic.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/basic/update.h"
#include "ops/grad/in_place.h"
#include "ops/nn/norm_gradients.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/statistics.h"
#include "ops/shape/join.h"
#include "ops/shape/views.h"

#include <inttypes.h>

enum { X = TC_NORM_X, WEIGHT, BIAS, STATISTICS = TC_NORM_STATISTICS };
enum { ALL_BUT_CHANNELS = TC_ALL_DIMS & ~(1 << 1), ALL_BUT_COLUMNS = TC_ALL_DIMS & ~(1 << 2) };

/* One block of a GPU normalizes a whole row. Fewer rows than this, of more elements than that, would leave it idle. */
enum { FEW_ROWS = 64, LONG_ROW = 1 << 17 };

/* Elements that repay working out the terms of each channel of a group. */
enum { LONG_CHANNEL = 32 };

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
  if (job.groups) job.inner = x->shape[2], job.outer = 1;
  job.x = tc_data(x);
  job.statistics = (double *)tc_data(statistics);
  job.doubles = x->dtype == TC_FLOAT64;
  job.float16s = x->dtype == TC_FLOAT16;
  job.bfloat16s = x->dtype == TC_BFLOAT16;
  return (by_column ? tc_launch_normalize_rows : tc_launch_normalize)(c, x->device, &job) == TC_DONE;
}

static tc_tensor *dense(tc_call *c, tc_tensor *t) {
  return !t || tc_is_dense(t) ? t : tc_copy_of(c, t, t->dtype, t->device, TC_MEMORY_ORDER);
}

static tc_tensor *laid_out_as(tc_call *c, tc_tensor *t, const tc_tensor *model) {
  if (t->dtype == model->dtype && tc_same_strides(t, model)) return t;
  tc_tensor *copy = tc_empty_like(c, model, model->dtype, t->device);
  return copy && tc_copy_elements(c, copy, t) ? copy : NULL;
}

/* x is {1, samples * groups, elements}, and becomes {samples, groups, channels of a group, elements of a channel}. */
static bool compose_by_group(tc_call *c, const tc_norm_job *job, tc_norm_formula f, tc_tensor **results) {
  tc_ints slices = tc_shape_of(f.x), shape = {4, {f.x->shape[1] / job->groups, job->groups, job->group_size, -1}};
  f.x = tc_reshape(c, f.x, &shape);
  f.g = tc_reshape(c, f.g, &shape);
  f.weight = tc_reshape(c, f.weight, &(tc_ints){3, {-1, job->group_size, 1}});
  f.measured = 1 << 2 | 1 << 3;
  f.shared = 1 << 0 | 1 << 3;
  if (!tc_compose_norm_gradients(c, f, results)) return false;
  results[X] = tc_reshape(c, results[X], &slices);
  for (int i = WEIGHT; i <= BIAS; i++) results[i] = tc_flatten(c, results[i], 0, -1);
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
  if (c->grad_enabled) {
    tc_norm_formula f = {.x = tc_widen(c, x),
                         .g = tc_widen(c, g[0]),
                         .weight = s->by_column || job.groups ? weight : tc_by_channel(c, weight, x->ndim),
                         .statistics = job.measures ? NULL : statistics,
                         .measured = ALL_BUT_CHANNELS,
                         .shared = s->by_column ? ALL_BUT_COLUMNS : ALL_BUT_CHANNELS,
                         .eps = job.eps,
                         .centers = job.centers};
    if (c->failed) return false;
    return job.groups ? compose_by_group(c, &job, f, results) : tc_compose_norm_gradients(c, f, results);
  }
  if (!(x = dense(c, x))) return false;
  if (wanted[X] || s->by_column) results[X] = tc_empty_like(c, x, x->dtype, x->device);
  int64_t parameters = job.groups ? job.groups * job.group_size : x->shape[s->by_column ? 2 : 1];
  for (int i = WEIGHT; i <= BIAS; i++)
    results[i] = wanted[i] ? tc_empty(c, 1, &parameters, tc_compute_dtype(x->dtype), x->device) : NULL;
  job.g = tc_data_or_null(laid_out_as(c, g[0], x));
  job.out = tc_data_or_null(results[X]);
  job.weight = tc_data_or_null(weight);
  job.weight_gradient = tc_data_or_null(results[WEIGHT]);
  job.bias_gradient = tc_data_or_null(results[BIAS]);
  return run(c, job, s->by_column, x, statistics);
}

/* A parameter, or NULL, as a job takes it. */
static tc_tensor *packed(tc_call *c, tc_tensor *t, tc_dtype dtype) { return tc_contiguous(c, tc_cast(c, t, dtype)); }

/* Normalizes each channel of x. Measures it unless statistics are `given`. */
static tc_tensor *normalize_as_is(tc_call *c, tc_tensor *x, tc_affine affine, settings s, const tc_running *given,
                                  tc_tensor **statistics) {
  if (!x) return NULL;
  tc_dtype compute = tc_compute_dtype(x->dtype);
  tc_tensor *weight = packed(c, affine.weight, compute), *bias = packed(c, affine.bias, compute);
  tc_tensor *source = dense(c, x), *y = source ? tc_empty_like(c, source, x->dtype, x->device) : NULL;
  *statistics = tc_empty(c, 2, (int64_t[]){2, x->numel ? x->shape[1] : 0}, TC_FLOAT64, x->device);
  s.job.eps = affine.eps;
  s.job.measures = !given;
  tc_norm_job job = s.job;
  job.out = tc_data_or_null(y);
  job.weight = tc_data_or_null(weight);
  job.bias = tc_data_or_null(bias);
  job.mean = given ? tc_data_or_null(packed(c, given->mean, compute)) : NULL;
  job.variance = given ? tc_data_or_null(packed(c, given->variance, compute)) : NULL;
  if (x->numel && !run(c, job, s.by_column, source, *statistics)) return NULL;
  tc_recipe recipe = {.gradients = gradients, TC_INPUTS(x, weight, bias), TC_SAVE(x, weight, *statistics), TC_DATA(s)};
  return tc_record(c, y, &recipe);
}

/* Squares of float32 are summed in float64, but its distances from the mean may overflow. */
static bool variances_are_in_safe_range(const tc_tensor *statistics, double eps, bool doubles) {
  const double *variance = (const double *)tc_data(statistics) + statistics->shape[1];
  for (int64_t i = 0; i < statistics->shape[1]; i++)
    if (doubles ? !(variance[i] < 1e200 && variance[i] + eps > 1e-200) : variance[i] > 1e60) return false;
  return true;
}

/* Scaling a channel changes no result where eps is negligible beside it, so that is done where the variances show that
   a step may have left the range. */
static tc_tensor *normalize(tc_call *c, tc_tensor *x, tc_affine affine, settings s, const tc_running *given,
                            tc_tensor **statistics) {
  if (affine.widens) x = tc_widen(c, x);
  tc_tensor *y = normalize_as_is(c, x, affine, s, given, statistics);
  if (!y || given || x->numel == 0) return y;
  bool doubles = x->dtype == TC_FLOAT64;
  if (variances_are_in_safe_range(*statistics, affine.eps, doubles)) return y;
  x = tc_widen(c, x);
  tc_tensor *unit = tc_unit_of(c, x, ALL_BUT_CHANNELS), *min = tc_float(c, affine.eps > 0 || !doubles ? 0 : 0x1p-300);
  unit = TC_APPLY(c, div, unit, tc_clamp(c, unit, min, tc_float(c, doubles ? 0x1p300 : 0x1p60), false));
  y = normalize_as_is(c, TC_APPLY(c, div, x, unit), affine, s, NULL, statistics);
  if (!y) return NULL;
  unit = tc_flatten(c, unit, 0, -1);
  *statistics = TC_APPLY(c, mul, *statistics, unit);
  return TC_APPLY_(c, mul, tc_select(c, *statistics, 0, TC_VARIANCE_ROW), unit) ? y : NULL;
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
  if (r->batches && !tc_check_writable(c, r->batches)) return false;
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
  tc_update update = {.program = &program,
                      .compute = TC_FLOAT64,
                      .tensor_count = 4,
                      .tensors = {r->mean, r->variance, tc_select(c, statistics, 0, TC_MEAN_ROW),
                                  tc_select(c, statistics, 0, TC_VARIANCE_ROW)},
                      .settings = {1 - r->momentum, r->momentum, r->momentum * (double)count / (double)(count - 1)}};
  return !c->failed && tc_run_updates(c, 1, &update);
}

/* A GPU skips this when it skips the update of the running statistics. */
static bool count_batch(tc_call *c, tc_tensor *batches) {
  tc_program program;
  if (!tc_program_parse_statements(&program, "count one", 1, "count = count + one"))
    return tc_fail(c, "%s", tc_program_error());
  tc_update update = {.program = &program,
                      .compute = tc_compute_dtype(batches->dtype),
                      .tensor_count = 1,
                      .tensors = {batches},
                      .settings = {1}};
  return tc_run_updates(c, 1, &update);
}

static bool is_fused(const tc_tensor *input) { return input->numel && tc_offers_fused_norm(input->device); }

static tc_tensor *rounded(tc_call *c, tc_tensor *y, const tc_tensor *input, tc_affine affine) {
  return affine.widens ? y : tc_cast(c, y, input->dtype);
}

static tc_tensor *normalize_channels(tc_call *c, tc_tensor *input, const tc_running *r, tc_affine affine) {
  if (is_fused(input)) return tc_fused_norm(c, input, (tc_norm_slicing){TC_BY_CHANNEL, .centers = true}, affine, r);
  tc_tensor *statistics = NULL;
  tc_tensor *y = normalize(c, input, affine, (settings){.job.centers = true}, r->training ? NULL : r, &statistics);
  y = rounded(c, y, input, affine);
  bool updates = y && r->training && r->mean && input->numel;
  return !updates || update_running(c, r, statistics, input->numel / input->shape[1]) ? y : NULL;
}

tc_tensor *tc_batch_norm(tc_call *c, tc_tensor *input, const tc_running *running, tc_affine affine) {
  /* As in PyTorch, the empty vector stands for an empty batch of any shape. */
  if (input && input->ndim == 1 && input->numel == 0) return tc_clone(c, input);
  if (!input || c->failed || !check_channels(c, input, affine) || !check_running(c, input, running)) return NULL;
  if (running->training && input->numel && input->numel == input->shape[1])
    return tc_fail(c,
                   "training needs more than one value for each channel, but the input has the shape %s; use a "
                   "larger batch, or :eval()",
                   tc_shape_text(input).s);
  tc_tensor *batches = running->batches;
  if (batches && batches->numel != 1)
    return tc_fail(c, "num_batches_tracked must be one number, not of the shape %s", tc_shape_text(batches).s);
  if (!batches || (is_fused(input) && batches->dtype == TC_INT64 && batches->device == input->device))
    return normalize_channels(c, input, running, affine);
  tc_running uncounted = {running->mean, running->variance, running->momentum, .training = true};
  if (running->averages) {
    tc_scalar count;
    if (!tc_read_element(c, batches, 0, &count)) return NULL;
    uncounted.momentum = 1 / (tc_scalar_real(count) + 1);
  }
  tc_tensor *y = normalize_channels(c, input, &uncounted, affine);
  return y && count_batch(c, batches) ? y : NULL;
}

/* Normalizes the input as so many rows. The weight and the bias broadcast over the input. */
static tc_tensor *normalize_rows(tc_call *c, tc_tensor *input, int64_t rows, tc_affine affine, bool centers) {
  tc_ints slices = {3, {1, rows, rows ? input->numel / rows : 0}}, shape = tc_shape_of(input);
  tc_affine plain = {.eps = affine.eps, .widens = true};
  tc_tensor *statistics, *x = tc_reshape(c, is_fused(input) ? input : tc_widen(c, input), &slices);
  tc_tensor *y = is_fused(input)
                     ? tc_fused_norm(c, x, (tc_norm_slicing){TC_BY_CHANNEL, .centers = centers}, plain, NULL)
                     : normalize(c, x, plain, (settings){.job.centers = centers}, NULL, &statistics);
  y = tc_reshape(c, y, &shape);
  if (affine.weight && affine.bias)
    y = TC_APPLY(c, add_product, tc_widen(c, affine.bias), y, tc_widen(c, affine.weight));
  else if (affine.weight || affine.bias)
    y = affine.weight ? TC_APPLY(c, mul, y, affine.weight) : TC_APPLY(c, add, y, affine.bias);
  return rounded(c, y, input, affine);
}

static tc_tensor *flat(tc_call *c, tc_tensor *t) { return tc_flatten(c, t, 0, -1); }

/* The same in one step, for parameters that go with a row's columns, or with a group's channels. */
static tc_tensor *normalize_rows_at_once(tc_call *c, tc_tensor *input, int64_t rows, tc_affine affine, settings s) {
  tc_ints slices = {3, {1, rows, input->numel / rows}}, shape = tc_shape_of(input);
  tc_tensor *statistics, *x = tc_view(c, tc_contiguous(c, input), &slices);
  affine = (tc_affine){flat(c, affine.weight), flat(c, affine.bias), affine.eps, affine.widens};
  tc_tensor *y = normalize(c, x, affine, s, NULL, &statistics);
  return rounded(c, tc_view(c, y, &shape), input, affine);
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
  if (is_fused(input) && (rows >= FEW_ROWS || input->numel / rows <= LONG_ROW))
    return tc_fused_norm(c, input, (tc_norm_slicing){TC_BY_ROW, input->numel / rows, centers}, affine, NULL);
  if (rows == 0 || !tc_offers_normalize_rows(input->device)) return normalize_rows(c, input, rows, affine, centers);
  return normalize_rows_at_once(c, input, rows, affine, (settings){.job.centers = centers, .by_column = true});
}

tc_tensor *tc_group_norm(tc_call *c, tc_tensor *input, int64_t groups, tc_affine affine) {
  if (!input || c->failed || !check_channels(c, input, affine)) return NULL;
  if (groups < 1 || input->shape[1] % groups != 0)
    return tc_fail(
        c, "num_groups must be positive and divide the %" PRId64 " channels of an input of shape %s, but is %" PRId64,
        input->shape[1], tc_shape_text(input).s, groups);
  if (is_fused(input))
    return tc_fused_norm(c, input, (tc_norm_slicing){TC_BY_GROUP, input->shape[1] / groups, true}, affine, NULL);
  settings s = {.job = {.groups = groups, .group_size = input->shape[1] / groups, .centers = true}};
  if (input->numel && input->numel >= input->shape[0] * input->shape[1] * LONG_CHANNEL)
    return normalize_rows_at_once(c, input, input->shape[0] * groups, affine, s);
  affine.weight = tc_by_channel(c, affine.weight, input->ndim);
  affine.bias = tc_by_channel(c, affine.bias, input->ndim);
  return c->failed ? NULL : normalize_rows(c, input, input->numel ? input->shape[0] * groups : 0, affine, true);
}

/* The running statistics follow the means, over the batch, of each sample's own. */
static bool track_instances(tc_call *c, tc_tensor *input, const tc_running *running, int64_t count) {
  tc_tensor *x = tc_widen(c, tc_alias(c, input)), *rows[2];
  rows[TC_MEAN_ROW] = tc_mean(c, x, ALL_BUT_CHANNELS, false, TC_NO_DTYPE);
  rows[TC_VARIANCE_ROW] = tc_mean(c, tc_var(c, x, TC_ALL_DIMS & ~3, false, 0), 1 << 0, false, TC_NO_DTYPE);
  return !c->failed && update_running(c, running, tc_stack(c, 2, rows, 0), count);
}

tc_tensor *tc_instance_norm(tc_call *c, tc_tensor *input, const tc_running *running, tc_affine affine) {
  if (!input || c->failed || !check_channels(c, input, affine)) return NULL;
  if (!running->training && !(running->mean && running->variance))
    return tc_fail(c, "use_input_stats = false needs running_mean and running_var");
  if (!running->training) return tc_batch_norm(c, input, running, affine);
  if (!check_running(c, input, running)) return NULL;
  int64_t count = tc_count_elements(c, input->ndim - 2, input->shape + 2);
  if (count == 1)
    return tc_fail(c, "needs more than one value in each channel of a sample, but the input has the shape %s",
                   tc_shape_text(input).s);
  tc_tensor *y = tc_group_norm(c, input, input->shape[1] ? input->shape[1] : 1, affine);
  return !y || !running->mean || input->numel == 0 || track_instances(c, input, running, count) ? y : NULL;
}
