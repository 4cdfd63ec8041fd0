/* With n the normalized x and h = g * weight, x's gradient is (h - mean(h) - n mean(h n)) / sqrt(variance + eps). */
#include "ops/nn/norm_gradients.h"

#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/views.h"
#include "portable/normalize.h"

tc_tensor *tc_by_channel(tc_call *c, tc_tensor *t, int ndim) {
  for (int d = 2; d < ndim; d++) t = tc_unsqueeze(c, t, -1);
  return t;
}

static tc_tensor *mean(tc_call *c, const tc_norm_formula *f, tc_tensor *t) {
  return tc_mean(c, t, f->measured, true, TC_NO_DTYPE);
}

bool tc_compose_norm_gradients(tc_call *c, tc_norm_formula f, tc_tensor **results) {
  if (c->failed) return false;
  tc_tensor *given = tc_by_channel(c, tc_cast(c, f.statistics, f.x->dtype), f.x->ndim), *d = f.x;
  if (f.centers) d = TC_APPLY(c, sub, f.x, given ? tc_select(c, given, 0, TC_MEAN_ROW) : mean(c, &f, f.x));
  tc_tensor *variance = given ? tc_select(c, given, 0, TC_VARIANCE_ROW) : mean(c, &f, TC_APPLY(c, square, d));
  tc_tensor *scale = TC_APPLY(c, rsqrt, TC_APPLY(c, add, variance, tc_float(c, f.eps)));
  tc_tensor *n = TC_APPLY(c, mul, d, scale);
  results[TC_NORM_WEIGHT] = tc_sum(c, TC_APPLY(c, mul, f.g, n), f.shared, false, TC_NO_DTYPE);
  results[TC_NORM_BIAS] = tc_sum(c, f.g, f.shared, false, TC_NO_DTYPE);
  tc_tensor *h = f.weight ? TC_APPLY(c, mul, f.g, f.weight) : f.g, *rest = h;
  if (!given) rest = TC_APPLY(c, sub, rest, TC_APPLY(c, mul, n, mean(c, &f, TC_APPLY(c, mul, h, n))));
  if (!given && f.centers) rest = TC_APPLY(c, sub, rest, mean(c, &f, h));
  results[TC_NORM_X] = TC_APPLY(c, mul, rest, scale);
  return !c->failed;
}
