/* Padding and triangles, as a backend sees them. */
#pragma once

#include "backend/backend.h"
#include "portable/pad.h"

/* Writes the padded tensor, contiguously. `backward`, which is for floats and not for TC_PAD_CONSTANT, reads a padded
   tensor instead, and writes for each element the sum of its copies, in the compute type. The CPU then takes only
   a contiguous float32 or float64 tensor. */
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

static inline bool tc_is_plain_axis(const tc_pad_axis *axis) {
  return axis->before == 0 && axis->length == axis->size && axis->padded_size == axis->size;
}

static inline void tc_resize_plain_axis(tc_pad_axis *axis, int64_t size) {
  axis->size = axis->padded_size = axis->length = size;
}

/* The job's axes, innermost first, with neighbours that get no padding made one. Gives how many remain. */
int tc_merge_pad_axes(const tc_pad_job *job, tc_pad_axis *merged);

/* Copies the elements of contiguous matrices that lie on a diagonal or to one side of it, and writes 0 for the rest.
   `out` may be `in`. */
struct tc_triangle_job {
  tc_dtype dtype;
  bool is_lower;
  int64_t batch, rows, columns;
  int64_t offset; /* of the diagonal, from -rows to columns */
  const char *in;
  char *out;
};
