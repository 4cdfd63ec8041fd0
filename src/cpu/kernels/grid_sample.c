/* Grid sampling, a tile of 128 points at a time. The offsets and weights of all of a point's taps are tabulated once,
   with a point in each lane, and then serve every channel. Each step has its own loop, because gcc vectorizes none
   in which one comparison implies another. */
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
    const int32_t taps = job->taps, reflects = job->padding == TC_GRID_REFLECTION, gap = !job->align_corners;          \
    const T outside = job->padding != TC_GRID_ZEROS;                                                                   \
    const ruler##f r = ruler_of##f(job, &a);                                                                           \
    T x[TILE], away[TILE], sign[TILE], weight[TILE];                                                                   \
    int32_t whole[TILE], offset[TILE];                                                                                 \
    if (job->dims == 2) {                                                                                              \
      FOR_EACH(i, n) x[i] = bounded##f(grid[2 * i + d]);                                                               \
    } else {                                                                                                           \
      FOR_EACH(i, n) x[i] = bounded##f(grid[3 * i + d]);                                                               \
    }                                                                                                                  \
    FOR_EACH(i, n) away[i] = distance##f(r, x[i]);                                                                     \
    FOR_EACH(i, n) x[i] = position##f(r, away[i]);                                                                     \
    FOR_EACH(i, n) sign[i] = direction##f(r, away[i], x[i]);                                                           \
    if (taps == 1) {                                                                                                   \
      FOR_EACH(i, n) whole[i] = (int32_t)rint##f(x[i]);                                                                \
    } else {                                                                                                           \
      FOR_EACH(i, n) whole[i] = (int32_t)floor##f(x[i]);                                                               \
    }                                                                                                                  \
    for (int k = taps - 1; k >= 0; k--) {                                                                              \
      int32_t shift = k - (taps == 4);                                                                                 \
      const float curve[] = {a.curve[k][0], a.curve[k][1], a.curve[k][2], a.curve[k][3]};                              \
      FOR_EACH(i, n) offset[i] = tc_grid_element(whole[i] + shift, a.size - 1, reflects, gap) * a.stride;              \
      FOR_EACH(i, n) {                                                                                                 \
        T share = (uint32_t)(whole[i] + shift) < (uint32_t)a.size ? 1 : outside;                                       \
        weight[i] = share * sign[i] * cubic##f(curve, x[i] - (T)whole[i]);                                             \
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
  TC_INLINE T term_##T(T weight, T x) { return weight == 0 ? 0 : weight * x; }                                         \
                                                                                                                       \
  /* Elements are fetched one by one, and then weighed as vectors. */                                                  \
  static void read_##T(const table_##T *table, const T *image, T *samples, int64_t n) {                                \
    T values[TILE];                                                                                                    \
    for (int k = 0; k < table->count; k++) {                                                                           \
      const T *weight = table->weight[k];                                                                              \
      _Pragma("GCC unroll 8") for (int64_t i = 0; i < n; i++) values[i] = image[table->offset[k][i]];                  \
      if (k == 0) {                                                                                                    \
        FOR_EACH(i, n) samples[i] = term_##T(weight[i], values[i]);                                                    \
      } else {                                                                                                         \
        FOR_EACH(i, n) samples[i] += term_##T(weight[i], values[i]);                                                   \
      }                                                                                                                \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  static void spread_##T(const table_##T *table, T *image, const T *samples, int64_t n) {                              \
    T share[TILE];                                                                                                     \
    for (int k = 0; k < table->count; k++) {                                                                           \
      FOR_EACH(i, n) share[i] = term_##T(table->weight[k][i], samples[i]);                                             \
      _Pragma("GCC unroll 8") for (int64_t i = 0; i < n; i++) image[table->offset[k][i]] += share[i];                  \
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

/* NOLINTBEGIN(bugprone-branch-clone): the check does not look inside OpenMP's loops. */
GRID_SAMPLE(float, f)
GRID_SAMPLE(double, )
/* NOLINTEND(bugprone-branch-clone) */

void INSTALL(grid_sample)(tc_kernels *k) {
  k->grid_sample[0] = grid_sample_float;
  k->grid_sample[1] = grid_sample_double;
}
