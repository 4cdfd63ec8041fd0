/* Copies: to new tensors, other dtypes and other devices, and into tensors that exist. */
#pragma once

#include "core/tensor.h"

/* Each gives t itself when there is nothing to do. TC_NO_DEVICE and TC_NO_DTYPE keep t's. */
tc_tensor *tc_to(tc_call *c, tc_tensor *t, tc_device device, tc_dtype dtype);
static inline tc_tensor *tc_cast(tc_call *c, tc_tensor *t, tc_dtype dtype) { return tc_to(c, t, TC_NO_DEVICE, dtype); }
/* A half as float32, and anything else as it is: what a formula of several steps starts from. */
static inline tc_tensor *tc_widen(tc_call *c, tc_tensor *t) {
  return t && tc_is_float(t->dtype) ? tc_cast(c, t, tc_compute_dtype(t->dtype)) : t;
}
tc_tensor *tc_contiguous(tc_call *c, tc_tensor *t);

/* Each always copies, and keeps t's order of strides. */
tc_tensor *tc_copy_to(tc_call *c, tc_tensor *t, tc_device device, tc_dtype dtype);
static inline tc_tensor *tc_clone(tc_call *c, tc_tensor *t) { return tc_copy_to(c, t, TC_NO_DEVICE, TC_NO_DTYPE); }
/* Always copies. */
tc_tensor *tc_contiguous_copy(tc_call *c, tc_tensor *t);

/* Broadcasts, casts and crosses devices. A number must fit the target's dtype. */
tc_tensor *tc_copy_(tc_call *c, tc_tensor *target, tc_tensor *source);

/* tc_copy_to and tc_copy_, where a copy between devices may overlap other work. The first needs a device. */
tc_tensor *tc_move_later(tc_call *c, tc_tensor *t, tc_device device, tc_dtype dtype);
tc_tensor *tc_copy_later_(tc_call *c, tc_tensor *target, tc_tensor *source);
/* t in pinned memory, which takes an open GPU: t itself if it is there already, or is empty. */
tc_tensor *tc_pin(tc_call *c, tc_tensor *t, tc_device gpu);
