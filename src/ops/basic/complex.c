/* Complex numbers in polar form. */
#include "ops/basic/complex.h"

#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"

tc_tensor *tc_polar(tc_call *c, tc_tensor *magnitude, tc_tensor *angle) {
  tc_dtype common = tc_common_dtype(c, 2, (tc_tensor *[]){magnitude, angle});
  angle = tc_is_float(common) ? tc_cast(c, angle, tc_compute_dtype(common)) : angle;
  return tc_complex_of(c, TC_APPLY(c, mul, magnitude, TC_APPLY(c, cos, angle)),
                       TC_APPLY(c, mul, magnitude, TC_APPLY(c, sin, angle)));
}

/* As in PyTorch, a real -0 has the angle 0. */
tc_tensor *tc_angle(tc_call *c, tc_tensor *t) {
  if (!t) return NULL;
  if (tc_is_complex(t->dtype)) return TC_APPLY(c, atan2, tc_imag_part(c, t), tc_real_part(c, t));
  return TC_APPLY(c, atan2, tc_float(c, 0), TC_APPLY(c, add, t, tc_float(c, 0)));
}

/* t is first scaled by a power of two, so that its magnitude is in range. */
tc_tensor *tc_sgn(tc_call *c, tc_tensor *t) {
  if (!t || !tc_is_complex(t->dtype)) return TC_APPLY(c, sign, t);
  tc_tensor *halved = TC_APPLY(c, mul, tc_alias(c, t), tc_float(c, 0.5));
  tc_tensor *scaled = TC_APPLY(c, div, t, TC_APPLY(c, unit, TC_APPLY(c, abs, halved)));
  tc_tensor *ratio = TC_APPLY(c, div, scaled, TC_APPLY(c, abs, scaled));
  return TC_APPLY(c, where, TC_APPLY(c, eq, t, tc_int(c, 0)), tc_int(c, 0), ratio);
}
