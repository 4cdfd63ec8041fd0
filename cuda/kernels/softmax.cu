/* Softmax, log-softmax, logsumexp and their gradients, by online softmax (Milakov and Gimelshein, 2018). Each thread
   keeps a running maximum and a sum of exponentials, 8 elements at a time, and the threads of a slice combine those
   in a tree. The results come from a second read, which the cache serves. Settings: those of along_dimension.cuh, and
   STATISTIC, a tc_statistic that is no moment. */
#include "cuda/kernels/include/along_dimension.cuh"

/* As tc_partial_sums. */
struct partial_sums {
  T first, sum;
};

TC_INLINE T lowest() { return tc_bits_float(0xff800000); }
TC_INLINE T larger(T a, T b) { return a > b ? a : b; }

TC_INLINE partial_sums join(partial_sums a, partial_sums b) {
  if (!TC_IS_EXPONENTIAL(STATISTIC)) return {a.first + b.first, a.sum + b.sum};
  T largest = larger(a.first, b.first);
  return {largest, a.sum * TC_RESCALE(a.first, largest) + b.sum * TC_RESCALE(b.first, largest)};
}

TC_INLINE partial_sums of_run(const tc_statistic_arguments &a, const share &s, index_t first) {
  partial_sums run = {};
  T x[run_length], y[run_length];
  s.read(TC_IS_GRADIENT(STATISTIC) ? a.other : a.in, first, TC_IS_EXPONENTIAL(STATISTIC) ? lowest() : 0, x);
  if (STATISTIC == TC_SOFTMAX_GRADIENT) s.read(a.in, first, 0, y);
#pragma unroll
  for (int j = 0; j < run_length; j++) {
    if (STATISTIC == TC_SOFTMAX_GRADIENT) x[j] = TC_STRONG_MUL(x[j], y[j]);
    if (TC_IS_EXPONENTIAL(STATISTIC)) run.first = j ? larger(x[j], run.first) : x[j];
  }
#pragma unroll
  for (int j = 0; j < run_length; j++) run.sum += TC_IS_EXPONENTIAL(STATISTIC) ? exp(x[j] - TC_SHIFT(run.first)) : x[j];
  return run;
}

TC_INLINE partial_sums accumulate(const tc_statistic_arguments &a, const share &s, unsigned lane) {
  partial_sums mine = {TC_IS_EXPONENTIAL(STATISTIC) ? lowest() : 0, 0};
  if (s.length == 0) return mine;
  if (a.reads_partials) {
    const partial_sums *partials = (const partial_sums *)a.partials + s.slice * a.splits;
#pragma unroll 1
    for (unsigned i = lane; i < a.splits; i += a.layout.lanes) mine = join(mine, partials[i]);
    return mine;
  }
#pragma unroll 1
  for (index_t i = s.next; s.has(i); i += loads * s.step) mine = join(mine, of_run(a, s, i));
  return mine;
}

/* Lanes may disagree on the largest element only if it is NaN, and then the sum is NaN in all. */
TC_INLINE partial_sums reduce_partial_sums(const tc_launch_layout &layout, partial_sums mine) {
  T first = TC_IS_GRADIENT(STATISTIC) ? 0 : reduce_lanes(layout, mine.first, [](T a, T b) { return larger(a, b); });
  if (TC_IS_EXPONENTIAL(STATISTIC)) mine.sum *= TC_RESCALE(mine.first, first);
  return {first, reduce_lanes(layout, mine.sum, [](T a, T b) { return a + b; })};
}

TC_INLINE T element_result(T x, T g, T largest, T v) {
  return STATISTIC == TC_SOFTMAX            ? exp(x - largest) * v
         : STATISTIC == TC_LOG_SOFTMAX      ? x - largest - v
         : STATISTIC == TC_SOFTMAX_GRADIENT ? TC_STRONG_MUL(x, g - v)
                                            : g - (v == 0 ? 0 : exp(x) * v);
}

TC_INLINE void write_elements(const tc_statistic_arguments &a, const share &s, partial_sums whole) {
  T largest = whole.first, v = whole.sum;
  if (STATISTIC == TC_SOFTMAX) v = 1 / TC_PARTITION(whole);
  if (STATISTIC == TC_LOG_SOFTMAX) v = log(TC_PARTITION(whole));
#pragma unroll 1
  for (index_t first = s.next; s.has(first); first += loads * s.step) {
    T x[run_length], g[run_length] = {};
    s.read(a.in, first, 0, x);
    if (TC_IS_GRADIENT(STATISTIC)) s.read(a.other, first, 0, g);
#pragma unroll
    for (int j = 0; j < loads && s.has(first + j * s.step); j++) {
      T y[WIDTH];
#pragma unroll
      for (int k = 0; k < WIDTH; k++) y[k] = element_result(x[j * WIDTH + k], g[j * WIDTH + k], largest, v);
      store_run<DTYPE>(a.out + s.offset(first + j * s.step), y);
    }
  }
}

/* Left to itself, ptxas spills registers of float64 exponentials to fit a fourth block on a multiprocessor. */
#if DTYPE == TC_FLOAT64
#define BOUNDS __launch_bounds__(TC_BLOCK, 2)
#else
#define BOUNDS __launch_bounds__(TC_BLOCK)
#endif

extern "C" __global__ void BOUNDS tc_softmax(const tc_statistic_arguments a) {
  each_share(a, [&](const share &s, unsigned lane) {
    partial_sums whole = reduce_partial_sums(a.layout, accumulate(a, s, lane));
    bool leads = lane == 0 && s.length;
    if (a.partials && !a.reads_partials) {
      if (leads) ((partial_sums *)a.partials)[s.slice * a.splits + blockIdx.y] = whole;
    } else if (TC_IS_ELEMENTWISE(STATISTIC)) {
      write_elements(a, s, whole);
    } else if (leads) {
      ((S *)a.out)[s.slice] = convert<S>(whole.first + log(whole.sum));
    }
  });
}
