/* Running reductions. A slice is cut into chunks, each for up to 32 lanes of a warp, which scan it by shuffles
   (Hillis and Steele) and carry the total on. A long slice takes two launches: chunk totals, and then the results.
   A sum that overflows on its way is made again of scaled elements, for the results that were not finite. Settings:

   REDUCER  TC_SUM, TC_PROD, TC_MIN, TC_MAX or TC_LOG_SUM
   DTYPE    of the results
   INPUT    the input's dtype, or TC_NO_DTYPE to read it at run time */
#include "cuda/kernels/include/along_dimension.h"
#include "cuda/kernels/include/compensated.cuh"
#include "cuda/kernels/include/layout.cuh"

using T = stored<DTYPE>;
/* Of a chunk's total in memory. */
using total_t = either<is_real<T>, double, either<REDUCER == TC_MIN || REDUCER == TC_MAX, int64_t, uint64_t>>;
/* A float32 sum needs no float64 for each element: a warp adds plainly, and the running total is compensated. */
constexpr bool compensates = REDUCER == TC_SUM && is_same<T, float>;
using run_t = either<is_same<T, float> && REDUCER != TC_PROD && REDUCER != TC_LOG_SUM, float, total_t>;

constexpr bool is_real_sum = REDUCER == TC_SUM && is_real<T>;
/* No tensor has as many elements as this divides by. */
constexpr run_t shrink = is_real_sum ? 0x1p-48 : 1, restore = is_real_sum ? 0x1p48 : 1;

/* Loads that a thread has in flight. */
constexpr int run_length = INPUT == TC_NO_DTYPE || REDUCER == TC_LOG_SUM ? 1 : 8;

template <class V> TC_INLINE bool is_in_range(V x) { return x - x == 0; }

TC_INLINE run_t identity() {
  if (REDUCER == TC_SUM || REDUCER == TC_PROD) return REDUCER == TC_PROD;
  if constexpr (is_real<T>) return (REDUCER == TC_MIN ? 1 : -1) * (run_t)from_bits<float>(0x7f800000);
  return (run_t)((1ULL << 63) - (REDUCER == TC_MIN));
}

template <class V> TC_INLINE V join(V a, V b) {
  if (REDUCER == TC_SUM || REDUCER == TC_PROD) return REDUCER == TC_SUM ? a + b : a * b;
  V extreme = b != b || (REDUCER == TC_MIN ? b <= a : b >= a) ? b : a;
  if constexpr (REDUCER == TC_LOG_SUM)
    if (is_in_range(extreme)) return extreme + log1p(exp(-fabs(a - b)));
  return extreme;
}

/* The total of all that a thread's slice has had so far. Its error stays 0 unless the kernel compensates. */
using running_t = compensated<run_t>;

template <class V> TC_INLINE compensated<V> carry_on(compensated<V> total, V x) {
  if constexpr (compensates)
    return add(total, x);
  else
    return {join(total.value, x), 0};
}

TC_INLINE running_t resume(total_t total) {
  run_t value = (run_t)total;
  return {value, compensates && isfinite((float)value) ? (run_t)(total - value) : 0};
}

TC_INLINE run_t scan_lanes(run_t x, unsigned lane, unsigned lanes) {
#pragma unroll 1
  for (unsigned distance = 1; distance < lanes; distance *= 2) {
    run_t before = __shfl_up_sync(~0U, x, distance);
    if (lane >= distance) x = join(before, x);
  }
  return x;
}

/* Whole warps come here, with the same number of rounds. Threads past the last chunk have nothing to read.
   Gives whether this thread's sums were all finite. */
TC_INLINE bool scan_chunk(const tc_scan_arguments &a, index_t thread, bool is_scaled) {
  unsigned lanes = a.lanes, lane = threadIdx.x & (lanes - 1);
  index_t length = a.length, inner = a.inner, span = a.span, group = thread >> __popc(lanes - 1);
  index_t column = group % inner, chunk = group / inner % (index_t)a.chunks, outer = group / inner / (index_t)a.chunks;
  index_t first = chunk * span, count = thread < (index_t)a.threads ? min(span, length - first) : 0;
  index_t start = (outer * length + (a.reverse ? length - 1 - first : first)) * inner + column;
  index_t step = a.reverse ? 0 - inner : inner;
  index_t groups = (index_t)a.threads >> __popc(lanes - 1);
  total_t *totals = (total_t *)a.totals + (is_scaled ? groups : 0);
  bool is_finite = true;
  running_t total = {identity(), 0};
  if (a.out && chunk && count) total = resume(totals[group - inner]);
#pragma unroll 1
  for (index_t done = 0; done < span; done += run_length * lanes) {
    run_t x[run_length];
#pragma unroll
    for (int j = 0; j < run_length; j++) {
      index_t i = done + j * lanes + lane;
      x[j] =
          i < count ? (run_t)load<T, INPUT>(a.in + (uint64_t)(start + i * step) * a.input_size, a.input) : identity();
    }
#pragma unroll
    for (int j = 0; j < run_length; j++) {
      if (done + j * lanes >= span) break;
      index_t i = done + j * lanes + lane;
      total = carry_on(total, scan_lanes(is_scaled ? x[j] * shrink : x[j], lane, lanes));
      T *result = (T *)a.out + (index_t)(start + i * step);
      if (is_real_sum) is_finite &= is_in_range(total.value);
      if (a.out && i < count && !(is_scaled && is_in_range(*result)))
        *result = (T)(is_scaled ? total.value * restore : total.value);
      if (lanes == 1) continue;
      total.value = __shfl_sync(~0U, total.value, threadIdx.x | (lanes - 1));
      if (compensates) total.error = __shfl_sync(~0U, total.error, threadIdx.x | (lanes - 1));
    }
  }
  if (!a.out && lane == 0 && count) {
    totals[group] = compensates ? (total_t)total.value + total.error : total.value;
    if (is_real_sum && a.rescales && !is_scaled) totals[groups + group] = totals[group] * shrink;
  }
  return is_finite;
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK, 2) tc_scan(const tc_scan_arguments a) {
  GRID_LOOP(thread, (a.threads + TC_WARP - 1) / TC_WARP * TC_WARP) {
#pragma unroll 1
    for (bool is_scaled = false;; is_scaled = true) {
      bool is_finite = scan_chunk(a, thread, is_real_sum && is_scaled);
      if (!is_real_sum || !a.rescales || is_scaled || __all_sync(~0U, is_finite)) break;
    }
  }
}
