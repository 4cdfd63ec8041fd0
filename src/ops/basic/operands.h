/* What a set of operands has in common: a dtype, by PyTorch's promotion, and a device. */
#ifndef TC_OPS_BASIC_OPERANDS_H
#define TC_OPS_BASIC_OPERANDS_H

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
/* Fails, saying how to convert it, unless t holds floats. */
bool tc_check_float(tc_call *c, const tc_tensor *t);

/* The value of a 0-d tensor on the CPU. */
static inline tc_scalar tc_value_of(const tc_tensor *t) { return tc_scalar_load(tc_data(t), t->dtype); }

#endif
