/* Normalization of rows. Each band of rows sums its own share of the parameters' gradients. */
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"
#include "cpu/ops/tiles.h"

enum { SHORTEST_BAND = 16, LONGEST_BAND = 256, ENOUGH_BANDS = 32, CACHED_ELEMENTS = 2048, ROW_WORK = 64 };

typedef struct plan {
  tc_norm_job job;
  const tc_layer_kernels *kernels;
  tc_dtype dtype;
  int64_t row_bytes, at_once, band;
  char *sums; /* for each band, a row for the weight and one for the bias */
} plan;

static void do_rows(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  for (; begin < end; begin += p->at_once)
    p->kernels->normalize_rows(&p->job, begin, tc_int_min(p->at_once, end - begin));
}

static void do_bands(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  for (int64_t band = begin; band < end; band++) {
    char *sums = p->sums + 2 * band * p->row_bytes;
    memset(sums, 0, (size_t)(2 * p->row_bytes));
    int64_t last = tc_int_min((band + 1) * p->band, p->job.channels);
    for (int64_t row = band * p->band; row < last; row += p->at_once)
      p->kernels->differentiate_rows(&p->job, row, tc_int_min(p->at_once, last - row), sums);
  }
}

static bool differentiate(tc_call *c, plan *p, int64_t work) {
  const tc_norm_job *job = &p->job;
  p->band = tc_int_min(tc_int_max(SHORTEST_BAND, job->channels / ENOUGH_BANDS), LONGEST_BAND);
  int64_t bands = tc_ceil_div(job->channels, p->band), width = 2 * job->inner;
  if (!(p->sums = tc_workspace(c, TC_CPU, (size_t)(2 * bands * p->row_bytes)))) return false;
  tc_parallel(c->state, work, bands, do_bands, p);
  for (int64_t left = bands, half; (half = left / 2) > 0; left -= half)
    tc_cpu_kernels.op[TC_OP_add][p->dtype](half * width, p->sums, p->sums, p->sums + 2 * (left - half) * p->row_bytes,
                                           NULL);
  if (job->weight_gradient) memcpy(job->weight_gradient, p->sums, (size_t)p->row_bytes);
  if (job->bias_gradient) memcpy(job->bias_gradient, p->sums + p->row_bytes, (size_t)p->row_bytes);
  return true;
}

/* What stands for a parameter that is missing. */
static const char *constant_row(tc_call *c, const plan *p, double value) {
  tc_element element;
  char *row = tc_workspace(c, TC_CPU, (size_t)p->row_bytes);
  tc_cpu_kernels.cast[TC_FLOAT64][p->dtype](1, &element, &value);
  if (row) tc_fill(row, p->dtype, p->job.inner, &element);
  return row;
}

bool tc_cpu_normalize_rows(tc_call *c, tc_device device, const tc_norm_job *job) {
  (void)device;
  plan p = {
      .job = *job, .kernels = &tc_cpu_kernels.layers[job->doubles], .dtype = job->doubles ? TC_FLOAT64 : TC_FLOAT32};
  p.row_bytes = job->inner * (int64_t)tc_dtype_size(p.dtype);
  p.at_once = tc_int_min(TC_ROWS_NORMALIZED, tc_ceil_div(CACHED_ELEMENTS, job->inner));
  int64_t work = job->channels * (3 * job->inner + ROW_WORK);
  tc_scope scope = tc_scope_open(c);
  if (!job->weight) p.job.weight = constant_row(c, &p, 1);
  if (!job->bias && !job->g) p.job.bias = constant_row(c, &p, -0.0);
  bool done = !c->failed && (!job->g || differentiate(c, &p, 2 * work));
  if (done && !job->g) tc_parallel(c->state, work, job->channels, do_rows, &p);
  tc_scope_close(c, scope, NULL);
  return done;
}
