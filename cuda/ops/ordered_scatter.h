/* Scatters under use_deterministic_algorithms. */
#pragma once

#include "cuda/kernels/include/arguments.h"
#include "cuda/runtime/context.h"

/* Whether the result can depend on the order in which threads run. */
bool tc_scatter_needs_order(const tc_index_job *job);
bool tc_gpu_scatter_in_order(tc_call *c, const tc_gpu *gpu, const tc_index_job *job);

static inline tc_gpu_move tc_gpu_scatter_move(const tc_index_job *job) {
  return job->accumulate ? (tc_gpu_move)(TC_SCATTER_ADD + (int)job->reducer) : TC_SCATTER;
}
