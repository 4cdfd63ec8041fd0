/* Makes the jobs of `fused_norm`, forward and backward. */
#include "ops/nn/fused_norm.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/nn/norm_gradients.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/views.h"

/* x, or an unrecorded copy whose memory is {samples, outer, channels, inner}. */
static tc_tensor *arranged(tc_call *c, tc_tensor *x, tc_norm_slices slices) {
  if (slices == TC_BY_CHANNEL) return tc_is_dense(x) ? x : tc_copy_of(c, x, x->dtype, x->device, TC_MEMORY_ORDER);
  bool has_whole_samples =
      slices == TC_BY_GROUP && tc_is_dense(x) && (x->shape[0] == 1 || x->stride[0] == x->numel / x->shape[0]);
  return has_whole_samples ? x : tc_packed(c, x, x->dtype, x->device);
}

static tc_fused_norm_job job_for(const tc_tensor *x, tc_norm_slicing s) {
  tc_fused_norm_job job = {.slices = s.slices,
                           .dtype = x->dtype,
                           .samples = s.slices == TC_BY_GROUP ? x->shape[0] : 1,
                           .channels = s.slices == TC_BY_ROW ? s.size : x->shape[1],
                           .inner = 1,
                           .group_size = s.slices == TC_BY_GROUP ? s.size : 1,
                           .x = tc_data(x),
                           .centers = s.centers};
  if (s.slices != TC_BY_ROW) job.inner = job.channels == 1 ? x->numel / job.samples : x->stride[1];
  job.outer = x->numel / job.samples / job.channels / job.inner;
  return job;
}

/* t is a vector, or contiguous. */
static tc_channel_values values_of(const tc_tensor *t) {
  if (!t) return (tc_channel_values){0};
  return (tc_channel_values){
      .data = tc_data(t), .stride = t->ndim == 1 ? t->stride[0] : 1, .is_half = t->dtype != tc_compute_dtype(t->dtype)};
}

typedef struct settings {
  tc_norm_slicing slicing;
  double eps;
  bool measures;
} settings;

/* Rows and groups become {count, groups, channels of a group, elements of a channel}, where a row is one group. */
static bool compose(tc_call *c, const tc_node *node, tc_norm_formula f, const bool *wanted, tc_tensor **results) {
  tc_norm_slicing s = ((const settings *)node->data)->slicing;
  if (c->failed || !f.x) return false;
  if (s.slices == TC_BY_CHANNEL) {
    f.weight = tc_by_channel(c, f.weight, f.x->ndim);
    f.measured = f.shared = TC_ALL_DIMS & ~(1 << 1);
    return tc_compose_norm_gradients(c, f, results);
  }
  tc_ints shape = {4, {-1, 1, s.size, 1}};
  if (s.slices == TC_BY_GROUP) shape = (tc_ints){4, {f.x->shape[0], f.x->shape[1] / s.size, s.size, -1}};
  f.x = tc_reshape(c, f.x, &shape);
  f.g = tc_reshape(c, f.g, &shape);
  f.weight = tc_reshape(c, f.weight, &(tc_ints){3, {-1, s.size, 1}});
  f.measured = 1 << 2 | 1 << 3;
  f.shared = 1 << 0 | 1 << 3;
  if (!tc_compose_norm_gradients(c, f, results)) return false;
  for (int i = TC_NORM_X; i <= TC_NORM_BIAS; i++) {
    if (wanted[i]) shape = tc_slot_shape(tc_input_slot(node, i));
    results[i] = wanted[i] ? tc_reshape(c, results[i], &shape) : NULL;
  }
  return !c->failed;
}

static bool gradients(tc_call *c, const tc_node *node, tc_tensor *const *g, const bool *wanted, tc_tensor **results) {
  const settings *s = node->data;
  tc_tensor *x = tc_saved_tensor(c, node, TC_NORM_X), *weight = tc_saved_tensor(c, node, TC_NORM_WEIGHT);
  tc_tensor *statistics = tc_saved_tensor(c, node, TC_NORM_STATISTICS), *incoming = g[0];
  if (c->failed) return false;
  if (c->grad_enabled) {
    tc_norm_formula f = {.x = tc_widen(c, x),
                         .g = tc_widen(c, incoming),
                         .weight = tc_widen(c, weight),
                         .statistics = s->measures ? NULL : statistics,
                         .eps = s->eps,
                         .centers = s->slicing.centers};
    return compose(c, node, f, wanted, results);
  }
  if (!(x = arranged(c, x, s->slicing.slices))) return false;
  if (!tc_same_strides(incoming, x)) {
    incoming = tc_empty_like(c, x, g[0]->dtype, x->device);
    if (!incoming || !tc_copy_elements(c, incoming, g[0])) return false;
  }
  results[TC_NORM_X] = wanted[TC_NORM_X] ? tc_empty_like(c, x, x->dtype, x->device) : NULL;
  for (int i = TC_NORM_WEIGHT; i <= TC_NORM_BIAS; i++) {
    const tc_slot *slot = wanted[i] ? tc_input_slot(node, i) : NULL;
    results[i] = slot ? tc_empty(c, slot->ndim, slot->shape, slot->dtype, x->device) : NULL;
  }
  if (c->failed) return false;
  tc_fused_norm_job job = job_for(x, s->slicing);
  job.result = incoming->dtype;
  job.g = tc_data(incoming);
  job.out = tc_data_or_null(results[TC_NORM_X]);
  job.weight = values_of(weight);
  job.weight_gradient = values_of(results[TC_NORM_WEIGHT]);
  job.bias_gradient = values_of(results[TC_NORM_BIAS]);
  job.statistics = tc_data(statistics);
  job.measures = s->measures;
  return tc_launch_fused_norm(c, x->device, &job) == TC_DONE;
}

static tc_affine for_rows(tc_call *c, tc_affine affine) {
  bool differ = affine.weight && affine.bias && affine.weight->dtype != affine.bias->dtype;
  affine.weight = tc_contiguous(c, differ ? tc_widen(c, affine.weight) : affine.weight);
  affine.bias = tc_contiguous(c, differ ? tc_widen(c, affine.bias) : affine.bias);
  return affine;
}

static void count_write(tc_tensor *t) {
  if (t) t->storage->version++;
}

tc_tensor *tc_fused_norm(tc_call *c, tc_tensor *x, tc_norm_slicing slicing, tc_affine affine,
                         const tc_running *running) {
  tc_running r = running ? *running : (tc_running){.training = true};
  if (slicing.slices == TC_BY_ROW) affine = for_rows(c, affine);
  tc_tensor *source = c->failed ? NULL : arranged(c, x, slicing.slices);
  if (!source) return NULL;
  tc_dtype compute = tc_compute_dtype(x->dtype);
  tc_fused_norm_job job = job_for(source, slicing);
  int64_t slices = slicing.slices == TC_BY_ROW ? job.outer : job.samples * job.channels / job.group_size;
  tc_tensor *y = tc_empty_like(c, source, affine.widens ? compute : x->dtype, x->device);
  tc_tensor *statistics = y ? tc_empty(c, 2, (int64_t[]){TC_STATISTIC_ROWS, slices}, compute, x->device) : NULL;
  settings s = {.slicing = slicing, .eps = affine.eps, .measures = r.training};
  tc_recipe recipe = {.gradients = gradients,
                      TC_INPUTS(x, affine.weight, affine.bias),
                      TC_SAVE(x, affine.weight, statistics),
                      TC_DATA(s)};
  /* Recording may fail, so it comes before the running statistics change. */
  if (!statistics || !tc_record(c, y, &recipe)) return NULL;
  job.result = y->dtype;
  job.out = tc_data(y);
  job.weight = values_of(affine.weight);
  job.bias = values_of(affine.bias);
  job.statistics = tc_data(statistics);
  job.eps = affine.eps;
  job.measures = r.training;
  job.running_mean = values_of(r.mean);
  job.running_variance = values_of(r.variance);
  job.momentum = r.momentum;
  job.batches = tc_data_or_null(r.batches);
  job.averages = r.averages;
  if (tc_launch_fused_norm(c, x->device, &job) != TC_DONE) return NULL;
  if (r.training) count_write(r.mean), count_write(r.variance), count_write(r.batches);
  return y;
}
