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

TC_INLINE int size_of(int dtype) {
#define SIZE_IF_IT_IS(_, NAME, name, T, ...) dtype == TC_##NAME ? (int)sizeof(T):
  return TC_DTYPES(SIZE_IF_IT_IS, ) 0;
}

TC_INLINE uint4 load_unit(int bytes, const char *address) {
  if (bytes == 16) return *(const uint4 *)address;
  if (bytes == 8) {
    uint2 pair = *(const uint2 *)address;
    return {pair.x, pair.y};
  }
  if (bytes == 4) return {*(const uint32_t *)address};
  return {bytes == 2 ? *(const uint16_t *)address : *(const uint8_t *)address};
}

TC_INLINE uint32_t widen(int dtype, uint16_t x) {
  return tc_float_bits(dtype == TC_FLOAT16 ? tc_from_float16(x) : tc_from_bfloat16(x));
}

TC_INLINE uint32_t narrow(int dtype, uint32_t low, uint32_t high) {
  float a = tc_bits_float(low), b = tc_bits_float(high);
  if (dtype == TC_FLOAT16) return tc_to_float16(a) | (uint32_t)tc_to_float16(b) << 16;
  return tc_to_bfloat16(a) | (uint32_t)tc_to_bfloat16(b) << 16;
}

/* Casts four elements, whether the unit has them all or only the first. */
TC_INLINE uint4 cast_unit(int from, int to, uint4 x) {
  if (from != TC_FLOAT32) x = {widen(from, x.x), widen(from, x.x >> 16), widen(from, x.y), widen(from, x.y >> 16)};
  return to == TC_FLOAT32 ? x : uint4{narrow(to, x.x, x.y), narrow(to, x.z, x.w)};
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
  /* Where the copies are of one size, as in a stack, a guess spares the search. */
  int low = 0, high = a.count, guess = blockIdx.x / max(1U, gridDim.x / a.count);
  if (guess < high && a.copy[guess].first_block <= blockIdx.x) {
    low = guess;
    if (guess + 1 < high && a.copy[guess + 1].first_block > blockIdx.x) high = guess + 1;
  }
#pragma unroll 1
  while (high - low > 1) {
    int middle = (low + high) / 2;
    if (a.copy[middle].first_block <= blockIdx.x)
      low = middle;
    else
      high = middle;
  }
  const tc_copy &copy = a.copy[low];
  index_t first = (blockIdx.x - copy.first_block) * TC_UNITS_PER_BLOCK + threadIdx.x, target[TC_UNITS_PER_THREAD];
  int from = copy.source_dtype, to = copy.target_dtype;
  uint4 unit[TC_UNITS_PER_THREAD];
#pragma unroll
  for (int k = 0; k < TC_UNITS_PER_THREAD; k++) {
    if (first + k * TC_BLOCK >= copy.count) break;
    offsets<2> offset = locate_unit(copy, first + k * TC_BLOCK);
    target[k] = offset.of[0];
    unit[k] = load_unit(copy.width * size_of(from), copy.source + offset.of[1]);
  }
#pragma unroll
  for (int k = 0; k < TC_UNITS_PER_THREAD; k++) {
    if (first + k * TC_BLOCK >= copy.count) break;
    store_unit(copy.width * size_of(to), copy.target + target[k], from == to ? unit[k] : cast_unit(from, to, unit[k]));
  }
}
