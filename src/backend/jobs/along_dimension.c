/* Lays tensors out for scans and statistics, and launches those. */
#include "backend/jobs/along_dimension.h"

#include "backend/compute.h"
#include "core/layout.h"

tc_slices tc_slices_of(const tc_tensor *t, int first, int last) {
  tc_slices slices = {1, 1, 1};
  for (int d = 0; d < first && d < t->ndim; d++) slices.outer *= t->shape[d];
  for (int d = first; d <= last && d < t->ndim; d++) slices.length *= t->shape[d];
  for (int d = last + 1; d < t->ndim; d++) slices.inner *= t->shape[d];
  return slices;
}

tc_tensor *tc_scan(tc_call *c, tc_reducer reducer, tc_tensor *t, int dim, bool reverse, tc_dtype dtype) {
  tc_tensor *out = t ? tc_empty(c, t->ndim, t->shape, dtype, t->device) : NULL;
  if (!out || out->numel == 0) return out;
  if (!tc_is_contiguous(t)) {
    /* A GPU reads the input again where a sum overflows. */
    tc_tensor *dense = t->device == TC_CPU ? out : tc_empty(c, t->ndim, t->shape, dtype, t->device);
    if (!dense || !tc_copy_elements(c, dense, t)) return NULL;
    t = dense;
  }
  tc_scan_job job = {
      .reducer = reducer, .reverse = reverse, .slices = tc_slices_of(t, dim, dim), .input = t->dtype, .dtype = dtype};
  job.in = tc_data(t);
  job.out = tc_data(out);
  return tc_launch_scan(c, t->device, &job) ? out : NULL;
}

static tc_tensor *contiguous(tc_call *c, tc_tensor *t) {
  return !t || tc_is_contiguous(t) ? t : tc_copy_of(c, t, t->dtype, t->device, TC_LOGICAL_ORDER);
}

tc_tensor *tc_map_slices(tc_call *c, tc_statistic_job job, tc_tensor *t, tc_tensor *g, int dim) {
  tc_tensor *out = t ? tc_empty(c, t->ndim, t->shape, job.result, t->device) : NULL;
  if (!out || out->numel == 0) return out;
  tc_scope scope = tc_scope_open(c);
  t = contiguous(c, t);
  g = contiguous(c, g);
  if (c->failed) return NULL;
  job.slices = tc_slices_of(t, dim, dim);
  job.dtype = t->dtype;
  job.in = tc_data(t);
  job.other = g ? tc_data(g) : NULL;
  job.out = tc_data(out);
  bool done = tc_launch_statistic(c, t->device, &job);
  tc_scope_close(c, scope, NULL);
  return done ? out : NULL;
}

/* Whether t's memory is {outer, length, inner} for a reduction to `out`: it is dense, the reduced dimensions are
   neighbours in it, and the others are in their own order. */
static bool find_split(const tc_tensor *t, const tc_tensor *out, tc_slices *slices) {
  int order[TC_MAX_DIMS], last_kept = t->ndim;
  if (!tc_is_dense(t)) return false;
  tc_stride_order(t, order);
  *slices = (tc_slices){1, 1, 1};
  for (int i = 0; i < t->ndim; i++) {
    int d = order[i];
    if (t->shape[d] == 1) continue;
    bool reduced = out->shape[d] == 1;
    if (reduced ? slices->outer > 1 : d > last_kept) return false;
    if (!reduced) last_kept = d;
    if (reduced)
      slices->length *= t->shape[d];
    else if (slices->length > 1)
      slices->outer *= t->shape[d];
    else
      slices->inner *= t->shape[d];
  }
  return true;
}

/* A copy of t with the reduced dimensions innermost. */
static tc_tensor *with_reduced_innermost(tc_call *c, tc_tensor *t, const tc_tensor *out) {
  tc_tensor *rows = tc_empty(c, t->ndim, t->shape, t->dtype, t->device);
  int64_t length = 1;
  for (int d = t->ndim - 1; rows && d >= 0; d--) {
    bool reduced = out->shape[d] == 1;
    rows->stride[d] = reduced ? length : out->stride[d] * (t->numel / out->numel);
    if (reduced) length *= t->shape[d];
  }
  return rows && tc_copy_elements(c, rows, t) ? rows : NULL;
}

/* The CPU sums squared distances from a centre in float64. Any element will do for a float32 slice, which leaves digits
   to spare; a float64 slice needs its mean. */
static bool launch_reduction(tc_call *c, tc_statistic_job *job, tc_tensor *t, tc_tensor *out) {
  if (!find_split(t, out, &job->slices)) {
    t = with_reduced_innermost(c, t, out);
    job->slices = (tc_slices){out->numel, t ? t->numel / out->numel : 0, 1};
  }
  if (!t) return false;
  job->in = tc_data(t);
  bool is_centred = job->statistic == TC_VARIANCE || job->statistic == TC_DEVIATION;
  if (is_centred && t->dtype == TC_FLOAT64 && t->device == TC_CPU) {
    tc_tensor *mean = tc_empty_like(c, out, t->dtype, t->device);
    if (!mean || !tc_reduce(c, TC_SUM, t, mean, NULL, job->slices.length)) return false;
    job->other = tc_data(mean);
  }
  return tc_launch_statistic(c, t->device, job);
}

bool tc_reduce_slices(tc_call *c, tc_statistic statistic, tc_tensor *t, tc_tensor *out, double divisor) {
  tc_statistic_job job = {.statistic = statistic, .dtype = t->dtype, .out = tc_data(out), .divisor = divisor};
  job.gives_float64 = out->dtype == TC_FLOAT64;
  tc_scope scope = tc_scope_open(c);
  bool done = launch_reduction(c, &job, t, out);
  tc_scope_close(c, scope, NULL);
  return done;
}
