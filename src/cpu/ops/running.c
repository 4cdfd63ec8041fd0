/* Running extremes with their positions, and the running logsumexp. A slice is walked in order: alone when it is
   contiguous, and otherwise beside its neighbours. */
#include "cpu/ops/running.h"

#include "core/integers.h"
#include "core/threads.h"

#include <math.h>

enum { COLUMNS = 256 };

/* Scans `width` slices that lie side by side, from element `at` on. */
typedef void block_kernel(const tc_scan_job *job, int64_t at, int64_t width);

/* A lone slice has a loop of its own, whose state stays in registers. */
#define BLOCK_KERNEL(name)                                                                                             \
  static void name(const tc_scan_job *job, int64_t at, int64_t width) {                                                \
    if (width == 1)                                                                                                    \
      walk_##name(job, at, 1);                                                                                         \
    else                                                                                                               \
      walk_##name(job, at, width);                                                                                     \
  }

#define EXTREMES(name, T, BEATS)                                                                                       \
  static inline                                                                                                        \
      __attribute__((always_inline)) void walk_##name##_##T(const tc_scan_job *job, int64_t at, int64_t width) {       \
    const T *restrict in = (const T *)job->in;                                                                         \
    T *restrict out = (T *)job->out, best[COLUMNS];                                                                    \
    int64_t *restrict positions = job->positions, place[COLUMNS], length = job->slices.length,                         \
                      inner = job->slices.inner;                                                                       \
    for (int64_t j = 0; j < width; j++) best[j] = in[at + j], place[j] = 1;                                            \
    for (int64_t i = 1; i <= length; i++, at += inner)                                                                 \
      for (int64_t j = 0; j < width; j++) {                                                                            \
        T x = in[at + j];                                                                                              \
        bool wins = (x BEATS best[j]) | (x != x);                                                                      \
        out[at + j] = best[j] = wins ? x : best[j];                                                                    \
        positions[at + j] = place[j] = wins ? i : place[j];                                                            \
      }                                                                                                                \
  }                                                                                                                    \
  BLOCK_KERNEL(name##_##T)

/* The sum so far is exp(largest) * (1 + rest), so no logarithm waits for the one before it. */
#define LOG_SUMS(T)                                                                                                    \
  static inline                                                                                                        \
      __attribute__((always_inline)) void walk_log_sum_##T(const tc_scan_job *job, int64_t at, int64_t width) {        \
    double largest[COLUMNS], rest[COLUMNS];                                                                            \
    for (int64_t j = 0; j < width; j++) largest[j] = -INFINITY, rest[j] = 0;                                           \
    for (int64_t i = 0; i < job->slices.length; i++, at += job->slices.inner)                                          \
      for (int64_t j = 0; j < width; j++) {                                                                            \
        double x = ((const T *)job->in)[at + j], ratio = x == largest[j] ? 1 : exp(-fabs(x - largest[j]));             \
        rest[j] = x > largest[j] ? (1 + rest[j]) * ratio : rest[j] + ratio;                                            \
        largest[j] = x > largest[j] ? x : largest[j];                                                                  \
        ((T *)job->out)[at + j] = (T)(largest[j] + (rest[j] < 1 ? log1p(rest[j]) : log(1 + rest[j])));                 \
      }                                                                                                                \
  }                                                                                                                    \
  BLOCK_KERNEL(log_sum_##T)

/* clang-format off */
EXTREMES(min, int32_t, <=) EXTREMES(min, int64_t, <=) EXTREMES(min, float, <=) EXTREMES(min, double, <=)
EXTREMES(max, int32_t, >=) EXTREMES(max, int64_t, >=) EXTREMES(max, float, >=) EXTREMES(max, double, >=)
LOG_SUMS(float) LOG_SUMS(double)

static block_kernel *const kernels[][TC_DTYPE_COUNT] = {
  [TC_MIN] = {[TC_INT32] = min_int32_t, [TC_INT64] = min_int64_t, [TC_FLOAT32] = min_float, [TC_FLOAT64] = min_double},
  [TC_MAX] = {[TC_INT32] = max_int32_t, [TC_INT64] = max_int64_t, [TC_FLOAT32] = max_float, [TC_FLOAT64] = max_double},
  [TC_LOG_SUM] = {[TC_FLOAT32] = log_sum_float, [TC_FLOAT64] = log_sum_double}};
/* clang-format on */

static void scan_blocks(void *context, int64_t begin, int64_t end) {
  const tc_scan_job *job = context;
  tc_slices l = job->slices;
  int64_t blocks = tc_ceil_div(l.inner, COLUMNS), outer = begin / blocks, column = begin % blocks * COLUMNS;
  for (int64_t i = begin; i < end; i++) {
    kernels[job->reducer][job->dtype](job, outer * l.length * l.inner + column, tc_int_min(COLUMNS, l.inner - column));
    column += COLUMNS;
    if (column >= l.inner) column = 0, outer++;
  }
}

void tc_scan_in_order(const tc_state *state, const tc_scan_job *job) {
  tc_slices l = job->slices;
  int64_t work = l.outer * l.length * l.inner * (job->reducer == TC_LOG_SUM ? 8 : 2);
  tc_parallel(state, work, l.outer * tc_ceil_div(l.inner, COLUMNS), scan_blocks, (void *)job);
}
