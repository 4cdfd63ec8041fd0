/* Many copies in one launch. Each has its own blocks, and a block finds its copy by a binary search of the parameters.
   A thread loads four units of up to 128 bits, a block's width apart, before it stores any. Settings:

   TC_MAX_COPIES  the room in the parameters */
#include "cuda/kernels/include/copies.h"
#include "cuda/kernels/include/layout.cuh"

TC_INLINE offsets<2> locate_unit(const tc_copy &copy, index_t i) {
  offsets<2> offset = {};
  int last = copy.ndim - 1;
#pragma unroll 1
  for (int d = 0; d <= last; d++) {
    index_t place = d < last ? peel(i, copy.size[d]) : i;
    offset.of[0] += place * copy.target_stride[d];
    offset.of[1] += place * copy.source_stride[d];
  }
  return offset;
}

TC_INLINE uint4 load_unit(const tc_copy &copy, const char *address) {
  if (copy.source_dtype != copy.target_dtype) {
    float x = copy.source_dtype == TC_FLOAT32   ? load<float, TC_FLOAT32>(address, 0)
              : copy.source_dtype == TC_FLOAT16 ? load<float, TC_FLOAT16>(address, 0)
                                                : load<float, TC_BFLOAT16>(address, 0);
    return {copy.target_dtype == TC_FLOAT32   ? tc_float_bits(x)
            : copy.target_dtype == TC_FLOAT16 ? tc_to_float16(x)
                                              : tc_to_bfloat16(x)};
  }
  if (copy.unit == 16) return *(const uint4 *)address;
  if (copy.unit == 8) {
    uint2 pair = *(const uint2 *)address;
    return {pair.x, pair.y};
  }
  return {copy.unit == 4   ? *(const uint32_t *)address
          : copy.unit == 2 ? *(const uint16_t *)address
                           : *(const uint8_t *)address};
}

TC_INLINE void store_unit(int bytes, char *address, uint4 x) {
  if (bytes == 16)
    *(uint4 *)address = x;
  else if (bytes == 8)
    *(uint2 *)address = {x.x, x.y};
  else if (bytes == 4)
    *(uint32_t *)address = x.x;
  else if (bytes == 2)
    *(uint16_t *)address = x.x;
  else
    *(uint8_t *)address = x.x;
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_copies(const tc_copies_job a) {
  int low = 0;
#pragma unroll 1
  for (int high = a.count; high - low > 1;) {
    int middle = (low + high) / 2;
    if (a.copy[middle].first_block <= blockIdx.x)
      low = middle;
    else
      high = middle;
  }
  const tc_copy &copy = a.copy[low];
  index_t first = (blockIdx.x - copy.first_block) * TC_UNITS_PER_BLOCK + threadIdx.x, target[TC_UNITS_PER_THREAD];
  uint4 unit[TC_UNITS_PER_THREAD];
#pragma unroll
  for (int k = 0; k < TC_UNITS_PER_THREAD; k++) {
    if (first + k * TC_BLOCK >= copy.count) break;
    offsets<2> offset = locate_unit(copy, first + k * TC_BLOCK);
    target[k] = offset.of[0];
    unit[k] = load_unit(copy, copy.source + offset.of[1]);
  }
#pragma unroll
  for (int k = 0; k < TC_UNITS_PER_THREAD; k++)
    if (first + k * TC_BLOCK < copy.count) store_unit(copy.unit, copy.target + target[k], unit[k]);
}
