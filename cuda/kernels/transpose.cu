/* Copies between operands that are dense along different dimensions, through a 32 x 32 tile in shared memory, so
   that both the reads and the writes of a warp are coalesced. DTYPE is an integer of the elements' size. */
#include "cuda/kernels/include/layout.cuh"

using S = stored<DTYPE>;

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_transpose(const tc_transpose_arguments a) {
  /* The padding spreads a column over the banks. */
  __shared__ S tile[TC_TILE][TC_TILE + (sizeof(S) < 4 ? 4 / sizeof(S) : 1)];
  constexpr unsigned stride = TC_BLOCK / TC_TILE;
  unsigned x = threadIdx.x % TC_TILE, first = threadIdx.x / TC_TILE;
  for (index_t t = blockIdx.x; t < (index_t)a.tiles.count; t += gridDim.x) {
    offsets<4> corner = locate<4>(a.tiles, a.operand, t);
    index_t columns = (index_t)a.columns - corner.of[2], rows = (index_t)a.rows - corner.of[3];
    char *target = a.operand[0].data + corner.of[0] + x * sizeof(S);
    const char *source = a.operand[1].data + corner.of[1] + x * sizeof(S);
#pragma unroll
    for (unsigned i = 0, y = first; i < TC_TILE / stride; i++, y += stride)
      if (y < columns && x < rows) tile[y][x] = *(const S *)(source + y * (index_t)a.source_step);
    __syncthreads();
#pragma unroll
    for (unsigned i = 0, y = first; i < TC_TILE / stride; i++, y += stride)
      if (y < rows && x < columns) *(S *)(target + y * (index_t)a.target_step) = tile[x][y];
    __syncthreads();
  }
}
