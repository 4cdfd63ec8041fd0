/* put, unravel_index, nonzero_static and masked_scatter. */
#include "ops/index/flat.h"

#include "backend/compute.h"
#include "core/integers.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/index/advanced_indexing.h"
#include "ops/index/mask.h"
#include "ops/index/sort.h"
#include "ops/reduce/scan.h"
#include "ops/shape/assemble.h"
#include "ops/shape/join.h"
#include "ops/shape/views.h"

#include <inttypes.h>

tc_tensor *tc_put_flat(tc_call *c, tc_tensor *t, tc_tensor *index, tc_tensor *source, bool accumulate, bool in_place) {
  if (!t || !index || !source || !tc_check_same_dtype(c, t->dtype, source->dtype)) return NULL;
  if (source->numel != index->numel)
    return tc_fail(c, "the source has shape %s, but needs an element for each of the index's %s",
                   tc_shape_text(source).s, tc_shape_text(index).s);
  tc_tensor *whole = in_place && tc_is_contiguous(t) ? t : tc_contiguous_copy(c, t);
  tc_tensor *positions = tc_flatten(c, index, 0, -1), *values = tc_flatten(c, source, 0, -1);
  if (!positions || !tc_put_(c, tc_flatten(c, whole, 0, -1), &positions, values, accumulate)) return NULL;
  return in_place && whole != t ? tc_copy_(c, t, whole) : whole;
}

/* The offsets count from 0, or from the end when negative. */
static bool unravel_offsets(tc_call *c, tc_tensor *offsets, const tc_ints *shape, tc_tensor **by_dim) {
  for (int d = shape->count - 1; d >= 0; d--) {
    tc_tensor *size = tc_int(c, tc_int_max(shape->at[d], 1));
    by_dim[d] = TC_APPLY_(c, add, TC_APPLY(c, remainder, offsets, size), tc_int(c, 1));
    if (d) offsets = TC_APPLY(c, floor_divide, offsets, size);
  }
  return !c->failed;
}

bool tc_unravel(tc_call *c, tc_tensor *index, const tc_ints *shape, tc_tensor **by_dim) {
  int64_t count = index && tc_check_integers(c, "indices", index) ? tc_count_elements(c, shape->count, shape->at) : -1;
  if (count < 0 || !tc_check(c, index, TC_INDEX, count)) return false;
  tc_tensor *is_counted_from_one = tc_cast(c, TC_APPLY(c, gt, index, tc_int(c, 0)), TC_INT64);
  return unravel_offsets(c, TC_APPLY(c, sub, index, is_counted_from_one), shape, by_dim);
}

/* On a GPU, element k that is not zero is the first at which the running count reaches k. */
tc_tensor *tc_nonzero_static(tc_call *c, tc_tensor *t, int64_t count, int64_t filler) {
  if (!t) return NULL;
  if (count < 0) return tc_fail(c, "size must not be negative, but is %" PRId64, count);
  tc_tensor *rows = tc_filled(c, tc_empty(c, 2, (int64_t[]){count, t->ndim}, TC_INT64, t->device), tc_integer(filler));
  if (!rows || rows->numel == 0 || t->numel == 0) return rows;
  if (t->device == TC_CPU) {
    tc_tensor *found = tc_nonzero(c, t);
    int64_t kept = found ? tc_int_min(found->shape[0], count) : 0;
    return tc_copy_(c, tc_narrow(c, rows, 0, 0, kept), tc_narrow(c, found, 0, 0, kept)) ? rows : NULL;
  }
  tc_ints shape = tc_shape_of(t);
  tc_tensor *by_dim[TC_MAX_DIMS], *running = tc_cumsum(c, tc_flatten(c, tc_cast(c, t, TC_BOOL), 0, -1), 0, TC_INT64);
  tc_tensor *places = tc_searchsorted(c, running, tc_positions(c, count, t->device), false, NULL);
  if (!unravel_offsets(c, TC_APPLY(c, sub, places, tc_int(c, 1)), &shape, by_dim)) return NULL;
  tc_tensor *exists = tc_unsqueeze(c, TC_APPLY(c, le, places, tc_int(c, t->numel)), 1);
  return TC_APPLY(c, where, exists, tc_stack(c, t->ndim, by_dim, 1), rows);
}

/* The CPU writes to the mask's positions. On a GPU, where counting those would be a wait, the running count of the mask
   is the position in the source, and is checked as it is read. */
tc_tensor *tc_masked_scatter(tc_call *c, tc_tensor *t, tc_tensor *mask, tc_tensor *source) {
  if (!t || !mask || !source || !tc_check_mask(c, t, mask) || !tc_check_same_dtype(c, t->dtype, source->dtype) ||
      !tc_check_same_device(c, t->device, source->device))
    return NULL;
  tc_tensor *pair[] = {t, tc_to(c, mask, t->device, TC_BOOL)};
  if (!pair[1] || !tc_broadcast_tensors(c, 2, pair)) return NULL;
  if (t->device == TC_CPU || source->numel == 0) {
    tc_tensor *places = tc_flat_nonzero(c, pair[1]);
    if (!places) return NULL;
    if (places->numel > source->numel)
      return tc_fail(c, "the mask has %" PRId64 " true elements, but the source has only %" PRId64, places->numel,
                     source->numel);
    return tc_put_flat(c, pair[0], places, tc_narrow(c, tc_flatten(c, source, 0, -1), 0, 0, places->numel), false,
                       false);
  }
  tc_tensor *counts = tc_cumsum(c, tc_flatten(c, pair[1], 0, -1), 0, TC_INT64);
  tc_ints shape = tc_shape_of(pair[0]);
  tc_tensor *positions = tc_view(c, TC_APPLY_(c, maximum, counts, tc_int(c, 1)), &shape);
  return positions ? TC_APPLY(c, where, pair[1], tc_take(c, tc_flatten(c, source, 0, -1), &positions), pair[0]) : NULL;
}
