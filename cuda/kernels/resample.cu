/* Average pooling and interpolation, along both axes at once. A thread works out the weights of its pixel from the
   filters, sums each row of taps, and then the rows. The gradient is gathered in the same way, from the results that
   have the pixel among their taps, so it takes no atomics and no fill. Settings, beside those of pixels.cuh:

   RULE        a tc_filter_rule
   TRANSPOSED  whether this is the gradient */
#include "cuda/kernels/include/pixels.cuh"

constexpr tc_filter_rule rule = (tc_filter_rule)RULE;

/* What one row or column of `out` is made of: those of `in` from `first` up to `end`, each with a weight. */
struct sources {
  const tc_filter *filter;
  place_t place, first, end;
  tc_taps taps;

  __device__ __forceinline__ sources(const tc_gpu_filter &f, place_t at) : filter(&f.filter), place(at) {
    if constexpr (TRANSPOSED) {
      /* Spans only move forward from one result to the next, so a few steps correct the estimate. */
      place_t results = filter->axis.output;
      first = min((place_t)fmaxf(ceilf(((float)at - f.lead) * f.rate), 0), results);
#pragma unroll 1
      while (first > 0 && tc_filter_span(rule, filter, first - 1).end > at) first--;
#pragma unroll 1
      for (end = first; end < results; end++) {
        tc_taps span = tc_filter_span(rule, filter, end);
        if (span.first > at) break;
        if (span.end <= at) first++;
      }
    } else {
      taps = tc_filter_taps(rule, filter, at);
      first = taps.first, end = taps.end;
    }
  }

  __device__ __forceinline__ T weight(place_t source) const {
    if constexpr (!TRANSPOSED) return tc_tap_weight(rule, filter, &taps, source);
    tc_taps theirs = tc_filter_taps(rule, filter, source);
    return tc_tap_weight(rule, filter, &theirs, place);
  }
};

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_resample(const tc_resample_arguments a) {
  GRID_LOOP(thread, a.work.threads) {
    pixel p = pixel_of(a.work, thread);
    const sources rows(a.down, p.row), columns(a.across, p.column);
    T sum[LANES] = {}, x[LANES];
#pragma unroll 1
    for (place_t h = rows.first; h < rows.end; h++) {
      T row[LANES] = {}, row_weight = rows.weight(h);
      if (row_weight == 0) continue;
#pragma unroll 1
      for (place_t w = columns.first; w < columns.end; w++) {
        T weight = columns.weight(w);
        if (weight == 0) continue;
        read_lanes<IN>(a.work.in, p, h, w, x);
#pragma unroll
        for (int k = 0; k < LANES; k++) row[k] = fma(weight, x[k], row[k]);
      }
#pragma unroll
      for (int k = 0; k < LANES; k++) sum[k] = fma(row_weight, row[k], sum[k]);
    }
    write_lanes<OUT>(a.work.out, p, sum);
  }
}
