/* Type promotion, and the checks of dtype and device that operations share. */
#include "ops/basic/operands.h"

#include "backend/compute.h"
#include "core/layout.h"

static tc_dtype join(tc_dtype a, tc_dtype b) { return a == TC_NO_DTYPE ? b : tc_promote(a, b); }

static tc_dtype outrank(tc_dtype greater, tc_dtype lesser) {
  if (greater == TC_NO_DTYPE) return lesser;
  if (tc_is_complex(lesser) && tc_is_float(greater)) return tc_complex_dtype(greater);
  return lesser != TC_NO_DTYPE && tc_dtype_kind(lesser) > tc_dtype_kind(greater) ? lesser : greater;
}

tc_dtype tc_common_dtype(const tc_call *c, int count, tc_tensor *const *operands) {
  tc_dtype shaped = TC_NO_DTYPE, single = TC_NO_DTYPE, number = TC_NO_DTYPE;
  for (int k = 0; k < count; k++) {
    const tc_tensor *t = operands[k];
    if (t->ndim)
      shaped = join(shaped, t->dtype);
    else if (!t->is_number)
      single = join(single, t->dtype);
    else
      number = join(number, tc_natural_dtype(c, tc_dtype_kind(t->dtype)));
  }
  return outrank(shaped, outrank(single, number));
}

bool tc_check_same_device(tc_call *c, tc_device a, tc_device b) {
  return a == b || tc_fail(c, "operands are on %s and %s; move one with :to(\"%s\")", tc_device_text(a).s,
                           tc_device_text(b).s, tc_device_text(a == TC_CPU ? b : a).s);
}

bool tc_check_same_dtype(tc_call *c, tc_dtype a, tc_dtype b) {
  return a == b || tc_fail(c, "dtypes %s and %s differ; convert one with :to(\"%s\")", tc_dtype_name(a),
                           tc_dtype_name(b), tc_dtype_name(tc_promote(a, b)));
}

tc_device tc_common_device(tc_call *c, int count, tc_tensor *const *operands) {
  tc_device device = TC_NO_DEVICE;
  for (int k = 0; k < count; k++) {
    if (tc_is_host_scalar(operands[k]) || operands[k]->device == device) continue;
    if (device != TC_NO_DEVICE && !tc_check_same_device(c, device, operands[k]->device)) return TC_NO_DEVICE;
    device = operands[k]->device;
  }
  return device == TC_NO_DEVICE ? TC_CPU : device;
}

bool tc_check_fits(tc_call *c, tc_scalar value, tc_dtype dtype) {
  return tc_scalar_fits(value, dtype) ||
         tc_fail(c, "%s does not fit in %s", tc_scalar_text(value).s, tc_dtype_name(dtype));
}

bool tc_check_float(tc_call *c, const tc_tensor *t) {
  return tc_is_float(t->dtype) ||
         tc_fail(c, "needs a floating-point tensor, not %s; convert it with :float()", tc_dtype_name(t->dtype));
}

bool tc_check_integers(tc_call *c, const char *name, const tc_tensor *t) {
  return tc_dtype_kind(t->dtype) == TC_KIND_INTEGER ||
         tc_fail(c, "%s must be integers, not %s; convert them with :long()", name, tc_dtype_name(t->dtype));
}

tc_tensor *tc_packed(tc_call *c, tc_tensor *t, tc_dtype dtype, tc_device device) {
  bool is_ready = t && t->dtype == dtype && t->device == device && tc_is_contiguous(t);
  return is_ready ? t : tc_copy_of(c, t, dtype, device, TC_LOGICAL_ORDER);
}
