/* Equality, closeness, and the smallest and largest value of a tensor. */
#include "ops/basic/compare.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/reduce/reduce.h"

bool tc_truth(tc_call *c, const tc_tensor *t) {
  tc_scalar value;
  return t && tc_read_element(c, t, 0, &value) && tc_scalar_real(value) != 0;
}

bool tc_equal(tc_call *c, tc_tensor *a, tc_tensor *b) {
  if (!a || !b || !tc_same_shape(a, b)) return false;
  tc_device device = a->device == TC_CPU ? b->device : a->device;
  a = tc_to(c, tc_alias(c, a), device, TC_NO_DTYPE);
  b = tc_to(c, tc_alias(c, b), device, TC_NO_DTYPE);
  return tc_truth(c, tc_all(c, TC_APPLY(c, eq, a, b), TC_ALL_DIMS, false));
}

tc_tensor *tc_isclose(tc_call *c, tc_tensor *a, tc_tensor *b, double rtol, double atol, bool equal_nan) {
  if (!a || !b || !tc_check_same_dtype(c, a->dtype, b->dtype)) return NULL;
  if (!(rtol >= 0 && atol >= 0)) return tc_fail(c, "rtol and atol must not be negative or NaN");
  tc_dtype dtype = tc_is_inexact(a->dtype) ? tc_compute_dtype(a->dtype) : TC_FLOAT64;
  tc_tensor *close =
      TC_APPLY(c, within, tc_cast(c, a, dtype), tc_cast(c, b, dtype), tc_float(c, rtol), tc_float(c, atol));
  return equal_nan ? TC_APPLY_(c, logical_or, close, TC_APPLY(c, same_value, a, b)) : close;
}

bool tc_find_bounds(tc_call *c, tc_tensor *t, tc_scalar *min, tc_scalar *max) {
  if (t && tc_is_host_scalar(t)) {
    *min = *max = tc_value_of(t);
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
  return both && tc_read_element(c, both, 0, min) && tc_read_element(c, both, 1, max);
}

bool tc_check_within(tc_call *c, tc_tensor *t, const char *name, int low, int high) {
  tc_scalar min, max;
  if (t->numel == 0) return true;
  if (!tc_find_bounds(c, t, &min, &max)) return false;
  bool starts_well = tc_scalar_real(min) >= low;
  return (starts_well && tc_scalar_real(max) <= high) ||
         tc_fail(c, "%s must be from %d to %d, not %s", name, low, high, tc_scalar_text(starts_well ? max : min).s);
}
