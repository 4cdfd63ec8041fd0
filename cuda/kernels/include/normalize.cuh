/* The statistics of normalization, in the compute type alone. DTYPE is a setting: x's dtype. */
#pragma once

#include "cuda/kernels/include/block.cuh"
#include "cuda/kernels/include/moments.cuh"
#include "cuda/kernels/include/normalize.h"
#include "cuda/kernels/include/packet.cuh"

using T = either<DTYPE == TC_FLOAT64, double, float>;
using sums = pair_of_sums<T>;

static_assert(sizeof(moments<T>) == TC_MOMENTS_SIZE * sizeof(T) && sizeof(sums) == TC_SUMS_SIZE * sizeof(T));

struct statistics {
  T mean, variance, mean_error, scale;

  /* The variance is `spread` units squared. */
  TC_INLINE statistics of(compensated<T> mean, T spread, T unit, T eps) {
    T variance = spread * unit * unit, sum = variance + eps;
    T deviation = sum > (T)1e-30 && sum < (T)1e30 ? sqrt(sum) : hypot(sqrt(spread) * unit, sqrt(eps));
    return {mean.value * unit, variance, mean.error * unit, 1 / deviation};
  }

  TC_INLINE statistics of(moments<T> m, T eps) { return of(m.mean, m.squares.value / m.count, m.unit, eps); }

  /* All but the variance. */
  TC_INLINE statistics load(const tc_norm_arguments &a, index_t slice) {
    const T *column = (const T *)a.job.statistics + slice;
    return {column[TC_MEAN_ROW * a.slice_count], 0, column[TC_MEAN_ERROR_ROW * a.slice_count],
            column[TC_SCALE_ROW * a.slice_count]};
  }

  __device__ void store(const tc_norm_arguments &a, index_t slice) const {
    T *column = (T *)a.job.statistics + slice;
    column[TC_MEAN_ROW * a.slice_count] = mean;
    column[TC_VARIANCE_ROW * a.slice_count] = variance;
    column[TC_MEAN_ERROR_ROW * a.slice_count] = mean_error;
    column[TC_SCALE_ROW * a.slice_count] = scale;
  }
};

/* The function (x - mean) * scale * gain + offset. It takes half of that distance, which cannot overflow. */
struct standardizer {
  T half_mean, slope, shift;

  TC_INLINE standardizer of(statistics s, T gain = 1, T offset = 0) {
    T slope = s.scale * gain;
    return {s.mean * (T)0.5, 2 * slope, s.mean_error == 0 ? offset : fma(-s.mean_error, slope, offset)};
  }

  __device__ T operator()(T x) const { return fma(fma(x, (T)0.5, -half_mean), slope, shift); }
};
