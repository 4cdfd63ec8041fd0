/* PReLU, RReLU, GLU and the Gumbel softmax, composed from other operations. */
#include "ops/nn/activations.h"

#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/basic/random.h"
#include "ops/index/gather.h"
#include "ops/loss/fused_cross_entropy.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/shape/split.h"
#include "ops/shape/views.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

tc_tensor *tc_prelu(tc_call *c, tc_tensor *t, tc_tensor *slopes) {
  if (!t || !slopes || !tc_check_float(c, t) || !tc_check_same_dtype(c, t->dtype, slopes->dtype)) return NULL;
  int64_t channels = t->ndim > 1 ? t->shape[1] : 1;
  if (slopes->ndim > 1 || (slopes->numel != 1 && slopes->numel != channels))
    return tc_fail(c, "weight has shape %s, but needs one value, or one for each of %" PRId64 " channels",
                   tc_shape_text(slopes).s, channels);
  return TC_APPLY(c, leaky_relu, t, slopes->numel == 1 ? tc_view(c, slopes, &(tc_ints){0}) : tc_by_class(c, slopes, t));
}

tc_tensor *tc_rrelu(tc_call *c, tc_generator *generator, tc_tensor *t, double lower, double upper, bool in_place) {
  if (!t || !tc_check_float(c, t)) return NULL;
  if (!(lower <= upper) || !isfinite(upper - lower)) return tc_fail(c, "needs finite bounds, with lower <= upper");
  tc_tensor *slopes =
      generator ? tc_draw_uniform(c, generator, tc_empty(c, t->ndim, t->shape, t->dtype, t->device), lower, upper)
                : tc_float(c, (lower + upper) / 2);
  return tc_apply(c, TC_OP_leaky_relu, (tc_tensor *[]){t, slopes}, in_place);
}

tc_tensor *tc_glu(tc_call *c, tc_tensor *t, int64_t dim) {
  int d = t && tc_check_float(c, t) ? tc_existing_dim(c, t, dim) : -1;
  if (d < 0) return NULL;
  int64_t half = t->shape[d] / 2;
  if (t->shape[d] % 2)
    return tc_fail(c, "dimension %d of shape %s must have an even size, to be halved", d + 1, tc_shape_text(t).s);
  tc_tensor_list halves = tc_split_by_sizes(c, t, 2, (int64_t[]){half, half}, d);
  return halves.at ? tc_apply(c, TC_OP_glu, halves.at, false) : NULL;
}

/* -log(-log(u)) has the Gumbel distribution. Adding soft - soft to the hard result leaves it exactly 0 or 1. */
tc_tensor *tc_gumbel_softmax(tc_call *c, tc_generator *generator, tc_tensor *logits, double temperature, bool hard,
                             int64_t dim) {
  int d = logits && tc_check_float(c, logits) ? tc_wrap_dim(c, dim, logits->ndim) : -1;
  if (d < 0) return NULL;
  if (!(temperature > 0)) return tc_fail(c, "tau must be above 0, not %s", tc_scalar_text(tc_real(temperature)).s);
  tc_tensor *noise = tc_empty(c, logits->ndim, logits->shape, tc_compute_dtype(logits->dtype), logits->device);
  noise = TC_APPLY_(c, log, TC_APPLY_(c, neg, TC_APPLY_(c, log, tc_draw_uniform(c, generator, noise, FLT_MIN, 1))));
  tc_tensor *scores = TC_APPLY(c, div, TC_APPLY(c, sub, logits, noise), tc_float(c, temperature));
  tc_tensor *soft = tc_softmax(c, scores, d, TC_NO_DTYPE), *winners = NULL;
  if (!hard || !soft || !soft->numel) return tc_cast(c, soft, logits->dtype);
  if (!tc_extreme_at(c, TC_MAX, tc_alias(c, scores), 1 << d, true, &winners)) return NULL;
  tc_tensor *zeros = TC_APPLY(c, sub, soft, tc_alias(c, soft));
  tc_tensor *ones = tc_scatter(c, tc_alias(c, zeros), d, winners, tc_int(c, 1), false);
  return tc_cast(c, TC_APPLY(c, add, ones, zeros), logits->dtype);
}
