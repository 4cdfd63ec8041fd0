/* New tensors, filled on their device. */
#pragma once

#include "autograd/graph.h"

/* Fills a tensor that has just been made. The value must fit. */
tc_tensor *tc_filled(tc_call *c, tc_tensor *t, tc_scalar value);

static inline tc_tensor *tc_zeros(tc_call *c, int ndim, const int64_t *shape, tc_dtype dtype, tc_device device) {
  return tc_filled(c, tc_empty(c, ndim, shape, dtype, device), tc_integer(0));
}

static inline tc_tensor *tc_zeros_for(tc_call *c, const tc_slot *slot) {
  return tc_zeros(c, slot->ndim, slot->shape, slot->dtype, slot->device);
}

/* From `first` towards `end`, which is left out unless `inclusive`. TC_NO_DTYPE follows the numbers. */
tc_tensor *tc_arange(tc_call *c, tc_scalar first, tc_scalar end, tc_scalar step, bool inclusive, tc_dtype dtype,
                     tc_device device);
/* 1 to count, in int64. */
tc_tensor *tc_positions(tc_call *c, int64_t count, tc_device device);
tc_tensor *tc_linspace(tc_call *c, double first, double last, int64_t count, tc_dtype dtype, tc_device device);
tc_tensor *tc_eye(tc_call *c, int64_t rows, int64_t columns, tc_dtype dtype, tc_device device);
