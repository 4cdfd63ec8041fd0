/* softmax and log_softmax, and their gradients. */
#include "ops/reduce/softmax.h"

#include "backend/jobs/along_dimension.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/reduce/reduce.h"

typedef struct settings {
  bool logarithm;
  int dim;
} settings;

/* With y the result, y (g - sum(g y)) for softmax and g - exp(y) sum(g) for its logarithm. That is one kernel, unless
   it is to be differentiated again. strong_mul keeps an element with y = 0 (a masked one) from giving NaN. */
static tc_tensor *softmax_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  const settings *s = node->data;
  tc_tensor *y = tc_saved_tensor(c, node, 0);
  if (!c->grad_enabled)
    return tc_map_slices(c, s->logarithm ? TC_LOG_SOFTMAX_GRADIENT : TC_SOFTMAX_GRADIENT, y, g[0], s->dim);
  tc_tensor *sum = tc_sum(c, s->logarithm ? g[0] : TC_APPLY(c, strong_mul, g[0], y), 1 << s->dim, true, TC_NO_DTYPE);
  return s->logarithm ? TC_APPLY(c, sub, g[0], TC_APPLY(c, strong_mul, TC_APPLY(c, exp, y), sum))
                      : TC_APPLY(c, strong_mul, y, TC_APPLY(c, sub, g[0], sum));
}

static tc_tensor *softmax(tc_call *c, bool logarithm, tc_tensor *t, int64_t dim, tc_dtype dtype) {
  t = tc_cast(c, t, dtype);
  if (!t || !tc_check_float(c, t)) return NULL;
  /* The gradient comes from the result, which must not have been rounded to a half. */
  if (t->dtype != tc_compute_dtype(t->dtype) && tc_is_recorded(c, t))
    return tc_cast(c, softmax(c, logarithm, t, dim, tc_compute_dtype(t->dtype)), t->dtype);
  settings s = {logarithm, tc_wrap_dim(c, dim, t->ndim)};
  tc_tensor *y = s.dim < 0 ? NULL : tc_map_slices(c, logarithm ? TC_LOG_SOFTMAX : TC_SOFTMAX, t, NULL, s.dim);
  return tc_record(c, y, &(tc_recipe){.gradient = softmax_gradient, TC_INPUTS(t), TC_SAVE(y), TC_DATA(s)});
}

tc_tensor *tc_softmax(tc_call *c, tc_tensor *t, int64_t dim, tc_dtype dtype) {
  return softmax(c, false, t, dim, dtype);
}

tc_tensor *tc_log_softmax(tc_call *c, tc_tensor *t, int64_t dim, tc_dtype dtype) {
  return softmax(c, true, t, dim, dtype);
}
