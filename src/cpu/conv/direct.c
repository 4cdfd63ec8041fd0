/* Direct convolution: an indirect GEMM for each tap (element) of the filter, over only the pixels that it joins. A
   task sums a tile of the result, one strip of channels wide, in its thread's scratch. It reads the filter where it
   lies, a piece at a time, so a large filter crosses memory once and no products are spent on padding. */
#include "cpu/conv/algorithms.h"

#include "core/layout.h"
#include "core/threads.h"
#include "cpu/kernels.h"

#include <stdatomic.h>

enum {
  ROWS = TC_PRODUCT_ROWS,
  PIXELS = 512,      /* of a tile, at most */
  DEPTH = 128,       /* products that are summed in registers; that many rows of a strip fit the L1 cache */
  PIECE = 9 * DEPTH, /* rows of a piece of the filter, at most, which fits the L2 cache */
  CACHE_LINE = 64,
  SQUARE = 16,       /* the side of what a transposition moves at once */
  PER_ADDITION = 16, /* multiplications that take the time of one elementwise addition */
  FEW_TAPS = 4       /* when the image meets at most one tap in this many, they are moved one by one */
};

typedef struct plan {
  const tc_conv_job *job;
  tc_tensor *operand[TC_CONV_OPERANDS];
  tc_conv_operand near, far; /* the image and the output: pixels are counted in the near one */
  int64_t size, lanes;       /* bytes of an element, and elements of a strip */
  int64_t taps, used_taps;   /* all, and those that meet the image somewhere */
  int64_t used[TC_DIRECT_TAPS];
  int64_t width, depth;           /* of a group: the channels that strips cut, and the others */
  int64_t pixels, block, piece;   /* all pixels; those of a tile; the others in a piece of the filter */
  int64_t strips, parts, tasks;   /* a strip has `parts` tiles */
  int64_t counting[DEPTH + ROWS]; /* 0, 1, 2, ... */
  char *scratch;
  atomic_int_fast64_t next;
} plan;

/* The pixels that one tap joins: as rows of the tile, and as offsets in the far tensor. */
typedef struct pairs {
  int64_t count, near[PIXELS + ROWS], far[PIXELS + ROWS];
} pairs;

typedef struct task {
  int64_t group, first, width, part; /* `first` counts within the group */
  char *piece, *tile;                /* each has room for PIECE + ROWS rows of a strip */
} task;

static int64_t length_of(const tc_conv_axis *a, tc_conv_operand operand) {
  return operand == TC_IMAGE ? a->image : a->output;
}

static int64_t far_of(const plan *p, const tc_conv_axis *a, int64_t near, int64_t tap) {
  return p->near == TC_IMAGE ? tc_output_at(a, near, tap) : tc_image_at(a, near, tap);
}

/* The output columns whose tap, `shift` past their own place, meets the image's columns from `first` to `end`. */
static tc_range outputs_meeting(const tc_conv_axis *a, int64_t shift, int64_t first, int64_t end) {
  first = tc_int_max(0, first - shift), end = tc_int_max(0, end - shift);
  if (a->stride > 1) first = (first + a->stride - 1) / a->stride, end = (end + a->stride - 1) / a->stride;
  return (tc_range){first, tc_int_min(end, a->output)};
}

static void find_pairs(const plan *p, int64_t tap, int64_t first, int64_t count, pairs *found) {
  const tc_conv_axis *down = &p->job->shape.axis[0], *across = &p->job->shape.axis[1];
  int64_t rows = length_of(down, p->near), columns = length_of(across, p->near), step = p->operand[p->far]->shape[1];
  int64_t r = tap / across->taps, shift = tap % across->taps * across->dilation - across->padding, n = 0;
  int64_t row = first / columns % rows, image = first / columns / rows, stride = across->stride;
  bool backward = p->near == TC_IMAGE;
  tc_range whole = outputs_meeting(across, shift, 0, across->image);
  /* `origin` is the place in the tile of a row's first column. */
  for (int64_t origin = -(first % columns); origin < count; origin += columns) {
    int64_t line = far_of(p, down, row, r),
            start = (image * length_of(down, p->far) + line) * length_of(across, p->far);
    if (++row == rows) row = 0, image++;
    if (line < 0) continue;
    tc_range own = {tc_int_max(0, -origin), tc_int_min(columns, count - origin)}, q = whole;
    if (own.end - own.first < columns)
      q = backward ? outputs_meeting(across, shift, own.first, own.end)
                   : (tc_range){tc_int_max(q.first, own.first), tc_int_min(q.end, own.end)};
    for (int64_t column = q.first * stride + shift; q.first < q.end; q.first++, column += stride, n++) {
      found->near[n] = origin + (backward ? column : q.first);
      found->far[n] = (start + (backward ? q.first : column)) * step;
    }
  }
  found->count = n;
}

static char *at(const plan *p, char *data, int64_t elements) { return data + elements * p->size; }
static tc_plane strip(const plan *p, char *data, int64_t row, int64_t step) {
  return (tc_plane){at(p, data, row * p->lanes), 1, step * p->lanes};
}

static char *filter_at(const plan *p, const task *t, int64_t filter, int64_t channel) {
  const tc_conv_shape *s = &p->job->shape;
  return at(p, tc_data(p->operand[TC_FILTER]), ((t->group * s->filters + filter) * s->channels + channel) * p->taps);
}

static bool has_few_taps(const plan *p) { return p->used_taps * FEW_TAPS <= p->taps; }

/* Lays out a piece of the filter with a row for each of `depth` inner channels and each tap, in that order. Where the
   strip runs along the filter's channels, two transpositions, by way of `spare`, are quicker than one strided copy. */
static void pack(const plan *p, const task *t, int64_t start, int64_t depth, char *spare) {
  int64_t taps = p->taps, line = p->job->shape.channels * taps;
  bool forward = p->job->wanted == TC_OUTPUT;
  char *from = forward ? filter_at(p, t, t->first, start) : filter_at(p, t, start, t->first);
  if (t->width < p->lanes) memset(t->piece, 0, (size_t)(depth * taps * p->lanes * p->size));
  if (has_few_taps(p) || taps == 1) {
    for (const int64_t *tap = p->used; tap < p->used + p->used_taps; tap++) {
      tc_plane source = {at(p, from, *tap), forward ? line : taps, forward ? taps : line};
      tc_move(p->size, strip(p, t->piece, *tap, taps), source, t->width, depth);
    }
  } else if (forward) {
    tc_move(p->size, strip(p, t->piece, 0, 1), (tc_plane){from, line, 1}, t->width, depth * taps);
  } else {
    for (int64_t row = 0; row < depth; row += SQUARE) {
      int64_t rows = tc_int_min(SQUARE, depth - row);
      tc_move(p->size, (tc_plane){spare, 1, rows}, (tc_plane){at(p, from, row * line), line, 1}, rows, t->width * taps);
      for (const int64_t *tap = p->used; tap < p->used + p->used_taps; tap++)
        tc_move(p->size, strip(p, t->piece, row * taps + *tap, taps),
                (tc_plane){at(p, spare, *tap * rows), taps * rows, 1}, t->width, rows);
    }
  }
}

static void start_tile(const plan *p, const task *t, int64_t rows) {
  const tc_tensor *bias = p->job->bias;
  memset(t->tile, 0, (size_t)((rows + ROWS) * p->lanes * p->size));
  if (!bias) return;
  char *values = at(p, tc_data(bias), (t->group * p->width + t->first) * bias->stride[0]);
  tc_move(p->size, strip(p, t->tile, 0, 1), (tc_plane){values, bias->stride[0], 0}, t->width, rows);
}

/* The strip of the near tensor, from a pixel on. */
static tc_plane near_strip(const plan *p, const task *t, int64_t pixel) {
  const tc_tensor *near = p->operand[p->near];
  return (tc_plane){at(p, tc_data(near), pixel * near->shape[1] + t->group * p->width + t->first), 1, near->shape[1]};
}

static char *far_channel(const plan *p, const task *t, int64_t channel) {
  return at(p, tc_data(p->operand[p->far]), t->group * p->depth + channel);
}

static char *spare_of(const plan *p, const task *t) { return at(p, t->tile, (PIXELS + ROWS) * p->lanes); }

/* A tile of the image or the output has a row for each pixel. The last row takes what fills up a block of ROWS. */
static void sum_pixels(const plan *p, const task *t) {
  int64_t first = t->part * p->block, count = tc_int_min(p->block, p->pixels - first);
  pairs found;
  start_tile(p, t, count);
  for (int64_t start = 0; start < p->depth; start += p->piece) {
    int64_t depth = tc_int_min(p->piece, p->depth - start);
    pack(p, t, start, depth, spare_of(p, t));
    for (const int64_t *tap = p->used; tap < p->used + p->used_taps; tap++) {
      find_pairs(p, *tap, first, count, &found);
      for (; found.count % ROWS; found.count++) {
        found.near[found.count] = count;
        found.far[found.count] = found.far[0];
      }
      tc_cpu_kernels.indirect_gemm[tc_conv_known(p->job)->dtype](
          &(tc_indirect_gemm){.m = found.count,
                              .k = depth,
                              .a = far_channel(p, t, start),
                              .a_rows = found.far,
                              .a_columns = p->counting,
                              .b = at(p, t->piece, *tap * p->lanes),
                              .b_stride = p->taps * p->lanes,
                              .out = t->tile,
                              .out_rows = found.near});
    }
  }
  tc_move(p->size, near_strip(p, t, first), strip(p, t->tile, 0, 1), t->width, count);
}

static void store_filter(const plan *p, const task *t, int64_t start, int64_t depth) {
  int64_t taps = p->taps, line = p->job->shape.channels * taps;
  char *to = filter_at(p, t, t->first, start);
  tc_move(p->size, (tc_plane){to, line, 1}, strip(p, t->tile, 0, 1), t->width, depth * taps);
}

static void pick_rows(const plan *p, const task *t, tc_plane from, const int64_t *rows, int64_t count) {
  size_t bytes = (size_t)(t->width * p->size), strip_bytes = (size_t)(p->lanes * p->size);
  int64_t stride = from.row_stride * p->size;
  char *to = t->piece;
  for (int64_t j = 0; j < count; j++, to += strip_bytes) {
    if (bytes == CACHE_LINE)
      memcpy(to, from.data + rows[j] * stride, CACHE_LINE);
    else
      memcpy(to, from.data + rows[j] * stride, bytes);
  }
}

/* A tile of the filter has a row for each channel and tap, and sums over the pixels, DEPTH at a time. All the
   taps pass over a few pixels before the next, while the L2 cache has them. */
static void sum_filter(const plan *p, const task *t) {
  int64_t start = t->part * p->piece, depth = tc_int_min(p->piece, p->depth - start), rows = tc_round_up(depth, ROWS);
  int64_t channels[DEPTH + ROWS], targets[DEPTH + ROWS];
  pairs found;
  for (int64_t i = 0; i < rows; i++) {
    channels[i] = tc_int_min(i, depth - 1);
    targets[i] = tc_int_min(i, depth) * p->taps;
  }
  memset(t->tile, 0, (size_t)((depth + 1) * p->taps * p->lanes * p->size));
  memset(t->piece, 0, (size_t)(DEPTH * p->lanes * p->size));
  for (int64_t first = 0; first < p->pixels; first += 2 * DEPTH) {
    tc_plane output = near_strip(p, t, first);
    for (const int64_t *tap = p->used; tap < p->used + p->used_taps; tap++) {
      find_pairs(p, *tap, first, tc_int_min(2 * DEPTH, p->pixels - first), &found);
      for (int64_t done = 0, k; done < found.count; done += k) {
        k = tc_ceil_div(found.count - done, tc_ceil_div(found.count - done, DEPTH));
        pick_rows(p, t, output, found.near + done, k);
        tc_cpu_kernels.indirect_gemm[tc_conv_known(p->job)->dtype](
            &(tc_indirect_gemm){.m = rows,
                                .k = k,
                                .a = far_channel(p, t, start),
                                .a_rows = channels,
                                .a_columns = found.far + done,
                                .b = t->piece,
                                .b_stride = p->lanes,
                                .out = at(p, t->tile, *tap * p->lanes),
                                .out_rows = targets});
      }
    }
  }
  store_filter(p, t, start, depth);
}

enum { PIECE_ROWS = PIECE + TC_DIRECT_TAPS, TILE_ROWS = PIXELS + ROWS + SQUARE * TC_DIRECT_TAPS };
_Static_assert(TILE_ROWS >= PIECE_ROWS, "a tile of the filter is as large as a piece");

/* `begin` numbers this thread's scratch memory. It takes tasks until none is left. */
static void work(void *context, int64_t begin, int64_t end) {
  (void)end;
  plan *p = context;
  task t = {.piece = at(p, p->scratch, begin * (PIECE_ROWS + TILE_ROWS) * p->lanes)};
  t.tile = at(p, t.piece, PIECE_ROWS * p->lanes);
  for (int64_t i; (i = atomic_fetch_add(&p->next, 1)) < p->tasks;) {
    t.first = i % p->strips * p->lanes;
    t.width = tc_int_min(p->lanes, p->width - t.first);
    t.part = i / p->strips % p->parts;
    t.group = i / p->strips / p->parts;
    (p->job->wanted == TC_FILTER ? sum_filter : sum_pixels)(p, &t);
  }
}

static bool meets_image(const tc_conv_axis *a, int64_t tap) {
  int64_t before = a->padding - tap * a->dilation, first = before > 0 ? tc_ceil_div(before, a->stride) : 0;
  return first < a->output && tc_image_at(a, first, tap) >= 0;
}

/* Cuts a length into even parts of at most `most`, and into more if that evens out the threads' shares. Neither cut
   changes the order of any sum. Gives the length of a part. */
static int64_t cut(plan *p, int64_t length, int64_t max, int64_t unit, int64_t threads) {
  int64_t others = p->strips * p->job->shape.groups, parts = tc_ceil_div(length, max);
  while (others * parts < 4 * threads && others * parts % threads != 0) parts++;
  int64_t part = tc_int_min(max, tc_ceil_div(length, parts * unit) * unit);
  p->parts = tc_ceil_div(length, part);
  p->tasks = others * p->parts;
  return part;
}

static void divide(plan *p, int64_t threads) {
  const tc_conv_shape *s = &p->job->shape;
  p->taps = tc_conv_taps(s);
  for (int64_t tap = 0; tap < p->taps; tap++)
    if (meets_image(&s->axis[0], tap / s->axis[1].taps) && meets_image(&s->axis[1], tap % s->axis[1].taps))
      p->used[p->used_taps++] = tap;
  for (int64_t i = 0; i < DEPTH; i++) p->counting[i] = i;
  p->width = p->near == TC_IMAGE ? s->channels : s->filters;
  p->depth = p->near == TC_IMAGE ? s->filters : s->channels;
  p->pixels = p->operand[p->near]->numel / p->operand[p->near]->shape[1];
  p->lanes = tc_cpu_kernels.strip_bytes / p->size;
  p->strips = tc_ceil_div(p->width, p->lanes);
  p->piece = tc_int_min(DEPTH, PIECE / p->taps);
  if (p->job->wanted == TC_FILTER)
    p->piece = cut(p, p->depth, p->piece, ROWS, threads);
  else
    p->block = cut(p, p->pixels, PIXELS, 1, threads);
}

tc_tensor *tc_convolve_directly(tc_call *c, const tc_conv_job *job) {
  plan p = {.job = job, .size = (int64_t)tc_dtype_size(tc_conv_known(job)->dtype)};
  p.near = job->wanted == TC_IMAGE ? TC_IMAGE : TC_OUTPUT;
  p.far = job->wanted == TC_IMAGE ? TC_OUTPUT : TC_IMAGE;
  if (!tc_conv_operands(c, job, true, false, p.operand)) return NULL;
  int64_t threads = tc_team_size(c->state);
  divide(&p, threads);
  threads = tc_int_min(threads, p.tasks);
  p.scratch = tc_workspace(c, TC_CPU, (size_t)(threads * (PIECE_ROWS + TILE_ROWS) * tc_cpu_kernels.strip_bytes));
  if (!p.scratch) return NULL;
  double additions = tc_conv_multiplications(&job->shape) / PER_ADDITION;
  tc_parallel(c->state, additions < 0x1p62 ? (int64_t)additions : INT64_MAX, threads, work, &p);
  return p.operand[job->wanted];
}
