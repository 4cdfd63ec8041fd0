/* Shares the samples of a step of an LSTM or a GRU among threads. */
#include "portable/recurrent.h"

#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"

enum { ADDITIONS_PER_UNIT = 24 };

static void step_samples(void *context, int64_t begin, int64_t end) {
  const tc_recurrent_job *job = context;
  for (int64_t sample = begin; sample < end; sample++) tc_cpu_kernels.recurrent[job->dtype](job, sample);
}

bool tc_cpu_recurrent(tc_call *c, tc_device device, const tc_recurrent_job *job) {
  (void)device;
  tc_parallel(c->state, ADDITIONS_PER_UNIT * job->batch * job->hidden, job->batch, step_samples, (void *)job);
  return true;
}
