/* Zeroing, clipping and unscaling gradients: each is an elementwise program over all of them. */
#include "ops/nn/gradients.h"

#include "backend/compute.h"
#include "backend/fusion.h"
#include "backend/jobs/along_dimension.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/basic/update.h"
#include "ops/grad/backward.h"
#include "ops/grad/in_place.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/statistics.h"
#include "ops/shape/join.h"

#include <math.h>
#include <pthread.h>

typedef enum formula { ZERO, SCALE, UNSCALE, CLAMP, CLIP_FACTOR, NEXT_SCALE, FORMULA_COUNT } formula;

static const struct {
  const char *names;
  int output_count;
  const char *statements;
} formulas[] = {
    [ZERO] = {"g", 1, "g = 0"},
    [SCALE] = {"g factor", 1, "g = g * factor"},
    [UNSCALE] = {"g scale", 1, "g = g * (1 / scale)"},
    [CLAMP] = {"g limit", 1, "g = clamp(g, -limit, limit)"},
    [CLIP_FACTOR] = {"norm wide narrow is_within limit", 4,
                     "wide = minimum(limit / (norm + 1e-6), 1); narrow = wide; is_within = wide == 1"},
    [NEXT_SCALE] = {"scale good nonfinite growth backoff interval", 2,
                    "good = where(nonfinite, 0, good + 1); is_due = good >= interval; good = where(is_due, 0, good);"
                    "grown = where(is_due & isfinite(scale * growth), scale * growth, scale);"
                    "scale = where(nonfinite, scale * backoff, grown)"}};

static tc_program programs[FORMULA_COUNT];
static bool are_compiled = true;

static void compile(void) {
  for (int i = 0; i < FORMULA_COUNT; i++)
    are_compiled &=
        tc_program_parse_statements(&programs[i], formulas[i].names, formulas[i].output_count, formulas[i].statements);
}

static const tc_program *program_for(tc_call *c, formula which) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, compile);
  return are_compiled ? &programs[which] : tc_fail(c, "%s", tc_program_error());
}

/* Adds t to a hash set that has a free place; false if it was there. */
static bool add_to_set(const tc_tensor **set, size_t size, const tc_tensor *t) {
  size_t place = (size_t)((uintptr_t)t * 0x9e3779b97f4a7c15 >> 32) % size;
  while (set[place] && set[place] != t) place = (place + 1) % size;
  if (set[place]) return false;
  set[place] = t;
  return true;
}

bool tc_list_gradients(tc_call *c, int count, tc_tensor *const *parameters, tc_gradients *gradients) {
  size_t set_size = 2 * (size_t)count;
  const tc_tensor **seen = tc_workspace(c, TC_CPU, set_size * sizeof(tc_tensor *));
  *gradients = (tc_gradients){.at = tc_workspace(c, TC_CPU, (size_t)count * sizeof(tc_tensor *))};
  if (c->failed) return false;
  memset(seen, 0, set_size * sizeof(tc_tensor *));
  for (int i = 0; i < count; i++) {
    tc_tensor *g = parameters[i]->grad;
    if (!g || g->numel == 0 || !add_to_set(seen, set_size, g)) continue;
    if (tc_is_expanded(g))
      return tc_fail(c, "gradient %d is an expanded view, which cannot be written; :clone() it", i + 1);
    if (!tc_hold(c, tc_retain(g)) || !tc_computed(c, g) || !tc_check_writable(c, g)) return false;
    gradients->at[gradients->count++] = g;
  }
  return true;
}

/* An update of each gradient, which the caller may add to. */
static tc_update *updates_of(tc_call *c, tc_gradients gradients, formula which) {
  const tc_program *program = program_for(c, which);
  tc_update *updates = program ? tc_workspace(c, TC_CPU, gradients.count * sizeof *updates) : NULL;
  for (size_t i = 0; updates && i < gradients.count; i++) {
    tc_tensor *g = gradients.at[i];
    updates[i] =
        (tc_update){.program = program, .compute = tc_compute_dtype(g->dtype), .tensor_count = 1, .tensors = {g}};
  }
  return updates;
}

bool tc_zero_gradients(tc_call *c, int count, tc_tensor *const *parameters) {
  tc_gradients gradients;
  tc_update *updates = tc_list_gradients(c, count, parameters, &gradients) ? updates_of(c, gradients, ZERO) : NULL;
  for (int i = 0; i < count && !c->failed; i++) {
    tc_tensor *g = parameters[i]->grad;
    tc_tensor *detached = g && (g->history || g->base) ? tc_alias(c, g) : NULL;
    if (detached) tc_set_grad(c, parameters[i], detached);
  }
  return !c->failed && tc_apply_updates(c, gradients.count, updates);
}

bool tc_clip_values(tc_call *c, tc_gradients gradients, double limit) {
  tc_update *updates = updates_of(c, gradients, CLAMP);
  for (size_t i = 0; updates && i < gradients.count; i++) updates[i].settings[0] = limit;
  return updates && tc_apply_updates(c, gradients.count, updates);
}

/* Norms are in float64, since that of a gradient can be beyond its own dtype. */

static double norm_on_host(tc_call *c, tc_tensor *g, double order) {
  tc_scope scope = tc_scope_open(c);
  tc_tensor *norm;
  if (order == 2 && g->dtype != TC_FLOAT64) {
    tc_ints ones = tc_kept_shape(g->ndim, g->shape, TC_ALL_DIMS);
    norm = tc_empty(c, ones.count, ones.at, TC_FLOAT64, TC_CPU);
    if (norm) tc_reduce_slices(c, TC_LENGTH, g, norm, 1);
  } else {
    norm = tc_norm(c, isinf(order) ? g : tc_cast(c, g, TC_FLOAT64), order, TC_ALL_DIMS, false);
  }
  double value = norm && !c->failed ? tc_scalar_real(tc_value_of(norm)) : 0;
  tc_scope_close(c, scope, NULL);
  return value;
}

/* Of those of the gradients that lie on one device. */
static tc_tensor *norm_on(tc_call *c, tc_gradients gradients, tc_device device, double order) {
  tc_tensor **tensors = tc_workspace(c, TC_CPU, gradients.count * sizeof(tc_tensor *));
  int64_t count = 0;
  for (size_t i = 0; i < gradients.count && !c->failed; i++) {
    tc_tensor *g = gradients.at[i];
    if (g->device != device) continue;
    tensors[count++] = device == TC_CPU || tc_is_dense(g) ? g : tc_copy_of(c, g, g->dtype, device, TC_MEMORY_ORDER);
  }
  tc_tensor *norms = c->failed ? NULL : tc_empty(c, device == TC_CPU, &count, TC_FLOAT64, device);
  if (!norms) return NULL;
  tc_multi_norm_job job = {.count = (size_t)count, .tensors = tensors, .order = order, .out = (double *)tc_data(norms)};
  if (device != TC_CPU) return tc_launch_multi_norm(c, device, &job) ? norms : NULL;
  for (int64_t i = 0; job.out && i < count && !c->failed; i++) job.out[i] = norm_on_host(c, tensors[i], order);
  return c->failed ? NULL : tc_norm(c, norms, order, 1, false);
}

/* It lies with the first gradient. */
static tc_tensor *total_norm(tc_call *c, tc_gradients gradients, double order) {
  tc_device home = gradients.at[0]->device;
  tc_tensor *norms[1 + TC_MAX_GPUS];
  bool is_measured[1 + TC_MAX_GPUS] = {false};
  int count = 0;
  for (size_t i = 0; i < gradients.count; i++) {
    tc_device device = gradients.at[i]->device;
    if (is_measured[device - TC_CPU]) continue;
    is_measured[device - TC_CPU] = true;
    tc_tensor *norm = norm_on(c, gradients, device, order);
    norms[count++] = device == home ? norm : tc_copy_of(c, norm, TC_FLOAT64, home, TC_MEMORY_ORDER);
    if (c->failed) return NULL;
  }
  return count == 1 ? norms[0] : tc_norm(c, tc_stack(c, count, norms, 0), order, 1, false);
}

static bool check_finite(tc_call *c, const tc_tensor *norm) {
  tc_scalar value;
  if (!tc_read_element(c, norm, 0, &value)) return false;
  return isfinite(value.real) ||
         tc_fail(c, "the norm of the gradients is %s, so they cannot be clipped", tc_scalar_text(value).s);
}

tc_tensor *tc_clip_norm(tc_call *c, tc_gradients gradients, double limit, double order, bool must_be_finite) {
  tc_tensor *total = total_norm(c, gradients, order);
  if (!total || (must_be_finite && !check_finite(c, total))) return NULL;
  tc_dtype dtype = TC_FLOAT32;
  for (size_t i = 0; i < gradients.count; i++)
    if (gradients.at[i]->dtype == TC_FLOAT64) dtype = TC_FLOAT64;
  if (isinf(limit)) return tc_cast(c, total, dtype);

  tc_tensor *norm = tc_empty_like(c, total, dtype, total->device), *bound = tc_float(c, limit);
  tc_replicas wide = {.source = tc_empty_like(c, total, TC_FLOAT64, total->device)};
  tc_replicas narrow = {.source = tc_empty_like(c, total, TC_FLOAT32, total->device)};
  tc_replicas is_within = {.source = tc_empty_like(c, total, TC_FLOAT32, total->device)};
  tc_update *updates = updates_of(c, gradients, SCALE);
  tc_tensor *operands[] = {norm, wide.source, narrow.source, is_within.source, total, bound, bound, bound, bound};
  if (c->failed || !tc_map(c, program_for(c, CLIP_FACTOR), TC_FLOAT64, operands, NULL)) return NULL;
  /* Each device learns for itself that there is nothing to scale, so the host need not wait. */
  for (tc_update *u = updates; u < updates + gradients.count; u++) {
    u->factor = tc_replica_on(c, u->compute == TC_FLOAT64 ? &wide : &narrow, u->tensors[0]->device);
    u->veto = tc_replica_on(c, &is_within, u->tensors[0]->device);
  }
  return !c->failed && tc_apply_updates(c, gradients.count, updates) ? norm : NULL;
}

tc_tensor *tc_unscale(tc_call *c, tc_gradients gradients, tc_tensor *scale, tc_tensor *flag) {
  tc_update *updates = updates_of(c, gradients, UNSCALE);
  tc_replicas narrow = {.source = scale}, wide = {0};
  tc_tensor *flags[1 + TC_MAX_GPUS] = {NULL};
  for (size_t i = 0; i < gradients.count && !c->failed; i++) {
    tc_update *u = &updates[i];
    tc_device device = u->tensors[0]->device;
    if (u->tensors[0]->dtype == TC_FLOAT16)
      return tc_fail(c, "cannot unscale float16 gradients, which would underflow; keep the parameters in float32, "
                        "and run the model under tocha.autocast");
    if (u->compute == TC_FLOAT64 && !wide.source) wide.source = tc_cast(c, scale, TC_FLOAT64);
    if (!flags[device - TC_CPU])
      flags[device - TC_CPU] =
          flag && flag->device == device ? tc_fill_(c, flag, tc_integer(0)) : tc_zeros(c, 0, NULL, TC_FLOAT32, device);
    u->factor = tc_replica_on(c, u->compute == TC_FLOAT64 ? &wide : &narrow, device);
    u->nonfinite = flags[device - TC_CPU];
  }
  if (c->failed || !tc_apply_updates(c, gradients.count, updates)) return NULL;
  tc_tensor *any = NULL;
  for (int i = 0; i <= TC_MAX_GPUS && !c->failed; i++) {
    if (!flags[i]) continue;
    any = any ? TC_APPLY_(c, add, any, tc_copy_of(c, flags[i], TC_FLOAT32, any->device, TC_MEMORY_ORDER)) : flags[i];
  }
  return any;
}

bool tc_update_scale(tc_call *c, tc_tensor *scale, tc_tensor *good_steps, tc_tensor *nonfinite,
                     tc_scale_settings settings) {
  tc_update update = {.program = program_for(c, NEXT_SCALE),
                      .tensor_count = 3,
                      .tensors = {scale, good_steps, nonfinite},
                      .settings = {settings.growth, settings.backoff, settings.interval}};
  return update.program && tc_check_update(c, &update) && tc_run_updates(c, 1, &update);
}
