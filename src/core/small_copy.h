/* Copies of a few elements on the host, where building a backend's job would cost more than doing it. */
#pragma once

#include "core/tensor.h"

/* The rows at a vector of positions. Gives NULL, with no failure, where a tensor is not small and contiguous, or a
   position is negative or out of range. */
tc_tensor *tc_index_small(tc_call *c, const tc_tensor *t, const tc_tensor *positions);

/* Copies `part` into the contiguous `whole`, from `start` along `dim`; a part with one dimension less is one slice.
   Gives false, having done nothing, where the part is not small and contiguous. */
bool tc_join_small(const tc_tensor *whole, int dim, int64_t start, const tc_tensor *part);
