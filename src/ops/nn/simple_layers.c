#include "ops/nn/simple_layers.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/basic/random.h"
#include "ops/grad/record.h"
#include "ops/index/advanced_indexing.h"
#include "ops/index/mask.h"
#include "ops/linalg/matmul.h"
#include "ops/shape/views.h"

#include <inttypes.h>

tc_tensor *tc_linear(tc_call *c, tc_tensor *t, tc_tensor *weight, tc_tensor *bias) {
  if (!t || !weight) return NULL;
  if (weight->ndim != 1 && weight->ndim != 2)
    return tc_fail(c, "the weight must be a matrix, not shape %s", tc_shape_text(weight).s);
  int64_t features = weight->shape[weight->ndim - 1];
  if (t->ndim == 0 || t->shape[t->ndim - 1] != features)
    return tc_fail(c,
                   "the input has shape %s, but a weight of shape %s needs a last size of %" PRId64
                   "; reshape the input, or change in_features",
                   tc_shape_text(t).s, tc_shape_text(weight).s, features);
  tc_tensor *columns = tc_reverse_dims(c, weight);
  if (!bias) return tc_matmul(c, t, columns);
  if (weight->ndim == 1 || bias->ndim > 1) {
    if (!tc_check_same_dtype(c, t->dtype, weight->dtype)) return NULL;
    tc_tensor *product = tc_matmul(c, tc_widen(c, t), tc_widen(c, columns));
    return tc_cast(c, TC_APPLY(c, add, product, bias), tc_common_dtype(c, 2, (tc_tensor *[]){t, bias}));
  }
  if (t->ndim == 2) return tc_addmm(c, bias, t, columns, tc_integer(1), tc_integer(1));
  tc_ints shape = tc_shape_of(t);
  shape.at[t->ndim - 1] = weight->shape[0];
  return tc_view(c, tc_linear(c, t->ndim == 1 ? tc_unsqueeze(c, t, 0) : tc_flatten(c, t, 0, -2), weight, bias), &shape);
}

static bool add_embedded(tc_call *c, const tc_node *node, tc_tensor *rows, tc_tensor *g) {
  int64_t padding = *(const int64_t *)node->data;
  tc_tensor *ids = tc_saved_tensor(c, node, 0);
  if (padding >= 0)
    g = tc_masked_fill(c, g, tc_unsqueeze(c, TC_APPLY(c, eq, ids, tc_int(c, padding + 1)), -1), tc_int(c, 0), false);
  return ids && tc_put_(c, rows, (tc_tensor *[]){ids, NULL}, g, true);
}

static tc_tensor *embedding_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  tc_tensor *rows = tc_zeros_for(c, tc_input_slot(node, input));
  return add_embedded(c, node, rows, g[0]) ? rows : NULL;
}

tc_tensor *tc_embedding(tc_call *c, tc_tensor *ids, tc_tensor *weight, int64_t padding) {
  if (!ids || !weight) return NULL;
  if (tc_dtype_kind(ids->dtype) != TC_KIND_INTEGER)
    return tc_fail(c, "ids must be integers, not %s; convert them with :long()", tc_dtype_name(ids->dtype));
  if (ids->device != TC_CPU && !tc_check_same_device(c, ids->device, weight->device)) return NULL;
  if (weight->shape[0] && !tc_check(c, ids, TC_LABEL, weight->shape[0])) return NULL;
  return tc_record(
      c, tc_take(c, tc_alias(c, weight), (tc_tensor *[]){ids, NULL}),
      &(tc_recipe){
          .gradient = embedding_gradient, .add_to = add_embedded, TC_INPUTS(weight), TC_SAVE(ids), TC_DATA(padding)});
}

/* Only the bool mask is saved. */
tc_tensor *tc_dropout(tc_call *c, tc_generator *generator, tc_tensor *t, double p, bool in_place) {
  if (!t || !tc_check_float(c, t)) return NULL;
  tc_scope scope = tc_scope_open(c);
  tc_tensor *draws = tc_draw_uniform(c, generator, tc_empty(c, t->ndim, t->shape, TC_FLOAT32, t->device), 0, 1);
  tc_tensor *kept = tc_scope_close(c, scope, TC_APPLY(c, ge, draws, tc_float(c, p)));
  return tc_apply(c, TC_OP_dropout, (tc_tensor *[]){t, kept, tc_float(c, p < 1 ? 1 / (1 - p) : 0)}, in_place);
}
