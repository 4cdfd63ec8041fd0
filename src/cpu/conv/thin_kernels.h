/* The inner loops of planar and depthwise convolution, for one float type. Offsets and steps count elements. */
#pragma once

#include "portable/portable.h"

/* The kernels of planar convolution read and write up to this many bytes past a line. */
enum { TC_PLANAR_SLACK = 512 };

/* out[f][i] = bias[f] + the sum over j of weights[f][j] * source[offsets[j] + i], where i runs through `lines` lines of
   `length`, which lie `pitch` apart in both. */
typedef struct tc_planar_product {
  int64_t filters, depth, lines, length, pitch;
  const void *source, *weights, *bias; /* the bias may be NULL */
  const int64_t *offsets;
  void *out;
  int64_t out_step; /* from one filter's plane to the next */
} tc_planar_product;

/* A run of pixels with their channels last, which all have the same taps:
   out[i][c] = bias[c] + the sum over j of weights[weight_at[j] + c] * source[source_at[j] + i * source_step + c]. */
typedef struct tc_depthwise_run {
  int64_t pixels, channels, taps;
  const void *source, *bias; /* the bias may be NULL */
  void *weights, *out;
  const int64_t *source_at, *weight_at;
  int64_t source_step, out_step;
  int64_t span; /* taps come in rows of so many, whose sources are `source_step` apart */
} tc_depthwise_run;

struct tc_plane;

typedef struct tc_thin_kernels {
  void (*planar)(const tc_planar_product *p);
  /* Adds to sums[f][j] the gradient of the weights, for one line. `out` is read, and has zeros past that line. */
  void (*planar_weights)(const tc_planar_product *p, double *sums);
  /* As tc_move, and quicker for short rows and for a source with a stride of 2. */
  void (*move_rows)(const struct tc_plane *to, const struct tc_plane *from, int64_t columns, int64_t rows);
  /* Both take at least `fewest_channels`. The second reads `out`, and adds to `weights` their gradient. */
  void (*depthwise)(const tc_depthwise_run *run);
  void (*depthwise_weights)(const tc_depthwise_run *run);
  int64_t fewest_channels;
} tc_thin_kernels;
