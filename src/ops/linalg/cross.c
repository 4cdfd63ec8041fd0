/* The cross product, as one elementwise program from six components to three. */
#include "backend/compute.h"
#include "ops/basic/copy.h"
#include "ops/basic/operands.h"
#include "ops/linalg/linalg.h"
#include "ops/linalg/matmul.h"

#include <pthread.h>

typedef struct settings {
  int dim;
  bool is_gradient; /* its products have strong zeros */
} settings;

static tc_program plain, strong;
static bool are_compiled;

#define CROSS(times)                                                                                                   \
  "u = " times "(y, r) - " times "(z, q); v = " times "(z, p) - " times "(x, r); "                                     \
  "z = " times "(x, q) - " times "(y, p); x = u; y = v"

static void compile(void) {
  are_compiled = tc_program_parse_statements(&plain, "x y z p q r", 3, CROSS("mul")) &&
                 tc_program_parse_statements(&strong, "x y z p q r", 3, CROSS("strong_mul"));
}

static tc_gradient_fn cross_gradient;

static tc_tensor *cross(tc_call *c, tc_tensor *a, tc_tensor *b, const tc_ints *shape, settings s) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, compile);
  if (!are_compiled) return tc_fail(c, "%s", tc_program_error());
  if (c->failed) return NULL;
  tc_tensor *out = tc_empty(c, shape->count, shape->at, a->dtype, a->device);
  tc_tensor *wholes[] = {out, tc_alias(c, a), tc_alias(c, b)}, *components[9];
  for (int i = 0; i < 9; i++) components[i] = tc_narrow(c, wholes[i / 3], s.dim, i % 3, 1);
  if (c->failed || !tc_map(c, s.is_gradient ? &strong : &plain, tc_compute_dtype(a->dtype), components, NULL))
    return NULL;
  tc_recipe recipe = {.gradient = cross_gradient, TC_INPUTS(a, b), TC_SAVE_FACTORS(a, b), TC_DATA(s)};
  return tc_record(c, out, &recipe);
}

static tc_tensor *cross_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  settings s = {.dim = ((const settings *)node->data)->dim, .is_gradient = true};
  tc_tensor *other = tc_saved_tensor(c, node, input);
  tc_ints shape = tc_shape_of(g[0]);
  return input == 0 ? cross(c, other, g[0], &shape, s) : cross(c, g[0], other, &shape, s);
}

tc_tensor *tc_cross(tc_call *c, tc_tensor *a, tc_tensor *b, int64_t dim) {
  if (!a || !b || !tc_check_same_dtype(c, a->dtype, b->dtype) || !tc_check_same_device(c, a->device, b->device))
    return NULL;
  int d = tc_wrap_dim(c, dim, a->ndim);
  if (d < 0) return NULL;
  tc_ints shape = tc_shape_of(a);
  if (a->ndim == 0 || a->ndim != b->ndim || a->shape[d] != 3 || b->shape[d] != 3 ||
      !tc_broadcast_with(&shape, b->ndim, b->shape))
    return tc_fail(c, "shapes %s and %s must be of one length, broadcast, and have size 3 in dimension %d",
                   tc_shape_text(a).s, tc_shape_text(b).s, d + 1);
  if (a->dtype == TC_BOOL) return tc_fail(c, "not defined for bool; convert with :long()");
  if (!tc_is_recorded(c, a) && !tc_is_recorded(c, b)) return cross(c, a, b, &shape, (settings){.dim = d});
  /* The gradient of a half that is broadcast is summed before it is rounded. */
  return tc_cast(c, cross(c, tc_widen(c, a), tc_widen(c, b), &shape, (settings){.dim = d}), a->dtype);
}
