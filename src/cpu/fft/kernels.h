/* What the vector kernels of the Fourier transform do. Pitches count real numbers, and a complex one is two. */
#pragma once

#include "backend/jobs/fft.h"

enum { TC_LARGEST_RADIX = 127, TC_MAX_RADICES = 40 };

/* Where lines lie: each in a row, `pitch` apart, or each in a column of rows that are so. Real columns are only read,
   and have an odd length. */
typedef struct tc_fft_array {
  char *data;
  int64_t pitch, block_pitch;
  bool by_columns;
} tc_fft_array;

/* Blocks of `count` lines, each of which is transformed. A group is as many lines of a block as a vector has lanes.
   `in` and `out` are apart, or the same. */
typedef struct tc_fft_lines {
  tc_fft_kind kind;
  bool inverse;
  int64_t length, count;
  double scale;
  tc_fft_array in, out;
  const void *roots; /* e^(-2 pi i k / length), for each k */
  /* NULL, or what the results are multiplied by between two halves of a longer transform: for each element a vector of
     real parts and one of imaginary parts, and then for each group and element a further complex factor. */
  const void *twiddles;
  uint8_t radices[TC_MAX_RADICES]; /* of tc_fft_points, up to a 0 */
} tc_fft_lines;

/* The length of the complex transform that is run: an even number of real samples is taken in pairs. */
static inline int64_t tc_fft_points(tc_fft_kind kind, int64_t length) {
  return kind != TC_COMPLEX_FFT && length % 2 == 0 ? length / 2 : length;
}

typedef struct tc_fft_kernels {
  int lanes;
  /* Groups are counted through the blocks. `scratch` is aligned, and holds 4 (points + 1) vectors. */
  void (*transform)(const tc_fft_lines *lines, int64_t first, int64_t end, void *scratch);
  /* Turns the transform of 2 * points real samples, taken in pairs, into their spectrum, or with `inverse` the reverse:
     elements k and points - k, for k from `first` to below `end`, which is at most points / 2 + 1. */
  void (*untangle)(int64_t points, int64_t first, int64_t end, void *out, const void *in, const void *roots,
                   bool inverse);
  /* Hartley's transform of an odd number n of real samples, from their spectrum: elements k and n - k, likewise. */
  void (*hartley)(int64_t n, int64_t first, int64_t end, void *out, const void *spectrum);
  /* Elements of the spectrum of an odd number of real samples. Element k1 + k2 * height is in row k2 and column k1 of a
     matrix that has only the first height / 2 + 1 columns. */
  void (*gather_half)(int64_t height, int64_t width, int64_t first, int64_t end, void *out, const void *matrix);
  /* out = in * factors, or in * conj(factors), for complex elements. */
  void (*multiply)(int64_t count, void *out, const void *in, const void *factors, bool conjugates);
} tc_fft_kernels;
