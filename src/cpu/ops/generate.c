/* Ranges and random numbers. */
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"

static const struct {
  tc_dtype dtype;
  int cost; /* of an element, in additions */
} kinds[] = {
    [TC_INTEGER_STEPS] = {TC_INT64, 1}, [TC_REAL_STEPS] = {TC_FLOAT64, 2}, [TC_RANDOM_INTEGERS] = {TC_INT64, 8},
    [TC_UNIFORM32] = {TC_FLOAT32, 4},   [TC_UNIFORM64] = {TC_FLOAT64, 8},  [TC_NORMAL32] = {TC_FLOAT32, 8},
    [TC_NORMAL64] = {TC_FLOAT64, 16},
};

static void generate_blocks(void *context, int64_t begin, int64_t end) {
  const tc_generate_job *job = context;
  tc_dtype own = kinds[job->params.kind].dtype;
  _Alignas(64) tc_element buffer[TC_GENERATE_BLOCK];
  for (int64_t block = begin; block < end; block++) {
    int64_t first = block * TC_GENERATE_BLOCK, n = tc_int_min(TC_GENERATE_BLOCK, job->count - first);
    void *out = job->out + first * (int64_t)tc_dtype_size(job->dtype);
    tc_cpu_kernels.generate(&job->params, first, n, own == job->dtype ? out : buffer);
    if (own != job->dtype) tc_cpu_kernels.cast[own][job->dtype](n, out, buffer);
  }
}

bool tc_cpu_generate(tc_call *c, tc_device device, const tc_generate_job *job) {
  (void)device;
  tc_parallel(c->state, job->count * kinds[job->params.kind].cost, tc_ceil_div(job->count, TC_GENERATE_BLOCK),
              generate_blocks, (void *)job);
  return true;
}
