/* The keys of portable/sort_keys.h. KEY_SIZE is 4 or 8 bytes. */
#pragma once

#include "cuda/kernels/include/layout.cuh"
#include "cuda/kernels/include/sort.h"

using K = either<KEY_SIZE == 8, uint64_t, uint32_t>;

TC_INLINE K key_at(const tc_key_format &format, const char *data, int64_t i) {
  if constexpr (KEY_SIZE == 8)
    return tc_key64(format, ((const uint64_t *)data)[i]);
  else
    return tc_key32(format, (uint32_t)tc_bits_at(data, format.size, i));
}
