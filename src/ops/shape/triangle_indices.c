/* tril_indices and triu_indices. */
#include "ops/shape/triangle_indices.h"

#include "core/integers.h"

/* 1 + 2 + ... + n, modulo 2^64. */
static uint64_t triangular(int64_t n) { return n > 0 ? (uint64_t)((n + 1) / 2) * (uint64_t)(n | 1) : 0; }

/* How many elements have column - row <= offset. */
static int64_t count_lower(int64_t rows, int64_t columns, int64_t offset) {
  return (int64_t)(triangular(rows + offset) - triangular(offset) - triangular(rows + offset - columns));
}

tc_tensor *tc_triangle_indices(tc_call *c, int64_t rows, int64_t columns, int64_t offset, bool upper) {
  int64_t all = tc_count_elements(c, 2, (int64_t[]){rows, columns});
  if (all < 0) return NULL;
  /* The last diagonal of the lower triangle, or the one just below the upper. */
  int64_t edge = tc_int_min(tc_int_max(offset, -rows), columns) - upper;
  int64_t lower = all ? count_lower(rows, columns, edge) : 0, count = upper ? all - lower : lower;
  tc_tensor *t = tc_empty(c, 2, (int64_t[]){2, count}, TC_INT64, TC_CPU);
  if (!t) return NULL;
  int64_t *out = (int64_t *)tc_data(t);
  for (int64_t row = upper ? 0 : tc_int_max(-edge, 0), done = 0; done < count; row++) {
    int64_t split = tc_int_min(tc_int_max(row + edge + 1, 0), columns);
    int64_t first = upper ? split : 0, length = upper ? columns - split : split;
    for (int64_t j = 0; j < length; j++) {
      out[done + j] = row + 1;
      out[count + done + j] = first + j + 1;
    }
    done += length;
  }
  return t;
}
