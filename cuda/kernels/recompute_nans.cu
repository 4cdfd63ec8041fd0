/* Sums the NaNs of a matrix product again, without the terms that have a factor of 0. A thread takes an element of
   the result, which is a tile of its arguments, in the dtype DTYPE. */
#include "cuda/kernels/include/layout.cuh"

using T = stored<DTYPE>;

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_recompute_nans(const tc_matmul_arguments job) {
  T *out = (T *)job.out;
  GRID_LOOP(at, job.tiles) {
    if (out[at] == out[at]) continue;
    index_t batch = at, column = peel(batch, job.n), row = peel(batch, job.m);
    const T *a = (const T *)job.a.data + batch * job.a.batch_stride + row * job.a.row_stride;
    const T *b = (const T *)job.b.data + batch * job.b.batch_stride + column * job.b.column_stride;
    T sum = 0;
#pragma unroll 1
    for (int64_t i = 0; i < job.k && sum == sum; i++, a += job.a.column_stride, b += job.b.row_stride)
      sum += TC_STRONG_MUL(*a, *b);
    out[at] = sum;
  }
}
