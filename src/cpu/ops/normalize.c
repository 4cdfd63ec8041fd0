/* Normalization. A channel that lies in long runs is finished by one thread, while it is in the cache. Otherwise
   vectors run across the channels, and threads share bands of rows. */
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"

enum {
  LONG_RUN = 64,
  SHORTEST_BAND = 32, /* rows, so that the sums are few beside the elements */
  MAX_BANDS = 64,
  FINISH_WORK = 32
};

typedef struct plan {
  const tc_norm_job *job;
  const tc_layer_kernels *kernels;
  int64_t width, band, bands; /* columns; rows in a band */
  double *pivots, *sums;
  char *terms;
} plan;

static void do_channels(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  const tc_norm_job *job = p->job;
  for (int64_t channel = begin; channel < end; channel++) {
    tc_norm_rows rows = {channel * job->inner, job->inner, job->outer};
    tc_norm_sums sums = {0, 0};
    if (tc_norm_needs_sums(job)) sums = p->kernels->sum_along(job, rows, tc_norm_pivot(job, channel));
    double term[TC_NORM_TERMS];
    tc_norm_finish(job, channel, sums, term);
    if (job->out) p->kernels->write_along(job, rows, term, 1);
  }
}

/* The gradient's sums over a group are its channels', weighed. Those are also a sample's share of the parameters'. */
static tc_norm_sums sum_group(const plan *p, int64_t slice) {
  const tc_norm_job *job = p->job;
  double pivot = tc_norm_pivot(job, slice);
  if (!job->g) return p->kernels->sum_along(job, (tc_norm_rows){slice * job->inner, job->inner, 1}, pivot);
  int64_t length = job->inner / job->group_size, channels = job->groups * job->group_size;
  double scale = 1 / sqrt(job->statistics[job->channels + slice] + job->eps);
  double *shares = p->sums + slice / job->groups * 2 * channels;
  tc_norm_sums sums = {0, 0};
  for (int64_t i = 0, channel = slice % job->groups * job->group_size; i < job->group_size; i++, channel++) {
    tc_norm_sums own = p->kernels->sum_along(job, (tc_norm_rows){slice * job->inner + i * length, length, 1}, pivot);
    double weight = job->weight ? tc_norm_load(job, job->weight, channel) : 1;
    shares[channel] = own.product * scale;
    shares[channels + channel] = own.plain;
    sums.plain += own.plain * weight;
    sums.product += own.product * weight;
  }
  return sums;
}

static void do_groups(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  const tc_norm_job *job = p->job;
  tc_norm_job bare = *job;
  bare.weight = bare.bias = bare.weight_gradient = bare.bias_gradient = NULL;
  int64_t length = job->inner / job->group_size;
  for (int64_t slice = begin; slice < end; slice++) {
    double term[TC_NORM_TERMS];
    tc_norm_finish(&bare, slice, sum_group(p, slice), term);
    double slope = term[TC_SLOPE], shift = term[TC_SHIFT];
    for (int64_t i = 0, channel = slice % job->groups * job->group_size; job->out && i < job->group_size;
         i++, channel++) {
      double weight = job->weight ? tc_norm_load(job, job->weight, channel) : 1;
      if (!job->g) {
        term[TC_SLOPE] = slope * weight;
        term[TC_SHIFT] = shift * weight + (job->bias ? tc_norm_load(job, job->bias, channel) : 0);
      }
      p->kernels->write_along(job, (tc_norm_rows){slice * job->inner + i * length, length, 1}, term, weight);
    }
  }
}

static bool normalize_groups(tc_call *c, plan *p, int64_t work) {
  const tc_norm_job *job = p->job;
  int64_t samples = job->channels / job->groups, channels = job->groups * job->group_size;
  if (job->g && !(p->sums = tc_workspace(c, TC_CPU, (size_t)(2 * samples * channels) * sizeof(double)))) return false;
  tc_parallel(c->state, 3 * work, job->channels, do_groups, p);
  for (int64_t i = 1; job->g && i < samples; i++)
    tc_cpu_kernels.op[TC_OP_add][TC_FLOAT64](2 * channels, p->sums, p->sums, p->sums + 2 * i * channels, NULL);
  tc_cast_kernel *store = tc_cpu_kernels.cast[TC_FLOAT64][job->doubles ? TC_FLOAT64 : TC_FLOAT32];
  if (job->weight_gradient) store(channels, job->weight_gradient, p->sums);
  if (job->bias_gradient) store(channels, job->bias_gradient, p->sums + channels);
  return true;
}

static void sum_bands(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  for (int64_t i = begin; i < end; i++) {
    tc_norm_rows rows = {i * p->band * p->width, p->width, tc_int_min(p->band, p->job->outer - i * p->band)};
    p->kernels->sum_across(p->job, rows, p->pivots, p->sums + 2 * i * p->width);
  }
}

/* Leaves the totals in the place of the first band's sums. */
static void sum_columns(tc_call *c, plan *p, int64_t work) {
  const tc_norm_job *job = p->job;
  for (int64_t channel = 0; channel < job->channels; channel++) {
    double pivot = tc_norm_pivot(job, channel);
    for (int64_t i = 0; i < job->inner; i++) p->pivots[channel * job->inner + i] = pivot;
  }
  tc_parallel(c->state, work, p->bands, sum_bands, p);
  for (int64_t i = 1; i < p->bands; i++)
    tc_cpu_kernels.op[TC_OP_add][TC_FLOAT64](2 * p->width, p->sums, p->sums, p->sums + 2 * i * p->width, NULL);
}

static void finish_channels(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  const tc_norm_job job = *p->job;
  for (int64_t channel = begin; channel < end; channel++) {
    tc_range columns = {channel * job.inner, (channel + 1) * job.inner};
    tc_norm_sums sums = {0, 0};
    for (int64_t i = columns.first; p->bands && i < columns.end; i++) {
      sums.plain += p->sums[i];
      sums.product += p->sums[p->width + i];
    }
    double term[TC_NORM_TERMS];
    tc_norm_finish(&job, channel, sums, term);
    for (int64_t i = columns.first; i < columns.end; i++)
      for (int k = 0; k < TC_NORM_TERMS; k++) tc_norm_store(&job, p->terms, k * p->width + i, term[k]);
  }
}

static void write_rows(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  p->kernels->write_across(p->job, (tc_norm_rows){begin * p->width, p->width, end - begin}, p->terms);
}

static bool do_columns(tc_call *c, plan *p, int64_t work) {
  const tc_norm_job *job = p->job;
  p->band = tc_int_max(SHORTEST_BAND, tc_ceil_div(job->outer, MAX_BANDS));
  p->bands = tc_norm_needs_sums(job) ? tc_ceil_div(job->outer, p->band) : 0;
  p->pivots = tc_workspace(c, TC_CPU, (size_t)((1 + TC_NORM_TERMS + 2 * p->bands) * p->width) * sizeof(double));
  if (!p->pivots) return false;
  p->terms = (char *)(p->pivots + p->width);
  p->sums = p->pivots + (1 + TC_NORM_TERMS) * p->width;
  if (p->bands) sum_columns(c, p, 2 * work);
  tc_parallel(c->state, job->channels * FINISH_WORK, job->channels, finish_channels, p);
  if (job->out) tc_parallel(c->state, work, job->outer, write_rows, p);
  return true;
}

bool tc_cpu_normalize(tc_call *c, tc_device device, const tc_norm_job *job) {
  (void)device;
  plan p = {.job = job, .kernels = &tc_cpu_kernels.layers[job->doubles], .width = job->channels * job->inner};
  int64_t work = job->outer * p.width;
  /* Each column has its own terms, which takes a few rows to repay. */
  if (job->groups || job->inner == 1 || (job->inner < LONG_RUN && job->outer > 1 + job->inner / 4)) {
    tc_scope scope = tc_scope_open(c);
    bool done = (job->groups ? normalize_groups : do_columns)(c, &p, work);
    tc_scope_close(c, scope, NULL);
    return done;
  }
  tc_parallel(c->state, (tc_norm_needs_sums(job) ? 3 : 1) * work, job->channels, do_channels, &p);
  return true;
}
