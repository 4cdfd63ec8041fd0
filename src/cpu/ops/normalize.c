/* Normalization. A channel that lies in long runs is finished by one thread, while it is in the cache. Otherwise
   vectors run across the channels, and threads share bands of rows. Halves pass through float32 a piece at a time. */
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"
#include "cpu/ops/norm_halves.h"

enum {
  LONG_RUN = 64,
  SHORTEST_BAND = 32, /* rows, so that the sums are few beside the elements */
  MAX_BANDS = 64,
  FINISH_WORK = 32,
  PIECE = 2048 /* halves that are widened at once */
};

typedef struct plan {
  const tc_norm_job *job;
  const tc_layer_kernels *kernels;
  int64_t width, band, bands; /* columns; rows in a band */
  double *pivots, *sums;
  char *terms;
} plan;

typedef struct piece {
  _Alignas(64) float x[PIECE], g[PIECE];
} piece;

static int64_t row_start(const tc_norm_job *job, tc_norm_rows rows, int64_t row) {
  return rows.first + row * job->channels * job->inner;
}

static tc_norm_sums sum_along(const plan *p, const tc_norm_job *job, tc_norm_rows rows, double pivot) {
  if (!tc_norm_has_halves(job)) return p->kernels->sum_along(job, rows, pivot);
  tc_norm_sums sums = {0, 0};
  piece buffer;
  for (int64_t row = 0; row < rows.count; row++)
    for (int64_t at = 0; at < rows.length; at += PIECE) {
      int64_t n = tc_int_min(PIECE, rows.length - at);
      tc_norm_job wide = tc_norm_widened(job, row_start(job, rows, row) + at, n, buffer.x, buffer.g);
      tc_norm_sums part = p->kernels->sum_along(&wide, (tc_norm_rows){0, n, 1}, pivot);
      sums.plain += part.plain;
      sums.product += part.product;
    }
  return sums;
}

/* With a `factor`, g is first multiplied by it, which takes a buffer for any dtype. */
static void write_along(const plan *p, const tc_norm_job *job, tc_norm_rows rows, const double *term,
                        const double *factor) {
  bool halves = tc_norm_has_halves(job);
  if (!halves && !factor) {
    p->kernels->write_along(job, rows, term);
    return;
  }
  piece buffer;
  int64_t size = job->doubles ? sizeof(double) : sizeof(float), most = (int64_t)sizeof buffer.g / size;
  for (int64_t row = 0; row < rows.count; row++)
    for (int64_t done = 0; done < rows.length; done += most) {
      int64_t at = row_start(job, rows, row) + done, n = tc_int_min(most, rows.length - done);
      tc_norm_job part = halves ? tc_norm_widened(job, at, n, buffer.x, buffer.g) : *job;
      if (!halves) part.x += at * size, part.g += at * size, part.out += at * size;
      if (factor) {
        tc_norm_job scaling = {.x = part.g, .out = (char *)buffer.g};
        p->kernels->write_along(&scaling, (tc_norm_rows){0, n, 1}, (double[TC_NORM_TERMS]){[TC_SLOPE] = *factor});
        part.g = scaling.out;
      }
      p->kernels->write_along(&part, (tc_norm_rows){0, n, 1}, term);
      if (halves) tc_norm_narrow(job, at, n, buffer.x);
    }
}

static void do_channels(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  const tc_norm_job *job = p->job;
  for (int64_t channel = begin; channel < end; channel++) {
    tc_norm_rows rows = {channel * job->inner, job->inner, job->outer};
    tc_norm_sums sums = {0, 0};
    if (tc_norm_needs_sums(job)) sums = sum_along(p, job, rows, tc_norm_pivot(job, channel));
    double term[TC_NORM_TERMS];
    tc_norm_finish(job, channel, sums, term);
    if (job->out) write_along(p, job, rows, term, NULL);
  }
}

/* The gradient's sums over a group are its channels', weighed. Those are also a sample's share of the parameters'. */
static tc_norm_sums sum_group(const plan *p, int64_t slice) {
  const tc_norm_job *job = p->job;
  double pivot = tc_norm_pivot(job, slice);
  if (!job->g) return sum_along(p, job, (tc_norm_rows){slice * job->inner, job->inner, 1}, pivot);
  int64_t length = job->inner / job->group_size, channels = job->groups * job->group_size;
  double scale = 1 / sqrt(job->statistics[job->channels + slice] + job->eps);
  double *shares = p->sums + slice / job->groups * 2 * channels;
  tc_norm_sums sums = {0, 0};
  for (int64_t i = 0, channel = slice % job->groups * job->group_size; i < job->group_size; i++, channel++) {
    tc_norm_sums own = sum_along(p, job, (tc_norm_rows){slice * job->inner + i * length, length, 1}, pivot);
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
      write_along(p, job, (tc_norm_rows){slice * job->inner + i * length, length, 1}, term,
                  job->g && job->weight ? &weight : NULL);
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

static void sum_across(const plan *p, tc_norm_rows rows, double *sums) {
  if (!tc_norm_has_halves(p->job)) {
    p->kernels->sum_across(p->job, rows, p->pivots, sums);
    return;
  }
  piece buffer;
  double part[2 * PIECE];
  memset(sums, 0, 2 * (size_t)p->width * sizeof *sums);
  for (int64_t row = 0, at_once = tc_int_max(1, PIECE / p->width); row < rows.count; row += at_once)
    for (int64_t column = 0; column < p->width; column += PIECE) {
      tc_norm_rows own = {0, tc_int_min(PIECE, p->width - column), tc_int_min(at_once, rows.count - row)};
      tc_norm_job wide =
          tc_norm_widened(p->job, row_start(p->job, rows, row) + column, own.length * own.count, buffer.x, buffer.g);
      p->kernels->sum_across(&wide, own, p->pivots + column, part);
      for (int i = 0; i < 2; i++) {
        double *total = sums + i * p->width + column;
        tc_cpu_kernels.op[TC_OP_add][TC_FLOAT64](own.length, total, total, part + i * own.length, NULL);
      }
    }
}

static void sum_bands(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  for (int64_t i = begin; i < end; i++) {
    tc_norm_rows rows = {i * p->band * p->width, p->width, tc_int_min(p->band, p->job->outer - i * p->band)};
    sum_across(p, rows, p->sums + 2 * i * p->width);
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

/* For halves, each piece of a row has its terms together. */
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
    for (int64_t i = columns.first; i < columns.end; i++) {
      int64_t start = tc_norm_has_halves(&job) ? i / PIECE * PIECE : 0;
      int64_t length = tc_norm_has_halves(&job) ? tc_int_min(PIECE, p->width - start) : p->width;
      for (int k = 0; k < TC_NORM_TERMS; k++)
        tc_norm_store(&job, p->terms, start * TC_NORM_TERMS + k * length + i - start, term[k]);
    }
  }
}

static void write_rows(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  if (!tc_norm_has_halves(p->job)) {
    p->kernels->write_across(p->job, (tc_norm_rows){begin * p->width, p->width, end - begin}, p->terms);
    return;
  }
  piece buffer;
  for (int64_t row = begin, at_once = tc_int_max(1, PIECE / p->width); row < end; row += at_once)
    for (int64_t column = 0; column < p->width; column += PIECE) {
      tc_norm_rows own = {0, tc_int_min(PIECE, p->width - column), tc_int_min(at_once, end - row)};
      int64_t at = row * p->width + column, n = own.length * own.count;
      tc_norm_job wide = tc_norm_widened(p->job, at, n, buffer.x, buffer.g);
      p->kernels->write_across(&wide, own, (const float *)p->terms + column * TC_NORM_TERMS);
      tc_norm_narrow(p->job, at, n, buffer.x);
    }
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
