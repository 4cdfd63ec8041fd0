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
  tc_dtype dtype = tc_is_float(a->dtype) ? tc_compute_dtype(a->dtype) : TC_FLOAT64;
  tc_tensor *close =
      TC_APPLY(c, within, tc_cast(c, a, dtype), tc_cast(c, b, dtype), tc_float(c, rtol), tc_float(c, atol));
  return equal_nan ? TC_APPLY_(c, logical_or, close, TC_APPLY(c, same_value, a, b)) : close;
}
