/* Sums the NaNs of a matrix product again, without the terms that have a factor of 0. */
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"

static double strong_dot(const tc_matmul_job *job, int64_t row, int64_t column) {
  int64_t a = row / job->m * job->a.batch_stride + row % job->m * job->a.row_stride;
  int64_t b = row / job->m * job->b.batch_stride + column * job->b.column_stride;
  double sum = 0;
  for (int64_t i = 0; i < job->k && sum == sum; i++, a += job->a.column_stride, b += job->b.row_stride) {
    double x = tc_float_at(job->dtype, job->a.data, a), y = tc_float_at(job->dtype, job->b.data, b);
    sum += TC_STRONG_MUL(x, y);
  }
  return sum;
}

static void recompute_rows(void *context, int64_t begin, int64_t end) {
  const tc_matmul_job *job = context;
  const tc_reduce_kernels *max = &tc_cpu_kernels.reduce[TC_MAX][job->dtype];
  int64_t size = (int64_t)tc_dtype_size(job->dtype);
  tc_element largest = max->identity;
  max->along((end - begin) * job->n, &largest, job->out + begin * job->n * size);
  if (!isnan(tc_float_at(job->dtype, &largest, 0))) return;
  for (int64_t i = begin * job->n; i < end * job->n; i++)
    if (isnan(tc_float_at(job->dtype, job->out, i)))
      tc_scalar_store(job->out + i * size, job->dtype, tc_real(strong_dot(job, i / job->n, i % job->n)));
}

bool tc_cpu_recompute_nans(tc_call *c, tc_device device, const tc_matmul_job *job) {
  (void)device;
  int64_t rows = job->batch * job->m;
  tc_parallel(c->state, rows * job->n, rows, recompute_rows, (void *)job);
  return true;
}
