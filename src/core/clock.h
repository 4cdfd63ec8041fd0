/* The monotonic clock, for measuring intervals. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t tc_nanoseconds(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * INT64_C(1000000000) + t.tv_nsec;
}

static inline double tc_seconds(void) { return (double)tc_nanoseconds() * 1e-9; }
