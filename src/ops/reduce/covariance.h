/* Covariance and correlation of variables, which are a matrix's rows, over observations, which are its columns.
   A vector is one variable. */
#ifndef TC_OPS_REDUCE_COVARIANCE_H
#define TC_OPS_REDUCE_COVARIANCE_H

#include "core/tensor.h"

/* Either weights may be NULL. Checking their values waits for a GPU. */
tc_tensor *tc_cov(tc_call *c, tc_tensor *t, int64_t correction, tc_tensor *fweights, tc_tensor *aweights);
tc_tensor *tc_corrcoef(tc_call *c, tc_tensor *t);

#endif
