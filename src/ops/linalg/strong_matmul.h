/* Matrix products with strong zeros: a term with a factor of 0 is 0, even if the other is infinite or NaN, where IEEE
   arithmetic gives NaN. An attention weight or a gradient of 0 means "masked", and what is masked must not leak
   through as NaN. strong_mul, in operations.def, does the same for an elementwise product. */
#pragma once

#include "core/tensor.h"

/* Of float32 or float64 matrices, or batches of them, which broadcast. */
tc_tensor *tc_strong_matmul(tc_call *c, tc_tensor *a, tc_tensor *b);
/* The ordinary product, with the gradients of the one above. */
tc_tensor *tc_matmul_with_strong_gradients(tc_call *c, tc_tensor *a, tc_tensor *b);
