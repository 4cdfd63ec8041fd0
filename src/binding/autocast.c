/* Reads the autocast marks of signatures, and casts a call's arguments by them. */
#include "binding/autocast.h"

#include "backend/fusion.h"
#include "binding/modes.h"
#include "ops/basic/copy.h"
#include "ops/basic/weight_casts.h"
#include "ops/grad/record.h"

#include <string.h>

static bool skip_prefix(const char **word, size_t *length, const char *prefix) {
  size_t size = strlen(prefix);
  if (*length < size || strncmp(*word, prefix, size) != 0) return false;
  *word += size;
  *length -= size;
  return true;
}

bool tc_parse_mark(tc_cast_plan *plan, const char *word, size_t length) {
  static const char *const names[] = {[TC_TO_LOWER] = "lower", [TC_TO_FLOAT32] = "float32", [TC_TO_WIDEST] = "promote"};
  skip_prefix(&word, &length, "@");
  bool cpu_only = skip_prefix(&word, &length, "cpu:"), gpu_only = skip_prefix(&word, &length, "cuda:");
  for (int policy = TC_TO_LOWER; policy <= TC_TO_WIDEST; policy++) {
    if (!skip_prefix(&word, &length, names[policy])) continue;
    if (!gpu_only) plan->policy[0] = (uint8_t)policy;
    if (!cpu_only) plan->policy[1] = (uint8_t)policy;
    return length == 0;
  }
  return false;
}

static tc_dtype dtype_of(int value) {
  return tc_autocast_is_on(value) ? (tc_dtype)(value >> TC_AUTOCAST_FLAG_BITS) : TC_NO_DTYPE;
}

tc_dtype tc_autocast_dtype(tc_frame *f, tc_device device) {
  return dtype_of(tc_modes_in_force(f->L, f->module).value[tc_autocast_mode(device)]);
}

static bool is_weight(const tc_tensor *t) { return t->history && tc_is_leaf(t) && !tc_is_deferred(t); }

/* The tensors that a plan covers, as places in the frame. */
typedef struct cursor {
  int parameter, item;
} cursor;

static tc_tensor **next_place(tc_frame *f, const tc_cast_plan *plan, cursor *at) {
  for (; at->parameter < TC_MAX_PARAMETERS; at->parameter++, at->item = 0) {
    tc_argument *a = &f->arg[at->parameter];
    bool is_list = plan->lists >> at->parameter & 1;
    if (!(is_list || plan->tensors >> at->parameter & 1) || !a->index) continue;
    while (at->item < (is_list ? a->tensors.count : 1)) {
      tc_tensor **place = is_list ? &a->tensors.at[at->item] : &a->tensor;
      at->item++;
      if (!(*place)->is_number && tc_compute_dtype((*place)->dtype) == TC_FLOAT32) return place;
    }
  }
  return NULL;
}

static tc_dtype widest(tc_frame *f, const tc_cast_plan *plan, const tc_tensor *t) {
  cursor at = {0};
  for (tc_tensor **place; (place = next_place(f, plan, &at));)
    if ((*place)->device == t->device && (*place)->dtype != t->dtype) return TC_FLOAT32;
  return t->dtype;
}

bool tc_autocast_arguments(tc_frame *f, const tc_cast_plan *plan, bool can_defer) {
  tc_modes modes = tc_modes_in_force(f->L, f->module);
  if (modes.value[TC_MODE_CPU_AUTOCAST] == TC_MODE_UNSET && modes.value[TC_MODE_GPU_AUTOCAST] == TC_MODE_UNSET)
    return true;
  tc_argument *result_dtype = plan->dtypes ? &f->arg[__builtin_ctz(plan->dtypes)] : NULL;
  if (result_dtype && result_dtype->index) return true;
  cursor at = {0};
  for (tc_tensor **place; (place = next_place(f, plan, &at));) {
    tc_tensor *t = *place;
    int value = modes.value[tc_autocast_mode(t->device)], policy = plan->policy[t->device != TC_CPU];
    if (!tc_autocast_is_on(value) || policy == TC_AS_GIVEN) continue;
    tc_dtype dtype = TC_FLOAT32;
    if (policy == TC_TO_LOWER) dtype = dtype_of(value);
    if (policy == TC_TO_WIDEST) dtype = widest(f, plan, t);
    if (dtype == t->dtype) continue;
    if (result_dtype) {
      result_dtype->index = f->arg[at.parameter].index;
      result_dtype->dtype = dtype;
      continue;
    }
    f->call.defers |= can_defer;
    bool caches = policy == TC_TO_LOWER && value & TC_AUTOCAST_CACHES && is_weight(t);
    *place = caches ? tc_cast_weight(&f->call, t, dtype) : tc_cast(&f->call, t, dtype);
    if (!*place) return false;
  }
  return true;
}

void tc_finish_autocast(tc_frame *f) {
  if (!f->fusing && !f->call.failed && f->result) tc_computed(&f->call, f->result->tensor);
}
