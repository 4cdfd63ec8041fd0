/* Max pooling, and resampling by one pass along each axis, with a table of its filter's taps. No two threads write to
   one element. */
#include "backend/jobs/pool.h"
#include "backend/compute.h"
#include "backend/conv/convolution.h"
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"

enum { NARROW = 8, MAX_TAPS_COUNTED = 64 };

#define MAX_TAPS (INT64_C(1) << 56)

static tc_image_layout layout_of(bool channels_last) { return channels_last ? TC_CHANNELS_LAST : TC_CHANNELS_FIRST; }

/* t, or a copy of it that the inner loops can read. */
static tc_tensor *readable(tc_call *c, tc_tensor *t, bool channels_last) {
  tc_dtype compute = tc_compute_dtype(t->dtype);
  if (t->dtype == compute) return tc_conv_laid_out(c, t, channels_last);
  return tc_copy_images(c, t, compute, layout_of(channels_last));
}

/* t, or for a half a tensor in float32 for `deliver` to round. */
static tc_tensor *writable(tc_call *c, tc_tensor *t) {
  return t->dtype == tc_compute_dtype(t->dtype) ? t : tc_empty_like(c, t, tc_compute_dtype(t->dtype), TC_CPU);
}

static bool deliver(tc_call *c, tc_tensor *t, tc_tensor *written) {
  return written == t || tc_copy_elements(c, t, written);
}

static void pool_items(void *context, int64_t begin, int64_t end) {
  const tc_pool_planes *p = context;
  const tc_layer_kernels *k = &tc_cpu_kernels.layers[p->doubles];
  for (int64_t i = begin; i < end; i++)
    (p->backward ? k->unpool_image : p->inner < k->lanes ? k->pool_apart : k->pool_across)(p, i);
}

bool tc_cpu_pool(tc_call *c, tc_device device, const tc_pool_job *job) {
  tc_tensor *target = job->backward ? job->image : job->output;
  tc_tensor *in = readable(c, job->backward ? job->output : job->image, job->channels_last);
  tc_tensor *out = in ? writable(c, target) : NULL;
  tc_tensor *positions = job->positions || !out ? job->positions : tc_empty_like(c, out, TC_INT32, device);
  if (!out || !positions) return false;
  int64_t planes = in->shape[0] * in->shape[1], inner = job->channels_last ? in->shape[1] : 1;
  tc_pool_planes p = {.outer = planes / inner,
                      .inner = inner,
                      .down = job->down,
                      .across = job->across,
                      .image = tc_data(job->backward ? out : in),
                      .output = tc_data(job->backward ? in : out),
                      .positions = (int32_t *)tc_data(positions),
                      .doubles = in->dtype == TC_FLOAT64,
                      .backward = job->backward};
  int64_t lanes = tc_cpu_kernels.layers[p.doubles].lanes;
  int64_t lines = (inner < lanes ? tc_ceil_div(planes, lanes) : p.outer) * p.down.output;
  int64_t taps = tc_int_min(p.down.taps * p.across.taps, MAX_TAPS_COUNTED);
  tc_parallel(c->state, job->output->numel * taps, p.backward ? p.outer : lines, pool_items, &p);
  return deliver(c, target, out);
}

/* A filter as a sparse matrix, in one block: the starts, then the taps. */
typedef struct table {
  int64_t results, count, *starts;
  tc_tap *taps;
} table;

static bool allocate(tc_call *c, table *t) {
  size_t start_bytes = (size_t)(t->results + 1) * sizeof *t->starts;
  t->starts = tc_workspace(c, TC_CPU, start_bytes + (size_t)t->count * sizeof *t->taps);
  if (!t->starts) return false;
  t->taps = (tc_tap *)(t->starts + t->results + 1);
  memset(t->starts, 0, start_bytes);
  return true;
}

static bool tabulate(tc_call *c, tc_filter_rule rule, const tc_filter *filter, table *t) {
  *t = (table){.results = filter->axis.output};
  /* Counting stops where no memory would hold the taps. */
  for (int64_t j = 0; j < t->results && t->count < MAX_TAPS; j++) {
    tc_taps span = tc_filter_span(rule, filter, j);
    t->count += span.end - span.first;
  }
  if (!allocate(c, t)) return false;
  t->count = 0;
  for (int64_t j = 0; j < t->results; j++) {
    tc_taps taps = tc_filter_taps(rule, filter, j);
    for (int64_t i = taps.first; i < taps.end; i++) {
      double weight = tc_tap_weight(rule, filter, &taps, i);
      if (weight != 0) t->taps[t->count++] = (tc_tap){i, weight};
    }
    t->starts[j + 1] = t->count;
  }
  return true;
}

/* A counting sort by source. Each start begins at its list's end, and moves down as the list fills. */
static bool transpose(tc_call *c, table *t, int64_t sources) {
  table old = *t;
  t->results = sources;
  if (!allocate(c, t)) return false;
  for (int64_t k = 0; k < old.count; k++) t->starts[old.taps[k].source]++;
  for (int64_t i = 0; i < sources; i++) t->starts[i + 1] += t->starts[i];
  for (int64_t j = old.results - 1; j >= 0; j--)
    for (int64_t k = old.starts[j]; k < old.starts[j + 1]; k++)
      t->taps[--t->starts[old.taps[k].source]] = (tc_tap){j, old.taps[k].weight};
  return true;
}

static void resample_items(void *context, int64_t begin, int64_t end) {
  const tc_resample_pass *p = context;
  const tc_layer_kernels *k = &tc_cpu_kernels.layers[p->doubles];
  (p->inner < NARROW ? k->resample_along : k->resample_across)(p, begin, end);
}

static bool run_pass(tc_call *c, const tc_resample_job *job, int axis, const tc_tensor *x, const tc_tensor *y) {
  const tc_filter *filter = &job->filter[axis];
  table t;
  if (!tabulate(c, job->rule, filter, &t) || (job->transposed && !transpose(c, &t, filter->axis.image))) return false;
  int64_t inner = (axis == 0 ? y->shape[3] : 1) * (job->channels_last ? y->shape[1] : 1);
  tc_resample_pass p = {.outer = y->numel / t.results / inner,
                        .from = x->shape[2 + axis],
                        .to = t.results,
                        .inner = inner,
                        .starts = t.starts,
                        .taps = t.taps,
                        .in = tc_data(x),
                        .out = tc_data(y),
                        .doubles = x->dtype == TC_FLOAT64};
  tc_parallel(c->state, p.outer * inner * (p.to + t.count), p.outer * (inner < NARROW ? inner : p.to), resample_items,
              &p);
  return true;
}

/* The pass along the width is the slower, so it goes where there are fewer rows. */
bool tc_cpu_resample(tc_call *c, tc_device device, const tc_resample_job *job) {
  (void)device;
  tc_tensor *x = readable(c, job->in, job->channels_last), *y = x ? writable(c, job->out) : NULL;
  if (!y) return false;
  int first = y->shape[2] > x->shape[2], last = !first;
  if (job->filter[last].is_identity) {
    last = first;
  } else if (!job->filter[first].is_identity) {
    int64_t shape[] = {x->shape[0], x->shape[1], x->shape[2], x->shape[3]};
    shape[2 + first] = y->shape[2 + first];
    tc_tensor *halfway = tc_empty_images(c, shape, x, layout_of(job->channels_last));
    if (!halfway || !run_pass(c, job, first, x, halfway)) return false;
    x = halfway;
  }
  return run_pass(c, job, last, x, y) && deliver(c, job->out, y);
}
