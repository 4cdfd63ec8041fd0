/* The STEP of a batched factorization that the libraries lack, in the dtype DTYPE, with a thread for each column. */
#include "cuda/kernels/include/element.cuh"
#include "cuda/kernels/include/linalg.h"

using T = stored<DTYPE>;

/* A column of Q is the identity's, reflected from last to first. Reflector i is 1 in row i, and 0 above. */
TC_INLINE void form_column(const tc_linalg_arguments &job, int64_t matrix, int column, T *q) {
  int m = job.m, depth = m < job.n ? m : job.n;
#pragma unroll 1
  for (int row = 0; row < m; row++) q[row] = row == column;
  for (int i = column < depth ? column : depth - 1; i >= 0; i--) {
    const T *v = (const T *)job.reflectors + (matrix * job.n + i) * m;
    T along = q[i];
    for (int row = i + 1; row < m; row++) along += v[row] * q[row];
    along *= ((const T *)job.scales)[matrix * depth + i];
    q[i] -= along;
    for (int row = i + 1; row < m; row++) q[row] -= along * v[row];
  }
}

/* Exchanges the part of a column above the diagonal with that of the row, which no other thread touches. */
TC_INLINE void exchange(int n, int column, T *square) {
  for (int row = 0; row < column; row++) {
    T above = square[column * n + row];
    square[column * n + row] = square[row * n + column];
    square[row * n + column] = above;
  }
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_linalg(const tc_linalg_arguments job) {
  int64_t threads = (int64_t)gridDim.x * blockDim.x;
  for (int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; i < job.batch * job.columns; i += threads) {
    int column = (int)(i % job.columns);
    if constexpr (STEP == TC_FORM_BASIS)
      form_column(job, i / job.columns, column, (T *)job.out + i * job.m);
    else
      exchange(job.m, column, (T *)job.out + (i - column) * job.m);
  }
}
