/* An operation's operands: their common dtype, by PyTorch's promotion, their device, and the usual checks of them. */
#pragma once

#include "core/tensor.h"

/* Tensors with dimensions outrank 0-d ones, and those outrank numbers, unless the lesser is of a higher kind. */
tc_dtype tc_common_dtype(const tc_call *c, int count, tc_tensor *const *operands);

/* Fails, with TC_NO_DEVICE, when they differ. 0-d tensors on the CPU go with any device. */
tc_device tc_common_device(tc_call *c, int count, tc_tensor *const *operands);
bool tc_check_same_device(tc_call *c, tc_device a, tc_device b);
/* For the operations that do not promote. */
bool tc_check_same_dtype(tc_call *c, tc_dtype a, tc_dtype b);

/* Fails unless a Lua number can be stored in the dtype with nothing lost but float rounding. */
bool tc_check_fits(tc_call *c, tc_scalar value, tc_dtype dtype);
/* Each fails, saying how to convert it, unless t holds floats, or integers. */
bool tc_check_float(tc_call *c, const tc_tensor *t);
bool tc_check_integers(tc_call *c, const char *name, const tc_tensor *t);

/* t, or an unrecorded copy of it: contiguous, of that dtype and on that device, as a backend's job needs it. */
tc_tensor *tc_packed(tc_call *c, tc_tensor *t, tc_dtype dtype, tc_device device);
static inline void *tc_data_or_null(const tc_tensor *t) { return t ? tc_data(t) : NULL; }
/* A 0-d tensor counts as a vector of one element. */
static inline int64_t tc_size_along(const tc_tensor *t, int dim) { return t->ndim ? t->shape[dim] : 1; }

/* The value of a 0-d tensor on the CPU. */
static inline tc_scalar tc_value_of(const tc_tensor *t) { return tc_scalar_load(tc_data(t), t->dtype); }
