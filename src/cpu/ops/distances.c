/* Shares the rows of a matrix of distances among threads. */
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"

static void finish_rows(void *context, int64_t begin, int64_t end) {
  const tc_distance_job *job = context;
  for (int64_t row = begin; row < end; row++) tc_cpu_kernels.distances[job->dtype](job, row);
}

bool tc_cpu_distances(tc_call *c, tc_device device, const tc_distance_job *job) {
  (void)device;
  int64_t rows = job->batch * job->m;
  tc_parallel(c->state, 2 * rows * job->n, rows, finish_rows, (void *)job);
  return true;
}

static void sum_bands(void *context, int64_t begin, int64_t end) {
  const tc_manhattan_job *job = context;
  for (int64_t band = begin, bands = tc_ceil_div(job->m, TC_MANHATTAN_ROWS); band < end; band++) {
    int64_t row = band % bands * TC_MANHATTAN_ROWS;
    tc_cpu_kernels.manhattan[job->dtype](job, band / bands * job->m + row, tc_int_min(TC_MANHATTAN_ROWS, job->m - row));
  }
}

bool tc_cpu_manhattan(tc_call *c, tc_device device, const tc_manhattan_job *job) {
  (void)device;
  int64_t bands = job->batch * tc_ceil_div(job->m, TC_MANHATTAN_ROWS);
  tc_parallel(c->state, job->batch * job->m * job->n * job->k / 4, bands, sum_bands, (void *)job);
  return true;
}
