/* Normalization and its gradient, in three launches: partial moments (or sums, for the gradient) of each channel, by
   up to 32 lanes each; each channel's statistics and coefficients, which alone use float64; and the elementwise
   result. Sums take no atomics, and so are the same in every run. Settings:

   STEP     TC_NORM_MEASURE, TC_NORM_SUM, TC_NORM_FINISH or TC_NORM_WRITE
   DOUBLES  whether the elements are float64
   ALONG    how many elements of one channel an access takes
   ACROSS   or of how many neighbouring channels it takes one each */
#include "cuda/kernels/include/layout.cuh"
#include "cuda/kernels/include/moments.cuh"
#include "cuda/kernels/include/normalize.h"

constexpr int dtype = DOUBLES ? TC_FLOAT64 : TC_FLOAT32, width = ALONG * ACROSS;
using T = stored<dtype>;
using run_t = run<dtype, width>;

/* Loads of one tensor that a thread has in flight. */
constexpr int loads = STEP == TC_NORM_MEASURE && ALONG == 1 ? 8 : 4;

TC_INLINE run_t run_at(const char *data, index_t i) { return load_run<dtype, width>(data + i * sizeof(run_t)); }

/* A thread's loads from one part of a channel are `next`, `next + step`, ... below `end`. All of these count runs. */
struct share {
  index_t channels, inner, channel, next, step, end;

  __device__ share(const tc_norm_arguments &a, index_t group, unsigned lane, bool works) {
    index_t span = a.span;
    channels = (index_t)a.job.channels / ACROSS;
    inner = (index_t)a.job.inner / ALONG;
    channel = group % channels;
    next = group / channels * span + lane;
    step = a.lanes;
    end = works ? min(next - lane + span, (index_t)a.job.outer * inner) : 0;
  }

  /* Gives how many elements of each channel there were. The rest of x is zeros. */
  __device__ int read(const char *data, index_t first, T (&x)[ACROSS][loads * ALONG]) const {
    int count = 0;
#pragma unroll
    for (int j = 0; j < loads; j++) {
      index_t i = first + j * step;
      run_t loaded = {};
      if (i < end) loaded = run_at(data, (i / inner * (channels - 1) + channel) * inner + i);
      count += i < end ? ALONG : 0;
#pragma unroll
      for (int k = 0; k < width; k++) x[k / ALONG][j * ALONG + k % ALONG] = loaded.at[k];
    }
    return count;
  }
};

/* These two give the whole to the first of the lanes. */
template <class V> TC_INLINE V sum_lanes(V mine, unsigned lanes) {
#pragma unroll 1
  for (unsigned distance = lanes / 2; distance; distance /= 2) mine += __shfl_xor_sync(~0U, mine, distance);
  return mine;
}

TC_INLINE moments<T> join_lanes(moments<T> mine, unsigned lanes) {
#pragma unroll 1
  for (unsigned distance = lanes / 2; distance; distance /= 2) mine = join(mine, shuffle(mine, distance));
  return mine;
}

TC_INLINE void measure(const tc_norm_arguments &a, index_t group, unsigned lane, bool works) {
  share s(a, group, lane, works);
  moments<T> mine[ACROSS] = {};
#pragma unroll 1
  for (index_t i = s.next; i < s.end; i += loads * s.step) {
    T x[ACROSS][loads * ALONG];
    int count = s.read(a.job.x, i, x);
#pragma unroll
    for (int r = 0; r < ACROSS; r++) mine[r] = join(mine[r], moments_of(x[r], count, a.job.centers));
  }
#pragma unroll
  for (int r = 0; r < ACROSS; r++) {
    moments<T> whole = join_lanes(mine[r], a.lanes);
    if (works && lane == 0) ((moments<T> *)a.found)[group * ACROSS + r] = whole;
  }
}

/* A power of two near the channel's standard deviation. Distances in this unit keep their products with g in range. */
TC_INLINE T unit_of_distances(const tc_norm_job &job, index_t channel) {
  int biased_exponent = __double2hiint(job.statistics[job.channels + channel] + job.eps) >> 20 & 2047;
  int limit = DOUBLES ? 512 : 126, exponent = min(max((biased_exponent - 1023) / 2, -limit), limit);
  return from_bits<T>(to_bits((T)1) + exponent * (int64_t)lowest_exponent<T>);
}

/* The sums of g and of g * (x - center) / unit, where the center is the mean rounded to T. */
TC_INLINE void sum(const tc_norm_arguments &a, index_t group, unsigned lane, bool works) {
  share s(a, group, lane, works);
  compensated<T> plain[ACROSS] = {}, product[ACROSS] = {};
  T center[ACROSS], scale[ACROSS];
#pragma unroll
  for (int r = 0; r < ACROSS; r++) {
    scale[r] = reciprocal_of_unit(unit_of_distances(a.job, s.channel * ACROSS + r));
    center[r] = (T)a.job.statistics[s.channel * ACROSS + r];
  }
#pragma unroll 1
  for (index_t i = s.next; i < s.end; i += loads * s.step) {
    T x[ACROSS][loads * ALONG], g[ACROSS][loads * ALONG];
    int count = s.read(a.job.x, i, x);
    s.read(a.job.g, i, g);
#pragma unroll
    for (int r = 0; r < ACROSS; r++) {
      T of_g = 0, of_products = 0;
#pragma unroll
      for (int j = 0; j < loads * ALONG; j++) {
        of_g += g[r][j];
        if (j < count) of_products = fma(g[r][j], (x[r][j] - center[r]) * scale[r], of_products);
      }
      plain[r] = add(plain[r], of_g);
      product[r] = add(product[r], of_products);
    }
  }
#pragma unroll
  for (int r = 0; r < ACROSS; r++) {
    T of_g = sum_lanes(plain[r].value, a.lanes), of_products = sum_lanes(product[r].value, a.lanes);
    if (works && lane == 0) ((tc_norm_sums *)a.found)[group * ACROSS + r] = {of_g, of_products};
  }
}

TC_INLINE void note_measured(const tc_norm_arguments &a, index_t channel, unsigned lane, bool works) {
  moments<T> m = {};
#pragma unroll 1
  for (index_t part = lane; works && part < (index_t)a.parts; part += a.lanes)
    m = join(m, ((const moments<T> *)a.found)[part * a.job.channels + channel]);
  m = join_lanes(m, a.lanes);
  if (!works || lane) return;
  double unit = m.unit;
  a.job.statistics[channel] = ((double)m.mean.value + m.mean.error) * unit;
  a.job.statistics[a.job.channels + channel] = m.squares.value / m.count * unit * unit;
}

TC_INLINE tc_norm_sums sum_parts(const tc_norm_arguments &a, index_t channel, unsigned lane, bool works) {
  tc_norm_sums sums = {0, 0};
#pragma unroll 2
  for (index_t part = lane; works && part < (index_t)a.parts; part += a.lanes) {
    tc_norm_sums found = ((const tc_norm_sums *)a.found)[part * a.job.channels + channel];
    sums = {sums.plain + found.plain, sums.product + found.product};
  }
  sums = {sum_lanes(sums.plain, a.lanes), sum_lanes(sums.product, a.lanes)};
  if (!works) return sums;
  double mean = a.job.statistics[channel], center = (T)mean;
  sums.product *= unit_of_distances(a.job, channel);
  if (center != mean) sums.product += (center - mean) * sums.plain;
  return sums;
}

TC_INLINE void finish(const tc_norm_arguments &a, index_t channel, unsigned lane, bool works) {
  tc_norm_sums sums = {0, 0};
  if (a.job.g)
    sums = sum_parts(a, channel, lane, works);
  else if (a.job.measures)
    note_measured(a, channel, lane, works);
  if (!works || lane) return;
  if (!a.job.g && !a.job.measures) tc_norm_note_statistics(&a.job, channel, sums);
  double term[TC_NORM_TERMS];
  tc_norm_set_terms(&a.job, channel, sums, term);
#pragma unroll
  for (int k = 0; k < TC_NORM_TERMS; k++) ((T *)a.terms)[(int64_t)channel * TC_NORM_TERMS + k] = term[k];
}

struct alignas(16) terms {
  T of[TC_NORM_TERMS];
};

TC_INLINE void write(const tc_norm_arguments &a, index_t i) {
  index_t channel = i * width / (index_t)a.job.inner % (index_t)a.job.channels;
  const char *addend = tc_norm_addend(&a.job);
  run_t x = run_at(tc_norm_source(&a.job), i), g = {};
  if (addend) g = run_at(addend, i);
  T y[width];
#pragma unroll
  for (int k = 0; k < width; k++) {
    terms term = ((const terms *)a.terms)[channel + k / ALONG];
    y[k] = (x.at[k] - term.of[TC_CENTER]) * term.of[TC_SLOPE] + term.of[TC_SHIFT];
    if (addend) y[k] = (y[k] + g.at[k]) * term.of[TC_GAIN];
  }
  store_run<dtype>(a.job.out + i * sizeof(run_t), y);
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_normalize(const tc_norm_arguments a) {
  if constexpr (STEP == TC_NORM_WRITE) {
    GRID_LOOP(i, a.threads) write(a, i);
  } else {
    /* Whole warps go round, for the shuffles. Each `lanes` threads are a group with one part, or one channel. */
    GRID_LOOP(thread, (a.threads + TC_WARP - 1) / TC_WARP * TC_WARP) {
      unsigned lane = threadIdx.x & (a.lanes - 1);
      index_t group = thread >> __popc(a.lanes - 1);
      bool works = thread < (index_t)a.threads;
      if constexpr (STEP == TC_NORM_MEASURE) measure(a, group, lane, works);
      if constexpr (STEP == TC_NORM_SUM) sum(a, group, lane, works);
      if constexpr (STEP == TC_NORM_FINISH) finish(a, group, lane, works);
    }
  }
}
