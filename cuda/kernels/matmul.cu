/* Tiled GEMM for the products that cuBLAS does not do, in the dtype DTYPE. A block of 8 x 8 threads computes a 32 x
   32 tile of the result, and each thread a 4 x 4 patch in registers. Both factors pass through shared memory, 16
   deep. */
#include "cuda/kernels/include/element.cuh"

using S = stored<DTYPE>;
/* Unsigned sums wrap, and their low bits are those of the signed ones. */
using T = either<encoded<DTYPE>::is_float, either<DTYPE == TC_FLOAT64, double, float>,
                 either<sizeof(S) == 8, uint64_t, uint32_t>>;

constexpr int side = 8, patch = TC_TILE / side, depth = 16;
static_assert(side * side == TC_MATMUL_BLOCK, "a block is a square of threads");

using slice = T[depth][TC_TILE + 1];

/* to[p][i] = from[i * stride + p * step] for each p below `steps`, and 0 for an i that is not below `count`. */
TC_INLINE void fill(slice &to, const S *from, int64_t stride, int64_t count, int64_t step, int steps) {
  bool along_depth = step == 1 && steps == depth; /* neighbouring threads read neighbouring elements */
#pragma unroll 1
  for (unsigned e = threadIdx.x; e < steps * TC_TILE; e += TC_MATMUL_BLOCK) {
    int i = along_depth ? e / depth : e % TC_TILE, p = along_depth ? e % depth : e / TC_TILE;
    to[p][i] = i < count ? convert<T>(from[i * stride + p * step]) : 0;
  }
}

TC_INLINE void multiply_tile(const tc_matmul_arguments &job, int64_t batch, int64_t top, int64_t left) {
  __shared__ slice from_a, from_b;
  const tc_gpu_matrix &a = job.a, &b = job.b;
  const S *rows = (const S *)a.data + batch * a.batch_stride + top * a.row_stride;
  const S *columns = (const S *)b.data + batch * b.batch_stride + left * b.column_stride;
  int x = threadIdx.x % side, y = threadIdx.x / side;
  T sum[patch * patch] = {};
  for (int64_t start = 0; start < job.k; start += depth) {
    int steps = job.k - start < depth ? (int)(job.k - start) : depth;
    fill(from_a, rows + start * a.column_stride, a.row_stride, job.m - top, a.column_stride, steps);
    fill(from_b, columns + start * b.row_stride, b.column_stride, job.n - left, b.row_stride, steps);
    __syncthreads();
#pragma unroll 1
    for (int p = 0; p < steps; p++) {
#pragma unroll
      for (int e = 0; e < patch * patch; e++)
        sum[e] += from_a[p][y + e / patch * side] * from_b[p][x + e % patch * side];
    }
    __syncthreads();
  }
#pragma unroll
  for (int e = 0; e < patch * patch; e++) {
    int64_t row = top + y + e / patch * side, column = left + x + e % patch * side;
    if (row >= job.m || column >= job.n) continue;
    S *out = (S *)job.out + (batch * job.m + row) * job.n + column;
    *out = convert<S>(job.accumulate ? sum[e] + convert<T>(*out) : sum[e]);
  }
}

extern "C" __global__ void __launch_bounds__(TC_MATMUL_BLOCK) tc_matmul(const tc_matmul_arguments job) {
  for (int64_t tile = blockIdx.x; tile < job.tiles; tile += gridDim.x) {
    int64_t band = tile / job.tiles_across;
    multiply_tile(job, band / job.tiles_down, band % job.tiles_down * TC_TILE, tile % job.tiles_across * TC_TILE);
  }
}
