#include "ops/reduce/softmax.h"

#include "backend/jobs/along_dimension.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/reduce/reduce.h"

typedef struct normalising {
  bool logarithm;
  int dim;
} normalising;

static tc_tensor *gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  const normalising *n = node->data;
  tc_tensor *y = tc_saved_tensor(c, node, 0);
  if (!c->grad_enabled)
    return tc_map_lines(c, n->logarithm ? TC_LOG_SOFTMAX_GRADIENT : TC_SOFTMAX_GRADIENT, y, g[0], n->dim);
  tc_tensor *sum = tc_sum(c, n->logarithm ? g[0] : TC_APPLY(c, strong_mul, g[0], y), 1 << n->dim, true, TC_NO_DTYPE);
  return n->logarithm ? TC_APPLY(c, sub, g[0], TC_APPLY(c, strong_mul, TC_APPLY(c, exp, y), sum))
                      : TC_APPLY(c, strong_mul, y, TC_APPLY(c, sub, g[0], sum));
}

static tc_tensor *normalise(tc_call *c, bool logarithm, tc_tensor *t, int64_t dim, tc_dtype dtype) {
  t = tc_cast(c, t, dtype);
  if (!t || !tc_check_float(c, t)) return NULL;
  /* The gradient comes from the result, which must not have been rounded to a half. */
  if (t->dtype != tc_compute_dtype(t->dtype) && tc_is_recorded(c, t))
    return tc_cast(c, normalise(c, logarithm, t, dim, tc_compute_dtype(t->dtype)), t->dtype);
  normalising n = {logarithm, tc_wrap_dim(c, dim, t->ndim)};
  tc_tensor *y = n.dim < 0 ? NULL : tc_map_lines(c, logarithm ? TC_LOG_SOFTMAX : TC_SOFTMAX, t, NULL, n.dim);
  return tc_record(c, y, &(tc_recipe){.gradient = gradient, TC_INPUTS(t), TC_SAVE(y), TC_DATA(n)});
}

tc_tensor *tc_softmax(tc_call *c, tc_tensor *t, int64_t dim, tc_dtype dtype) {
  return normalise(c, false, t, dim, dtype);
}

tc_tensor *tc_log_softmax(tc_call *c, tc_tensor *t, int64_t dim, tc_dtype dtype) {
  return normalise(c, true, t, dim, dtype);
}
