/* The micro-kernels of depthwise convolution with the channels last. Vectors run across the channels, and registers
   hold 8 pixels by 1 vector, 4 by 2, or 1 by 8. Where a pixel's next tap reads what its neighbour's does, 3 taps slide
   over the source at once. */
#include "cpu/kernels/isa.h"

enum { PIXELS = 4, VECTORS = 2, SUMS = PIXELS * VECTORS, SLIDE = 3 };

#define EACH(i, n) UNROLLED for (int i = 0; i < (n); i++)
#define EACH_SUM(pixels) EACH(i, pixels) EACH(v, VECTORS)

#define DEPTHWISE(T, V)                                                                                                \
  enum { WIDTH_##T = VECTORS * LANES_##T };                                                                            \
                                                                                                                       \
  /* Adds `taps` neighbouring taps from number j on. Each element of the source is loaded once for all of them. */     \
  TC_INLINE void add_taps_##T(const tc_depthwise_run *r, V *sum, const T *source, int64_t c, int64_t j, int taps,      \
                              int pixels, int vectors) {                                                               \
    V w[SLIDE * SUMS];                                                                                                 \
    EACH(t, taps)                                                                                                      \
    EACH(v, vectors) w[t * vectors + v] = ((const vector_##T *)((const T *)r->weights + r->weight_at[j + t] + c))[v];  \
    source += r->source_at[j];                                                                                         \
    EACH(at, pixels + taps - 1) {                                                                                      \
      EACH(v, vectors) {                                                                                               \
        V x = ((const vector_##T *)source)[v];                                                                         \
        EACH(t, taps) if (at >= t && at - t < pixels) sum[(at - t) * vectors + v] += w[t * vectors + v] * x;           \
      }                                                                                                                \
      source += r->source_step;                                                                                        \
      OPAQUE(source);                                                                                                  \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  /* The channels from `next` to `end`. The last are moved back over their neighbours. */                              \
  TC_INLINE void sum_pixels_##T(const tc_depthwise_run *run, int64_t first, int64_t next, int64_t end, int pixels,     \
                                int vectors) {                                                                         \
    const tc_depthwise_run r = *run;                                                                                   \
    for (int64_t width = (int64_t)vectors * LANES_##T; next < end; next += width) {                                    \
      int64_t c = tc_int_min(next, end - width), j = 0;                                                                \
      const T *source = (const T *)r.source + first * r.source_step + c;                                               \
      V sum[SUMS];                                                                                                     \
      const vector_##T *bias = r.bias ? (const vector_##T *)((const T *)r.bias + c) : NULL;                            \
      EACH(i, pixels *vectors) sum[i] = bias ? bias[i % vectors] : (vector_##T){0};                                    \
      for (int64_t row_end = r.span; pixels > 1 && r.span >= SLIDE && j < r.taps; row_end += r.span) {                 \
        for (; j + SLIDE <= row_end; j += SLIDE) add_taps_##T(&r, sum, source, c, j, SLIDE, pixels, vectors);          \
        for (; j < row_end; j++) add_taps_##T(&r, sum, source, c, j, 1, pixels, vectors);                              \
      }                                                                                                                \
      for (; j < r.taps; j++) add_taps_##T(&r, sum, source, c, j, 1, pixels, vectors);                                 \
      T *out = (T *)r.out + first * r.out_step + c;                                                                    \
      EACH(i, pixels) EACH(v, vectors)((vector_##T *)(out + i * r.out_step))[v] = sum[i * vectors + v];                \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  static void depthwise_##T(const tc_depthwise_run *run) {                                                             \
    int64_t i = 0, n = run->channels, wide = n - n % ((int64_t)SUMS * LANES_##T);                                      \
    for (; run->span >= SLIDE && i + SUMS <= run->pixels; i += SUMS) sum_pixels_##T(run, i, 0, n, SUMS, 1);            \
    for (; i + PIXELS <= run->pixels; i += PIXELS) sum_pixels_##T(run, i, 0, n, PIXELS, VECTORS);                      \
    for (; i < run->pixels; i++) {                                                                                     \
      sum_pixels_##T(run, i, 0, wide, 1, SUMS);                                                                        \
      sum_pixels_##T(run, i, wide, n, 1, VECTORS);                                                                     \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  /* The gradient of a few pixels stays in registers while the taps pass. */                                           \
  TC_INLINE void add_pixels_##T(const tc_depthwise_run *run, int64_t first, int pixels) {                              \
    const tc_depthwise_run r = *run;                                                                                   \
    const T *source = (const T *)r.source + first * r.source_step, *out = (const T *)r.out + first * r.out_step;       \
    int64_t c = 0;                                                                                                     \
    for (; c + WIDTH_##T <= r.channels; c += WIDTH_##T) {                                                              \
      V g[PIXELS][VECTORS];                                                                                            \
      EACH_SUM(pixels) g[i][v] = ((const vector_##T *)(out + i * r.out_step + c))[v];                                  \
      for (int64_t j = 0; j < r.taps; j++) {                                                                           \
        vector_##T *w = (vector_##T *)((T *)r.weights + r.weight_at[j] + c);                                           \
        const T *x = source + r.source_at[j] + c;                                                                      \
        V sum[VECTORS] = {w[0], w[1]};                                                                                 \
        EACH_SUM(pixels) sum[v] += g[i][v] * ((const vector_##T *)(x + i * r.source_step))[v];                         \
        EACH_SUM(1) w[v] = sum[v];                                                                                     \
      }                                                                                                                \
    }                                                                                                                  \
    for (int64_t j = 0; c < r.channels && j < r.taps; j++)                                                             \
      for (int i = 0; i < pixels; i++) {                                                                               \
        T *w = (T *)r.weights + r.weight_at[j] + c;                                                                    \
        const T *x = source + r.source_at[j] + i * r.source_step + c, *g = out + i * r.out_step + c;                   \
        FOR_EACH(k, r.channels - c) w[k] += g[k] * x[k];                                                               \
      }                                                                                                                \
  }                                                                                                                    \
                                                                                                                       \
  static void depthwise_weights_##T(const tc_depthwise_run *run) {                                                     \
    int64_t i = 0;                                                                                                     \
    for (; i + PIXELS <= run->pixels; i += PIXELS) add_pixels_##T(run, i, PIXELS);                                     \
    for (; i < run->pixels; i++) add_pixels_##T(run, i, 1);                                                            \
  }

DEPTHWISE(float, floats)
DEPTHWISE(double, doubles)

#define ENTRIES(thin, T)                                                                                               \
  (thin).depthwise = depthwise_##T, (thin).depthwise_weights = depthwise_weights_##T, (thin).fewest_channels = WIDTH_##T

void INSTALL(depthwise)(tc_kernels *k) {
  ENTRIES(k->thin[false], float);
  ENTRIES(k->thin[true], double);
}
