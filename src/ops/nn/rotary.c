/* A rotation is one elementwise program over the two halves, and its gradient is the rotation back. */
#include "ops/nn/rotary.h"

#include "backend/compute.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/linalg/matmul.h"

#include <pthread.h>

static tc_program rotation;
static bool is_compiled;

static void compile(void) {
  is_compiled = tc_program_parse_statements(&rotation, "x y c s", 2, "u = x * c - y * s; y = y * c + x * s; x = u");
}

static tc_tensor *half_of(tc_call *c, const tc_tensor *t, const tc_ints *shape, int which) {
  int last = t->ndim - 1;
  return tc_alias_as(c, t, t->ndim, shape->at, t->stride, t->offset + which * shape->at[last] * t->stride[last]);
}

static tc_tensor *rotation_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  return tc_rotate(c, g[0], tc_saved_tensor(c, node, 0), TC_APPLY(c, neg, tc_saved_tensor(c, node, 1)));
}

tc_tensor *tc_rotate(tc_call *c, tc_tensor *t, tc_tensor *cosine, tc_tensor *sine) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, compile);
  if (!is_compiled) return tc_fail(c, "%s", tc_program_error());
  if (c->failed || !tc_check_float(c, t) || !tc_check_same_device(c, t->device, cosine->device) ||
      !tc_check_same_device(c, t->device, sine->device))
    return NULL;
  tc_ints half = tc_shape_of(t);
  if (t->ndim) half.at[t->ndim - 1] /= 2;
  if (!t->ndim || tc_width(t) % 2 || !tc_broadcasts_to(cosine, half.count, half.at) ||
      !tc_broadcasts_to(sine, half.count, half.at))
    return tc_fail(c, "angles of shape %s do not fit half of the shape %s", tc_shape_text(cosine).s,
                   tc_shape_text(t).s);
  tc_tensor *out = tc_empty_like(c, t, t->dtype, t->device);
  if (!out) return NULL;
  tc_tensor *operands[] = {half_of(c, out, &half, 0),
                           half_of(c, out, &half, 1),
                           half_of(c, t, &half, 0),
                           half_of(c, t, &half, 1),
                           cosine,
                           sine};
  if (c->failed || !tc_map(c, &rotation, tc_compute_dtype(t->dtype), operands, NULL)) return NULL;
  return tc_record(c, out, &(tc_recipe){.gradient = rotation_gradient, TC_INPUTS(t), TC_SAVE(cosine, sine)});
}
