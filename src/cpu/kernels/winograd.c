/* The kernels of Winograd's F(2x2, 3x3) (Lavin and Gray, 2016). The transforms of 4 x 4 input tiles, 3 x 3 filters
   and 2 x 2 outputs are each a 1-D transform along the rows and then down the columns, with a channel in each vector
   lane. The 16 products are summed in registers, 6 tiles by one strip of channels at a time. */
#include "cpu/kernels/isa.h"

enum { ROWS = TC_PRODUCT_ROWS, WIDTH = STRIP_VECTORS, STRIP = WIDTH * LANES32, GROUP = 8 / WIDTH * ROWS };

#define EACH(i, n) UNROLLED for (int i = 0; i < (n); i++)

/* From N by N vectors to M by M. */
#define SQUARE(name, N, M, ...)                                                                                        \
  TC_INLINE void name##_line(floats *out, int step, const floats *x) {                                                 \
    floats results[M] = {__VA_ARGS__};                                                                                 \
    EACH(i, M) out[i * step] = results[i];                                                                             \
  }                                                                                                                    \
  TC_INLINE void name##_square(floats *out, const floats *in) {                                                        \
    floats turned[(M) * (N)];                                                                                          \
    EACH(i, N) name##_line(turned + i, N, in + i * (N));                                                               \
    EACH(i, M) name##_line(out + i, M, turned + i * (N));                                                              \
  }

SQUARE(image, 4, 4, x[0] - x[2], x[1] + x[2], x[2] - x[1], x[1] - x[3])
SQUARE(filter, 3, 4, x[0], (x[0] + x[2] + x[1]) * 0.5f, (x[0] + x[2] - x[1]) * 0.5f, x[2])
SQUARE(output, 2, 4, x[0], x[0] + x[1], x[0] - x[1], -x[1])
SQUARE(to_output, 4, 2, x[0] + x[1] + x[2], x[1] - x[2] - x[3])
SQUARE(to_filter, 4, 3, x[0] + (x[1] + x[2]) * 0.5f, (x[1] - x[2]) * 0.5f, (x[1] + x[2]) * 0.5f + x[3])

/* Whether a sum of values times zero is still zero. */
TC_INLINE bool stayed_zero(floats nan_probe) {
  float sum = 0;
  EACH(i, LANES32) sum += nan_probe[i];
  return sum == 0;
}

typedef struct place {
  int64_t image, down, across;
} place;

TC_INLINE place place_of(const tc_tiled *t, int64_t tile) {
  return (place){tile / t->tiles_across / t->tiles_down, tile / t->tiles_across % t->tiles_down,
                 tile % t->tiles_across};
}

/* Finds a tile's `side` by `side` pixels, with `outside` for those past the edges, and moves on to the next tile. */
TC_INLINE void next_tile(const tc_tiled *t, place *p, int side, const float *outside, float **pixels) {
  EACH(i, side * side) {
    int64_t row = 2 * p->down + i / side - t->top, column = 2 * p->across + i % side - t->left;
    bool inside = (uint64_t)row < (uint64_t)t->rows && (uint64_t)column < (uint64_t)t->columns;
    pixels[i] = inside ? t->data + ((p->image * t->rows + row) * t->columns + column) * t->channels : (float *)outside;
  }
  if (++p->across < t->tiles_across) return;
  p->across = 0;
  if (++p->down == t->tiles_down) *p = (place){p->image + 1, 0, 0};
}

#define TRANSFORM(name, side)                                                                                          \
  static void transform_##name(const tc_tiled *t, int64_t first, int64_t count, tc_planes to) {                        \
    place p = place_of(t, first);                                                                                      \
    for (int64_t tile = 0, channels = t->channels; tile < count; tile++, to.data += channels) {                        \
      float *pixels[(side) * (side)];                                                                                  \
      next_tile(t, &p, side, t->zeros, pixels);                                                                        \
      for (int64_t c = 0; c < channels; c += LANES32) {                                                                \
        floats in[(side) * (side)], out[TC_PLANES];                                                                    \
        EACH(i, (side) * (side)) in[i] = FLOATS_AT(pixels[i] + c);                                                     \
        name##_square(out, in);                                                                                        \
        EACH(i, TC_PLANES) FLOATS_AT(to.data + i * to.step + c) = out[i];                                              \
      }                                                                                                                \
    }                                                                                                                  \
  }
TRANSFORM(image, 4)
TRANSFORM(output, 2)

static void transform_filter(const float *taps, bool flipped, tc_planes to) {
  int64_t step = flipped ? -STRIP : STRIP;
  if (flipped) taps += 8 * STRIP;
  for (int64_t c = 0; c < STRIP; c += LANES32) {
    floats in[9], out[TC_PLANES];
    EACH(i, 9) in[i] = FLOATS_AT(taps + i * step + c);
    filter_square(out, in);
    EACH(i, TC_PLANES) FLOATS_AT(to.data + i * to.step + c) = out[i];
  }
}

static bool untransform_filter(tc_planes from, float *taps) {
  floats nan_probe = {0};
  for (int64_t c = 0; c < STRIP; c += LANES32) {
    floats in[TC_PLANES], out[9];
    EACH(i, TC_PLANES) in[i] = FLOATS_AT(from.data + i * from.step + c);
    to_filter_square(out, in);
    EACH(i, 9) nan_probe += (FLOATS_AT(taps + i * STRIP + c) = out[i]) * 0;
  }
  return stayed_zero(nan_probe);
}

typedef floats products[TC_PLANES + 1][WIDTH]; /* of one tile; the spare plane spreads tiles over the cache's sets */

TC_INLINE void multiply_rows(products *out, int plane, const float *a, const float *b, int64_t depth) {
  floats sum[ROWS][WIDTH];
  const float *row[ROWS];
  EACH(i, ROWS) {
    row[i] = a + i * depth;
    EACH(v, WIDTH) sum[i][v] = (floats){0};
  }
  int64_t j = 0;
  do {
    EACH(i, ROWS) EACH(v, WIDTH) sum[i][v] += row[i][j] * FLOATS_AT(b + v * LANES32);
    b += STRIP;
    OPAQUE(j);
  } while (++j < depth);
  EACH(i, ROWS) EACH(v, WIDTH) out[i][plane][v] = sum[i][v];
}

static bool convolve_tiles(const tc_tiled *t, int64_t first, int64_t count, int64_t channel, tc_planes image,
                           tc_planes filter, int64_t depth, const float *bias) {
  products sums[GROUP];
  floats nan_probe = {0};
  place p = place_of(t, first);
  for (int64_t start = 0; start < count; start += GROUP) {
    int64_t tiles = tc_int_min(GROUP, count - start);
    for (int plane = 0; plane < TC_PLANES; plane++)
      for (int64_t i = 0; i < tiles; i += ROWS)
        multiply_rows(sums + i, plane, image.data + plane * image.step + (start + i) * depth,
                      filter.data + plane * filter.step, depth);
    for (int64_t tile = 0; tile < tiles; tile++) {
      float *pixels[4];
      next_tile(t, &p, 2, NULL, pixels);
      for (int v = 0; v < WIDTH; v++) {
        int64_t c = channel + v * LANES32;
        floats in[TC_PLANES], out[4];
        EACH(i, TC_PLANES) in[i] = sums[tile][i][v];
        to_output_square(out, in);
        nan_probe += ((out[0] + out[1]) + (out[2] + out[3])) * 0;
        EACH(i, 4) if (pixels[i]) FLOATS_AT(pixels[i] + c) = out[i] + FLOATS_AT(bias + c);
      }
    }
  }
  return stayed_zero(nan_probe);
}

void INSTALL(winograd)(tc_kernels *k) {
  k->winograd =
      (tc_winograd_kernels){transform_image, transform_output, transform_filter, untransform_filter, convolve_tiles};
}
