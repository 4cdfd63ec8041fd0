/* Indexing and joining of small host tensors, by memcpy. */
#include "core/small_copy.h"

#include "core/layout.h"

#include <string.h>

enum { MAX_ELEMENTS = 4096, MAX_RUNS = 64 };

static bool is_contiguous_on_host(const tc_tensor *t) {
  return t->device == TC_CPU && t->numel > 0 && tc_is_one_run(t);
}

/* With a constant `run`, each copy is an instruction or two. False at a position that is not from 1 to `rows`. */
__attribute__((always_inline)) static inline bool gather_runs(const tc_tensor *out, const tc_tensor *t,
                                                              const tc_tensor *positions, size_t run) {
  char *to = tc_data(out);
  const char *from = tc_data(t);
  const uint64_t *at = (const uint64_t *)tc_data(positions), *end = at + positions->numel, rows = (uint64_t)t->shape[0];
  for (; at < end && *at - 1 < rows; at++, to += run) memcpy(to, from + (*at - 1) * run, run);
  return at == end;
}

tc_tensor *tc_index_small(tc_call *c, const tc_tensor *t, const tc_tensor *positions) {
  int64_t shape[TC_MAX_DIMS], count = positions->numel, length = 1;
  if (count > MAX_RUNS || positions->dtype != TC_INT64 || !is_contiguous_on_host(positions) ||
      !is_contiguous_on_host(t))
    return NULL;
  shape[0] = count;
  for (int d = 1; d < t->ndim; d++) length *= shape[d] = t->shape[d];
  if (length > MAX_ELEMENTS || length * count > MAX_ELEMENTS) return NULL;
  tc_tensor *out = tc_empty(c, t->ndim, shape, t->dtype, TC_CPU);
  if (!out) return NULL;
  size_t run = (size_t)length * tc_dtype_size(t->dtype);
  switch (run) {
  case 4: return gather_runs(out, t, positions, 4) ? out : NULL;
  case 8: return gather_runs(out, t, positions, 8) ? out : NULL;
  case 16: return gather_runs(out, t, positions, 16) ? out : NULL;
  case 32: return gather_runs(out, t, positions, 32) ? out : NULL;
  default: return gather_runs(out, t, positions, run) ? out : NULL;
  }
}

bool tc_join_small(const tc_tensor *whole, int dim, int64_t start, const tc_tensor *part) {
  if (part->numel > MAX_ELEMENTS || part->dtype != whole->dtype || whole->device != TC_CPU ||
      !is_contiguous_on_host(part))
    return false;
  size_t runs = 1, run = tc_dtype_size(part->dtype), slice = (size_t)whole->stride[dim] * run;
  for (int d = 0; d < dim; d++) runs *= (size_t)part->shape[d];
  for (int d = dim; d < part->ndim; d++) run *= (size_t)part->shape[d];
  if (runs > MAX_RUNS) return false;
  char *to = tc_data(whole) + (size_t)start * slice;
  const char *from = tc_data(part);
  for (size_t i = 0; i < runs; i++) memcpy(to + i * (size_t)whole->shape[dim] * slice, from + i * run, run);
  return true;
}
