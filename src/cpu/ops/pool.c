/* Max pooling, and resampling by one pass along each axis, with a table of its filter's taps. No two threads write to
   one element. */
#include "backend/jobs/pool.h"
#include "backend/compute.h"
#include "backend/conv/convolution.h"
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"

enum { MAX_TAPS_COUNTED = 64 };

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
  (p->inner < k->lanes ? k->resample_along : k->resample_across)(p, begin, end);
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
  int64_t items = p.outer * (inner < tc_cpu_kernels.layers[p.doubles].lanes ? inner : p.to);
  tc_parallel(c->state, p.outer * inner * (p.to + t.count), items, resample_items, &p);
  return true;
}

static void resample_byte_items(void *context, int64_t begin, int64_t end) {
  tc_cpu_kernels.resample_bytes(context, begin, end);
}

static tc_tensor *with_columns_as_rows(tc_call *c, tc_tensor *t) {
  return t ? tc_alias_as(c, t, 4, (int64_t[]){t->shape[0], t->shape[1], t->shape[3], t->shape[2]},
                         (int64_t[]){t->stride[0], t->stride[1], t->stride[3], t->stride[2]}, t->offset)
           : NULL;
}

/* Filters the rows of uint8 images with any strides. */
static tc_tensor *run_byte_pass(tc_call *c, tc_filter_rule rule, const tc_filter *filter, tc_tensor *x) {
  table t;
  if (!x || filter->is_identity) return x;
  if (!tabulate(c, rule, filter, &t) || !(x = tc_on_host(c, x))) return NULL;
  tc_tensor *y = tc_empty(c, 4, (int64_t[]){x->shape[0], x->shape[1], t.results, x->shape[3]}, TC_UINT8, TC_CPU);
  if (!y) return NULL;
  tc_resample_pass p = {.outer = x->shape[0] * x->shape[1],
                        .from = x->shape[2],
                        .to = t.results,
                        .inner = x->shape[3],
                        .starts = t.starts,
                        .taps = t.taps,
                        .in = tc_data(x),
                        .out = tc_data(y)};
  tc_parallel(c->state, p.outer * p.inner * (p.to + t.count), p.outer * p.to, resample_byte_items, &p);
  return y;
}

/* The width goes first, and each pass is rounded, which gives the bytes that Pillow gives. */
static bool resample_bytes(tc_call *c, const tc_resample_job *job) {
  tc_tensor *turned = run_byte_pass(c, job->rule, &job->filter[1], with_columns_as_rows(c, job->in));
  tc_tensor *y = run_byte_pass(c, job->rule, &job->filter[0], with_columns_as_rows(c, turned));
  return y && tc_copy_elements(c, job->out, y);
}

/* Nearest neighbours are picked from where they lie, in one pass and in any dtype. A line is a row of the result, with
   all its channels if they lie last. */
typedef struct picks {
  const tc_resample_job *job;
  int64_t size, *offsets[2]; /* in bytes: an element; where each row and each column starts in the input */
} picks;

TC_INLINE void pick(char *to, const char *from, const int64_t *offsets, int64_t count, int64_t bytes) {
  for (int64_t q = 0; q < count; q++) memcpy(to + q * bytes, from + offsets[q], (size_t)bytes);
}

static void pick_lines(void *context, int64_t begin, int64_t end) {
  const picks *p = context;
  const tc_tensor *x = p->job->in, *y = p->job->out;
  int64_t planes = p->job->channels_last ? 1 : y->shape[1], rows = y->shape[2], columns = y->shape[3];
  int64_t pixel = y->shape[1] / planes * p->size, line = columns * pixel, plane = begin / rows, row = begin % rows;
  const char *in = NULL;
  for (char *to = tc_data(y) + begin * line; begin < end; begin++, to += line) {
    bool repeats = in && p->offsets[0][row] == p->offsets[0][row - 1];
    if (!in) in = tc_data(x) + (plane / planes * x->stride[0] + plane % planes * x->stride[1]) * p->size;
    const char *from = in + p->offsets[0][row];
    if (repeats)
      memcpy(to, to - line, (size_t)line);
    else if (pixel == 2)
      pick(to, from, p->offsets[1], columns, 2);
    else if (pixel == 4)
      pick(to, from, p->offsets[1], columns, 4);
    else if (pixel == 8)
      pick(to, from, p->offsets[1], columns, 8);
    else
      pick(to, from, p->offsets[1], columns, pixel);
    if (++row == rows) row = 0, plane++, in = NULL;
  }
}

static bool can_pick(const tc_resample_job *job) {
  return (job->rule == TC_NEAREST || job->rule == TC_NEAREST_EXACT) && !job->transposed &&
         job->in->dtype == job->out->dtype && (!job->channels_last || job->in->stride[1] == 1);
}

static bool pick_nearest(tc_call *c, const tc_resample_job *job) {
  const tc_tensor *y = job->out;
  picks p = {.job = job, .size = (int64_t)tc_dtype_size(y->dtype)};
  for (int d = 0; d < 2; d++) {
    if (!(p.offsets[d] = tc_workspace(c, TC_CPU, (size_t)y->shape[2 + d] * sizeof(int64_t)))) return false;
    for (int64_t j = 0; j < y->shape[2 + d]; j++)
      p.offsets[d][j] = tc_filter_span(job->rule, &job->filter[d], j).first * job->in->stride[2 + d] * p.size;
  }
  tc_parallel(c->state, y->numel, y->shape[0] * (job->channels_last ? 1 : y->shape[1]) * y->shape[2], pick_lines, &p);
  return true;
}

/* The pass along the width is the slower, so it goes where there are fewer rows. */
bool tc_cpu_resample(tc_call *c, tc_device device, const tc_resample_job *job) {
  (void)device;
  if (can_pick(job)) return pick_nearest(c, job);
  if (job->in->dtype == TC_UINT8) return resample_bytes(c, job);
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
