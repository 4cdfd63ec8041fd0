/* Matrix products in which a factor of 0 is a strong zero: the term is 0 even if the other factor is infinite or NaN.
   They are for weights and gradients, where 0 stands for "masked". */
#ifndef TC_OPS_LINALG_STRONG_MATMUL_H
#define TC_OPS_LINALG_STRONG_MATMUL_H

#include "core/tensor.h"

/* Of float32 or float64 matrices, or batches of them, which broadcast. */
tc_tensor *tc_strong_matmul(tc_call *c, tc_tensor *a, tc_tensor *b);
/* The ordinary product, with the gradients of the one above. */
tc_tensor *tc_matmul_with_strong_gradients(tc_call *c, tc_tensor *a, tc_tensor *b);

#endif
