/* Cross entropy against labels, or its gradient, in one launch. Up to 256 lanes share a sample, and find the logarithm
   of its partition by online softmax in one read; label smoothing takes a second. The last block to finish adds the
   blocks' losses. The gradient computes the probabilities again, and an ignored sample is never read. A row of any
   length moves 128 bits at a time, between its unaligned ends. Settings:

   BACKWARD  whether the job has a g
   DTYPE     of the logits
   WIDTH     how many neighbouring logits one access takes */
#include "cuda/kernels/include/block.cuh"
#include "cuda/kernels/include/cross_entropy.h"
#include "cuda/kernels/include/fault.cuh"
#include "cuda/kernels/include/packet.cuh"
#include "portable/statistics.h"

using T = either<DTYPE == TC_FLOAT64, double, float>;
using sums = pair_of_sums<T>;

struct alignas(16) sample_terms {
  T of[TC_SAMPLE_TERMS];
};

/* A lane's part in one sample. The `edges` are the `head` classes before the aligned packets, and those after them. */
struct share {
  index_t start, stride, head, packets, edges;
  unsigned lane, lanes;

  __device__ share(const tc_cross_entropy_arguments &a, index_t sample, bool works) {
    index_t classes = works ? a.job.classes : 0;
    stride = WIDTH > 1 ? 1 : a.job.inner;
    start = sample / stride * classes * stride + sample % stride;
    head = WIDTH > 1 ? min(-start % WIDTH, classes) : classes;
    packets = (classes - head) / WIDTH;
    edges = classes - packets * WIDTH;
    lane = digit(a.layout.lane_step, a.layout.lanes);
    lanes = a.layout.lanes;
  }

  __device__ uint64_t offset(index_t c) const { return (uint64_t)(start + c * stride) * sizeof(stored<DTYPE>); }

  template <int Width, int Loads, class Work> __device__ void walk(const char *logits, bool reads, Work work) const {
    index_t count = Width > 1 ? packets : edges;
    auto class_of = [&](index_t i) { return Width > 1 ? head + i * Width : i < head ? i : i + packets * WIDTH; };
#pragma unroll 1
    for (index_t first = lane; first < count; first += Loads * lanes) {
      packet<DTYPE, Width> loaded[Loads];
#pragma unroll
      for (int j = 0; j < Loads; j++) {
        index_t i = first + j * lanes;
        loaded[j] = packet<DTYPE, Width>::load(logits + offset(class_of(i)), 0, reads && i < count);
      }
#pragma unroll
      for (int j = 0; j < Loads; j++) {
        T x[WIDTH];
#pragma unroll
        for (int k = 0; k < Width; k++) x[k] = loaded[j][k];
        if (first + j * lanes < count) work(class_of(first + j * lanes), x, Width);
      }
    }
  }

  /* Calls work(c, x, count) for each of the lane's runs of logits, from class c on. Unless it `reads`, they are 0. */
  template <class Work> __device__ void each(const char *logits, bool reads, Work work) const {
    if constexpr (WIDTH > 1) walk<WIDTH, 4>(logits, reads, work);
    walk<1, WIDTH == 1 ? 4 : 1>(logits, reads, work);
  }
};

#define EACH_OF_RUN(k) _Pragma("unroll") for (int k = 0; k < WIDTH; k++) if (k < count)

TC_INLINE T weight_of(const tc_cross_entropy_job &job, index_t c) {
  return job.weight ? ((const T *)job.weight)[c] : 1;
}

/* Every thread of the block calls this. Losses are halved until the end, so that no distance between logits overflows.
   The first lane of a sample gives half its loss, and its label's weight. */
TC_INLINE sums find_loss(const tc_cross_entropy_arguments &a, index_t sample, bool exists) {
  const tc_cross_entropy_job &job = a.job;
  int64_t label = exists ? load<int64_t>(job.labels + (uint64_t)sample * a.label_size, job.label_dtype) : job.ignored;
  bool counts = label != job.ignored && holds(a.test, label);
  share s(a, sample, counts);
  if (label != job.ignored && !counts && s.lane == 0) record_failure(a.test, label);

  T mine = tc_bits_float(0xff800000), sum = 0;
  s.each(job.logits, true, [&](index_t, T(&x)[WIDTH], int count) {
    T before = mine, part = 0;
    EACH_OF_RUN(k) mine = fmax(mine, x[k]);
    EACH_OF_RUN(k) part += exp_for<DTYPE>(x[k] - TC_SHIFT(mine));
    sum = fma(sum, TC_RESCALE(before, mine), part);
  });
  T largest = reduce_lanes(a.layout, mine, [](T x, T y) { return fmax(x, y); });
  sum = reduce_lanes(a.layout, sum * TC_RESCALE(mine, largest), [](T x, T y) { return x + y; });
  T log_sum = log(sum + largest * 0), smoothing = job.smoothing;
  auto half_loss = [&](T logit) { return fma(logit, (T)-0.5, largest * (T)0.5) + log_sum * (T)0.5; };

  sums uniform = {};
  if (smoothing > 0) {
    T fraction = smoothing / (T)(index_t)job.classes;
    s.each(job.logits, true, [&](index_t c, T(&x)[WIDTH], int count) {
      sums part = {};
      EACH_OF_RUN(k) {
        T weight = weight_of(job, c + k) * fraction;
        part = join(part, {TC_STRONG_MUL(weight, half_loss(x[k])), weight});
      }
      uniform = join(uniform, part);
    });
    uniform = join_lanes(a.layout, uniform);
  }
  if (!exists || s.lane) return {};
  T weight = counts ? weight_of(job, label - 1) : 0, own = weight * (1 - smoothing);
  T of_label = counts ? half_loss(load<T, DTYPE>(job.logits + s.offset(label - 1), DTYPE)) : 0;
  job.picked[sample] = counts ? label : 0;
  ((sample_terms *)job.terms)[sample] = {largest, log_sum, own, own + uniform.second};
  return {TC_STRONG_MUL(own, of_label) + uniform.first, weight};
}

TC_INLINE void store_loss(const tc_cross_entropy_arguments &a, index_t i, T half) {
  char *address = a.job.out + (uint64_t)i * a.loss_size;
  if (a.job.loss_dtype == DTYPE)
    store<DTYPE>(address, DTYPE, 2 * half);
  else
    *(T *)address = 2 * half;
}

TC_INLINE void reduce_losses(const tc_cross_entropy_arguments &a, index_t samples, sums mine) {
  tc_launch_layout block = {blockDim.x, 1, 1, blockDim.x};
  sums whole = join_lanes(block, mine), *partials = (sums *)a.partials;
  if (gridDim.x > 1) {
    if (threadIdx.x == 0) partials[blockIdx.x] = whole;
    if (!is_last_block(0, gridDim.x)) return;
    whole = {};
#pragma unroll 8
    for (unsigned i = threadIdx.x; i < gridDim.x; i += blockDim.x) whole = join(whole, partials[i]);
    whole = join_lanes(block, whole);
  }
  if (threadIdx.x) return;
  bool is_mean = a.job.reduction == TC_MEAN_OF_LOSSES;
  store_loss(a, 0, is_mean ? whole.first / whole.second : whole.first);
  ((sample_terms *)a.job.terms)[samples].of[0] = a.scale / whole.second;
}

TC_INLINE void write_gradient(const tc_cross_entropy_arguments &a, index_t sample, index_t samples) {
  const tc_cross_entropy_job &job = a.job;
  const char *address = job.g + (job.reduction == TC_NO_REDUCTION ? (uint64_t)sample * a.loss_size : 0);
  T g = job.loss_dtype == DTYPE ? load<T, DTYPE>(address, DTYPE) : *(const T *)address;
  if (job.reduction == TC_MEAN_OF_LOSSES) g = TC_STRONG_MUL(g, ((const sample_terms *)job.terms)[samples].of[0]);
  sample_terms terms = ((const sample_terms *)job.terms)[sample];
  index_t label = job.picked[sample];
  T of_all = TC_STRONG_MUL(g, terms.of[TC_SHARE_TERM]), of_label = TC_STRONG_MUL(g, terms.of[TC_OWN_TERM]);
  T smoothing = job.smoothing, of_each = label && smoothing > 0 ? g * smoothing / (T)(index_t)job.classes : 0;
  /* With no share, every probability counts as exp(0 - 0 - 0) * 0, whatever the logits hold. */
  T largest = of_all == 0 ? 0 : terms.of[TC_LARGEST_TERM], log_sum = of_all == 0 ? 0 : terms.of[TC_LOG_SUM_TERM];
  share s(a, sample, true);
  s.each(job.logits, of_all != 0, [&](index_t c, T(&x)[WIDTH], int count) {
    EACH_OF_RUN(k) x[k] = fma(exp_for<DTYPE>(x[k] - largest - log_sum), of_all, c + k + 1 == label ? -of_label : 0);
    if (of_each != 0) {
      EACH_OF_RUN(k) x[k] -= TC_STRONG_MUL(of_each, weight_of(job, c + k));
    }
    if (count == WIDTH)
      packet<DTYPE, WIDTH>::store(job.out + s.offset(c), 0, x);
    else
      store<DTYPE>(job.out + s.offset(c), DTYPE, x[0]);
  });
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK, 2) tc_cross_entropy(const tc_cross_entropy_arguments a) {
  index_t samples = a.job.outer * a.job.inner, columns = a.layout.columns;
  bool reduces = a.job.reduction != TC_NO_REDUCTION;
  sums mine = {};
#pragma unroll 1
  for (index_t first = (index_t)blockIdx.x * columns; first < samples; first += (index_t)gridDim.x * columns) {
    index_t sample = first + digit(a.layout.column_step, a.layout.columns);
    if constexpr (BACKWARD) {
      if (sample < samples) write_gradient(a, sample, samples);
    } else {
      sums found = find_loss(a, sample, sample < samples);
      mine = join(mine, {found.first * a.scale, found.second * a.scale});
      if (!reduces && sample < samples && digit(a.layout.lane_step, a.layout.lanes) == 0)
        store_loss(a, sample, found.first);
    }
  }
  if (!BACKWARD && reduces) reduce_losses(a, samples, mine);
}
