/* One bag of a table's rows: each row is added to the result as it lies, while a later one is fetched. */
#include "portable/bags.h"

#include "cpu/kernels/isa.h"

enum { ROWS_AHEAD = 8, FETCHED_BYTES = 256 };

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type. */
#define BAG(T)                                                                                                         \
  static void bag_##T(const tc_bags_job *job, int64_t bag) {                                                           \
    int64_t n = job->width, count = 0, *winners = job->winners ? job->winners + bag * n : NULL;                        \
    T *out = (T *)job->out + bag * n;                                                                                  \
    tc_range range = tc_bag_at(job, bag);                                                                              \
    memset(out, 0, (size_t)n * sizeof(T));                                                                             \
    if (winners) memset(winners, 0, (size_t)n * sizeof *winners);                                                      \
    for (int64_t i = range.first; i < range.end; i++) {                                                                \
      int64_t id = job->ids[i], later = job->ids[tc_int_min(i + ROWS_AHEAD, job->id_count - 1)];                       \
      if (tc_names_row(job, later)) fetch(job->table, (later - 1) * n * (int64_t)sizeof(T), FETCHED_BYTES);            \
      if (!tc_names_row(job, id)) continue;                                                                            \
      const T *row = (const T *)job->table + (id - 1) * n, scale = job->scales ? ((const T *)job->scales)[i] : 1;      \
      if (winners) {                                                                                                   \
        FOR_EACH(j, n) {                                                                                               \
          T x = row[j], best = out[j];                                                                                 \
          int64_t winner = winners[j];                                                                                 \
          bool wins = (count == 0) | (x > best) | (x != x);                                                            \
          out[j] = wins ? x : best;                                                                                    \
          winners[j] = wins ? id : winner;                                                                             \
        }                                                                                                              \
      } else if (scale != 0) {                                                                                         \
        FOR_EACH(j, n) out[j] += scale * row[j];                                                                       \
      }                                                                                                                \
      count++;                                                                                                         \
    }                                                                                                                  \
    if (!job->counts) return;                                                                                          \
    ((T *)job->counts)[bag] = (T)count;                                                                                \
    FOR_EACH(j, count ? n : 0) out[j] /= (T)count;                                                                     \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

BAG(float)
BAG(double)

void INSTALL(bags)(tc_kernels *k) {
  k->bag[0] = bag_float;
  k->bag[1] = bag_double;
}
