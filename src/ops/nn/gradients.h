/* Changes all the gradients of some parameters at once, or none. A parameter that is listed
   twice counts once. Nothing is recorded, and nothing waits for a GPU unless it says so. */
#pragma once

#include "core/tensor.h"

typedef struct tc_gradients {
  size_t count;
  tc_tensor **at; /* none is empty, and all can be written */
} tc_gradients;

bool tc_list_gradients(tc_call *c, int count, tc_tensor *const *parameters, tc_gradients *gradients);

/* Fills the gradients with zeros, and leaves them with no history. */
bool tc_zero_gradients(tc_call *c, int count, tc_tensor *const *parameters);

/* Scales the gradients so that their norm, taken as one vector, is at most `limit`. Gives the norm
   that they had, in float32 unless one of them is float64. `must_be_finite` waits. */
tc_tensor *tc_clip_norm(tc_call *c, tc_gradients gradients, double limit, double order, bool must_be_finite);
bool tc_clip_values(tc_call *c, tc_gradients gradients, double limit);

/* Divides the gradients, of which there is at least one, by a 0-d float32. Gives another, which is
   0 only if all of them are finite: `flag` itself, if that is an earlier result on the right device.
   It lies on the CPU if any of the gradients does, which waits for those that do not. */
tc_tensor *tc_unscale(tc_call *c, tc_gradients gradients, tc_tensor *scale, tc_tensor *flag);

typedef struct tc_scale_settings {
  double growth, backoff, interval;
} tc_scale_settings;

/* Moves a loss scale and its count of good steps on by one step, in place. All three tensors are
   0-d float32s on one device. A GPU skips this when a failed check makes it skip the step. */
bool tc_update_scale(tc_call *c, tc_tensor *scale, tc_tensor *good_steps, tc_tensor *nonfinite,
                     tc_scale_settings settings);
