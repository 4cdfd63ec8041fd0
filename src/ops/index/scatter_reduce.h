/* Scatters in which the values that meet at a position are reduced. */
#pragma once

#include "core/tensor.h"

typedef enum tc_merging { TC_MERGE_SUM, TC_MERGE_PROD, TC_MERGE_MEAN, TC_MERGE_AMAX, TC_MERGE_AMIN } tc_merging;

/* Takes what tc_scatter takes. Without `include_self`, an element of t counts only where nothing lands. */
tc_tensor *tc_scatter_reduce(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index, tc_tensor *source, tc_merging how,
                             bool include_self);
