/* Scatters under use_deterministic_algorithms. */
#pragma once

#include "cuda/runtime/context.h"

/* Whether the result can depend on the order in which threads run. */
bool tc_scatter_needs_order(const tc_index_job *job);
bool tc_gpu_scatter_in_order(tc_call *c, const tc_gpu *gpu, const tc_index_job *job);
