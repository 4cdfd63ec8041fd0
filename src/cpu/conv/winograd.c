/* Winograd convolution: when it wins, and how threads share it. No sum's order depends on the threads. */
#include "cpu/conv/algorithms.h"

#include "backend/compute.h"
#include "core/threads.h"
#include "cpu/kernels.h"

#include <stdatomic.h>

enum {
  TAPS = 9,
  ROWS = TC_PRODUCT_ROWS,
  BLOCK = 4 * ROWS,    /* tiles that a thread transforms at once, for the L2 cache */
  CHUNK = 256,         /* tiles that are summed into a filter's gradient at once */
  BAND = 16,           /* rows of a filter that are moved at once */
  NARROWEST = 32,      /* channels and filters that repay the transforms */
  SKEW = 16,           /* elements between planes, which would otherwise share the sets of a cache */
  FILTER_TILES = 24,   /* that take as long as transforming the filter does */
  MAX_PAIRS = 1 << 18, /* of channels, beyond which the filter's planes fit no cache */
};

typedef struct plan {
  tc_conv_operand wanted;
  tc_tiled in, out; /* for a filter's gradient, the image and the output */
  float *filter;
  const float *bias;
  int64_t lanes, strips, tiles, work;
  tc_planes filter_planes, in_planes, out_planes; /* the filter's, and those of the tiles in hand */
  int64_t first, count;                           /* the chunk in hand */
  int64_t groups, tasks;                          /* a task is a block of tiles and a group of strips */
  atomic_int_fast64_t next;
  atomic_bool overflowed;
} plan;

static bool is_plain(const tc_conv_axis *a) { return a->taps == 3 && a->stride == 1 && a->dilation == 1; }

/* Direct convolution spends nothing on padding, or on the half of a tile that lies past the edge. */
bool tc_winograd_wins(const tc_conv_job *job) {
  const tc_conv_shape *s = &job->shape;
  int64_t unit = tc_int_max(BAND, tc_cpu_kernels.strip_bytes / (int64_t)sizeof(float));
  if (tc_conv_known(job)->dtype != TC_FLOAT32 || s->groups != 1 || !is_plain(&s->axis[0]) || !is_plain(&s->axis[1]) ||
      s->channels % unit || s->filters % unit || tc_int_min(s->channels, s->filters) < NARROWEST ||
      s->filters > MAX_PAIRS / s->channels)
    return false;
  double tiles = 1, direct = 1;
  for (const tc_conv_axis *a = s->axis; a < s->axis + 2; a++) {
    tiles *= (double)tc_ceil_div(job->wanted == TC_IMAGE ? a->image : a->output, 2);
    direct *= (double)tc_int_min(a->output, a->image) * 3 - 2;
  }
  return TC_PLANES * (tiles * (double)s->batch + FILTER_TILES) <= 0.85 * direct * (double)s->batch;
}

static tc_planes planes_from(tc_planes planes, int64_t offset) {
  return (tc_planes){planes.data + offset, planes.step};
}

/* The filter's planes are kept a strip at a time, with a row for each input channel. An image's gradient is the
   convolution of the output's gradient with the flipped filter, whose channels and filters have changed places. */
static void transform_filter(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  int64_t depth = p->in.channels, bands = depth / BAND, lanes = p->lanes;
  _Alignas(64) float taps[BAND * TAPS * TC_WINOGRAD_CHANNELS];
  for (int64_t i = begin; i < end; i++) {
    int64_t strip = i / bands, start = i % bands * BAND;
    if (p->wanted == TC_OUTPUT) {
      float *from = p->filter + (strip * lanes * depth + start) * TAPS;
      tc_move(sizeof(float), (tc_plane){(char *)taps, 1, lanes}, (tc_plane){(char *)from, depth * TAPS, 1}, lanes,
              (int64_t)BAND * TAPS);
    }
    for (int64_t row = 0; row < BAND; row++) {
      float *own = taps + row * TAPS * lanes;
      if (p->wanted == TC_IMAGE) {
        float *from = p->filter + ((start + row) * p->out.channels + strip * lanes) * TAPS;
        tc_move(sizeof(float), (tc_plane){(char *)own, 1, lanes}, (tc_plane){(char *)from, TAPS, 1}, lanes, TAPS);
      }
      tc_cpu_kernels.winograd.transform_filter(
          own, p->wanted == TC_IMAGE,
          planes_from(p->filter_planes, strip * TC_PLANES * p->filter_planes.step + (start + row) * lanes));
    }
  }
}

/* `begin` numbers this thread's scratch memory. It takes tasks until none is left. */
static void convolve_tiles(void *context, int64_t begin, int64_t end) {
  (void)end;
  plan *p = context;
  int64_t depth = p->in.channels;
  tc_planes image = planes_from(p->in_planes, begin * TC_PLANES * p->in_planes.step);
  for (int64_t task; (task = atomic_fetch_add(&p->next, 1)) < p->tasks;) {
    int64_t first = task / p->groups * BLOCK, count = tc_int_min(BLOCK, p->tiles - first), group = task % p->groups;
    tc_cpu_kernels.winograd.transform_image(&p->in, first, count, image);
    for (int plane = 0; count % ROWS && plane < TC_PLANES; plane++)
      memset(image.data + plane * image.step + count * depth, 0,
             (size_t)((ROWS - count % ROWS) * depth) * sizeof(float));
    for (int64_t strip = group * p->strips / p->groups; strip < (group + 1) * p->strips / p->groups; strip++) {
      tc_planes filter = planes_from(p->filter_planes, strip * TC_PLANES * p->filter_planes.step);
      if (!tc_cpu_kernels.winograd.convolve_tiles(&p->out, first, count, strip * p->lanes, image, filter, depth,
                                                  p->bias))
        p->overflowed = true;
    }
  }
}

static tc_planes new_planes(tc_call *c, int64_t sets, int64_t elements) {
  size_t bytes = (size_t)(sets * TC_PLANES * (elements + SKEW)) * sizeof(float);
  return (tc_planes){c->failed ? NULL : tc_workspace(c, TC_CPU, bytes), elements + SKEW};
}

static void find_pixels(tc_call *c, plan *p) {
  int64_t blocks = tc_ceil_div(p->tiles, BLOCK), threads = tc_team_size(c->state);
  p->groups = tc_int_min(p->strips, tc_ceil_div(4 * threads, blocks));
  p->tasks = blocks * p->groups;
  threads = tc_int_min(threads, p->tasks);
  p->filter_planes = new_planes(c, p->strips, p->in.channels * p->lanes);
  p->in_planes = new_planes(c, threads, BLOCK * p->in.channels);
  if (c->failed) return;
  tc_parallel(c->state, TC_PLANES * p->in.channels * p->out.channels, p->strips * p->in.channels / BAND,
              transform_filter, p);
  tc_parallel(c->state, p->work, threads, convolve_tiles, p);
}

static void transform_chunk(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  const tc_winograd_kernels *k = &tc_cpu_kernels.winograd;
  k->transform_image(&p->in, p->first + begin, end - begin, planes_from(p->in_planes, begin * p->in.channels));
  k->transform_output(&p->out, p->first + begin, end - begin, planes_from(p->out_planes, begin * p->out.channels));
}

/* An item is a strip of one plane. */
static void sum_chunk(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  int64_t channels = p->in.channels, filters = p->out.channels;
  for (int64_t i = begin; i < end; i++) {
    int64_t plane = i / p->strips, column = i % p->strips * p->lanes;
    tc_plane image = {(char *)(p->in_planes.data + plane * p->in_planes.step), channels, 1};
    tc_plane output = {(char *)(p->out_planes.data + plane * p->out_planes.step + column), 1, filters};
    tc_plane sums = {(char *)(p->filter_planes.data + (i % p->strips * TC_PLANES + plane) * p->filter_planes.step), 1,
                     p->lanes};
    tc_cpu_kernels.multiply[TC_FLOAT32](&(tc_product){.dtype = TC_FLOAT32,
                                                      .m = channels,
                                                      .n = p->lanes,
                                                      .k = p->count,
                                                      .a = image,
                                                      .b = output,
                                                      .out = sums,
                                                      .accumulate = p->first > 0});
  }
}

static void untransform_filter(void *context, int64_t begin, int64_t end) {
  plan *p = context;
  int64_t depth = p->in.channels, bands = depth / BAND, lanes = p->lanes;
  _Alignas(64) float taps[BAND * TAPS * TC_WINOGRAD_CHANNELS];
  for (int64_t i = begin; i < end; i++) {
    int64_t strip = i / bands, start = i % bands * BAND;
    for (int64_t row = 0; row < BAND; row++) {
      tc_planes from = planes_from(p->filter_planes, strip * TC_PLANES * p->filter_planes.step + (start + row) * lanes);
      if (!tc_cpu_kernels.winograd.untransform_filter(from, taps + row * TAPS * lanes)) p->overflowed = true;
    }
    float *to = p->filter + (strip * lanes * depth + start) * TAPS;
    tc_move(sizeof(float), (tc_plane){(char *)to, depth * TAPS, 1}, (tc_plane){(char *)taps, 1, lanes}, lanes,
            (int64_t)BAND * TAPS);
  }
}

static void find_filter(tc_call *c, plan *p) {
  int64_t chunk = tc_ceil_div(p->tiles, tc_ceil_div(p->tiles, CHUNK)), pairs = p->in.channels * p->out.channels;
  p->filter_planes = new_planes(c, p->strips, p->in.channels * p->lanes);
  p->in_planes = new_planes(c, 1, chunk * p->in.channels);
  p->out_planes = new_planes(c, 1, chunk * p->out.channels);
  if (c->failed) return;
  for (; p->first < p->tiles; p->first += chunk) {
    p->count = tc_int_min(chunk, p->tiles - p->first);
    tc_parallel(c->state, p->count * TC_PLANES * (p->in.channels + p->out.channels), p->count, transform_chunk, p);
    tc_parallel(c->state, p->count * pairs, TC_PLANES * p->strips, sum_chunk, p);
  }
  tc_parallel(c->state, TC_PLANES * pairs, p->strips * p->in.channels / BAND, untransform_filter, p);
}

static tc_tiled tiled(const tc_tensor *t, const tc_tensor *cut, const float *zeros, int64_t top, int64_t left) {
  return (tc_tiled){.data = (float *)tc_data(t),
                    .zeros = zeros,
                    .rows = t->shape[2],
                    .columns = t->shape[3],
                    .channels = t->shape[1],
                    .top = top,
                    .left = left,
                    .tiles_down = tc_ceil_div(cut->shape[2], 2),
                    .tiles_across = tc_ceil_div(cut->shape[3], 2)};
}

tc_tensor *tc_convolve_by_winograd(tc_call *c, const tc_conv_job *job) {
  const tc_conv_shape *s = &job->shape;
  tc_tensor *operand[TC_CONV_OPERANDS];
  size_t pixel_bytes = (size_t)tc_int_max(s->channels, s->filters) * sizeof(float);
  float *zeros = tc_workspace(c, TC_CPU, pixel_bytes);
  tc_tensor *bias = zeros && job->bias ? tc_on_host(c, job->bias) : NULL;
  if (!zeros || c->failed || !tc_conv_operands(c, job, true, false, operand)) return NULL;
  memset(zeros, 0, pixel_bytes);
  bool back = job->wanted == TC_IMAGE;
  const tc_tensor *in = operand[back ? TC_OUTPUT : TC_IMAGE], *out = operand[back ? TC_IMAGE : TC_OUTPUT];
  int64_t top = s->axis[0].padding, left = s->axis[1].padding;
  plan p = {.wanted = job->wanted,
            .in = tiled(in, out, zeros, back ? 2 - top : top, back ? 2 - left : left),
            .out = tiled(out, out, zeros, 0, 0),
            .filter = (float *)tc_data(operand[TC_FILTER]),
            .bias = bias ? (const float *)tc_data(bias) : zeros,
            .lanes = tc_cpu_kernels.strip_bytes / (int64_t)sizeof(float)};
  p.strips = p.out.channels / p.lanes;
  p.tiles = s->batch * p.out.tiles_down * p.out.tiles_across;
  p.work = tc_int_min(p.tiles, INT32_MAX) * s->channels * s->filters;
  (job->wanted == TC_FILTER ? find_filter : find_pixels)(c, &p);
  return c->failed || p.overflowed ? NULL : operand[job->wanted];
}
