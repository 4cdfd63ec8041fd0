/* nonzero, masked_select and masked_fill. */
#include "ops/index/mask.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/index/advanced_indexing.h"
#include "ops/shape/views.h"

/* The elements where the mask, of any dtype, is true; or with NULL for them, the positions of those places. */
static tc_tensor *select_by_mask(tc_call *c, tc_tensor *mask, tc_tensor *elements) {
  if (c->failed) return NULL;
  tc_tensor *result = NULL;
  tc_mask_select_job job = {tc_packed(c, mask, TC_BOOL, mask->device),
                            elements ? tc_packed(c, elements, elements->dtype, elements->device) : NULL, &result};
  if (c->failed) return NULL;
  if (mask->numel == 0) return tc_mask_select_result(c, &job, 0);
  return tc_launch_mask_select(c, mask->device, &job) ? result : NULL;
}

tc_tensor *tc_nonzero(tc_call *c, tc_tensor *t) { return t ? select_by_mask(c, t, NULL) : NULL; }

tc_tensor *tc_flat_nonzero(tc_call *c, tc_tensor *t) {
  tc_tensor *mask = t ? tc_packed(c, t, TC_BOOL, t->device) : NULL;
  if (mask && mask->ndim != 1) mask = tc_alias_as(c, mask, 1, &mask->numel, (int64_t[]){1}, mask->offset);
  tc_tensor *positions = tc_nonzero(c, mask);
  if (positions) positions->ndim = 1;
  return positions;
}

int tc_nonzero_by_dim(tc_call *c, tc_tensor *t, tc_tensor **by_dim) {
  int count = t->ndim ? t->ndim : 1;
  tc_tensor *positions = tc_nonzero(c, t->ndim ? t : tc_unsqueeze(c, t, 0));
  for (int d = 0; d < count; d++) by_dim[d] = tc_select(c, positions, 1, d);
  return count;
}

bool tc_check_mask(tc_call *c, const tc_tensor *t, const tc_tensor *mask) {
  if (mask->dtype != TC_BOOL)
    return tc_fail(c, "the mask must be bool, not %s; compare it, as in :ne(0)", tc_dtype_name(mask->dtype));
  return mask->device == TC_CPU || tc_check_same_device(c, t->device, mask->device);
}

tc_tensor *tc_masked_select(tc_call *c, tc_tensor *t, tc_tensor *mask) {
  if (!t || !mask || !tc_check_mask(c, t, mask)) return NULL;
  if (!tc_same_shape(t, mask)) {
    tc_ints shape = tc_shape_of(t);
    if (!tc_broadcast_with(&shape, mask->ndim, mask->shape))
      return tc_fail(c, "shape %s and the mask's %s do not broadcast", tc_shape_text(t).s, tc_shape_text(mask).s);
    t = tc_expand(c, t, &shape);
    mask = tc_expand(c, mask, &shape);
    if (!t || !mask) return NULL;
  }
  if (mask->device == t->device && !tc_is_recorded(c, t) && !tc_is_complex(t->dtype)) return select_by_mask(c, mask, t);
  /* Positions spare a GPU a wait: for the count of a mask that the CPU has, or for a second one in the gradient. */
  tc_tensor *positions = tc_flat_nonzero(c, mask);
  return positions ? tc_take(c, tc_flatten(c, t, 0, -1), &positions) : NULL;
}

tc_tensor *tc_masked_fill(tc_call *c, tc_tensor *t, tc_tensor *mask, tc_tensor *value, bool in_place) {
  if (!t || !mask || !value || !tc_check_mask(c, t, mask)) return NULL;
  if (value->ndim)
    return tc_fail(c, "the value must be a number or a 0-d tensor, not shape %s; use tocha.where",
                   tc_shape_text(value).s);
  if (value->is_number && !tc_check_fits(c, tc_value_of(value), t->dtype)) return NULL;
  value = tc_to(c, value, tc_is_host_scalar(value) ? TC_CPU : t->device, t->dtype);
  return tc_apply(c, TC_OP_masked_fill, (tc_tensor *[]){t, tc_to(c, mask, t->device, TC_BOOL), value}, in_place);
}
