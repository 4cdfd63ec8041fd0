/* Running sums and products. Lines are scanned along themselves when they are contiguous, and otherwise side by side,
   as are short ones that vectors can transpose.

   A long sum goes in pieces, each scanned from zero and added to the total of those before it. One thread takes them
   in turn; several first find each piece's total. The bits are the same either way. */
#include "backend/jobs/along_dimension.h"
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"
#include "cpu/ops/running.h"
#include "cpu/ops/tiles.h"

enum {
  PIECE = 16384,
  CACHE_LINE = 16,
  SHORTEST_TURNED = 8,
  SHORT_SLICE = 16,
  SIDE_BY_SIDE = TC_TILE / SHORT_SLICE / 2
};

typedef struct scanning {
  const tc_scan_job *job;
  const tc_scan_kernels *kernels;
  const tc_reduce_kernels *totals; /* for the dtype of totals */
  const char *in;
  int64_t size;
  int64_t width, parts; /* of the pieces of a slice, or of the blocks of columns */
  tc_element *before;   /* for each piece */
} scanning;

static void cast_input(void *context, int64_t begin, int64_t end) {
  const scanning *s = context;
  const tc_scan_job *job = s->job;
  tc_cpu_kernels.cast[job->input][job->dtype](end - begin, job->out + begin * s->size,
                                              job->in + begin * (int64_t)tc_dtype_size(job->input));
}

static void scan_columns(void *context, int64_t begin, int64_t end) {
  const scanning *s = context;
  tc_slices l = s->job->slices;
  for (int64_t i = begin; i < end; i++) {
    int64_t column = i % s->parts * s->width, row = i / s->parts * l.length + (s->job->reverse ? l.length - 1 : 0);
    int64_t at = (row * l.inner + column) * s->size;
    s->kernels->across(tc_int_min(s->width, l.inner - column), l.length, s->job->out + at, s->in + at,
                       s->job->reverse ? -l.inner : l.inner);
  }
}

static void scan_short_slices(void *context, int64_t begin, int64_t end) {
  const scanning *s = context;
  int64_t length = s->job->slices.length;
  tc_buffer buffer;
  tc_plane turned = {buffer.bytes, SIDE_BY_SIDE, 1};
  char *first = buffer.bytes + (s->job->reverse ? length - 1 : 0) * SIDE_BY_SIDE * s->size;
  for (int64_t slice = begin; slice < end; slice += SIDE_BY_SIDE) {
    int64_t slices = tc_int_min(SIDE_BY_SIDE, end - slice), at = slice * length * s->size;
    tc_cpu_kernels.move[s->size](&turned, &(tc_plane){(char *)s->in + at, 1, length}, length, slices);
    s->kernels->across(slices, length, first, first, s->job->reverse ? -SIDE_BY_SIDE : SIDE_BY_SIDE);
    tc_cpu_kernels.move[s->size](&(tc_plane){s->job->out + at, 1, length}, &turned, length, slices);
  }
}

/* Pieces are numbered in the order of the scan, slice after slice. */
static void scan_piece(const scanning *s, int64_t piece, tc_element *total, bool writes) {
  int64_t length = s->job->slices.length, first = piece % s->parts * s->width, n = tc_int_min(s->width, length - first);
  int64_t at = (piece / s->parts * length + (s->job->reverse ? length - first - n : first)) * s->size;
  s->kernels->along(n, 1, writes ? s->job->out + at : NULL, s->in + at, total, s->job->reverse);
}

static void scan_slices(void *context, int64_t begin, int64_t end) {
  const scanning *s = context;
  tc_element total = s->totals->identity;
  if (s->parts == 1) {
    int64_t length = s->job->slices.length, at = begin * length * s->size;
    s->kernels->along(length, end - begin, s->job->out + at, s->in + at, &total, s->job->reverse);
    return;
  }
  for (int64_t piece = begin * s->parts; piece < end * s->parts; piece++) {
    if (piece % s->parts == 0) total = s->totals->identity;
    scan_piece(s, piece, &total, true);
  }
}

static void total_pieces(void *context, int64_t begin, int64_t end) {
  const scanning *s = context;
  for (int64_t piece = begin; piece < end; piece++) {
    s->before[piece] = s->totals->identity;
    scan_piece(s, piece, &s->before[piece], false);
  }
}

static void finish_pieces(void *context, int64_t begin, int64_t end) {
  const scanning *s = context;
  for (int64_t piece = begin; piece < end; piece++) scan_piece(s, piece, &s->before[piece], true);
}

static bool scan_in_two_passes(tc_call *c, scanning *s, int64_t work) {
  int64_t pieces = s->job->slices.outer * s->parts;
  tc_scope scope = tc_scope_open(c);
  s->before = tc_workspace(c, TC_CPU, (size_t)pieces * sizeof(tc_element));
  if (!s->before) return false;
  tc_parallel(c->state, work, pieces, total_pieces, s);
  tc_element total;
  for (int64_t piece = 0; piece < pieces; piece++) {
    tc_element own = s->before[piece];
    if (piece % s->parts == 0) total = s->totals->identity;
    s->before[piece] = total;
    s->totals->along(1, &total, &own);
  }
  tc_parallel(c->state, work, pieces, finish_pieces, s);
  tc_scope_close(c, scope, NULL);
  return true;
}

bool tc_cpu_scan(tc_call *c, tc_device device, const tc_scan_job *job) {
  (void)device;
  if (job->reducer != TC_SUM && job->reducer != TC_PROD) {
    tc_scan_in_order(c->state, job);
    return true;
  }
  tc_slices l = job->slices;
  const tc_reduce_kernels *reducers = tc_cpu_kernels.reduce[job->reducer];
  scanning s = {.job = job,
                .kernels = &tc_cpu_kernels.scan[job->reducer][job->dtype],
                .totals = &reducers[reducers[job->dtype].wide],
                .in = job->input == job->dtype ? job->in : job->out,
                .size = (int64_t)tc_dtype_size(job->dtype)};
  int64_t count = l.outer * l.length * l.inner, work = 2 * count;
  int threads = work < TC_GRAIN ? 1 : tc_team_size(c->state);
  if (job->input != job->dtype) tc_parallel(c->state, count, count, cast_input, &s);
  if (l.inner > 1) {
    int64_t share = tc_ceil_div(l.inner, tc_ceil_div(threads, l.outer));
    s.width = tc_int_min(TC_SCAN_COLUMNS, tc_round_up(share, CACHE_LINE));
    s.parts = tc_ceil_div(l.inner, s.width);
    tc_parallel(c->state, work, l.outer * s.parts, scan_columns, &s);
    return true;
  }
  if (l.length >= SHORTEST_TURNED && l.length <= SHORT_SLICE && l.outer >= SIDE_BY_SIDE) {
    tc_parallel(c->state, work, l.outer, scan_short_slices, &s);
    return true;
  }
  /* The product of a piece could overflow where the running product does not. */
  s.width = job->reducer == TC_SUM ? PIECE : l.length;
  s.parts = tc_ceil_div(l.length, s.width);
  if (s.parts > 2 && 2 * l.outer <= threads) return scan_in_two_passes(c, &s, work);
  tc_parallel(c->state, work, l.outer, scan_slices, &s);
  return true;
}
