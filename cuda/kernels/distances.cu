/* Euclidean distances from dot products, in the dtype DTYPE, with a thread for each; see tc_distance_job. */
#include "cuda/kernels/include/element.cuh"
#include "cuda/kernels/include/linalg.h"

using T = stored<DTYPE>;

TC_INLINE double squares(const T *x, const T *y, int64_t k, double scale) {
  double sum = 0;
  for (int64_t i = 0; i < k; i++) sum += ((x[i] - y[i]) * scale) * ((x[i] - y[i]) * scale);
  return sum;
}

TC_INLINE T exact(const T *x, const T *y, int64_t k) {
  double sum = squares(x, y, k, 1), scale = DTYPE == TC_FLOAT64 ? TC_SCALE_FOR_SQUARES(sum) : 1;
  return (T)(scale == 1 ? sqrt(sum) : sqrt(squares(x, y, k, scale)) / scale);
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_distances(const tc_distances_arguments job) {
  T *out = (T *)job.out;
  int64_t threads = (int64_t)gridDim.x * blockDim.x;
  for (int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; i < job.count; i += threads) {
    int64_t x_row = i / job.n, y_row = x_row / job.m * job.n + i % job.n;
    T lengths = ((const T *)job.x_squares)[x_row] + ((const T *)job.y_squares)[y_row], square = lengths - 2 * out[i];
    bool trusted = square > lengths / MAX_CANCELLATION && square > TC_MIN_SQUARE_SUM(T) && isfinite(square);
    out[i] = trusted ? sqrt(square) : exact((const T *)job.x + x_row * job.k, (const T *)job.y + y_row * job.k, job.k);
  }
}
