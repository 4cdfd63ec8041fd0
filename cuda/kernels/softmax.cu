/* Softmax, log-softmax, logsumexp and their gradients, by online softmax (Milakov and Gimelshein, 2018). Each thread
   keeps a running maximum and a sum of exponentials, 8 or 16 elements at a time, and the threads of a slice combine
   those in a tree. The results come from a second read, which the cache serves. Settings: those of along_dimension.cuh,
   and

   STATISTIC   a tc_statistic that is no moment
   RESULT      the dtype of what is written
   RECOMPUTES  whether a gradient is given the softmax's input in place of its result
   LARGE       whether blocks have TC_LARGE_BLOCK threads */
#define MAX_THREADS (LARGE ? (int)TC_LARGE_BLOCK : TC_BLOCK)
#define RUN_LENGTH (WIDTH == 8 && !TC_IS_GRADIENT(STATISTIC) ? 16 : 8)
#include "cuda/kernels/include/along_dimension.cuh"

constexpr bool is_gradient = TC_IS_GRADIENT(STATISTIC), has_exponentials = !is_gradient || RECOMPUTES;
constexpr bool is_logarithm = STATISTIC == TC_LOG_SOFTMAX || STATISTIC == TC_LOG_SOFTMAX_GRADIENT;

/* The first two are those of tc_partial_sums. A gradient sums g, for a softmax times y or the exponentials. */
struct partial_sums {
  T first, sum, of_g;
};

TC_INLINE T lowest() { return tc_bits_float(0xff800000); }
TC_INLINE T larger(T a, T b) { return a > b ? a : b; }

/* The same sums, of exponentials that are shifted by `largest`. */
TC_INLINE partial_sums rescaled(partial_sums p, T largest) {
  if (!has_exponentials) return p;
  T factor = TC_RESCALE(p.first, largest);
  return {largest, p.sum * factor, is_logarithm ? p.of_g : TC_STRONG_MUL(p.of_g, factor)};
}

TC_INLINE partial_sums join(partial_sums a, partial_sums b) {
  T largest = larger(a.first, b.first);
  a = rescaled(a, largest);
  b = rescaled(b, largest);
  return {largest, a.sum + b.sum, a.of_g + b.of_g};
}

TC_INLINE partial_sums of_run(const tc_statistic_arguments &a, const share &s, index_t first) {
  partial_sums run = {};
  T x[run_length] = {}, g[run_length];
  if (has_exponentials || !is_logarithm) s.read(a.in, first, has_exponentials ? lowest() : 0, x);
  if (is_gradient) s.read(a.other, first, 0, g);
#pragma unroll
  for (int j = 0; has_exponentials && j < run_length; j++) run.first = j ? larger(x[j], run.first) : x[j];
#pragma unroll
  for (int j = 0; j < run_length; j++) {
    if (has_exponentials) run.sum += x[j] = exp_for<DTYPE>(x[j] - TC_SHIFT(run.first));
    if (is_gradient) run.of_g += is_logarithm ? g[j] : TC_STRONG_MUL(g[j], x[j]);
  }
  return run;
}

TC_INLINE partial_sums accumulate(const tc_statistic_arguments &a, const share &s, unsigned lane) {
  partial_sums mine = {has_exponentials ? lowest() : 0, 0, 0};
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
  auto plus = [](T a, T b) { return a + b; };
  if (has_exponentials) {
    mine = rescaled(mine, reduce_lanes(layout, mine.first, [](T a, T b) { return larger(a, b); }));
    mine.sum = reduce_lanes(layout, mine.sum, plus);
  }
  if (is_gradient) mine.of_g = reduce_lanes(layout, mine.of_g, plus);
  return mine;
}

/* `v` is the logarithm of the partition, or its reciprocal. */
TC_INLINE T element_result(T x, T g, T largest, T v, T of_g) {
  T y = !has_exponentials ? x : is_logarithm ? x - largest - v : exp_for<RESULT>(x - largest) * v;
  return !is_gradient ? y : is_logarithm ? g - (of_g == 0 ? 0 : exp_for<RESULT>(y) * of_g) : TC_STRONG_MUL(y, g - of_g);
}

TC_INLINE void write_elements(const tc_statistic_arguments &a, const share &s, partial_sums whole) {
  T v = is_logarithm ? log(TC_PARTITION(whole)) : 1 / TC_PARTITION(whole);
  T of_g = RECOMPUTES && !is_logarithm ? TC_STRONG_MUL(whole.of_g, v) : whole.of_g;
#pragma unroll 1
  for (index_t first = s.next; s.has(first); first += loads * s.step) {
    T x[run_length], g[run_length] = {};
    s.read(a.in, first, 0, x);
    if (is_gradient) s.read(a.other, first, 0, g);
#pragma unroll
    for (int j = 0; j < loads && s.has(first + j * s.step); j++) {
      T y[WIDTH];
#pragma unroll
      for (int k = 0; k < WIDTH; k++) y[k] = element_result(x[j * WIDTH + k], g[j * WIDTH + k], whole.first, v, of_g);
      packet<RESULT, WIDTH>::store(a.out, s.offset(first + j * s.step), y);
    }
  }
}

/* Left to itself, ptxas spills registers of float64 exponentials to fit a fourth block on a multiprocessor. */
#if DTYPE == TC_FLOAT64
#define BOUNDS __launch_bounds__(TC_BLOCK, 2)
#else
#define BOUNDS __launch_bounds__(MAX_THREADS, LARGE ? 1 : 3)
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
