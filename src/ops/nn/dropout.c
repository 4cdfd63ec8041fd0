/* Draws which elements are kept, and applies that in one elementwise step. */
#include "ops/nn/dropout.h"

#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/basic/random.h"

#include <math.h>

/* The limit of SELU at minus infinity. */
#define SATURATED (-1.7580993408473766)

static tc_tensor *alpha_dropout(tc_call *c, tc_tensor *t, tc_tensor *kept, tc_dropout_options o) {
  double scale = o.p < 1 ? 1 / sqrt((SATURATED * SATURATED * o.p + 1) * (1 - o.p)) : 0;
  tc_tensor *x = TC_APPLY(c, where, kept, tc_widen(c, t), tc_float(c, SATURATED));
  tc_tensor *y = TC_APPLY(c, add_product, tc_float(c, -scale * SATURATED * o.p), x, tc_float(c, scale));
  return o.in_place ? tc_copy_(c, t, y) : tc_cast(c, y, t->dtype);
}

tc_tensor *tc_dropout(tc_call *c, tc_generator *generator, tc_tensor *t, tc_dropout_options o) {
  if (!t || !tc_check_float(c, t)) return NULL;
  tc_ints shape = tc_shape_of(t);
  for (int d = t->ndim - o.shared_dims; d < t->ndim; d++) shape.at[d] = 1;
  tc_scope scope = tc_scope_open(c);
  tc_tensor *targets = tc_draw_uniform(c, generator, tc_empty(c, t->ndim, shape.at, TC_FLOAT32, t->device), 0, 1);
  tc_tensor *kept = tc_scope_close(c, scope, TC_APPLY(c, ge, targets, tc_float(c, o.p)));
  if (o.alpha) return alpha_dropout(c, t, kept, o);
  return tc_apply(c, TC_OP_dropout, (tc_tensor *[]){t, kept, tc_float(c, o.p < 1 ? 1 / (1 - o.p) : 0)}, o.in_place);
}
