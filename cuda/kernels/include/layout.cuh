/* From a thread's position in a shape to byte offsets in its operands. */
#pragma once

#include "cuda/kernels/include/element.cuh"

/* Values stay below half the range, so that neither a grid's stride nor the division below overflows. */
using index_t = either<WIDE, uint64_t, uint32_t>;

TC_INLINE index_t high_product(index_t a, index_t b) {
  if constexpr (WIDE)
    return __umul64hi(a, b);
  else
    return __umulhi(a, b);
}

/* Takes the innermost dimension off a position. */
TC_INLINE index_t peel(index_t &i, index_t size) {
  index_t place = i % size;
  i /= size;
  return place;
}

template <int Count> struct offsets { index_t of[Count]; };

/* Flat promises that the shape has one dimension. */
template <int Count, bool Flat = false>
TC_INLINE offsets<Count> locate(const tc_gpu_shape &shape, const tc_gpu_operand *operand, index_t i) {
  offsets<Count> offset = {};
  int last = Flat ? 0 : shape.ndim - 1;
#pragma unroll 1
  for (int d = 0; d < last; d++) {
    index_t outer = (high_product(i, (index_t)shape.multiplier[d]) + i) >> shape.shift[d];
    index_t place = i - outer * (index_t)shape.size[d];
#pragma unroll
    for (int k = 0; k < Count; k++) offset.of[k] += place * (index_t)operand[k].stride[d];
    i = outer;
  }
#pragma unroll
  for (int k = 0; k < Count; k++) offset.of[k] += i * (index_t)operand[k].stride[last];
  return offset;
}

/* A thread's lane or column in its tc_launch_layout. */
TC_INLINE unsigned digit(unsigned step, unsigned base) { return threadIdx.x >> __popc(step - 1) & (base - 1); }

/* Runs the statement that follows once for each i below the count, spread over the grid. */
#define GRID_LOOP(i, count)                                                                                            \
  _Pragma("unroll 1") for (index_t i = (index_t)blockIdx.x * blockDim.x + threadIdx.x; i < (index_t)(count);           \
                           i += (index_t)gridDim.x * blockDim.x)
