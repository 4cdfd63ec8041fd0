/* Conditions on integers, and the record of their failure. */
#pragma once

#include "cuda/kernels/include/arguments.h"

TC_INLINE bool holds(const tc_gpu_test &test, int64_t value) {
  int64_t lowest = test.condition == TC_INDEX ? -test.limit : 1;
  return value != 0 && (test.condition == TC_NONZERO || (value >= lowest && value <= test.limit));
}

TC_INLINE void record_failure(const tc_gpu_test &test, int64_t value) {
  tc_gpu_fault *fault = test.guard.fault;
  fault->latest = test.guard.ticket;
  if (atomicCAS(&fault->first, 0ULL, test.guard.ticket) != 0) return;
  fault->op = test.op;
  fault->value = value;
  fault->limit = test.limit;
  fault->condition = test.condition;
}

/* For a kernel that is launched after the guard's check. */
TC_INLINE bool has_failed(const tc_gpu_guard &guard) { return guard.fault && guard.fault->latest == guard.ticket; }

TC_INLINE bool is_gate_closed(const tc_gpu_gate &gate) {
  uint64_t any = 0;
  for (int i = 0; i < gate.flag_count; i++) any |= gate.flags[i];
  return any;
}
