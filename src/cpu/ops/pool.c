/* Max pooling and resampling. No two threads write to one element. */
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"

enum { NARROW = 8, MAX_TAPS_COUNTED = 64 };

static void pool_items(void *context, int64_t begin, int64_t end) {
  const tc_pool_job *job = context;
  const tc_layer_kernels *k = &tc_cpu_kernels.layers[job->doubles];
  for (int64_t i = begin; i < end; i++)
    (job->backward ? k->unpool_image : job->inner < k->lanes ? k->pool_apart : k->pool_across)(job, i);
}

bool tc_cpu_pool(tc_call *c, tc_device device, const tc_pool_job *job) {
  (void)device;
  int64_t lanes = tc_cpu_kernels.layers[job->doubles].lanes, planes = job->outer * job->inner;
  int64_t lines = (job->inner < lanes ? tc_ceil_div(planes, lanes) : job->outer) * job->down.output;
  int64_t taps = tc_int_min(job->down.taps * job->across.taps, MAX_TAPS_COUNTED);
  tc_parallel(c->state, planes * job->down.output * job->across.output * taps, job->backward ? job->outer : lines,
              pool_items, (void *)job);
  return true;
}

static void resample_items(void *context, int64_t begin, int64_t end) {
  const tc_resample_job *job = context;
  const tc_layer_kernels *k = &tc_cpu_kernels.layers[job->doubles];
  (job->inner < NARROW ? k->resample_along : k->resample_across)(job, begin, end);
}

bool tc_cpu_resample(tc_call *c, tc_device device, const tc_resample_job *job) {
  (void)device;
  tc_parallel(c->state, job->outer * job->inner * (job->to + job->tap_count),
              job->outer * (job->inner < NARROW ? job->inner : job->to), resample_items, (void *)job);
  return true;
}
