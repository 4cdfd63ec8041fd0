/* The norm of many dense tensors, taken as one vector, in one read. Each block takes one chunk of
   one tensor, and leaves a partial result: the sum of (|x| / unit)^order, where the unit is near the
   largest magnitude, so that no power overflows or underflows. A last launch of one block joins
   the partial results, in a fixed order. Settings:

   DTYPE, COMPUTE   the dtypes of the tensors and of the sums
   ORDER            a tc_norm_order */
#include "cuda/kernels/include/moments.cuh"
#include "cuda/kernels/include/multi_tensor.cuh"

using T = stored<COMPUTE>;

/* A thread has up to 16 elements on their way at a time, in runs of 128 bits. */
constexpr int width = TC_VECTOR_BYTES / sizeof(stored<DTYPE>);
constexpr int loads = ORDER == TC_ORDER_OTHER ? 1 : width == 8 ? 2 : 4;

/* Under an infinite order, `sum` is the largest magnitude and `unit` is 1. */
struct alignas(2 * sizeof(T)) partial {
  T unit, sum;
};

TC_INLINE T larger(T a, T b) { return a != a || a > b ? a : b; }

/* A power of two divides exactly, but a high order needs the largest share to be 1 itself. */
TC_INLINE T unit_near(T largest) {
  T smallest_float = from_bits<T>(1), largest_float = from_bits<T>(highest_exponent<T> + lowest_exponent<T> - 1);
  if constexpr (ORDER == TC_ORDER_OTHER) return fmin(fmax(largest, smallest_float), largest_float);
  return ORDER == TC_ORDER_INFINITE ? 1 : unit_for(largest);
}

TC_INLINE T power(T magnitude, T unit, double order) {
  if constexpr (ORDER == TC_ORDER_OTHER) return pow(magnitude / unit, (T)order);
  T share = magnitude * reciprocal_of_unit(unit);
  return ORDER == TC_ORDER_TWO ? share * share : share;
}

TC_INLINE partial join(partial a, partial b, double order) {
  if constexpr (ORDER == TC_ORDER_INFINITE) return {1, larger(a.sum, b.sum)};
  T unit = fmax(a.unit, b.unit);
  return {unit, a.sum * power(a.unit, unit, order) + b.sum * power(b.unit, unit, order)};
}

template <int Count> TC_INLINE partial partial_of(const T (&x)[Count], double order) {
  T largest = 0, sum = 0;
#pragma unroll
  for (int j = 0; j < Count; j++) largest = fmax(largest, fabs(x[j]));
  T unit = unit_near(largest);
#pragma unroll
  for (int j = 0; j < Count; j++)
    sum = ORDER == TC_ORDER_INFINITE ? larger(sum, fabs(x[j])) : sum + power(fabs(x[j]), unit, order);
  return {unit, sum};
}

TC_INLINE partial measure(const tc_tensor_table &table, double order) {
  const chunk mine = chunk_of_block<TC_ROW_ADDRESSES + 1>(table);
  const char *data = address_of<DTYPE>(table, mine, 0);
  unsigned whole = is_aligned<DTYPE, width>(data) ? mine.length / width * width : 0, step = blockDim.x * width;
  partial found = {unit_near(0), 0};
#pragma unroll 1
  for (unsigned i = threadIdx.x * width; i < whole; i += loads * step) {
    T x[loads * width] = {};
#pragma unroll
    for (int j = 0; j < loads; j++)
      if (i + j * step < whole) read_run<DTYPE, width>(data, i + j * step, x + j * width);
    found = join(found, partial_of(x, order), order);
  }
#pragma unroll 1
  for (unsigned i = whole + threadIdx.x; i < mine.length; i += blockDim.x) {
    T x[1];
    read_run<DTYPE, 1>(data, i, x);
    found = join(found, partial_of(x, order), order);
  }
  return found;
}

/* A block is whole warps. Its first thread gets the result. */
TC_INLINE partial join_block(partial mine, double order) {
  __shared__ partial of_warp[TC_BLOCK / TC_WARP];
#pragma unroll 1
  for (unsigned distance = TC_WARP / 2; distance; distance /= 2)
    mine = join(mine, {__shfl_xor_sync(~0U, mine.unit, distance), __shfl_xor_sync(~0U, mine.sum, distance)}, order);
  if (threadIdx.x % TC_WARP == 0) of_warp[threadIdx.x / TC_WARP] = mine;
  __syncthreads();
#pragma unroll 1
  for (unsigned warp = 1; threadIdx.x == 0 && warp < blockDim.x / TC_WARP; warp++)
    mine = join(mine, of_warp[warp], order);
  return mine;
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_multi_norm(const tc_multi_norm_arguments a) {
  partial *partials = (partial *)a.partials, found = {unit_near(0), 0};
  if (a.table.rows) found = measure(a.table, a.order);
#pragma unroll 1
  for (unsigned i = threadIdx.x; i < a.partial_count; i += blockDim.x) found = join(found, partials[i], a.order);
  found = join_block(found, a.order);
  if (threadIdx.x != 0) return;
  if (a.table.rows)
    partials[blockIdx.x] = found;
  else if constexpr (ORDER == TC_ORDER_OTHER)
    *a.out = pow((double)found.sum, 1 / a.order) * found.unit;
  else
    *a.out = (double)(ORDER == TC_ORDER_TWO ? sqrt(found.sum) : found.sum) * found.unit;
}
