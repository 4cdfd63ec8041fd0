/* The driver's units of memory, and the sizes by which pinned blocks are cached. Each doubling has 2^TC_CLASS_BITS
 * classes. */
#pragma once

#include <stddef.h>

enum { TC_SMALLEST_BLOCK = 512, TC_GPU_PAGE = 2 << 20, TC_CLASS_BITS = 3, TC_CLASS_COUNT = 64 << TC_CLASS_BITS };

static inline size_t tc_next_multiple(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

/* The driver gives whole pages for anything above half a page. The functions below take a size from this one. */
static inline size_t tc_granular(size_t bytes) {
  return tc_next_multiple(bytes, bytes > TC_GPU_PAGE / 2 ? TC_GPU_PAGE : TC_SMALLEST_BLOCK);
}

/* The logarithm of the distance between classes. */
static inline int tc_class_step(size_t bytes) { return 63 - __builtin_clzll(bytes - 1) - TC_CLASS_BITS; }
static inline size_t tc_class_size(size_t bytes) { return tc_next_multiple(bytes, (size_t)1 << tc_class_step(bytes)); }

static inline size_t tc_class_of(size_t bytes) {
  int bits = tc_class_step(bytes);
  return ((size_t)bits << TC_CLASS_BITS) + ((bytes - 1) >> bits);
}
