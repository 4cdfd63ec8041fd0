/* What the host must know about a tensor's values before an operation can go on. These wait for a GPU. */
#ifndef TC_OPS_BASIC_VALUE_CHECKS_H
#define TC_OPS_BASIC_VALUE_CHECKS_H

#include "core/tensor.h"

/* Of a tensor that is not empty. Both are NaN if any element is. */
bool tc_find_bounds(tc_call *c, tc_tensor *t, tc_scalar *least, tc_scalar *most);

/* Fails, showing a value at fault, unless every element is from `low` to `high`. */
bool tc_check_within(tc_call *c, tc_tensor *t, const char *name, int low, int high);

#endif
