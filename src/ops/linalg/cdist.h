/* Distances between the rows of two matrices, or of two batches that broadcast. */
#pragma once

#include "core/tensor.h"

/* With `by_product`, Euclidean distances come from a matrix product wherever that is accurate. */
tc_tensor *tc_cdist(tc_call *c, tc_tensor *x, tc_tensor *y, double p, bool by_product);
