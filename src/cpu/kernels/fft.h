/* The kernels of the Fourier transform, for reals of FFT_BITS bits. Each lane of a vector has a line of its own, so a
   butterfly needs no shuffle: a group of lines is transposed into a buffer, where element k is a vector of real parts
   and one of imaginary parts, goes through Stockham's passes between that buffer and a second, and is transposed back.
   The radices are 8, 4, 2 and odd primes. An inverse transform is a forward one with the two parts exchanged. */
#pragma once

#include "cpu/fft/kernels.h"
#include "cpu/kernels/isa.h"

#if FFT_BITS == 64
#define LANES LANES64
typedef double real;
typedef int64_t indices __attribute__((vector_size(VECTOR_BYTES)));
#else
#define LANES LANES32
typedef float real;
typedef int32_t indices __attribute__((vector_size(VECTOR_BYTES)));
#endif

typedef real vector __attribute__((vector_size(VECTOR_BYTES)));
typedef real unaligned VECTOR(VECTOR_BYTES);

#define EACH(i, n) UNROLLED for (int i = 0; i < (n); i++)

/* PICK(a, b, F) has lane F(j) of a and then b in its lane j. */
#define LIST_2(F, j) F(j), F((j) + 1)
#define LIST_4(F, j) LIST_2(F, j), LIST_2(F, (j) + 2)
#define LIST_8(F, j) LIST_4(F, j), LIST_4(F, (j) + 4)
#define LIST_16(F, j) LIST_8(F, j), LIST_8(F, (j) + 8)
#define LIST_OF(lanes, F) LIST_##lanes(F, 0)
#define LIST(lanes, F) LIST_OF(lanes, F)
#define PICK(a, b, F) SHUFFLE(indices, a, b, LIST(LANES, F))
#define EVEN(j) (2 * (j))
#define ODD(j) (2 * (j) + 1)
#define LOW_PAIRS(j) ((j) / 2 + (j) % 2 * LANES)
#define HIGH_PAIRS(j) (LOW_PAIRS(j) + LANES / 2)
#define REVERSED(j) (LANES - 1 - (j))

/* A complex number in each lane. */
typedef struct complexes {
  vector re, im;
} complexes;

TC_INLINE complexes plus(complexes a, complexes b) { return (complexes){a.re + b.re, a.im + b.im}; }
TC_INLINE complexes minus(complexes a, complexes b) { return (complexes){a.re - b.re, a.im - b.im}; }
TC_INLINE complexes scaled(complexes a, real s) { return (complexes){a.re * s, a.im * s}; }
TC_INLINE complexes conjugate(complexes a) { return (complexes){a.re, -a.im}; }
TC_INLINE complexes times_minus_i(complexes a) { return (complexes){a.im, -a.re}; }
TC_INLINE complexes reversed(complexes a) {
  return (complexes){PICK(a.re, a.re, REVERSED), PICK(a.im, a.im, REVERSED)};
}
TC_INLINE complexes times(complexes a, complexes b) {
  return (complexes){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* Element k of an array of pairs, in every lane; then a lane's worth from k on. */
TC_INLINE complexes broadcast(const real *pairs, int64_t k) {
  return (complexes){pairs[2 * k] - (vector){0}, pairs[2 * k + 1] - (vector){0}};
}
TC_INLINE complexes load(const real *pairs, int64_t k) {
  vector low = *(const unaligned *)(pairs + 2 * k), high = *(const unaligned *)(pairs + 2 * k + LANES);
  return (complexes){PICK(low, high, EVEN), PICK(low, high, ODD)};
}
TC_INLINE void store(real *pairs, int64_t k, complexes a) {
  *(unaligned *)(pairs + 2 * k) = PICK(a.re, a.im, LOW_PAIRS);
  *(unaligned *)(pairs + 2 * k + LANES) = PICK(a.re, a.im, HIGH_PAIRS);
}
TC_INLINE void store_first(real *pairs, int64_t k, complexes a) {
  pairs[2 * k] = a.re[0];
  pairs[2 * k + 1] = a.im[0];
}

/* ---- Butterflies: transforms of a few elements, in place ---- */

TC_INLINE void butterfly_2(complexes *a, complexes *b) {
  complexes sum = plus(*a, *b);
  *b = minus(*a, *b);
  *a = sum;
}

TC_INLINE void butterfly_4(complexes *x) {
  butterfly_2(x, x + 2);
  butterfly_2(x + 1, x + 3);
  complexes even = x[2], odd = times_minus_i(x[3]);
  x[2] = minus(x[0], x[1]);
  x[0] = plus(x[0], x[1]);
  x[1] = plus(even, odd);
  x[3] = minus(even, odd);
}

TC_INLINE void butterfly_8(complexes *x) {
  const real root_of_half = (real)0.70710678118654752440;
  complexes even[] = {x[0], x[2], x[4], x[6]}, odd[] = {x[1], x[3], x[5], x[7]};
  butterfly_4(even);
  butterfly_4(odd);
  odd[1] = scaled(plus(times_minus_i(odd[1]), odd[1]), root_of_half);
  odd[2] = times_minus_i(odd[2]);
  odd[3] = scaled(minus(times_minus_i(odd[3]), odd[3]), root_of_half);
  EACH(k, 4) x[k] = plus(even[k], odd[k]), x[k + 4] = minus(even[k], odd[k]);
}

/* Elements j and n - j meet the same cosines and opposite sines. `roots` has the n-th roots of 1, `step` apart. */
TC_INLINE void odd_butterfly(complexes *x, int n, complexes *pairs, const real *roots, int64_t step) {
  complexes first = x[0];
  _Pragma("GCC unroll 6") for (int j = 1; j <= n / 2; j++) {
    pairs[j] = plus(x[j], x[n - j]);
    pairs[n - j] = times_minus_i(minus(x[n - j], x[j]));
    x[0] = plus(x[0], pairs[j]);
  }
  _Pragma("GCC unroll 6") for (int k = 1; k <= n / 2; k++) {
    complexes cosines = plus(first, scaled(pairs[1], roots[2 * step * k]));
    complexes sines = scaled(pairs[n - 1], roots[2 * step * k + 1]);
    int turn = k;
    _Pragma("GCC unroll 5") for (int j = 2; j <= n / 2; j++) {
      turn += turn + k < n ? k : k - n;
      cosines = plus(cosines, scaled(pairs[j], roots[2 * step * turn]));
      sines = plus(sines, scaled(pairs[n - j], roots[2 * step * turn + 1]));
    }
    x[k] = plus(cosines, sines);
    x[n - k] = minus(cosines, sines);
  }
}

/* ---- Stockham's passes ---- */

/* An element of a buffer, as the forward transform sees it: the address of its real parts. The imaginary ones are `gap`
   bytes on, which for an inverse transform is backwards. */
TC_INLINE char *first_element(complexes *buffer, bool inverse) { return (char *)(inverse ? &buffer->im : &buffer->re); }
TC_INLINE int64_t gap_of(bool inverse) { return inverse ? -VECTOR_BYTES : VECTOR_BYTES; }
TC_INLINE complexes get(const char *at, int64_t gap) {
  return (complexes){*(const vector *)at, *(const vector *)(at + gap)};
}
TC_INLINE void put(char *at, int64_t gap, complexes a) { *(vector *)at = a.re, *(vector *)(at + gap) = a.im; }

/* Interleaved transforms of `radix` * `rest` elements, each `stride` bytes apart, become `radix` times as many of
 * `rest`. */
typedef struct pass {
  char *from, *to;
  int64_t gap, stride, rest;
  const real *roots;
  int64_t root_step; /* from one root of a transform's length to the next */
} pass;

/* Addresses are walked, since a compiler would work out one for each element before the loop, which may be short. */
TC_INLINE void butterflies(pass p, int radix, int64_t j, bool twiddles, complexes *x, complexes *spare) {
  int64_t q = 0;
  do {
    char *at = p.from + p.stride * j + q;
    _Pragma("GCC unroll 13") for (int r = 0; r < radix; r++, at += p.stride * p.rest) {
      OPAQUE(at);
      x[r] = get(at, p.gap);
    }
    if (radix == 2) butterfly_2(x, x + 1);
    if (radix == 4) butterfly_4(x);
    if (radix == 8) butterfly_8(x);
    if (radix % 2) odd_butterfly(x, radix, spare, p.roots, p.root_step * p.rest);
    const real *root = p.roots;
    at = p.to + p.stride * radix * j + q;
    _Pragma("GCC unroll 13") for (int r = 0; r < radix; r++, at += p.stride, root += 2 * p.root_step * j) {
      OPAQUE(at);
      if (twiddles) OPAQUE(root);
      put(at, p.gap, twiddles && r ? times(x[r], broadcast(root, 0)) : x[r]);
    }
  } while ((q += sizeof(complexes)) < p.stride);
}

#define PASS(name, radix, room)                                                                                        \
  static __attribute__((noinline)) void name(const pass *given, int n) {                                               \
    complexes x[room], spare[room];                                                                                    \
    pass p = *given;                                                                                                   \
    (void)n;                                                                                                           \
    butterflies(p, radix, 0, false, x, spare);                                                                         \
    for (int64_t j = 1; j < p.rest; j++) butterflies(p, radix, j, true, x, spare);                                     \
  }
PASS(pass_2, 2, 8)
PASS(pass_3, 3, 8)
PASS(pass_4, 4, 8)
PASS(pass_5, 5, 8)
PASS(pass_7, 7, 8)
PASS(pass_8, 8, 8)
PASS(pass_11, 11, 11)
PASS(pass_13, 13, 13)
PASS(odd_pass, n | 1, TC_LARGEST_RADIX)

/* Gives the buffer that has the result. */
static complexes *run_passes(const tc_fft_lines *s, int64_t points, complexes *from, complexes *to) {
  static void (*const by_radix[])(const pass *, int) = {[2] = pass_2, [3] = pass_3, [4] = pass_4,   [5] = pass_5,
                                                        [7] = pass_7, [8] = pass_8, [11] = pass_11, [13] = pass_13};
  pass p = {.gap = gap_of(s->inverse),
            .stride = sizeof(complexes),
            .rest = points,
            .roots = s->roots,
            .root_step = points == s->length ? 1 : 2};
  for (const uint8_t *radix = s->radices; *radix; radix++) {
    p.from = first_element(from, s->inverse);
    p.to = first_element(to, s->inverse);
    p.rest /= *radix;
    (*radix <= 13 ? by_radix[*radix] : odd_pass)(&p, *radix);
    p.stride *= *radix;
    p.root_step *= *radix;
    complexes *written = to;
    to = from;
    from = written;
  }
  return from;
}

/* ---- Real signals ---- */

/* The even samples and the odd ones were transformed as the two parts of one signal. Elements k and points - k of that
   transform give the same two of the spectrum, and the reverse. `root` is e^(-pi i k / points). */
TC_INLINE void untangle_pair(complexes *a, complexes *b, complexes root, bool inverse, real scale) {
  complexes turn = inverse ? conjugate(times_minus_i(root)) : times_minus_i(root);
  complexes even = plus(*a, conjugate(*b)), odd = times(minus(*a, conjugate(*b)), turn);
  if (!inverse) scale /= 2;
  *a = scaled(plus(even, odd), scale);
  *b = scaled(conjugate(minus(even, odd)), scale);
}

TC_INLINE void untangle_ends(complexes *first, complexes *last, bool inverse, real scale) {
  vector a = first->re, b = inverse ? last->re : first->im, zero = {0};
  *first = (complexes){(a + b) * scale, inverse ? (a - b) * scale : zero};
  *last = (complexes){(a - b) * scale, zero};
}

TC_INLINE void untangle_lanes(const tc_fft_lines *s, int64_t points, complexes *x, bool inverse) {
  untangle_ends(x, x + points, inverse, (real)s->scale);
  for (int64_t k = 1; k <= points / 2; k++) {
    complexes a = x[k], b = x[points - k];
    untangle_pair(&a, &b, broadcast(s->roots, k), inverse, (real)s->scale);
    x[k] = a;
    x[points - k] = b;
  }
}

static void untangle(int64_t points, int64_t k, int64_t end, void *out, const void *in, const void *roots,
                     bool inverse) {
  if (k == 0) {
    complexes first = broadcast(in, 0), last = broadcast(in, inverse ? points : 0);
    untangle_ends(&first, &last, inverse, 1);
    store_first(out, k++, first);
    if (!inverse) store_first(out, points, last);
  }
  for (; k + LANES <= end; k += LANES) {
    int64_t mirror = points - k - (LANES - 1);
    complexes a = load(in, k), b = reversed(load(in, mirror));
    untangle_pair(&a, &b, load(roots, k), inverse, 1);
    store(out, k, a);
    store(out, mirror, reversed(b));
  }
  for (; k < end; k++) {
    complexes a = broadcast(in, k), b = broadcast(in, points - k);
    untangle_pair(&a, &b, broadcast(roots, k), inverse, 1);
    store_first(out, k, a);
    store_first(out, points - k, b);
  }
}

/* ---- Groups of lines ---- */

typedef struct group {
  int64_t block, first, count;
} group;

/* Moves so many reals of each line between an array and a buffer. With `is_spread` they are the real parts of the
   buffer, and otherwise both parts in turn. */
TC_INLINE void move_group(const tc_fft_array *array, group g, complexes *buffer, int64_t reals, bool is_spread,
                          bool loads) {
  enum { ROWS_AHEAD = 8, GROUPS_AHEAD = 3, TO_SECOND_CACHE = 2 };
  int64_t pitch = array->pitch, parts = array->by_columns && !is_spread ? 2 : 1,
          line = array->by_columns ? parts : pitch;
  real *data = (real *)array->data + g.block * array->block_pitch + g.first * line;
  if (array->by_columns && g.count == LANES) {
    for (int64_t k = 0; k < reals / parts; k++, data += pitch) {
      if (loads) __builtin_prefetch(data + GROUPS_AHEAD * parts * LANES, 0, TO_SECOND_CACHE);
      fetch(data, ROWS_AHEAD * pitch * (int64_t)sizeof(real), sizeof(complexes));
      if (loads)
        buffer[k] = is_spread ? (complexes){*(const unaligned *)data, {0}} : load(data, 0);
      else
        store(data, 0, buffer[k]);
    }
    return;
  }
  if (loads && (g.count < LANES || is_spread))
    memset(buffer, 0, (size_t)(is_spread ? reals : reals / 2) * sizeof *buffer);
  for (int64_t part = 0; part < parts; part++) {
    tc_plane lanes = {(char *)((vector *)buffer + part), is_spread || array->by_columns ? 2 * LANES : LANES, 1};
    tc_plane lines = {(char *)(data + part), array->by_columns ? pitch : 1, line};
    tc_move(sizeof(real), loads ? lanes : lines, loads ? lines : lanes, reals / parts, g.count);
  }
}

static void twiddle(const tc_fft_lines *s, int64_t index, int64_t count, complexes *x) {
  const unaligned *by_lane = s->twiddles;
  const real *by_group = (const real *)(by_lane + 2 * s->length) + 2 * index * s->length;
  int64_t gap = gap_of(s->inverse);
  char *at = first_element(x + 1, s->inverse);
  for (int64_t k = 1; k < count; k++, at += sizeof *x)
    put(at, gap, times(get(at, gap), times((complexes){by_lane[2 * k], by_lane[2 * k + 1]}, broadcast(by_group, k))));
}

static void transform_group(const tc_fft_lines *s, group g, complexes *x) {
  int64_t n = s->length, points = tc_fft_points(s->kind, n), spectrum = s->kind == TC_COMPLEX_FFT ? n : n / 2 + 1;
  bool of_real = s->kind == TC_FFT_OF_REAL, to_real = s->kind == TC_FFT_TO_REAL, is_paired = points < n;
  move_group(&s->in, g, x, of_real ? n : 2 * spectrum, of_real && !is_paired, true);
  if (to_real && is_paired) {
    untangle_lanes(s, points, x, true);
  } else if (to_real) {
    x[0].im = (vector){0};
    for (int64_t k = 1; k < spectrum; k++) x[n - k] = conjugate(x[k]);
  }
  x = run_passes(s, points, x, x + points + 1);
  if (s->twiddles) twiddle(s, g.first / LANES, spectrum, x);
  if (of_real && is_paired) untangle_lanes(s, points, x, false);
  if (s->scale != 1 && !is_paired)
    for (int64_t k = 0; k < n; k++) x[k] = scaled(x[k], (real)s->scale);
  move_group(&s->out, g, x, to_real ? n : 2 * spectrum, to_real && !is_paired, false);
}

static void transform(const tc_fft_lines *s, int64_t first, int64_t end, void *scratch) {
  int64_t groups = tc_ceil_div(s->count, LANES);
  for (int64_t i = first; i < end; i++) {
    int64_t line = i % groups * LANES;
    transform_group(s, (group){i / groups, line, tc_int_min(LANES, s->count - line)}, scratch);
  }
}

static void hartley(int64_t n, int64_t k, int64_t end, void *to, const void *from) {
  real *out = to;
  const real *spectrum = from;
  if (k == 0) out[k++] = spectrum[0];
  for (; k < end; k++) {
    out[k] = spectrum[2 * k] - spectrum[2 * k + 1];
    out[n - k] = spectrum[2 * k] + spectrum[2 * k + 1];
  }
}

static void gather_half(int64_t height, int64_t width, int64_t first, int64_t end, void *to, const void *matrix) {
  real *out = to;
  const real *in = matrix;
  int64_t kept = height / 2 + 1;
  for (int64_t row = first / height, start = row * height; start < end; row++, start += height) {
    int64_t from = tc_int_max(first, start), middle = tc_int_min(start + kept, end);
    if (from < middle)
      memcpy(out + 2 * from, in + 2 * (row * kept + from - start), (size_t)(middle - from) * 2 * sizeof(real));
    for (int64_t k = tc_int_max(from, middle), mirror = (width - 1 - row) * kept + height + start;
         k < tc_int_min(start + height, end); k++) {
      out[2 * k] = in[2 * (mirror - k)];
      out[2 * k + 1] = -in[2 * (mirror - k) + 1];
    }
  }
  if (first == 0) out[1] = 0;
}

static void multiply(int64_t count, void *out, const void *in, const void *factors, bool conjugates) {
  int64_t k = 0;
  for (; k + LANES <= count; k += LANES)
    store(out, k, times(load(in, k), conjugates ? conjugate(load(factors, k)) : load(factors, k)));
  for (; k < count; k++)
    store_first(out, k, times(broadcast(in, k), conjugates ? conjugate(broadcast(factors, k)) : broadcast(factors, k)));
}

static const tc_fft_kernels kernels = {LANES, transform, untangle, hartley, gather_half, multiply};
