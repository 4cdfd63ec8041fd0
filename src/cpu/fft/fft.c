/* Fourier transforms of any length in n log n. The kernels take many short lines at once, one in each lane, if their
   length has small factors. Every other problem is brought to that form:

   - a long line, or one of a few, is a matrix whose columns and then rows are transformed (the four-step method);
   - a length with a large prime factor is a convolution with a chirp, done at a longer one (Bluestein's method);
   - a real line of an even length is a complex one of half that.

   The shape alone decides the method, so results do not depend on the number of threads. */
#include "core/tensor.h"
#include "core/threads.h"
#include "cpu/fft/kernels.h"
#include "cpu/fft/tables.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"

#include <math.h>

enum {
  SHORTEST_SPLIT = 64,      /* a shorter line gains nothing from the four steps, even alone */
  LONGEST_ROW = 1024,       /* beyond this, a group of rows leaves the cache that the four steps stay in */
  LONGEST_COLUMN = 1 << 14, /* columns have more to lose, since they would be transposed */
  CHUNK = 1 << 16,  /* rows that take several passes go through them all with about so many elements at a time */
  SEGMENT = 1 << 12 /* the elements of a row that a thread takes at a time in an elementwise pass */
};

typedef struct context {
  tc_call *c;
  tc_dtype dtype;
  int64_t size; /* of a real */
  bool inverse;
  const tc_fft_kernels *kernels;
} context;

/* Rows of one length. Pitches count reals, and `in` and `out` are apart unless it says otherwise. */
typedef struct rows {
  int64_t length, count;
  char *in, *out;
  int64_t in_pitch, out_pitch;
  double scale;
} rows;

static char *new_reals(const context *x, int64_t count) {
  return x->c->failed ? NULL : tc_workspace(x->c, TC_CPU, (size_t)(count * x->size));
}

static tc_table *take_table(const context *x, tc_table_kind kind, int64_t length, int64_t count) {
  return tc_take_table(x->c, (tc_table_key){kind, x->dtype, length, count});
}

/* False if a prime factor is too large. */
static bool find_radices(int64_t n, uint8_t radices[TC_MAX_RADICES]) {
  int twos = __builtin_ctzll((uint64_t)n);
  for (n >>= twos; twos > 0; twos -= __builtin_ctz(*radices++))
    *radices = twos == 1 ? 2 : twos == 2 || twos == 4 ? 4 : 8;
  for (uint8_t radix = 3; radix <= TC_LARGEST_RADIX && n > 1; radix += 2)
    for (; n % radix == 0; n /= radix) *radices++ = radix;
  *radices = 0;
  return n == 1;
}

static bool has_small_factors(int64_t n) { return find_radices(n, (uint8_t[TC_MAX_RADICES]){0}); }

/* The largest divisor up to the square root. */
static int64_t short_side(int64_t n) {
  int64_t side = (int64_t)sqrt((double)n);
  while (n % side) side--;
  return side;
}

/* ---- Lines in lanes ---- */

/* The groups are dealt into shares, each with a scratch buffer of its own. */
typedef struct shared_lines {
  const tc_fft_kernels *kernels;
  tc_fft_lines lines;
  int64_t groups, shares, scratch_bytes;
  char *scratch;
} shared_lines;

static void run_shares(void *data, int64_t begin, int64_t end) {
  const shared_lines *s = data;
  s->kernels->transform(&s->lines, s->groups * begin / s->shares, s->groups * end / s->shares,
                        s->scratch + begin * s->scratch_bytes);
}

static bool run_lines(const context *x, int64_t blocks, tc_fft_lines lines) {
  enum { ALIGNMENT = 64, ELEMENT_COST = 8 };
  int64_t points = tc_fft_points(lines.kind, lines.length), lanes = x->kernels->lanes;
  int64_t groups = blocks * tc_ceil_div(lines.count, lanes), work = groups * lanes * points * ELEMENT_COST;
  shared_lines s = {.kernels = x->kernels, .lines = lines, .groups = groups};
  s.shares = work < 2 * (int64_t)TC_GRAIN ? 1 : tc_int_min(groups, tc_team_size(x->c->state));
  s.scratch_bytes = 4 * (points + 1) * lanes * x->size;
  tc_scope scope = tc_scope_open(x->c);
  s.scratch = new_reals(x, (s.shares * s.scratch_bytes + ALIGNMENT) / x->size);
  tc_table *roots = take_table(x, TC_ROOTS, lines.length, lines.length);
  if (roots) {
    s.scratch += -(uintptr_t)s.scratch % ALIGNMENT;
    s.lines.roots = roots->data;
    s.lines.inverse = x->inverse;
    find_radices(points, s.lines.radices);
    tc_parallel(x->c->state, work, s.shares, run_shares, &s);
  }
  tc_keep_table(roots);
  tc_scope_close(x->c, scope, NULL);
  return !x->c->failed;
}

/* ---- Elementwise passes over rows, which may work in place ---- */

typedef struct row_pass {
  const context *x;
  rows r;
  int64_t elements;                                                                              /* of each row */
  void (*step)(const struct row_pass *p, char *out, const char *in, int64_t first, int64_t end); /* on one row */
  const char *table;
} row_pass;

static void run_segments(void *data, int64_t begin, int64_t end) {
  const row_pass *p = data;
  int64_t segments = tc_ceil_div(p->elements, SEGMENT);
  for (int64_t i = begin; i < end; i++) {
    int64_t row = i / segments * p->x->size, first = i % segments * SEGMENT;
    p->step(p, p->r.out + row * p->r.out_pitch, p->r.in + row * p->r.in_pitch, first,
            tc_int_min(first + SEGMENT, p->elements));
  }
}

static bool run_pass(row_pass p) {
  tc_parallel(p.x->c->state, 4 * p.r.count * p.elements, p.r.count * tc_ceil_div(p.elements, SEGMENT), run_segments,
              &p);
  return true;
}

/* Past the row's length, the result is padded with zeros. */
static void multiply_step(const row_pass *p, char *out, const char *in, int64_t first, int64_t end) {
  int64_t size = 2 * p->x->size, middle = tc_int_max(first, tc_int_min(end, p->r.length)), at = first * size;
  if (middle > first) p->x->kernels->multiply(middle - first, out + at, in + at, p->table + at, p->x->inverse);
  memset(out + middle * size, 0, (size_t)((end - middle) * size));
}

static void untangle_step(const row_pass *p, char *out, const char *in, int64_t first, int64_t end) {
  p->x->kernels->untangle(p->r.length, first, end, out, in, p->table, p->x->inverse);
}

static void hartley_step(const row_pass *p, char *out, const char *in, int64_t first, int64_t end) {
  p->x->kernels->hartley(p->r.length, first, end, out, in);
}

static void gather_step(const row_pass *p, char *out, const char *in, int64_t first, int64_t end) {
  int64_t height = short_side(p->r.length);
  p->x->kernels->gather_half(height, p->r.length / height, first, end, out, in);
}

/* ---- Rows ---- */

static bool transform_rows(const context *x, tc_fft_kind kind, rows r);

/* Element j1 * width + j2 gives element k1 + k2 * height. The first half leaves k1 in the columns of the result. */
static bool by_four_steps(const context *x, rows r) {
  int64_t height = short_side(r.length), width = r.length / height;
  tc_table *twiddles = take_table(x, TC_TWIDDLES, r.length, height);
  if (!twiddles) return false;
  tc_fft_array in = {r.in, 2 * width, r.in_pitch, true}, out = {r.out, 2 * height, r.out_pitch, false};
  run_lines(
      x, r.count,
      (tc_fft_lines){.length = height, .count = width, .scale = 1, .in = in, .out = out, .twiddles = twiddles->data});
  tc_keep_table(twiddles);
  out.by_columns = true;
  return run_lines(x, r.count,
                   (tc_fft_lines){.length = width, .count = height, .scale = r.scale, .in = out, .out = out});
}

/* The least length from n on that fills vectors, and has no prime factor above 5. */
static int64_t fast_length(int64_t n) {
  enum { UNIT = 64 };
  int64_t best = INT64_MAX;
  for (int64_t fives = UNIT; fives < best; fives *= 5)
    for (int64_t length = fives; length < best; length *= 3) {
      int64_t doubled = length;
      while (doubled < n) doubled *= 2;
      best = tc_int_min(best, doubled);
    }
  return best;
}

static context in_direction(const context *x, bool inverse) {
  context turned = *x;
  turned.inverse = inverse;
  return turned;
}

/* Follows the chirp with its own spectrum, once it is wrapped round both ways from element 0. That is symmetric, so
   its transform is the same in both directions, and its conjugate has the conjugate spectrum. */
static bool complete_chirp(const context *x, tc_table *chirp, char *wrapped) {
  int64_t n = chirp->key.length, padded = chirp->key.count, size = 2 * x->size;
  memset(wrapped, 0, (size_t)(padded * size));
  memcpy(wrapped, chirp->data, (size_t)(n * size));
  for (int64_t k = 1; k < n; k++) memcpy(wrapped + (padded - k) * size, chirp->data + k * size, (size_t)size);
  context forward = in_direction(x, false);
  rows one = {padded, 1, wrapped, chirp->data + n * size, 0, 0, 1 / (double)padded};
  return chirp->is_complete = transform_rows(&forward, TC_COMPLEX_FFT, one);
}

/* j k is (j^2 + k^2 - (k - j)^2) / 2. */
static bool by_bluestein(const context *x, rows r) {
  int64_t n = r.length, padded = fast_length(2 * n - 1), pitch = 2 * padded;
  char *a = new_reals(x, r.count * pitch), *b = new_reals(x, r.count * pitch);
  tc_table *chirp = take_table(x, TC_CHIRP, n, padded);
  context opposite = in_direction(x, !x->inverse);
  bool done =
      chirp && (chirp->is_complete || complete_chirp(x, chirp, a)) &&
      run_pass((row_pass){x, {n, r.count, r.in, a, r.in_pitch, pitch, 1}, padded, multiply_step, chirp->data}) &&
      transform_rows(x, TC_COMPLEX_FFT, (rows){padded, r.count, a, b, pitch, pitch, 1}) &&
      run_pass((row_pass){
          &opposite, {padded, r.count, b, b, pitch, pitch, 1}, padded, multiply_step, chirp->data + 2 * n * x->size}) &&
      transform_rows(&opposite, TC_COMPLEX_FFT, (rows){padded, r.count, b, a, pitch, pitch, r.scale}) &&
      run_pass((row_pass){x, {n, r.count, a, r.out, pitch, r.out_pitch, 1}, n, multiply_step, chirp->data});
  tc_keep_table(chirp);
  return done;
}

static bool by_pairs(const context *x, rows r) {
  int64_t n = r.length, points = r.length = n / 2;
  rows spectra = {points, r.count, r.out, r.out, r.out_pitch, r.out_pitch, 1};
  if (x->inverse) {
    spectra = (rows){points, r.count, r.in, new_reals(x, r.count * n), r.in_pitch, n, 1};
    r.in = spectra.out;
    r.in_pitch = n;
  }
  tc_table *roots = take_table(x, TC_ROOTS, n, points / 2 + 1);
  if (!roots) return false;
  row_pass untangling = {x, spectra, points / 2 + 1, untangle_step, roots->data};
  bool done = x->inverse ? run_pass(untangling) && transform_rows(x, TC_COMPLEX_FFT, r)
                         : transform_rows(x, TC_COMPLEX_FFT, r) && run_pass(untangling);
  tc_keep_table(roots);
  return done;
}

/* The four steps for real rows of an odd length, where the first gives only half of each spectrum to the second. */
static bool by_half_steps(const context *x, rows r) {
  int64_t height = short_side(r.length), width = r.length / height, kept = height / 2 + 1, area = 2 * kept * width;
  char *matrices = new_reals(x, r.count * area);
  tc_table *twiddles = take_table(x, TC_TWIDDLES, r.length, height);
  if (!twiddles) return false;
  tc_fft_array in = {r.in, width, r.in_pitch, true}, out = {matrices, 2 * kept, area, false};
  run_lines(x, r.count,
            (tc_fft_lines){.kind = TC_FFT_OF_REAL,
                           .length = height,
                           .count = width,
                           .scale = 1,
                           .in = in,
                           .out = out,
                           .twiddles = twiddles->data});
  tc_keep_table(twiddles);
  out.by_columns = true;
  return run_lines(x, r.count,
                   (tc_fft_lines){.length = width, .count = kept, .scale = r.scale, .in = out, .out = out}) &&
         run_pass((row_pass){
             x, {r.length, r.count, matrices, r.out, area, r.out_pitch, 1}, r.length / 2 + 1, gather_step, NULL});
}

static bool by_complex_rows(const context *x, rows r) {
  int64_t n = r.length, pitch = 2 * n;
  char *a = new_reals(x, r.count * pitch), *b = new_reals(x, r.count * pitch);
  if (!b) return false;
  memset(a, 0, (size_t)(r.count * pitch * x->size));
  tc_move(x->size, (tc_plane){a, 2, pitch}, (tc_plane){r.in, 1, r.in_pitch}, n, r.count);
  if (!transform_rows(x, TC_COMPLEX_FFT, (rows){n, r.count, a, b, pitch, pitch, r.scale})) return false;
  for (int64_t row = 0; row < r.count; row++) memset(b + (row * pitch + 1) * x->size, 0, (size_t)x->size);
  tc_move(x->size, (tc_plane){r.out, 1, r.out_pitch}, (tc_plane){b, 1, pitch}, n + 1, r.count);
  return true;
}

/* Hartley's transform is its own inverse, so a forward transform leads back to a real signal. */
static bool by_hartley(const context *x, rows r) {
  int64_t n = r.length;
  char *spectra = new_reals(x, r.count * (n + 1));
  context forward = in_direction(x, false);
  return spectra && run_pass((row_pass){x, r, n / 2 + 1, hartley_step, NULL}) &&
         transform_rows(&forward, TC_FFT_OF_REAL, (rows){n, r.count, r.out, spectra, r.out_pitch, n + 1, r.scale}) &&
         run_pass((row_pass){x, {n, r.count, spectra, r.out, n + 1, r.out_pitch, 1}, n / 2 + 1, hartley_step, NULL});
}

static bool transform_rows(const context *x, tc_fft_kind kind, rows r) {
  enum { SHORTEST_SIDE = 4 };
  int64_t points = tc_fft_points(kind, r.length), lanes = x->kernels->lanes;
  bool is_smooth = has_small_factors(points), fills_lanes = points <= LONGEST_ROW && 4 * r.count >= 3 * lanes;
  if (is_smooth && (fills_lanes || points < SHORTEST_SPLIT || short_side(points) < SHORTEST_SIDE)) {
    tc_fft_array in = {.data = r.in, .pitch = r.in_pitch}, out = {.data = r.out, .pitch = r.out_pitch};
    return run_lines(
        x, 1,
        (tc_fft_lines){.kind = kind, .length = r.length, .count = r.count, .scale = r.scale, .in = in, .out = out});
  }
  bool (*method)(const context *, rows) = is_smooth ? by_four_steps : by_bluestein;
  if (kind == TC_FFT_OF_REAL) method = is_smooth ? by_half_steps : by_complex_rows;
  if (kind == TC_FFT_TO_REAL) method = by_hartley;
  if (points < r.length) method = by_pairs;
  int64_t step = tc_int_max(1, CHUNK / r.length);
  if (step > lanes) step -= step % lanes;
  for (int64_t first = 0; first < r.count && !x->c->failed; first += step) {
    tc_scope scope = tc_scope_open(x->c);
    rows chunk = r;
    chunk.count = tc_int_min(step, r.count - first);
    chunk.in += first * r.in_pitch * x->size;
    chunk.out += first * r.out_pitch * x->size;
    method(x, chunk);
    tc_scope_close(x->c, scope, NULL);
  }
  return !x->c->failed;
}

/* ---- Columns ---- */

/* `from` is `height` by `width` complex elements. */
static void transpose(const context *x, char *to, char *from, int64_t height, int64_t width) {
  int64_t size = sizeof(double), parts = 2 * x->size / size;
  for (int64_t part = 0; part < parts; part++)
    tc_move(size, (tc_plane){to + part * size, parts, height * parts},
            (tc_plane){from + part * size, width * parts, parts}, height, width);
}

/* Of contiguous matrices. `in` may be `out`. */
static bool transform_columns(const context *x, int64_t blocks, int64_t height, int64_t width, char *in, char *out) {
  int64_t area = 2 * height * width;
  if (height <= LONGEST_COLUMN && has_small_factors(height)) {
    tc_fft_array from = {in, 2 * width, area, true}, to = {out, 2 * width, area, true};
    return run_lines(x, blocks, (tc_fft_lines){.length = height, .count = width, .scale = 1, .in = from, .out = to});
  }
  char *a = new_reals(x, area), *b = new_reals(x, area);
  for (int64_t at = 0; at < blocks * area * x->size && !x->c->failed; at += area * x->size) {
    transpose(x, a, in + at, height, width);
    if (transform_rows(x, TC_COMPLEX_FFT, (rows){height, width, a, b, 2 * height, 2 * height, 1}))
      transpose(x, out + at, b, width, height);
  }
  return !x->c->failed;
}

/* Every dimension but the last, which has `width` elements. */
static bool transform_leading(const context *x, const tc_fft_job *job, int64_t lines, int64_t width, char *in,
                              char *out) {
  for (int d = job->rank - 2; d >= 0; width *= job->shape[d--], in = out) {
    lines /= job->shape[d];
    if (!transform_columns(x, lines, job->shape[d], width, in, out)) return false;
  }
  return true;
}

bool tc_cpu_fft(tc_call *c, tc_device device, const tc_fft_job *job) {
  (void)device;
  context x = {c, job->dtype, (int64_t)tc_dtype_size(job->dtype), job->inverse,
               tc_cpu_kernels.fft[job->dtype == TC_FLOAT64]};
  int64_t n = job->shape[job->rank - 1], width = job->kind == TC_COMPLEX_FFT ? n : n / 2 + 1;
  rows r = {n, job->batch, job->in, job->out, 2 * width, 2 * width, job->scale};
  for (int d = 0; d < job->rank - 1; d++) r.count *= job->shape[d];
  if (job->kind == TC_FFT_OF_REAL) r.in_pitch = n;
  if (job->kind != TC_FFT_TO_REAL)
    return transform_rows(&x, job->kind, r) && transform_leading(&x, job, r.count, width, r.out, r.out);
  r.out_pitch = n;
  if (job->rank > 1) r.in = new_reals(&x, r.count * r.in_pitch);
  return r.in && transform_leading(&x, job, r.count, width, job->in, r.in) && transform_rows(&x, job->kind, r);
}
