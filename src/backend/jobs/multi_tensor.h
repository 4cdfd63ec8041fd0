/* Jobs over many tensors at once, such as all of a model's parameters, which a GPU does in a few launches. */
#pragma once

#include "backend/backend.h"

enum { TC_MAX_UPDATED = TC_MAX_REWRITTEN + 2, TC_MAX_SETTINGS = 10 };

/* An elementwise program that changes tensors in place. Its inputs are the tensors, the step if
   there are `skips`, the factor if there is one, and the settings. Its outputs are the first of
   the tensors. Everything is on one device, and all that follows `settings` may be left out. */
typedef struct tc_update {
  const tc_program *program;
  tc_dtype compute;
  int tensor_count;
  tc_tensor *tensors[TC_MAX_UPDATED]; /* of one shape */
  double settings[TC_MAX_SETTINGS];

  /* These have one element each. */
  tc_tensor *factor;    /* of the dtype `compute` */
  tc_tensor *veto;      /* float32: the update is skipped unless it is 0 */
  tc_tensor *nonfinite; /* float32: set to 1 if the first output has an infinity or a NaN */
  tc_tensor *skips;     /* int64, on a GPU alone: counts the times that the update is skipped */

  /* The host counts this update and every earlier one, skipped or not. The program's step is that
     count less `skips`, so neither side waits for the other. */
  int64_t attempts;
  /* In a CUDA graph, where the GPU finds the settings (as tc_elements) and the attempts. */
  const void *replayed_settings, *replayed_attempts;
} tc_update;

static inline int tc_setting_count(const tc_update *u) {
  return u->program->input_count - u->tensor_count - (u->skips != NULL) - (u->factor != NULL);
}

/* A setting in the update's compute type. */
static inline tc_element tc_setting_of(const tc_update *u, int i) {
  tc_element value = {.i64 = 0};
  tc_scalar_store(&value, u->compute, tc_real(u->settings[i]));
  return value;
}

/* Updates that differ only in their tensors' addresses and shapes, their settings and their counts.
   The tensors of each are dense, with the same strides, and no update touches memory that another
   writes. All are skipped if the gate is closed when their turn comes. */
struct tc_multi_map_job {
  size_t count;
  const tc_update *const *updates;
  tc_gate gate;
};

/* The norm of dense float tensors, none of them empty, taken as one vector. No intermediate value
   overflows or underflows, and the sizes alone decide the order of the sum. */
struct tc_multi_norm_job {
  size_t count;
  tc_tensor *const *tensors;
  double order; /* above 0, or infinite */
  double *out;
};
