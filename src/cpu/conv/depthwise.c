/* Depthwise convolution with the channels last. Each row of the result is cut into the same runs of pixels that meet
   the same taps, so nothing is copied, and no product is spent on padding or on the gaps of a stride. */
#include "cpu/conv/algorithms.h"

#include "backend/compute.h"
#include "core/threads.h"
#include "cpu/kernels.h"

enum {
  LONGEST_SIDE = 64, /* of a filter: a bit for each tap */
  MOST_TAPS = 256,
  LONGEST_RUN = 32,
  CHUNK_PIXELS = 128, /* at least so many share a sum of the filter's gradient */
  MOST_CHUNKS = 256,
  PER_ADDITION = 4 /* multiplications that take the time of one elementwise addition */
};

typedef struct run {
  int64_t first, pixels;
  uint64_t taps;
} run;

typedef struct plan {
  const tc_conv_job *job;
  const tc_thin_kernels *kernels;
  const tc_tensor *near, *far; /* the image and the output: runs lie in the near one */
  bool backward;
  int64_t size, run_count, items, chunks; /* an item is a run in one row */
  run *runs;
  char *weights, *bias; /* a row of all the channels for each tap; for a gradient, those of each chunk */
} plan;

static int64_t far_of(const plan *p, int d, int64_t near, int64_t tap) {
  const tc_conv_axis *a = &p->job->shape.axis[d];
  return p->backward ? tc_output_at(a, near, tap) : tc_image_at(a, near, tap);
}

static int64_t spacing_of(const plan *p) { return p->backward ? p->job->shape.axis[1].stride : 1; }

static void find_runs(plan *p) {
  int64_t columns = p->near->shape[3], spacing = spacing_of(p);
  for (int64_t phase = 0; phase < tc_int_min(spacing, columns); phase++) {
    run *last = NULL;
    for (int64_t column = phase; column < columns; column += spacing) {
      uint64_t taps = 0;
      for (int64_t s = 0; s < p->job->shape.axis[1].taps; s++) taps |= (uint64_t)(far_of(p, 1, column, s) >= 0) << s;
      if (!last || last->taps != taps || last->pixels == LONGEST_RUN) {
        last = &p->runs[p->run_count++];
        *last = (run){.first = column, .taps = taps};
      }
      last->pixels++;
    }
  }
}

static void do_items(const plan *p, int64_t begin, int64_t end, char *weights) {
  const tc_conv_axis *axis = p->job->shape.axis;
  int64_t source_at[MOST_TAPS], weight_at[MOST_TAPS], channels = p->near->shape[1];
  tc_depthwise_run job = {.channels = channels,
                          .source = tc_data(p->far),
                          .bias = p->bias,
                          .weights = weights,
                          .source_at = source_at,
                          .weight_at = weight_at,
                          .source_step = channels * (p->backward ? 1 : axis[1].stride),
                          .out_step = channels * spacing_of(p)};
  for (int64_t item = begin; item < end; item++) {
    const run *own = &p->runs[item % p->run_count];
    int64_t line = item / p->run_count, image = line / p->near->shape[2], row = line % p->near->shape[2];
    job.taps = 0;
    for (int64_t r = 0; r < axis[0].taps; r++) {
      int64_t far = far_of(p, 0, row, r), start = (image * p->far->shape[2] + far) * p->far->shape[3];
      for (int64_t i = 0; far >= 0 && i < axis[1].taps; i++) {
        int64_t s = p->backward ? axis[1].taps - 1 - i : i; /* the source's order */
        if (!(own->taps >> s & 1)) continue;
        source_at[job.taps] = (start + far_of(p, 1, own->first, s)) * channels;
        weight_at[job.taps++] = (r * axis[1].taps + s) * channels;
      }
    }
    bool slides = job.taps > 1 && source_at[1] - source_at[0] == job.source_step;
    job.span = slides ? __builtin_popcountll(own->taps) : 1;
    job.pixels = own->pixels;
    job.out = tc_data(p->near) + (line * p->near->shape[3] + own->first) * channels * p->size;
    (p->job->wanted == TC_FILTER ? p->kernels->depthwise_weights : p->kernels->depthwise)(&job);
  }
}

static void sum_pixels(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  do_items(p, begin, end, p->weights);
}

static void sum_chunks(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  int64_t bytes = tc_conv_taps(&p->job->shape) * p->near->shape[1] * p->size;
  for (int64_t i = begin; i < end; i++) {
    memset(p->weights + i * bytes, 0, (size_t)bytes);
    do_items(p, i * p->items / p->chunks, (i + 1) * p->items / p->chunks, p->weights + i * bytes);
  }
}

bool tc_can_be_depthwise(const tc_conv_job *job) {
  const tc_conv_shape *s = &job->shape;
  return s->channels == 1 && s->filters == 1 && s->axis[0].taps <= LONGEST_SIDE && s->axis[1].taps <= LONGEST_SIDE &&
         tc_conv_taps(s) <= MOST_TAPS &&
         s->groups >= tc_cpu_kernels.thin[tc_conv_known(job)->dtype == TC_FLOAT64].fewest_channels;
}

tc_tensor *tc_convolve_depthwise(tc_call *c, const tc_conv_job *job) {
  tc_tensor *operand[TC_CONV_OPERANDS];
  if (!tc_conv_operands(c, job, true, false, operand)) return NULL;
  tc_tensor *filter = operand[TC_FILTER];
  bool backward = job->wanted == TC_IMAGE, for_filter = job->wanted == TC_FILTER;
  plan p = {.job = job,
            .kernels = &tc_cpu_kernels.thin[filter->dtype == TC_FLOAT64],
            .near = operand[backward ? TC_IMAGE : TC_OUTPUT],
            .far = operand[backward ? TC_OUTPUT : TC_IMAGE],
            .backward = backward,
            .size = (int64_t)tc_dtype_size(filter->dtype)};
  tc_tensor *bias = job->bias ? tc_on_host(c, job->bias) : NULL;
  p.bias = bias ? tc_data(bias) : NULL;
  int64_t channels = job->shape.groups, taps = tc_conv_taps(&job->shape), n = filter->numel;
  p.chunks = for_filter ? tc_int_min(tc_ceil_div(p.near->numel / channels, CHUNK_PIXELS), MOST_CHUNKS) : 1;
  p.runs = tc_workspace(c, TC_CPU, (size_t)p.near->shape[3] * sizeof(run));
  p.weights = tc_workspace(c, TC_CPU, (size_t)(p.chunks * n * p.size));
  if (c->failed) return NULL;
  find_runs(&p);
  p.items = job->shape.batch * p.near->shape[2] * p.run_count;
  int64_t work = operand[TC_OUTPUT]->numel * taps / PER_ADDITION + p.near->numel;
  tc_plane by_tap = {p.weights, 1, channels}, by_channel = {tc_data(filter), taps, 1};
  if (!for_filter) {
    tc_move(p.size, by_tap, by_channel, channels, taps);
    tc_parallel(c->state, work, p.items, sum_pixels, &p);
    return operand[job->wanted];
  }
  tc_parallel(c->state, work, p.chunks, sum_chunks, &p);
  for (int64_t left = p.chunks, half; (half = left / 2) > 0; left -= half)
    tc_cpu_kernels.op[TC_OP_add][filter->dtype](half * n, p.weights, p.weights, p.weights + (left - half) * n * p.size,
                                                NULL);
  tc_move(p.size, by_channel, by_tap, channels, taps);
  return filter;
}
