/* One bag of a table's rows. Rows are added to the result four at a time, as they lie, while later ones are fetched. */
#include "portable/bags.h"

#include "cpu/kernels/isa.h"

enum { ROWS_AHEAD = 8, FETCHED_BYTES = 128, COLUMNS = 256 };

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type. */
#define BAG(T)                                                                                                         \
  TC_INLINE void add_four_##T(int64_t n, T *out, const T *const *rows, const T *scales) {                              \
    const T *a = rows[0], *b = rows[1], *c = rows[2], *d = rows[3];                                                    \
    T p = scales[0], q = scales[1], r = scales[2], s = scales[3];                                                      \
    FOR_EACH(j, n) out[j] += (p * a[j] + q * b[j]) + (r * c[j] + s * d[j]);                                            \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE void keep_maxima_##T(int64_t n, T *out, int64_t *winners, const T *row, int64_t id) {                      \
    FOR_EACH(j, n) {                                                                                                   \
      T x = row[j], best = out[j];                                                                                     \
      int64_t winner = winners[j];                                                                                     \
      bool wins = (winner == 0) | (x > best) | (x != x);                                                               \
      out[j] = wins ? x : best;                                                                                        \
      winners[j] = wins ? id : winner;                                                                                 \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  /* A long bag, summed in float64, a few columns at a time. Gives the number of its rows. */                          \
  static int64_t add_many_##T(const tc_bags_job *job, tc_range range, T *out) {                                        \
    int64_t count = 0;                                                                                                 \
    for (int64_t first = 0; first < job->width; first += COLUMNS) {                                                    \
      int64_t n = tc_int_min(COLUMNS, job->width - first);                                                             \
      double sums[COLUMNS] = {0};                                                                                      \
      for (int64_t i = range.first; i < range.end; i++) {                                                              \
        if (!tc_names_row(job, job->ids[i])) continue;                                                                 \
        count += first == 0;                                                                                           \
        const T *row = (const T *)job->table + (job->ids[i] - 1) * job->width + first;                                 \
        double scale = job->scales ? ((const T *)job->scales)[i] : 1;                                                  \
        FOR_EACH(j, scale != 0 ? n : 0) sums[j] += scale * row[j];                                                     \
      }                                                                                                                \
      FOR_EACH(j, n) out[first + j] = (T)sums[j];                                                                      \
    }                                                                                                                  \
    return count;                                                                                                      \
  }                                                                                                                    \
                                                                                                                       \
  static void bag_##T(const tc_bags_job *job, int64_t bag) {                                                           \
    int64_t n = job->width, count = 0, *winners = job->winners ? job->winners + bag * n : NULL;                        \
    T *out = (T *)job->out + bag * n, scales[4];                                                                       \
    const T *rows[4];                                                                                                  \
    int held = 0;                                                                                                      \
    tc_range range = tc_bag_at(job, bag);                                                                              \
    memset(out, 0, (size_t)n * sizeof(T));                                                                             \
    if (winners) memset(winners, 0, (size_t)n * sizeof *winners);                                                      \
    bool is_long = !winners && range.end - range.first > TC_BAG_PIECE;                                                 \
    if (is_long) count = add_many_##T(job, range, out);                                                                \
    for (int64_t i = range.first; !is_long && i < range.end; i++) {                                                    \
      int64_t id = job->ids[i], later = job->ids[tc_int_min(i + ROWS_AHEAD, job->id_count - 1)];                       \
      if (tc_names_row(job, later)) fetch(job->table, (later - 1) * n * (int64_t)sizeof(T), FETCHED_BYTES);            \
      if (!tc_names_row(job, id)) continue;                                                                            \
      count++;                                                                                                         \
      rows[held] = (const T *)job->table + (id - 1) * n;                                                               \
      scales[held] = job->scales ? ((const T *)job->scales)[i] : 1;                                                    \
      if (winners) {                                                                                                   \
        keep_maxima_##T(n, out, winners, rows[0], id);                                                                 \
      } else if (scales[held] != 0 && ++held == 4) {                                                                   \
        add_four_##T(n, out, rows, scales);                                                                            \
        held = 0;                                                                                                      \
      }                                                                                                                \
    }                                                                                                                  \
    for (int k = 0; k < held; k++) {                                                                                   \
      const T *row = rows[k], scale = scales[k];                                                                       \
      FOR_EACH(j, n) out[j] += scale * row[j];                                                                         \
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
