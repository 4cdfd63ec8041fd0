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
  bool recomputes; /* the input is saved, since the result was rounded to a half */
  int dim;
  tc_dtype input;
} settings;

static tc_tensor *softmax(tc_call *c, bool logarithm, tc_tensor *t, int64_t dim, tc_dtype dtype);

/* With y the result, y (g - sum(g y)) for softmax and g - exp(y) sum(g) for its logarithm. That is one kernel, unless
   it is to be differentiated again. strong_mul keeps an element with y = 0 (a masked one) from giving NaN. */
static tc_tensor *softmax_gradient(tc_call *c, const tc_node *node, tc_tensor *const *incoming, int input) {
  (void)input;
  const settings *s = node->data;
  tc_tensor *saved = tc_saved_tensor(c, node, 0);
  tc_statistic_job job = {.statistic = s->logarithm ? TC_LOG_SOFTMAX_GRADIENT : TC_SOFTMAX_GRADIENT,
                          .result = s->input,
                          .recomputes = s->recomputes};
  if (!c->grad_enabled) return tc_map_slices(c, job, saved, incoming[0], s->dim);
  tc_tensor *y = s->recomputes ? softmax(c, s->logarithm, saved, s->dim, TC_FLOAT32) : saved;
  tc_tensor *g = tc_widen(c, incoming[0]);
  tc_tensor *sum = tc_sum(c, s->logarithm ? g : TC_APPLY(c, strong_mul, g, y), 1 << s->dim, true, TC_NO_DTYPE);
  return s->logarithm ? TC_APPLY(c, sub, g, TC_APPLY(c, strong_mul, TC_APPLY(c, exp, y), sum))
                      : TC_APPLY(c, strong_mul, y, TC_APPLY(c, sub, g, sum));
}

static tc_tensor *softmax(tc_call *c, bool logarithm, tc_tensor *t, int64_t dim, tc_dtype dtype) {
  if (!t) return NULL;
  bool mixes_dtypes = t->device != TC_CPU && tc_is_float(t->dtype);
  if (!mixes_dtypes || dtype != tc_compute_dtype(t->dtype)) t = tc_cast(c, t, dtype);
  if (!t || !tc_check_float(c, t)) return NULL;
  if (dtype == TC_NO_DTYPE) dtype = t->dtype;
  /* The gradient must not come from a result that was rounded to a half. */
  bool rounds = dtype != tc_compute_dtype(dtype);
  if (rounds && t->device == TC_CPU && tc_is_recorded(c, t))
    return tc_cast(c, softmax(c, logarithm, t, dim, tc_compute_dtype(dtype)), dtype);
  settings s = {.logarithm = logarithm, .recomputes = rounds, .dim = tc_wrap_dim(c, dim, t->ndim), .input = t->dtype};
  tc_statistic_job job = {.statistic = logarithm ? TC_LOG_SOFTMAX : TC_SOFTMAX, .result = dtype};
  tc_tensor *y = s.dim < 0 ? NULL : tc_map_slices(c, job, t, NULL, s.dim);
  return tc_record(c, y, &(tc_recipe){.gradient = softmax_gradient, TC_INPUTS(t), TC_SAVE(rounds ? t : y), TC_DATA(s)});
}

tc_tensor *tc_softmax(tc_call *c, tc_tensor *t, int64_t dim, tc_dtype dtype) {
  return softmax(c, false, t, dim, dtype);
}

tc_tensor *tc_log_softmax(tc_call *c, tc_tensor *t, int64_t dim, tc_dtype dtype) {
  return softmax(c, true, t, dim, dtype);
}
