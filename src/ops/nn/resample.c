/* Tabulates a filter as a sparse matrix, which a backend applies along one dimension. */
#include "ops/nn/resample.h"

#include "backend/compute.h"
#include "backend/conv/convolution.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"

#define MAX_TAPS (INT64_C(1) << 56)

/* One filter along one dimension, or its transpose, which is its gradient. */
typedef struct pass {
  tc_filter filter;
  int dim;
  bool transposed;
  tc_image_layout layout;
} pass;

/* The tables of a tc_resample_job on the host, in one block: the starts, then the taps. */
typedef struct table {
  int64_t results, count, *starts;
  tc_tap *taps;
  size_t bytes;
} table;

tc_image_layout tc_nearest_layout(const tc_tensor *t) {
  int across = t->shape[3] > 1 ? 3 : 2;
  bool last = t->shape[1] > 1 && t->shape[across] > 1 && t->stride[1] && t->stride[1] < t->stride[across];
  if (!last) return TC_CHANNELS_FIRST;
  /* PyTorch's result has its channels last only if the rows and the images are in their usual order too. */
  bool in_order =
      (t->shape[2] == 1 || t->stride[across] <= t->stride[2]) && (t->shape[0] == 1 || t->stride[across] < t->stride[0]);
  return in_order && !t->storage->hidden ? TC_CHANNELS_LAST : TC_CHANNELS_HIDDEN;
}

bool tc_check_planes(tc_call *c, const tc_tensor *input, int channel_dim) {
  for (int d = channel_dim; d < input->ndim; d++)
    if (input->shape[d] == 0)
      return tc_fail(c, "only the batch of the input can be empty, but its shape is %s", tc_shape_text(input).s);
  return tc_check_float(c, input);
}

int64_t tc_even_taps(tc_range range, double weight, tc_tap *taps) {
  for (int64_t i = range.first; taps && i < range.end; i++) *taps++ = (tc_tap){i, weight};
  return range.end - range.first;
}

int64_t tc_area_taps(const tc_filter *filter, int64_t result, tc_tap *taps) {
  __extension__ __int128 from = filter->axis.image, to = filter->axis.output;
  tc_range range = {(int64_t)(result * from / to), (int64_t)(((result + 1) * from + to - 1) / to)};
  return tc_even_taps(range, 1 / (double)(range.end - range.first), taps);
}

static bool allocate(tc_call *c, table *t) {
  t->bytes = (size_t)(t->results + 1) * sizeof *t->starts + (size_t)t->count * sizeof *t->taps;
  t->starts = tc_workspace(c, TC_CPU, t->bytes);
  if (!t->starts) return false;
  t->taps = (tc_tap *)(t->starts + t->results + 1);
  memset(t->starts, 0, (size_t)(t->results + 1) * sizeof *t->starts);
  return true;
}

/* Leaves one tap for each source, and none of weight 0, through which an infinity would come as NaN. */
static int64_t prune(tc_tap *taps, int64_t count) {
  int64_t kept = 0;
  for (int64_t k = 0; k < count; k++) {
    tc_tap tap = taps[k];
    while (k + 1 < count && taps[k + 1].source == tap.source) tap.weight += taps[++k].weight;
    if (tap.weight != 0) taps[kept++] = tap;
  }
  return kept;
}

static bool tabulate(tc_call *c, const tc_filter *filter, table *t) {
  *t = (table){.results = filter->axis.output};
  /* Counting stops where no memory would hold the taps. */
  for (int64_t j = 0; j < t->results && t->count < MAX_TAPS; j++) t->count += filter->rule(filter, j, NULL);
  if (!allocate(c, t)) return false;
  for (int64_t j = 0; j < t->results; j++) {
    tc_tap *taps = t->taps + t->starts[j];
    t->starts[j + 1] = t->starts[j] + prune(taps, filter->rule(filter, j, taps));
  }
  t->count = t->starts[t->results];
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

static bool run(tc_call *c, const pass *p, const tc_tensor *x, const tc_tensor *y) {
  table t;
  if (!tabulate(c, &p->filter, &t) || (p->transposed && !transpose(c, &t, p->filter.axis.image))) return false;
  int64_t *starts = x->device == TC_CPU ? t.starts : tc_workspace(c, x->device, t.bytes);
  if (!starts || (starts != t.starts && !tc_transfer(c, x->device, starts, TC_CPU, t.starts, t.bytes))) return false;
  tc_resample_job job = {.from = x->shape[p->dim],
                         .to = t.results,
                         .inner = y->stride[p->dim],
                         .tap_count = t.count,
                         .starts = starts,
                         .taps = (tc_tap *)(starts + t.results + 1),
                         .in = tc_data(x),
                         .out = tc_data(y),
                         .doubles = x->dtype == TC_FLOAT64};
  job.outer = y->numel / job.to / job.inner;
  return tc_launch_resample(c, x->device, &job);
}

static tc_gradient_fn pass_gradient;

static tc_tensor *apply(tc_call *c, tc_tensor *x, pass p) {
  if (!x || !p.filter.rule) return x;
  tc_scope scope = tc_scope_open(c);
  tc_ints shape = tc_shape_of(x);
  shape.at[p.dim] = p.transposed ? p.filter.axis.image : p.filter.axis.output;
  tc_tensor *source = tc_conv_laid_out(c, x, p.layout != TC_CHANNELS_FIRST);
  tc_tensor *y = source ? tc_empty_images(c, shape.at, x, p.layout) : NULL;
  if (y && y->numel && !run(c, &p, source, y)) y = NULL;
  return tc_scope_close(c, scope, tc_record(c, y, &(tc_recipe){pass_gradient, TC_INPUTS(x), TC_DATA(p)}));
}

static tc_tensor *pass_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  pass p = *(const pass *)node->data;
  p.transposed = !p.transposed;
  return apply(c, g[0], p);
}

/* The pass along the width is the slower, so it goes where there are fewer rows. */
tc_tensor *tc_resample(tc_call *c, tc_tensor *images, const tc_filter *filters) {
  if (!images || c->failed) return NULL;
  int64_t shape[] = {images->shape[0], images->shape[1], filters[0].axis.output, filters[1].axis.output};
  if (tc_count_elements(c, 4, shape) < 0) return NULL;
  tc_image_layout layout = tc_nearest_layout(images);
  if (!filters[0].rule && !filters[1].rule) return tc_copy_(c, tc_empty_images(c, shape, images, layout), images);
  int first = filters[0].axis.output > filters[0].axis.image;
  tc_tensor *y = tc_widen(c, images);
  for (int i = 0; i < 2; i++)
    y = apply(c, y, (pass){.filter = filters[i ^ first], .dim = 2 + (i ^ first), .layout = layout});
  return tc_cast(c, y, images->dtype);
}
