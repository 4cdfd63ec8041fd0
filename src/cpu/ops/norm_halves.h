/* Lets the float32 kernels of normalization work on a piece of a job of halves, in buffers that the cache holds. */
#pragma once

#include "cpu/kernels.h"

static inline bool tc_norm_has_halves(const tc_norm_job *job) { return job->float16s || job->bfloat16s; }
static inline tc_dtype tc_norm_half(const tc_norm_job *job) { return job->float16s ? TC_FLOAT16 : TC_BFLOAT16; }

/* A job of float32 whose arrays are n elements, from `first` on. Its result takes the place of x. */
static inline tc_norm_job tc_norm_widened(const tc_norm_job *job, int64_t first, int64_t n, float *x, float *g) {
  tc_cast_kernel *widen = tc_cpu_kernels.cast[tc_norm_half(job)][TC_FLOAT32];
  tc_norm_job wide = *job;
  widen(n, x, (const uint16_t *)job->x + first);
  if (job->g) widen(n, g, (const uint16_t *)job->g + first);
  wide.x = wide.out = (char *)x;
  wide.g = job->g ? (const char *)g : NULL;
  wide.float16s = wide.bfloat16s = false;
  return wide;
}

static inline void tc_norm_narrow(const tc_norm_job *job, int64_t first, int64_t n, const float *result) {
  tc_cpu_kernels.cast[TC_FLOAT32][tc_norm_half(job)](n, (uint16_t *)job->out + first, result);
}
