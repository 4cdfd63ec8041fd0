/* Shares out bags of embeddings among threads. */
#include "portable/bags.h"

#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"

static void do_bags(void *context, int64_t begin, int64_t end) {
  const tc_bags_job *job = context;
  for (int64_t bag = begin; bag < end; bag++) tc_cpu_kernels.bag[job->doubles](job, bag);
}

bool tc_cpu_bags(tc_call *c, tc_device device, const tc_bags_job *job) {
  (void)device;
  tc_bags_job shared = *job;
  tc_parallel(c->state, (job->id_count + job->bags) * job->width, job->bags, do_bags, &shared);
  return true;
}
