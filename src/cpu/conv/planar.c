/* Planar convolution, whose vectors run along the pixels, so that it fills them however few channels a group has.

   A task copies a tile of its source, under any strides, into planes that have their padding and the result's pitch. A
   stride splits a channel into one plane for each remainder, or phase. Each tap is then one offset into those planes.
   The image's gradient is a convolution of the output, with one pass for each phase of the image. */
#include "cpu/conv/algorithms.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "core/threads.h"
#include "cpu/kernels.h"

enum {
  TILE_BYTES = 1 << 17, /* of a tile's source and result, for the L2 cache */
  FEWEST_PIXELS = 128,
  MOST_PIXELS = 2048,
  MOST_COLUMNS = 256,
  WIDEST_STRIP = 64,
  MOST_SCRATCH = 1 << 22, /* elements for a thread, which only vast strides, dilations or filters exceed */
  MOST_PASSES = 256,
  TRANSPOSED = 16, /* channels that are moved at once when they lie last */
  FILTER_TASKS = 64,
  CACHE_LINE = 64,
  PER_ADDITION = 8 /* multiplications that take the time of one elementwise addition */
};

/* One axis. Element i of a plane is the source's i * step + phase + origin, and element i of a pass is the result's
   i * spacing + pass. */
typedef struct side {
  int64_t length, phases, passes, step, spacing, origin;
  int64_t halo;        /* what a tile's source has beyond its result */
  int64_t tile, tiles; /* that cut `length`, which is the longest pass's */
} side;

typedef struct plan {
  const tc_conv_job *job;
  const tc_thin_kernels *kernels;
  tc_tensor *source, *result; /* for a filter's gradient, the image and the output */
  side side[2];
  int64_t size, ins, outs;             /* bytes of an element; a group's channels in the source and in the result */
  int64_t groups, sets;                /* a task takes so many groups, which are one set */
  int64_t pitch, in_plane, out_plane;  /* in elements */
  int64_t in_bytes, scratch_bytes;     /* a thread has the source's planes, then the result's */
  int64_t tiles, chunks, tasks, slots; /* tiles count through the batch; each slot of scratch has an equal share */
  int64_t first[MOST_PASSES + 1];      /* where each pass starts in `offsets` */
  int64_t *offsets;
  char *weights, *bias, *scratch;
  double *sums; /* the filter's gradient for each chunk of tiles */
} plan;

typedef struct tile {
  int64_t image, number, group, groups, start[2], count[2];
  char *in, *out;
} tile;

/* For a divisor above 0, and a number of either sign. */
static int64_t ceiling(int64_t n, int64_t d) { return d == 1 ? n : n / d + (n % d > 0); }

static side side_of(const tc_conv_axis *a, bool backward) {
  int64_t reach = (a->taps - 1) * a->dilation;
  if (!backward)
    return (side){.length = a->output,
                  .phases = tc_int_min(a->stride, reach + 1),
                  .passes = 1,
                  .step = a->stride,
                  .spacing = 1,
                  .origin = -a->padding,
                  .halo = reach / a->stride};
  int64_t origin = ceiling(a->padding - reach, a->stride);
  return (side){.length = tc_ceil_div(a->image, a->stride),
                .phases = 1,
                .passes = tc_int_min(a->stride, a->image),
                .step = 1,
                .spacing = a->stride,
                .origin = origin,
                .halo = ceiling(a->padding, a->stride) - origin};
}

typedef struct place {
  int64_t pass, phase, shift;
} place;

static place place_of(const plan *p, int d, int64_t tap) {
  const tc_conv_axis *a = &p->job->shape.axis[d];
  int64_t at = tap * a->dilation, back = ceiling(a->padding - at, a->stride);
  if (p->job->wanted != TC_IMAGE) return (place){.phase = at % a->stride, .shift = at / a->stride};
  return (place){.pass = back * a->stride + at - a->padding, .shift = back - p->side[d].origin};
}

/* Moves a box of {channels, rows, columns} between a tensor and planes. Strides count elements. */
static void move_box(const plan *p, char *to, const int64_t *to_stride, char *from, const int64_t *from_stride,
                     const int64_t *count) {
  if (count[1] <= 0 || count[2] <= 0) return;
  int inner = count[0] > 2 && (to_stride[0] == 1 || from_stride[0] == 1) ? 0 : 1, outer = 1 - inner;
  tc_plane target = {to, to_stride[2], to_stride[inner]}, source = {from, from_stride[2], from_stride[inner]};
  for (int64_t i = 0; i < count[outer]; i++) {
    target.data = to + i * to_stride[outer] * p->size;
    source.data = from + i * from_stride[outer] * p->size;
    p->kernels->move_rows(&target, &source, count[2], count[inner]);
  }
}

static char *element(const plan *p, const tc_tensor *t, int64_t image, int64_t channel, const int64_t *at) {
  const int64_t *s = t->stride;
  return tc_data(t) + (image * s[0] + channel * s[1] + at[0] * s[2] + at[1] * s[3]) * p->size;
}

static void pack_source(const plan *p, const tile *t) {
  const side *s = p->side;
  const int64_t *stride = p->source->stride, phases = s[0].phases * s[1].phases;
  int64_t phase[2], first[2], at[2], count[3] = {t->groups * p->ins};
  char *plane = t->in;
  for (phase[0] = 0; phase[0] < s[0].phases; phase[0]++)
    for (phase[1] = 0; phase[1] < s[1].phases; phase[1]++, plane += p->in_plane * p->size) {
      for (int d = 0; d < 2; d++) {
        int64_t start = t->start[d] * s[d].step + phase[d] + s[d].origin;
        first[d] = tc_int_max(0, ceiling(-start, s[d].step));
        at[d] = start + first[d] * s[d].step;
        count[d + 1] =
            tc_int_min(t->count[d] + s[d].halo, ceiling(p->source->shape[d + 2] - start, s[d].step)) - first[d];
      }
      if (count[1] > 0 && count[2] > 0)
        move_box(p, plane + (first[0] * p->pitch + first[1]) * p->size, (int64_t[]){phases * p->in_plane, p->pitch, 1},
                 element(p, p->source, t->image, t->group * p->ins, at),
                 (int64_t[]){stride[1], stride[2] * s[0].step, stride[3] * s[1].step}, count);
    }
}

/* Stores one pass of a tile, or for a filter's gradient fetches it. */
static void move_result(const plan *p, const tile *t, const int64_t *pass) {
  const side *s = p->side;
  int64_t at[2], count[3] = {t->groups * p->outs}, stride[3] = {p->result->stride[1]};
  for (int d = 0; d < 2; d++) {
    at[d] = t->start[d] * s[d].spacing + pass[d];
    count[d + 1] = tc_int_min(t->count[d], ceiling(p->result->shape[d + 2] - at[d], s[d].spacing));
    stride[d + 1] = p->result->stride[d + 2] * s[d].spacing;
    if (count[d + 1] <= 0) return;
  }
  char *data = element(p, p->result, t->image, t->group * p->outs, at);
  const int64_t planes[] = {p->out_plane, p->pitch, 1};
  if (p->job->wanted == TC_FILTER)
    move_box(p, t->out, planes, data, stride, count);
  else
    move_box(p, data, stride, t->out, planes, count);
}

/* The padding's zeros outlast a tile, and serve the next if it has the same place in its image. */
static void load_tile(const plan *p, tile *t, int64_t index, int64_t set) {
  int64_t across = p->side[1].tiles, number = index % (p->side[0].tiles * across);
  t->image = index / (p->side[0].tiles * across);
  t->group = set * p->groups;
  t->groups = tc_int_min(p->groups, p->job->shape.groups - t->group);
  if (number != t->number) {
    t->number = number;
    for (int d = 0; d < 2; d++) {
      t->start[d] = (d ? number % across : number / across) * p->side[d].tile;
      t->count[d] = tc_int_min(p->side[d].tile, p->side[d].length - t->start[d]);
    }
    memset(t->in, 0, (size_t)(p->job->wanted == TC_FILTER ? p->scratch_bytes : p->in_bytes));
  }
  pack_source(p, t);
}

/* All the tile's rows as one line, which spends products on the halo between them. */
static tc_planar_product product_of(const plan *p, const tile *t, int64_t group, int64_t pass) {
  return (tc_planar_product){.filters = p->outs,
                             .depth = p->first[pass + 1] - p->first[pass],
                             .lines = 1,
                             .length = (t->count[0] - 1) * p->pitch + t->count[1],
                             .pitch = p->pitch,
                             .source =
                                 t->in + group * p->ins * p->side[0].phases * p->side[1].phases * p->in_plane * p->size,
                             .offsets = p->offsets + p->first[pass],
                             .out = t->out + group * p->outs * p->out_plane * p->size,
                             .out_step = p->out_plane};
}

static void sum_pixels(const plan *p, const tile *t) {
  int64_t strip = tc_cpu_kernels.layers[p->size == sizeof(double)].lanes * (p->outs % 2 ? 8 : p->outs == 2 ? 4 : 2);
  bool by_rows = tc_round_up(t->count[1], strip) <= p->pitch;
  int64_t pass[2], number = 0;
  for (pass[0] = 0; pass[0] < p->side[0].passes; pass[0]++)
    for (pass[1] = 0; pass[1] < p->side[1].passes; pass[1]++, number++) {
      for (int64_t i = 0; i < t->groups; i++) {
        tc_planar_product product = product_of(p, t, i, number);
        int64_t filter = (t->group + i) * p->outs, before = p->first[number] * p->job->shape.groups * p->outs;
        product.weights = p->weights + (before + filter * product.depth) * p->size;
        product.bias = p->bias ? p->bias + filter * p->size : NULL;
        if (by_rows) product.lines = t->count[0], product.length = t->count[1];
        p->kernels->planar(&product);
      }
      move_result(p, t, pass);
    }
}

static void sum_filter(const plan *p, const tile *t, int64_t chunk) {
  move_result(p, t, (int64_t[]){0, 0});
  for (int64_t i = 0; i < t->groups; i++) {
    tc_planar_product product = product_of(p, t, i, 0);
    int64_t group = chunk * p->job->shape.groups + t->group + i;
    p->kernels->planar_weights(&product, p->sums + group * p->outs * product.depth);
  }
}

/* A task is a chunk of tiles, of one set. Only a filter's gradient has more than one tile in a chunk. */
static void work(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  tile t = {.number = -1, .in = p->scratch + begin * p->scratch_bytes};
  t.out = t.in + p->in_bytes;
  for (int64_t task = begin * p->tasks / p->slots, last = end * p->tasks / p->slots; task < last; task++) {
    int64_t chunk = task / p->sets, set = task % p->sets;
    if (p->job->wanted != TC_FILTER) {
      load_tile(p, &t, chunk, set);
      sum_pixels(p, &t);
      continue;
    }
    for (int64_t i = chunk * p->tiles / p->chunks, stop = (chunk + 1) * p->tiles / p->chunks; i < stop; i++) {
      load_tile(p, &t, i, set);
      sum_filter(p, &t, chunk);
    }
  }
}

static void cut(side *s, int64_t most, int64_t unit) {
  s->tile = tc_int_min(s->length, tc_round_up(tc_ceil_div(s->length, tc_ceil_div(s->length, most)), unit));
  s->tiles = tc_ceil_div(s->length, s->tile);
}

/* An odd number of cache lines, so that planes do not share the sets of a cache. */
static int64_t plane_of(const plan *p, int64_t bytes) {
  return (tc_ceil_div(bytes, CACHE_LINE) | 1) * CACHE_LINE / p->size;
}

/* Says whether the tiles fit their scratch. The threads have no part in this. */
static bool divide(plan *p, bool transposes) {
  const tc_conv_shape *shape = &p->job->shape;
  side *s = p->side;
  p->groups = transposes ? tc_int_min(shape->groups, tc_ceil_div(TRANSPOSED, tc_int_min(p->ins, p->outs))) : 1;
  double planes = (double)(p->groups * p->ins) * (double)s[0].phases * (double)s[1].phases;
  double all = planes + (double)(p->groups * p->outs);
  int64_t pixels = tc_int_min(tc_int_max((int64_t)(TILE_BYTES / (all * (double)p->size)), FEWEST_PIXELS), MOST_PIXELS);
  cut(&s[1], s[0].length == 1 ? pixels : tc_int_min(pixels, MOST_COLUMNS), WIDEST_STRIP);
  cut(&s[0], tc_int_max(tc_int_max(1, pixels / s[1].tile), 2 * s[0].halo), 1);
  p->pitch = s[1].tile + s[1].halo;
  if (all * ((double)(s[0].tile + s[0].halo) * (double)p->pitch + TC_PLANAR_SLACK) > MOST_SCRATCH ||
      s[0].passes > MOST_PASSES / s[1].passes)
    return false;
  p->in_plane = plane_of(p, (s[0].tile + s[0].halo) * p->pitch * p->size);
  p->out_plane = plane_of(p, s[0].tile * p->pitch * p->size + TC_PLANAR_SLACK);
  p->in_bytes = (int64_t)planes * p->in_plane * p->size + TC_PLANAR_SLACK;
  p->scratch_bytes = p->in_bytes + p->groups * p->outs * p->out_plane * p->size;
  p->sets = tc_ceil_div(shape->groups, p->groups);
  return true;
}

/* Lists the offset of each channel and tap, a pass at a time. For the image's gradient, which swaps the filter's
   channels and filters, also copies each pass's weights in that order. */
static void list_taps(plan *p, const char *filter) {
  const tc_conv_shape *shape = &p->job->shape;
  const side *s = p->side;
  int64_t across = shape->axis[1].taps, taps = shape->axis[0].taps * across, count = 0;
  int64_t *chosen = p->offsets + p->ins * taps;
  char *weight = p->weights;
  for (int64_t pass = 0; pass < s[0].passes * s[1].passes; pass++) {
    int64_t used = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
      place row = place_of(p, 0, tap / across), column = place_of(p, 1, tap % across);
      if (row.pass != pass / s[1].passes || column.pass != pass % s[1].passes) continue;
      chosen[used++] = tap;
      p->offsets[count++] =
          (row.phase * s[1].phases + column.phase) * p->in_plane + row.shift * p->pitch + column.shift;
    }
    for (int64_t i = used; i < p->ins * used; i++, count++)
      p->offsets[count] = p->offsets[count - used] + s[0].phases * s[1].phases * p->in_plane;
    p->first[pass + 1] = count;
    for (int64_t out = 0; filter && out < shape->groups * p->outs; out++)
      for (int64_t in = 0, start = out / p->outs * p->ins * p->outs + out % p->outs; in < p->ins; in++)
        for (int64_t i = 0; i < used; i++, weight += p->size) {
          const char *from = filter + ((start + in * p->outs) * taps + chosen[i]) * p->size;
          if (p->size == sizeof(float))
            memcpy(weight, from, sizeof(float));
          else
            memcpy(weight, from, sizeof(double));
        }
  }
}

/* A sum that overflows only sends the job to another algorithm. */
static bool is_finite(const tc_tensor *dense) {
  const tc_reduce_kernels *sum = &tc_cpu_kernels.reduce[TC_SUM][dense->dtype];
  tc_element total = sum->identity;
  sum->along(dense->numel, &total, tc_data(dense));
  return isfinite(tc_float_at(sum->wide, &total, 0));
}

static void run(tc_call *c, plan *p) {
  double additions = tc_conv_multiplications(&p->job->shape) / PER_ADDITION + (double)p->result->numel;
  p->tasks = p->chunks * p->sets;
  p->slots = additions < TC_GRAIN ? 1 : tc_int_min(tc_team_size(c->state), p->tasks);
  p->scratch = tc_workspace(c, TC_CPU, (size_t)(p->slots * p->scratch_bytes));
  if (p->scratch) tc_parallel(c->state, additions < 0x1p62 ? (int64_t)additions : INT64_MAX, p->slots, work, p);
}

static tc_tensor *find_filter(tc_call *c, plan *p) {
  tc_tensor *filter = tc_conv_result(c, p->job, false);
  if (!filter) return NULL;
  int64_t n = filter->numel;
  p->result = p->job->operand[TC_OUTPUT];
  p->chunks = tc_int_min(p->tiles, tc_int_min(tc_ceil_div(FILTER_TASKS, p->sets), tc_ceil_div(MOST_SCRATCH, n)));
  if (!(p->sums = tc_workspace(c, TC_CPU, (size_t)(p->chunks * n) * sizeof(double)))) return NULL;
  memset(p->sums, 0, (size_t)(p->chunks * n) * sizeof(double));
  list_taps(p, NULL);
  run(c, p);
  for (int64_t i = 1; i < p->chunks; i++)
    tc_cpu_kernels.op[TC_OP_add][TC_FLOAT64](n, p->sums, p->sums, p->sums + i * n, NULL);
  tc_cpu_kernels.cast[TC_FLOAT64][filter->dtype](n, tc_data(filter), p->sums);
  return !c->failed && is_finite(filter) ? filter : NULL;
}

static tc_tensor *find_pixels(tc_call *c, plan *p, bool channels_last) {
  const tc_conv_job *job = p->job;
  bool backward = job->wanted == TC_IMAGE;
  tc_tensor *filter = tc_conv_laid_out(c, job->operand[TC_FILTER], false);
  if (!filter || !is_finite(filter) || !(p->result = tc_conv_result(c, job, channels_last))) return NULL;
  tc_tensor *bias = job->bias ? tc_on_host(c, job->bias) : NULL;
  p->bias = bias ? tc_data(bias) : NULL;
  p->weights = backward ? tc_workspace(c, TC_CPU, (size_t)(filter->numel * p->size)) : tc_data(filter);
  if (c->failed) return NULL;
  p->chunks = p->tiles;
  list_taps(p, backward ? tc_data(filter) : NULL);
  run(c, p);
  return c->failed ? NULL : p->result;
}

tc_tensor *tc_convolve_by_planes(tc_call *c, const tc_conv_job *job, bool channels_last) {
  const tc_conv_shape *s = &job->shape;
  bool backward = job->wanted == TC_IMAGE;
  plan p = {.job = job,
            .source = job->operand[backward ? TC_OUTPUT : TC_IMAGE],
            .side = {side_of(&s->axis[0], backward), side_of(&s->axis[1], backward)},
            .ins = backward ? s->filters : s->channels,
            .outs = backward ? s->channels : s->filters};
  p.size = (int64_t)tc_dtype_size(p.source->dtype);
  p.kernels = &tc_cpu_kernels.thin[p.source->dtype == TC_FLOAT64];
  if (!divide(&p, channels_last)) return NULL;
  p.tiles = s->batch * p.side[0].tiles * p.side[1].tiles;
  p.offsets = tc_workspace(c, TC_CPU, (size_t)((p.ins + 1) * tc_conv_taps(s)) * sizeof(int64_t));
  if (!p.offsets) return NULL;
  return job->wanted == TC_FILTER ? find_filter(c, &p) : find_pixels(c, &p, channels_last);
}
