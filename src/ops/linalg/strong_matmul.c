/* A matrix product in which 0 times an infinity or NaN is 0.
   The ordinary product does the work, and then the backend sums again the elements that came out as NaN. */
#include "ops/linalg/strong_matmul.h"

#include "backend/backend.h"
#include "ops/grad/record.h"
#include "ops/linalg/matmul.h"

static tc_tensor *gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  tc_tensor *other = tc_mT(c, tc_saved_tensor(c, node, input));
  return input == 0 ? tc_strong_matmul(c, g[0], other) : tc_strong_matmul(c, other, g[0]);
}

static tc_matrix describe(const tc_tensor *t) {
  return (tc_matrix){tc_data(t), t->stride[0], t->stride[1], t->stride[2]};
}

static bool recompute_nans(tc_call *c, const tc_tensor *out, const tc_tensor *a, const tc_tensor *b) {
  tc_matmul_job job = {.dtype = out->dtype,
                       .batch = out->shape[0],
                       .m = tc_height(a),
                       .n = tc_width(b),
                       .k = tc_width(a),
                       .a = describe(a),
                       .b = describe(b),
                       .out = tc_data(out)};
  return out->numel == 0 || job.k == 0 || tc_launch_recompute_nans(c, out->device, &job);
}

static tc_tensor *product(tc_call *c, tc_tensor *a, tc_tensor *b, bool strong) {
  tc_ints batch;
  if (!a || !b || !tc_common_batch(c, a, b, &batch)) return NULL;
  a = tc_as_batch(c, a, &batch);
  b = tc_as_batch(c, b, &batch);
  tc_tensor *out = tc_bmm(c, tc_alias(c, a), tc_alias(c, b));
  if (!out || (strong && !recompute_nans(c, out, a, b))) return NULL;
  tc_recipe recipe = {.gradient = gradient, TC_INPUTS(a, b), TC_SAVE_FACTORS(a, b)};
  tc_ints shape = tc_with_matrix(batch, tc_height(a), tc_width(b));
  return tc_view(c, tc_record(c, out, &recipe), &shape);
}

tc_tensor *tc_strong_matmul(tc_call *c, tc_tensor *a, tc_tensor *b) { return product(c, a, b, true); }
tc_tensor *tc_matmul_with_strong_gradients(tc_call *c, tc_tensor *a, tc_tensor *b) { return product(c, a, b, false); }
