/* The micro-kernels of depthwise convolution with the channels last. Vectors run across the channels, and registers
   hold 4 pixels by 2 vectors. */
#include "cpu/kernels/isa.h"

enum { PIXELS = 4, VECTORS = 2 };

#define EACH_SUM(pixels) UNROLLED for (int i = 0; i < (pixels); i++) UNROLLED for (int v = 0; v < VECTORS; v++)

#define DEPTHWISE(T, V)                                                                                                \
  enum { WIDTH_##T = VECTORS * LANES_##T };                                                                            \
                                                                                                                       \
  /* The last channels are moved back over their neighbours. */                                                        \
  TC_INLINE void sum_pixels_##T(const tc_depthwise_run *run, int64_t first, int pixels) {                              \
    const tc_depthwise_run r = *run;                                                                                   \
    for (int64_t next = 0; next < r.channels; next += WIDTH_##T) {                                                     \
      int64_t c = tc_int_min(next, r.channels - WIDTH_##T);                                                            \
      const T *source = (const T *)r.source + first * r.source_step + c;                                               \
      V sum[PIXELS][VECTORS];                                                                                          \
      EACH_SUM(pixels) sum[i][v] = r.bias ? ((const vector_##T *)((const T *)r.bias + c))[v] : (vector_##T){0};        \
      for (int64_t j = 0; j < r.taps; j++) {                                                                           \
        const vector_##T *w = (const vector_##T *)((const T *)r.weights + r.weight_at[j] + c);                         \
        const T *x = source + r.source_at[j];                                                                          \
        EACH_SUM(pixels) sum[i][v] += w[v] * ((const vector_##T *)(x + i * r.source_step))[v];                         \
      }                                                                                                                \
      EACH_SUM(pixels)((vector_##T *)((T *)r.out + (first + i) * r.out_step + c))[v] = sum[i][v];                      \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  static void depthwise_##T(const tc_depthwise_run *run) {                                                             \
    int64_t i = 0;                                                                                                     \
    for (; i + PIXELS <= run->pixels; i += PIXELS) sum_pixels_##T(run, i, PIXELS);                                     \
    for (; i < run->pixels; i++) sum_pixels_##T(run, i, 1);                                                            \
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
