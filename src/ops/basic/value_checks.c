#include "ops/basic/value_checks.h"

#include "backend/compute.h"
#include "ops/basic/operands.h"

bool tc_find_bounds(tc_call *c, tc_tensor *t, tc_scalar *least, tc_scalar *most) {
  if (t && tc_is_host_scalar(t)) {
    *least = *most = tc_value_of(t);
    return true;
  }
  tc_tensor *both = t ? tc_empty(c, 1, (int64_t[]){2}, t->dtype, t->device) : NULL;
  if (!both) return false;
  int64_t ones[TC_MAX_DIMS];
  for (int d = 0; d < TC_MAX_DIMS; d++) ones[d] = 1;
  tc_ints distinct = {0};
  for (int d = 0; d < t->ndim; d++) distinct.at[d] = t->stride[d] ? t->shape[d] : 1;
  t = tc_alias_as(c, t, t->ndim, distinct.at, t->stride, t->offset);
  for (int i = 0; i < 2; i++) {
    tc_tensor *bound = t ? tc_alias_as(c, both, t->ndim, ones, ones, i) : NULL;
    if (!bound || !tc_reduce(c, i ? TC_MAX : TC_MIN, t, bound, NULL, 1)) return false;
  }
  both = tc_on_host(c, both);
  return both && tc_read_element(c, both, 0, least) && tc_read_element(c, both, 1, most);
}

bool tc_check_within(tc_call *c, tc_tensor *t, const char *name, int low, int high) {
  tc_scalar least, most;
  if (t->numel == 0) return true;
  if (!tc_find_bounds(c, t, &least, &most)) return false;
  bool starts_well = tc_scalar_real(least) >= low;
  return (starts_well && tc_scalar_real(most) <= high) ||
         tc_fail(c, "%s must be from %d to %d, not %s", name, low, high, tc_scalar_text(starts_well ? most : least).s);
}
