/* Mask selection: the elements or the positions where a mask is true, in order. */
#pragma once

#include "core/tensor.h"

/* The result is a vector of the selected elements; with no `elements`, it is an int64 matrix with a row for each one,
   of its positions from 1 along each dimension. Its length is known only when they are counted, so the backend
   makes it, and a GPU waits. Making it may run a finalizer that changes the mask: no write may pass its end. */
typedef struct tc_mask_select_job {
  const tc_tensor *mask;     /* bool, contiguous and not empty */
  const tc_tensor *elements; /* NULL, or contiguous and as many */
  tc_tensor **result;
} tc_mask_select_job;

/* Makes the result, with its elements not set. */
static inline tc_tensor *tc_mask_select_result(tc_call *c, const tc_mask_select_job *job, int64_t count) {
  const tc_tensor *mask = job->mask;
  if (job->elements) return *job->result = tc_empty(c, 1, &count, job->elements->dtype, mask->device);
  return *job->result = tc_empty(c, 2, (int64_t[]){count, mask->ndim}, TC_INT64, mask->device);
}
