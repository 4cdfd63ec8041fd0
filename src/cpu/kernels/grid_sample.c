/* Grid sampling, a tile of 128 points at a time. The offsets and weights of all of a point's taps are tabulated once,
   with a point in each lane, and then serve every channel. */
#include "portable/grid_sample.h"

#include "cpu/kernels/isa.h"

enum { TILE = 128, MAX_TAPS = 16 };

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type. */
#define GRID_SAMPLE(T, f)                                                                                              \
  TC_GRID_FORMULAS(T, f)                                                                                               \
                                                                                                                       \
  typedef struct table_##T {                                                                                           \
    int count;                                                                                                         \
    int32_t offset[MAX_TAPS][TILE];                                                                                    \
    T weight[MAX_TAPS][TILE];                                                                                          \
  } table_##T;                                                                                                         \
                                                                                                                       \
  /* Makes each tap of the table into one for each tap along axis d. */                                                \
  static void add_axis_##T(table_##T *table, const tc_grid_job *job, int d, const T *grid, int64_t n) {                \
    const tc_grid_axis a = job->axis[d];                                                                               \
    const int32_t taps = job->taps, padding = job->padding, aligns = job->align_corners;                               \
    const ruler##f r = ruler_of##f(a.size, taps, padding, aligns);                                                     \
    T x[TILE], sign[TILE], weight[TILE];                                                                               \
    int32_t whole[TILE], offset[TILE];                                                                                 \
    if (job->dims == 2) {                                                                                              \
      FOR_EACH(i, n) x[i] = grid[2 * i + d];                                                                           \
    } else {                                                                                                           \
      FOR_EACH(i, n) x[i] = grid[3 * i + d];                                                                           \
    }                                                                                                                  \
    FOR_EACH(i, n) {                                                                                                   \
      T away = distance##f(r, x[i]), at = position##f(r, away), before = taps == 1 ? rint##f(at) : floor##f(at);       \
      sign[i] = direction##f(r, away, at, a.order);                                                                    \
      whole[i] = (int32_t)before - (taps == 4);                                                                        \
      x[i] = at - before;                                                                                              \
    }                                                                                                                  \
    for (int k = taps - 1; k >= 0; k--) {                                                                              \
      FOR_EACH(i, n) {                                                                                                 \
        int32_t at = whole[i] + k, element = tc_grid_element(at, a.size, padding == TC_GRID_REFLECTION, aligns);       \
        T w = sign[i] * cubic##f(a.curve[k], x[i]);                                                                    \
        offset[i] = element * a.stride;                                                                                \
        weight[i] = (padding == TC_GRID_ZEROS) & (element != at) ? 0 : w;                                              \
      }                                                                                                                \
      for (int j = 0, to = k * table->count; j < table->count; j++, to++)                                              \
        FOR_EACH(i, n) {                                                                                               \
          table->offset[to][i] = table->offset[j][i] + offset[i];                                                      \
          table->weight[to][i] = table->weight[j][i] * weight[i];                                                      \
        }                                                                                                              \
    }                                                                                                                  \
    table->count *= taps;                                                                                              \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE T term_##T(const table_##T *table, const T *image, int k, int64_t i) {                                     \
    T w = table->weight[k][i], product = w * image[table->offset[k][i]];                                               \
    return w == 0 ? 0 : product;                                                                                       \
  }                                                                                                                    \
                                                                                                                       \
  /* There is one tap, or a multiple of four. */                                                                       \
  static void read_##T(const table_##T *table, const T *image, T *samples, int64_t n) {                                \
    if (table->count == 1) {                                                                                           \
      FOR_EACH(i, n) samples[i] = term_##T(table, image, 0, i);                                                        \
      return;                                                                                                          \
    }                                                                                                                  \
    memset(samples, 0, (size_t)n * sizeof(T));                                                                         \
    for (int k = 0; k < table->count; k += 4)                                                                          \
      FOR_EACH(i, n)                                                                                                   \
        samples[i] += (term_##T(table, image, k, i) + term_##T(table, image, k + 1, i)) +                              \
                      (term_##T(table, image, k + 2, i) + term_##T(table, image, k + 3, i));                           \
  }                                                                                                                    \
                                                                                                                       \
  static void spread_##T(const table_##T *table, T *image, const T *samples, int64_t n) {                              \
    T share[TILE];                                                                                                     \
    for (int k = 0; k < table->count; k++) {                                                                           \
      FOR_EACH(i, n) share[i] = TC_STRONG_MUL(table->weight[k][i], samples[i]);                                        \
      for (int64_t i = 0; i < n; i++) image[table->offset[k][i]] += share[i];                                          \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  static void grid_sample_##T(const tc_grid_job *job, int64_t sample, tc_range channels, tc_range points) {            \
    table_##T table;                                                                                                   \
    for (int64_t first = points.first; first < points.end; first += TILE) {                                            \
      int64_t n = tc_int_min(TILE, points.end - first);                                                                \
      table.count = 1;                                                                                                 \
      FOR_EACH(i, n) table.offset[0][i] = 0, table.weight[0][i] = 1;                                                   \
      for (int d = 0; d < job->dims; d++)                                                                              \
        add_axis_##T(&table, job, d, (const T *)job->grid + sample * job->grid_stride + first * job->dims, n);         \
      for (int64_t channel = channels.first; channel < channels.end; channel++) {                                      \
        T *image = (T *)job->image + sample * job->batch_stride + channel * job->channel_stride;                       \
        T *samples = (T *)job->samples + (sample * job->channels + channel) * job->points + first;                     \
        if (job->transposed)                                                                                           \
          spread_##T(&table, image, samples, n);                                                                       \
        else                                                                                                           \
          read_##T(&table, image, samples, n);                                                                         \
      }                                                                                                                \
    }                                                                                                                  \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

GRID_SAMPLE(float, f)
GRID_SAMPLE(double, )

void INSTALL(grid_sample)(tc_kernels *k) {
  k->grid_sample[0] = grid_sample_float;
  k->grid_sample[1] = grid_sample_double;
}
