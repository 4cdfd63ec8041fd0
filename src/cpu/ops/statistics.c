/* Softmax, variance and their kin along a dimension. A slice is the elements along it at one position of the others.
   A task takes a bundle: one slice, or several side by side, one in each lane of a vector. It reads them in blocks
   that stay in the L1 cache, once for their statistics and once more to write. Bundles too few to share are cut into
   pieces, by shape alone. */
#include "backend/jobs/along_dimension.h"
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/ops/tiles.h"

enum {
  WIDEST = 256,         /* slices in a bundle */
  FEW = 16,             /* fewer neighbouring slices than this do not fill a vector */
  SHORT_SLICE = 64,     /* a shorter slice does not repay the calls of its kernels */
  DEPTH = 128,          /* rows that are added in the compute type before they join the totals */
  PIECE = 16384,        /* elements, at least */
  LONGEST_FUSED = 4096, /* beyond it, one sum in the compute type would lose digits */
  ENOUGH_TASKS = 64
};

typedef struct plan {
  const tc_statistic_job *job;
  const tc_block_kernels *kernels;
  tc_dtype compute;
  bool across_outer; /* a bundle's slices differ in their outer position, not their inner one */
  int64_t width, per_group, bundles, block_rows, pieces;
  tc_partial_sums *partials; /* for each bundle and piece, a row of `width` */
  tc_partial_sums *wholes;   /* for each bundle, the same */
} plan;

typedef struct bundle {
  const plan *p;
  int64_t columns;
  int64_t offset, column_stride; /* among the elements */
  int64_t slice, slice_stride;   /* among the slices */
  bool has_exponentials;         /* the exponentials are still where `take_sums` put them */
  _Alignas(64) double first[WIDEST], sum[WIDEST];
  _Alignas(64) tc_element operand[2][WIDEST]; /* of the compute type */
  tc_buffer input, gradient, work;
} bundle;

static void find_bundle(const plan *p, bundle *b, int64_t index) {
  tc_slices l = p->job->slices;
  int64_t group = p->per_group == 1 ? index : index / p->per_group, start = (index - group * p->per_group) * p->width;
  int64_t outer = p->across_outer ? start : group, inner = p->across_outer ? group : start;
  b->p = p;
  b->columns = tc_int_min(p->width, (p->across_outer ? l.outer : l.inner) - start);
  b->offset = outer * l.length * l.inner + inner;
  b->column_stride = p->across_outer ? l.length * l.inner : 1;
  b->slice = outer * l.inner + inner;
  b->slice_stride = p->across_outer ? l.inner : 1;
  b->has_exponentials = false;
}

static tc_plane plane_of(const bundle *b, const char *data, int64_t row) {
  int64_t stride = b->p->job->slices.inner, size = (int64_t)tc_dtype_size(b->p->job->dtype);
  char *start = (char *)data + (b->offset + row * stride) * size;
  return (tc_plane){start, b->column_stride, stride};
}

/* A plane of one column is copied as one row, which is what the kernels that move elements do well. */
static const void *read_block(const bundle *b, tc_buffer *buffer, const char *data, int64_t row, int64_t rows) {
  tc_plane from = plane_of(b, data, row);
  if (b->columns > 1) return tc_read(buffer->bytes, b->p->compute, &from, b->p->job->dtype, b->columns, rows);
  return tc_read(buffer->bytes, b->p->compute, &(tc_plane){from.data, from.row_stride, 0}, b->p->job->dtype, rows, 1);
}

static void write_block(const bundle *b, const void *block, int64_t row, int64_t rows) {
  tc_plane to = plane_of(b, b->p->job->out, row);
  if (b->columns > 1)
    tc_unpack(&to, b->p->job->dtype, block, b->p->compute, b->columns, rows);
  else
    tc_unpack(&(tc_plane){to.data, to.row_stride, 0}, b->p->job->dtype, block, b->p->compute, rows, 1);
}

static bool works_in_result(const bundle *b) {
  const tc_statistic_job *job = b->p->job;
  return TC_IS_ELEMENTWISE(job->statistic) && job->dtype == b->p->compute && job->slices.inner == b->columns &&
         b->column_stride == 1;
}

static void *workspace(bundle *b, int64_t row) {
  return works_in_result(b) ? plane_of(b, b->p->job->out, row).data : b->work.bytes;
}

/* A softmax keeps its exponentials for its last pass: in the workspace if that holds them all, else in the result. */
static bool keeps_exponentials(const plan *p) {
  return p->job->statistic == TC_SOFTMAX && (p->job->dtype == p->compute || p->job->slices.length <= p->block_rows);
}

static bool waits_in_workspace(const bundle *b) {
  return works_in_result(b) || b->p->job->slices.length <= b->p->block_rows;
}

static void set_operand(bundle *b, int which, const double *values) {
  tc_cpu_kernels.cast[TC_FLOAT64][b->p->compute](b->columns, b->operand[which], values);
}

static void exponentiate(const bundle *b, int64_t rows, void *out, const void *in) {
  tc_cpu_kernels.op[TC_OP_exp][b->p->compute](b->columns * rows, out, in, NULL, NULL);
}

/* Reduces a block into one float64 for each slice. */
static void reduce_block(const bundle *b, tc_reducer reducer, double *totals, const void *block, int64_t rows) {
  const tc_reduce_kernels *own = &tc_cpu_kernels.reduce[reducer][b->p->compute],
                          *wide = &tc_cpu_kernels.reduce[reducer][TC_FLOAT64];
  if (b->columns == 1 && own->wide == TC_FLOAT64) {
    own->along(rows, totals, block);
    return;
  }
  _Alignas(64) double part[WIDEST], widened[WIDEST];
  tc_fill(part, b->p->compute, b->columns, &own->identity);
  if (b->columns == 1)
    own->along(rows, part, block);
  else
    own->across(b->columns, part, block, rows, b->columns);
  tc_cpu_kernels.cast[b->p->compute][TC_FLOAT64](b->columns, widened, part);
  wide->across(b->columns, totals, widened, 1, 0);
}

#define FOR_BLOCKS(b, row, rows, begin, end)                                                                           \
  for (int64_t row = (begin), rows; (rows = tc_int_min((b)->p->block_rows, (end)-row)) > 0; row += rows)

static void sum_exponentials(bundle *b, int64_t begin, int64_t end) {
  const plan *p = b->p;
  bool one_block = end - begin <= p->block_rows;
  const void *x = NULL;
  double shift[WIDEST];
  for (int64_t j = 0; j < b->columns; j++) b->first[j] = -INFINITY;
  FOR_BLOCKS(b, row, rows, begin, end) {
    x = read_block(b, &b->input, p->job->in, row, rows);
    reduce_block(b, TC_MAX, b->first, x, rows);
  }
  for (int64_t j = 0; j < b->columns; j++) shift[j] = TC_SHIFT(b->first[j]);
  set_operand(b, 0, shift);
  b->has_exponentials = keeps_exponentials(p);
  FOR_BLOCKS(b, row, rows, begin, end) {
    void *e = b->has_exponentials ? workspace(b, row) : b->work.bytes;
    if (!one_block) x = read_block(b, &b->input, p->job->in, row, rows);
    p->kernels->subtract(b->columns, rows, e, x, NULL, b->operand[0]);
    exponentiate(b, rows, e, e);
    reduce_block(b, TC_SUM, b->sum, e, rows);
    if (b->has_exponentials && !waits_in_workspace(b)) write_block(b, e, row, rows);
  }
}

static void sum_gradient(bundle *b, int64_t begin, int64_t end) {
  const tc_statistic_job *job = b->p->job;
  FOR_BLOCKS(b, row, rows, begin, end) {
    const void *g = read_block(b, &b->gradient, job->other, row, rows);
    if (job->statistic == TC_SOFTMAX_GRADIENT) {
      const void *y = read_block(b, &b->input, job->in, row, rows);
      tc_cpu_kernels.op[TC_OP_strong_mul][b->p->compute](b->columns * rows, b->work.bytes, g, y, NULL);
      g = b->work.bytes;
    }
    reduce_block(b, TC_SUM, b->sum, g, rows);
  }
}

static tc_plane plane_of_slices(const bundle *b, const char *data, tc_dtype dtype) {
  return (tc_plane){(char *)data + b->slice * (int64_t)tc_dtype_size(dtype), b->slice_stride, 0};
}

static void sum_moments(bundle *b, int64_t begin, int64_t end) {
  const tc_statistic_job *job = b->p->job;
  _Alignas(64) double centre[WIDEST];
  tc_plane centres = job->other ? plane_of_slices(b, job->other, job->dtype) : plane_of(b, job->in, 0);
  if (job->statistic == TC_LENGTH)
    memset(centre, 0, (size_t)b->columns * sizeof *centre);
  else
    tc_pack(centre, TC_FLOAT64, &centres, job->dtype, b->columns, 1);
  bool direct = job->dtype == b->p->compute && b->columns > 1 && b->column_stride == 1;
  FOR_BLOCKS(b, row, rows, begin, end) {
    const void *x = direct ? plane_of(b, job->in, row).data : read_block(b, &b->input, job->in, row, rows);
    b->p->kernels->moments(b->columns, rows, x, direct ? job->slices.inner : b->columns,
                           job->statistic == TC_LENGTH && b->columns == 1 ? NULL : centre, b->first, b->sum);
  }
}

static void take_sums(bundle *b, int64_t begin, int64_t end) {
  tc_statistic s = b->p->job->statistic;
  for (int64_t j = 0; j < b->columns; j++) b->first[j] = b->sum[j] = 0;
  (TC_IS_MOMENT(s) ? sum_moments : TC_IS_GRADIENT(s) ? sum_gradient : sum_exponentials)(b, begin, end);
}

static void prepare_operands(bundle *b) {
  tc_statistic s = b->p->job->statistic;
  if (TC_IS_EXPONENTIAL(s))
    for (int64_t j = 0; j < b->columns; j++) b->sum[j] = TC_PARTITION(((tc_partial_sums){b->first[j], b->sum[j]}));
  if (s == TC_SOFTMAX)
    for (int64_t j = 0; j < b->columns; j++) b->sum[j] = 1 / b->sum[j];
  set_operand(b, 0, b->first);
  set_operand(b, 1, b->sum);
  if (s == TC_LOG_SOFTMAX)
    tc_cpu_kernels.op[TC_OP_log][b->p->compute](b->columns, b->operand[1], b->operand[1], NULL, NULL);
}

static void compute_block(bundle *b, void *out, int64_t row, int64_t rows) {
  const tc_statistic_job *job = b->p->job;
  const tc_block_kernels *k = b->p->kernels;
  const void *x = b->has_exponentials ? NULL : read_block(b, &b->input, job->in, row, rows);
  const void *g = TC_IS_GRADIENT(job->statistic) ? read_block(b, &b->gradient, job->other, row, rows) : NULL;
  if (!g && !b->has_exponentials) k->subtract(b->columns, rows, out, x, NULL, b->operand[0]);
  switch (job->statistic) {
  case TC_SOFTMAX:
    if (!b->has_exponentials) exponentiate(b, rows, out, out);
    x = b->has_exponentials && !waits_in_workspace(b) ? read_block(b, &b->input, job->out, row, rows) : out;
    k->multiply(b->columns, rows, out, x, NULL, b->operand[1]);
    break;
  case TC_LOG_SOFTMAX: k->subtract(b->columns, rows, out, out, NULL, b->operand[1]); break;
  case TC_SOFTMAX_GRADIENT: k->weigh_difference(b->columns, rows, out, x, g, b->operand[1]); break;
  default: exponentiate(b, rows, out, x); k->subtract_weighed(b->columns, rows, out, out, g, b->operand[1]);
  }
}

static void write_elements(bundle *b, int64_t begin, int64_t end) {
  prepare_operands(b);
  FOR_BLOCKS(b, row, rows, begin, end) {
    void *out = workspace(b, row);
    compute_block(b, out, row, rows);
    if (out == b->work.bytes) write_block(b, out, row, rows);
  }
}

static void write_slices(bundle *b) {
  const tc_statistic_job *job = b->p->job;
  for (int64_t j = 0; j < b->columns; j++)
    b->sum[j] = tc_slice_statistic(job->statistic, (tc_partial_sums){b->first[j], b->sum[j]},
                                   (double)job->slices.length, job->divisor);
  tc_dtype dtype = job->gives_float64 ? TC_FLOAT64 : job->dtype;
  tc_plane to = plane_of_slices(b, job->out, dtype);
  tc_unpack(&to, dtype, b->sum, TC_FLOAT64, b->columns, 1);
}

static void finish(bundle *b, int64_t begin, int64_t end) {
  if (TC_IS_ELEMENTWISE(b->p->job->statistic))
    write_elements(b, begin, end);
  else
    write_slices(b);
}

static void do_bundles(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  bundle b;
  for (int64_t i = begin; i < end; i++) {
    find_bundle(p, &b, i);
    take_sums(&b, 0, p->job->slices.length);
    finish(&b, 0, p->job->slices.length);
  }
}

static int64_t piece_start(const plan *p, int64_t piece) {
  int64_t length = p->job->slices.length;
  return piece == p->pieces ? length : piece * (length / p->pieces / FEW * FEW);
}

static void take_sums_pieces(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  bundle b;
  for (int64_t i = begin; i < end; i++) {
    find_bundle(p, &b, i / p->pieces);
    take_sums(&b, piece_start(p, i % p->pieces), piece_start(p, i % p->pieces + 1));
    for (int64_t j = 0; j < b.columns; j++) p->partials[i * p->width + j] = (tc_partial_sums){b.first[j], b.sum[j]};
  }
}

static tc_partial_sums join(tc_statistic statistic, tc_partial_sums a, tc_partial_sums b) {
  if (!TC_IS_EXPONENTIAL(statistic)) return (tc_partial_sums){a.first + b.first, a.sum + b.sum};
  double largest = a.first > b.first ? a.first : b.first;
  return (tc_partial_sums){largest, a.sum * TC_RESCALE(a.first, largest) + b.sum * TC_RESCALE(b.first, largest)};
}

static void join_pieces(const plan *p, int64_t index) {
  bundle b;
  find_bundle(p, &b, index);
  const tc_partial_sums *parts = p->partials + index * p->pieces * p->width;
  for (int64_t j = 0; j < b.columns; j++) {
    tc_partial_sums whole = parts[j];
    for (int64_t piece = 1; piece < p->pieces; piece++)
      whole = join(p->job->statistic, whole, parts[piece * p->width + j]);
    p->wholes[index * p->width + j] = whole;
  }
}

static void finish_pieces(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  bundle b;
  for (int64_t i = begin; i < end; i++) {
    int64_t piece = i % p->pieces;
    if (piece > 0 && !TC_IS_ELEMENTWISE(p->job->statistic)) continue;
    find_bundle(p, &b, i / p->pieces);
    const tc_partial_sums *whole = p->wholes + i / p->pieces * p->width, *part = p->partials + i * p->width;
    /* A piece's stored exponentials were shifted by its own largest element. */
    b.has_exponentials = keeps_exponentials(p);
    for (int64_t j = 0; j < b.columns; j++) {
      b.first[j] = whole[j].first;
      b.sum[j] = whole[j].sum / (b.has_exponentials ? TC_RESCALE(part[j].first, whole[j].first) : 1);
    }
    finish(&b, piece_start(p, piece), piece_start(p, piece + 1));
  }
}

static bool do_in_pieces(tc_call *c, plan *p, int64_t work) {
  int64_t tasks = p->bundles * p->pieces;
  tc_scope scope = tc_scope_open(c);
  p->partials = tc_workspace(c, TC_CPU, (size_t)((tasks + p->bundles) * p->width) * sizeof(tc_partial_sums));
  if (!p->partials) return false;
  p->wholes = p->partials + tasks * p->width;
  tc_parallel(c->state, work, tasks, take_sums_pieces, p);
  for (int64_t i = 0; i < p->bundles; i++) join_pieces(p, i);
  tc_parallel(c->state, TC_IS_ELEMENTWISE(p->job->statistic) ? work : 0, tasks, finish_pieces, p);
  tc_scope_close(c, scope, NULL);
  return true;
}

static plan make_plan(const tc_statistic_job *job) {
  tc_slices l = job->slices;
  plan p = {.job = job, .compute = tc_compute_dtype(job->dtype), .width = 1, .pieces = 1};
  p.kernels = &tc_cpu_kernels.block[p.compute];
  p.across_outer = l.inner < FEW && l.length < SHORT_SLICE && l.outer > l.inner;
  if (p.across_outer)
    p.width = tc_int_min(tc_int_min(WIDEST, TC_TILE / l.length / FEW * FEW), l.outer);
  else if (l.inner >= FEW || l.length < SHORT_SLICE)
    p.width = tc_int_min(WIDEST, l.inner);
  /* Short slices that fit one block are read once, not for each pass. */
  if (!TC_IS_MOMENT(job->statistic) && l.length <= SHORT_SLICE)
    p.width = tc_int_min(p.width, TC_TILE / l.length / FEW * FEW);
  p.per_group = tc_ceil_div(p.across_outer ? l.outer : l.inner, p.width);
  p.bundles = p.per_group * (p.across_outer ? l.inner : l.outer);
  p.block_rows = p.width == 1 ? TC_TILE : tc_int_min(DEPTH, TC_TILE / p.width);
  if (p.bundles < ENOUGH_TASKS / 4) p.pieces = tc_int_min(ENOUGH_TASKS / p.bundles, l.length * p.width / PIECE);
  return p;
}

/* The common softmax, along contiguous slices of a moderate length, has kernels that do all of it. */
static bool is_fused(const plan *p) {
  const tc_statistic_job *job = p->job;
  return TC_IS_ELEMENTWISE(job->statistic) && (job->dtype == p->compute || !TC_IS_GRADIENT(job->statistic)) &&
         p->kernels->softmax && job->slices.inner == 1 && job->slices.length >= TC_SHORTEST_SOFTMAX &&
         job->slices.length <= LONGEST_FUSED;
}

static void do_fused(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  const tc_statistic_job *job = p->job;
  int64_t at = begin * job->slices.length * (int64_t)tc_dtype_size(job->dtype);
  if (TC_IS_GRADIENT(job->statistic))
    p->kernels->softmax_gradient(job->slices.length, end - begin, job->out + at, job->in + at, job->other + at,
                                 job->statistic == TC_LOG_SOFTMAX_GRADIENT);
  else
    p->kernels->softmax(job->slices.length, end - begin, job->out + at, job->in + at, job->statistic == TC_LOG_SOFTMAX);
}

/* Halves pass through buffers, as many slices at a time as fit. */
static void do_fused_halves(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  const tc_statistic_job *job = p->job;
  _Alignas(64) float in[LONGEST_FUSED], out[LONGEST_FUSED];
  int64_t n = job->slices.length, at_once = tc_ceil_div(LONGEST_FUSED / 4, n);
  for (int64_t rows; (rows = tc_int_min(at_once, end - begin)) > 0; begin += rows) {
    int64_t at = begin * n * (int64_t)tc_dtype_size(job->dtype);
    tc_cpu_kernels.cast[job->dtype][TC_FLOAT32](rows * n, in, job->in + at);
    p->kernels->softmax(n, rows, out, in, job->statistic == TC_LOG_SOFTMAX);
    tc_cpu_kernels.cast[TC_FLOAT32][job->dtype](rows * n, job->out + at, out);
  }
}

/* The moments of contiguous slices need no bundles, and their results are stored many at a time. */
static void do_row_moments(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  const tc_statistic_job *job = p->job;
  int64_t n = job->slices.length, size = (int64_t)tc_dtype_size(job->dtype);
  tc_dtype dtype = job->gives_float64 ? TC_FLOAT64 : job->dtype;
  _Alignas(64) double results[WIDEST];
  tc_buffer buffer;
  for (int64_t rows; (rows = tc_int_min(WIDEST, end - begin)) > 0; begin += rows) {
    for (int64_t i = begin; i < begin + rows; i++) {
      tc_partial_sums sums = {0, 0};
      double centre = 0;
      for (int64_t at = 0; at < n; at += TC_TILE) {
        int64_t count = tc_int_min(TC_TILE, n - at);
        tc_plane run = {(char *)job->in + (i * n + at) * size, 1, 0};
        const void *x = tc_read(buffer.bytes, p->compute, &run, job->dtype, count, 1);
        if (at == 0) centre = job->other ? tc_float_at(job->dtype, job->other, i) : tc_float_at(p->compute, x, 0);
        p->kernels->moments(1, count, x, 1, job->statistic == TC_LENGTH ? NULL : &centre, &sums.first, &sums.sum);
      }
      results[i - begin] = tc_slice_statistic(job->statistic, sums, (double)n, job->divisor);
    }
    tc_cpu_kernels.cast[TC_FLOAT64][dtype](rows, job->out + begin * (int64_t)tc_dtype_size(dtype), results);
  }
}

bool tc_cpu_statistic(tc_call *c, tc_device device, const tc_statistic_job *job) {
  (void)device;
  plan p = make_plan(job);
  int64_t count = job->slices.outer * job->slices.length * job->slices.inner;
  int64_t work = count * (TC_IS_MOMENT(job->statistic) ? 1 : 6);
  if (p.pieces > 1) return do_in_pieces(c, &p, work);
  if (is_fused(&p))
    tc_parallel(c->state, work, job->slices.outer, job->dtype == p.compute ? do_fused : do_fused_halves, &p);
  else if (TC_IS_MOMENT(job->statistic) && job->slices.inner == 1 && p.width == 1)
    tc_parallel(c->state, work, job->slices.outer, do_row_moments, &p);
  else
    tc_parallel(c->state, work, p.bundles, do_bundles, &p);
  return true;
}
