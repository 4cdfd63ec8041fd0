/* Simplifies the axes of a padding, for either backend. */
#include "backend/jobs/pad.h"

int tc_merge_pad_axes(const tc_pad_job *job, tc_pad_axis *merged) {
  int count = 0;
  for (int d = job->ndim - 1; d >= 0; d--) {
    const tc_pad_axis *axis = &job->axis[d];
    tc_pad_axis *inner = count ? &merged[count - 1] : NULL;
    if (tc_is_plain_axis(axis) && axis->size == 1 && (count || d)) continue;
    if (inner && tc_is_plain_axis(inner) && tc_is_plain_axis(axis) && axis->stride == inner->stride * inner->size)
      tc_resize_plain_axis(inner, inner->size * axis->size);
    else
      merged[count++] = *axis;
  }
  return count;
}
