/* The minimum, maximum and rounded-up quotient of sizes. */
#pragma once

#include <stdint.h>

static inline int64_t tc_int_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t tc_int_max(int64_t a, int64_t b) { return a > b ? a : b; }
/* n / size rounded up, and at least 1. That is the usual answer, and is found without a slow division. */
static inline int64_t tc_ceil_div(int64_t n, int64_t size) { return n <= size ? 1 : (n - 1) / size + 1; }
