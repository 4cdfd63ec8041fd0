/* Variances, standard deviations and Euclidean norms along a dimension, in one read. Each thread takes the moments
   (moments.cuh) of 8 elements at a time, and the threads of a slice combine theirs in a tree. Settings: those of
   along_dimension.cuh, and STATISTIC, a tc_statistic that is a moment. */
#include "cuda/kernels/include/along_dimension.cuh"
#include "cuda/kernels/include/moments.cuh"

static_assert(sizeof(moments<T>) <= TC_PARTIAL_BYTES);

TC_INLINE moments<T> accumulate(const tc_statistic_arguments &a, const share &s, unsigned lane) {
  moments<T> mine = {};
  if (a.reads_partials) {
    const moments<T> *partials = (const moments<T> *)a.partials + s.slice * a.splits;
#pragma unroll 1
    for (unsigned i = lane; s.length && i < a.splits; i += a.layout.lanes) mine = join(mine, partials[i]);
    return mine;
  }
#pragma unroll 1
  for (index_t i = s.next; s.has(i); i += loads * s.step) {
    T x[run_length];
    int count = 0;
    s.read(a.in, i, 0, x);
#pragma unroll
    for (int j = 0; j < loads; j++) count += s.has(i + j * s.step) ? WIDTH : 0;
    mine = join(mine, moments_of(x, count, STATISTIC != TC_LENGTH));
  }
  return mine;
}

TC_INLINE T result_of(moments<T> m, T divisor) {
  T squares = STATISTIC == TC_LENGTH ? m.squares.value : m.squares.value / divisor;
  return STATISTIC == TC_VARIANCE ? squares * m.unit * m.unit : sqrt(squares) * m.unit;
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_variance(const tc_statistic_arguments a) {
  T divisor = a.divisor;
  each_share(a, [&](const share &s, unsigned lane) {
    moments<T> whole =
        reduce_lanes(a.layout, accumulate(a, s, lane), [](moments<T> x, moments<T> y) { return join(x, y); });
    if (lane != 0 || s.length == 0) return;
    if (a.partials && !a.reads_partials)
      ((moments<T> *)a.partials)[s.slice * a.splits + blockIdx.y] = whole;
    else if (STATISTIC == TC_LENGTH && a.gives_float64)
      ((double *)a.out)[s.slice] = (double)sqrt(whole.squares.value) * whole.unit;
    else
      ((S *)a.out)[s.slice] = convert<S>(result_of(whole, divisor));
  });
}
