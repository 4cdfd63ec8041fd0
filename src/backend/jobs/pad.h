/* Padding, as a backend sees it. */
#pragma once

#include "backend/backend.h"
#include "portable/pad.h"

/* Writes the padded tensor, contiguously. `backward`, which is for floats and not for TC_PAD_CONSTANT, reads a padded
   tensor instead, and writes for each element the sum of its copies, in the compute type. */
struct tc_pad_job {
  tc_dtype dtype;
  tc_pad_mode mode;
  bool backward;
  tc_element value; /* for TC_PAD_CONSTANT */
  const char *in;
  char *out;
  int ndim; /* at least 1 */
  tc_pad_axis axis[TC_MAX_DIMS];
};
