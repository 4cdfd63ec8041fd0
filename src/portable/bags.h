/* The reduction of bags of a table's rows, as a backend sees it. */
#ifndef TC_PORTABLE_BAGS_H
#define TC_PORTABLE_BAGS_H

#include "portable/pool.h"

/* Bag b has the ids from position starts[b] up to starts[b + 1], and the last one those up to the end unless
   `has_end`. Positions and ids count from 1, and an id that names no row is passed over. A bag with no rows gives
   zeros. All arrays are dense, and hold float32 or float64. */
typedef struct tc_bags_job {
  const char *table;  /* {rows, width} */
  const char *scales; /* NULL, or a factor for each id of a sum */
  const int64_t *ids, *starts;
  char *out;        /* {bags, width} */
  char *counts;     /* NULL, or for means, how many rows each bag has */
  int64_t *winners; /* NULL, or for maxima, the id of each result, or 0. The first of equals wins, and any NaN. */
  int64_t rows, width, id_count, bags;
  bool doubles, has_end;
} tc_bags_job;

/* The most rows that are added one after another in float32. */
enum { TC_BAG_PIECE = 1024 };

/* Counted from 0, and among the ids whatever `starts` holds, since a GPU reports a bad position only later. */
TC_INLINE tc_range tc_bag_at(const tc_bags_job *job, int64_t bag) {
  int64_t first = job->starts[bag], end = bag + 1 < job->bags || job->has_end ? job->starts[bag + 1] : INT64_MAX;
  tc_range range = {first < 1 ? 0 : first - 1, end < 1 ? 0 : end > job->id_count ? job->id_count : end - 1};
  return range;
}

TC_INLINE bool tc_names_row(const tc_bags_job *job, int64_t id) { return id >= 1 && id <= job->rows; }

#endif
