/* Shares out grid sampling among threads. */
#include "portable/grid_sample.h"

#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"

/* An item is a point of a sample, or in the transpose a channel, so no two threads write to one element. */
static int64_t items_per_sample(const tc_grid_job *job) { return job->transposed ? job->channels : job->points; }

static void do_items(void *context, int64_t begin, int64_t end) {
  const tc_grid_job *job = context;
  int64_t items = items_per_sample(job);
  for (int64_t sample = begin / items; sample * items < end; sample++) {
    tc_range part = {tc_int_max(begin - sample * items, 0), tc_int_min(end - sample * items, items)};
    tc_cpu_kernels.grid_sample[job->doubles](job, sample, job->transposed ? part : (tc_range){0, job->channels},
                                             job->transposed ? (tc_range){0, job->points} : part);
  }
}

bool tc_cpu_grid_sample(tc_call *c, tc_device device, const tc_grid_job *job) {
  (void)device;
  tc_grid_job shared = *job;
  int64_t work = job->batch * job->points * (job->channels + 2) * job->taps * job->dims;
  tc_parallel(c->state, work, job->batch * items_per_sample(job), do_items, &shared);
  return true;
}
