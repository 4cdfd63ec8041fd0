/* Finds a block's chunk in a table of tensors. */
#pragma once

#include "cuda/kernels/include/element.cuh"
#include "cuda/kernels/include/multi_tensor.h"

struct chunk {
  unsigned row; /* its first word */
  uint64_t start;
  unsigned length;
};

/* A binary search, in which all threads read the same words of the constant bank. */
template <int RowWords> TC_INLINE chunk chunk_of_block(const tc_tensor_table &table) {
  unsigned low = 0, high = table.rows;
#pragma unroll 1
  while (high - low > 1) {
    unsigned middle = (low + high) / 2;
    if (table.word[middle * RowWords + TC_ROW_HEAD].head.first_block <= blockIdx.x)
      low = middle;
    else
      high = middle;
  }
  unsigned row = low * RowWords;
  uint64_t start = (uint64_t)(blockIdx.x - table.word[row + TC_ROW_HEAD].head.first_block) * table.chunk;
  uint64_t left = table.word[row + TC_ROW_LENGTH].number - start;
  return {row, start, left < table.chunk ? (unsigned)left : table.chunk};
}

/* The address of the chunk in the row's tensor k. */
template <int Dtype> TC_INLINE char *address_of(const tc_tensor_table &table, const chunk &mine, int k) {
  return table.word[mine.row + TC_ROW_ADDRESSES + k].address + mine.start * sizeof(stored<Dtype>);
}

template <int Dtype, int Width> TC_INLINE bool is_aligned(const char *address) {
  return (uint64_t)address % sizeof(run<Dtype, Width>) == 0;
}

/* Elements i to i + Width - 1, in one access. */
template <int Dtype, int Width, class T> TC_INLINE void read_run(const char *data, unsigned i, T *x) {
  const char *address = data + i * (unsigned)sizeof(stored<Dtype>);
  if constexpr (Width == 1) {
    x[0] = load<T, Dtype>(address, Dtype);
  } else {
    run<Dtype, Width> r = load_run<Dtype, Width>(address);
#pragma unroll
    for (int j = 0; j < Width; j++) x[j] = convert<T>(r.at[j]);
  }
}
