/* Batch and group normalization, their gradients, and those of layer normalization's parameters.

   A block has a tile of channels, and each thread stays with its own, so what it knows of them is in registers. With
   the channels innermost a tile is 32 wide and a warp spans it; otherwise up to 256 lanes run along each channel. The
   blocks of a grid's column share a tile. One launch sums it, and its last block works out what follows from the sums,
   the running statistics included; another writes the elements. Groups take a launch in between. No float is summed by
   atomics, so every run gives the same bits. Settings:

   STEP    a tc_norm_step
   DTYPE   of x
   RESULT  of the result and g
   ALONG   how many elements of one channel an access takes
   ACROSS  or of how many neighbouring channels it takes one each */
#include "cuda/kernels/include/fault.cuh"
#include "cuda/kernels/include/normalize.cuh"

constexpr int width = ALONG * ACROSS;
using input = packet<DTYPE, width>;
using result = packet<RESULT, width>;

/* Loads of one tensor that a thread has in flight. */
constexpr int loads = STEP != TC_NORM_MEASURE || ALONG > 1 ? 4 : ACROSS == 8 ? 6 : 8;

TC_INLINE T value_at(const tc_channel_values &v, index_t channel, T absent = 0) {
  if (!v.data) return absent;
  int64_t i = channel * v.stride;
  return sizeof(stored<DTYPE>) < sizeof(T) && v.is_half ? convert<T>(((stored<DTYPE> *)v.data)[i]) : ((T *)v.data)[i];
}

TC_INLINE void set_value(const tc_channel_values &v, index_t channel, T value) {
  if (!v.data) return;
  if (sizeof(stored<DTYPE>) < sizeof(T) && v.is_half)
    ((stored<DTYPE> *)v.data)[channel * v.stride] = convert<stored<DTYPE>>(value);
  else
    ((T *)v.data)[channel * v.stride] = value;
}

/* A thread's ACROSS channels of one sample, and its walk through them: packets `next`, `next + step`, ... below
   `length`. Those lie in rows of `inner`, and `offset` follows them through memory with no division. */
struct share {
  index_t sample, channel, next, step, length, offset, place, inner, row_gap, offset_step, place_step;
  unsigned lane;
  bool works;

  __device__ share(const tc_norm_arguments &a) {
    index_t columns = (index_t)a.job.channels / ACROSS, tiles = (columns + a.layout.columns - 1) / a.layout.columns;
    index_t column = blockIdx.x % tiles * a.layout.columns + digit(a.layout.column_step, a.layout.columns);
    works = column < columns;
    sample = blockIdx.x / tiles;
    channel = works ? column * ACROSS : 0;
    lane = digit(a.layout.lane_step, a.layout.lanes);
    next = blockIdx.y * a.layout.lanes + lane;
    step = gridDim.y * a.layout.lanes;
    inner = ACROSS > 1 ? 1 : (index_t)a.job.inner / ALONG;
    length = works ? (index_t)a.job.outer * inner : 0;
    place = next % inner;
    offset = ((sample * (index_t)a.job.outer + next / inner) * columns + column) * inner + place;
    place_step = step % inner;
    offset_step = step / inner * columns * inner + place_step;
    row_gap = (columns - 1) * inner;
  }

  /* Gives how many packets there are, of the next `loads`. */
  __device__ int advance(index_t (&at)[loads]) {
    int count = 0;
#pragma unroll
    for (int j = 0; j < loads; j++) {
      at[j] = offset;
      count += next < length;
      next += step;
      offset += offset_step;
      place += place_step;
      if (ACROSS == 1 && place >= inner) place -= inner, offset += row_gap;
    }
    return count;
  }

  /* Counted through all samples. */
  __device__ index_t number(const tc_norm_arguments &a, int r) const {
    return sample * (index_t)a.job.channels + channel + r;
  }
  __device__ index_t slice(const tc_norm_arguments &a, int r) const {
    return a.job.group_size == 1 ? number(a, r) : number(a, r) / (index_t)a.job.group_size;
  }
};

template <class P> TC_INLINE void read(const char *data, const index_t (&at)[loads], int count, P (&x)[loads]) {
#pragma unroll
  for (int j = 0; j < loads; j++) x[j] = P::load(data, at[j], j < count);
}

/* The running variance is the unbiased one. */
TC_INLINE void finish(const tc_norm_arguments &a, index_t channel, moments<T> m) {
  const tc_fused_norm_job &job = a.job;
  statistics found = statistics::of(m, (T)job.eps);
  found.store(a, channel);
  if (!job.running_mean.data || is_gate_closed(a.gate)) return;
  T momentum = job.averages ? 1 / (T)(*job.batches + 1) : (T)job.momentum,
    keep = job.averages ? 1 - momentum : (T)a.keep;
  T mean = value_at(job.running_mean, channel), variance = value_at(job.running_variance, channel);
  T spread = m.squares.value / (m.count - 1);
  set_value(job.running_mean, channel, TC_STRONG_MUL(mean, keep) + TC_STRONG_MUL(found.mean, momentum));
  set_value(job.running_variance, channel,
            TC_STRONG_MUL(variance, keep) + TC_STRONG_MUL(spread, momentum) * m.unit * m.unit);
}

TC_INLINE void set_parameter_gradients(const tc_fused_norm_job &job, index_t channel, sums total) {
  set_value(job.bias_gradient, channel, total.first);
  set_value(job.weight_gradient, channel, total.second);
}

TC_INLINE void set_means(const tc_norm_arguments &a, index_t slice, sums total, T weight) {
  T count = (T)a.slice_length;
  ((sums *)a.means)[slice] = {a.job.centers ? total.first / count * weight : 0, total.second / count * weight};
}

TC_INLINE void finish(const tc_norm_arguments &a, index_t channel, sums total) {
  set_parameter_gradients(a.job, channel, total);
  if (STEP == TC_NORM_SUM && a.means) set_means(a, channel, total, value_at(a.job.weight, channel, 1));
}

/* Joins what the threads have found, and finishes each channel. */
template <class V> TC_INLINE void join_threads(const tc_norm_arguments &a, const share &s, V (&mine)[ACROSS]) {
  /* Two lanes split their channels between them, until each thread has one: ACROSS - 1 joins in all. */
#pragma unroll
  for (int half = ACROSS / 2; half; half /= 2) {
#pragma unroll
    for (int r = 0; r < ACROSS / 2; r++) {
      if (r >= half) break;
      V lower = mine[r], upper = mine[r + half];
      bool keeps_upper = s.lane & half;
      mine[r] = join(keeps_upper ? upper : lower, exchange(keeps_upper ? lower : upper, half * a.layout.lane_step));
    }
  }
  tc_launch_layout layout = a.layout;
  layout.lanes /= ACROSS;
  layout.lane_step *= ACROSS;
  index_t number = s.number(a, s.lane % ACROSS), count = (index_t)(a.job.samples * a.job.channels);
  unsigned lane = s.lane / ACROSS;
  V whole = join_lanes(layout, mine[0]);
  if (gridDim.y > 1) {
    V *partials = (V *)a.partials + number;
    if (s.works && lane == 0) partials[blockIdx.y * count] = whole;
    if (!is_last_block(blockIdx.x, gridDim.y)) return;
    whole = {};
#pragma unroll 1
    for (unsigned first = lane; first < gridDim.y; first += 4 * layout.lanes) {
      V part[4] = {};
#pragma unroll
      for (int j = 0; j < 4; j++)
        if (first + j * layout.lanes < gridDim.y) part[j] = partials[(first + j * layout.lanes) * count];
      whole = join(whole, join(join(part[0], part[1]), join(part[2], part[3])));
    }
    whole = join_lanes(layout, whole);
  }
  if (!s.works || lane) return;
  if (a.totals)
    ((V *)a.totals)[number] = whole;
  else
    finish(a, number, whole);
}

TC_INLINE void measure(const tc_norm_arguments &a, share s) {
  moments<T> mine[ACROSS] = {};
  T counted = 0; /* the same for each channel, which the compiler would not see */
#pragma unroll 1
  while (s.next < s.length) {
    index_t at[loads];
    input x[loads];
    int count = s.advance(at);
    read(a.job.x, at, count, x);
#pragma unroll
    for (int r = 0; r < ACROSS; r++) {
      T values[loads * ALONG];
#pragma unroll
      for (int k = 0; k < loads * ALONG; k++) values[k] = x[k / ALONG][r + k % ALONG];
      mine[r].count = counted;
      mine[r] = join(mine[r], moments_of(values, count * ALONG, a.job.centers));
    }
    counted = mine[0].count;
  }
#pragma unroll
  for (int r = 0; r < ACROSS; r++) mine[r].count = counted;
  join_threads(a, s, mine);
}

TC_INLINE void sum(const tc_norm_arguments &a, share s) {
  constexpr bool by_row = STEP == TC_NORM_SUM_COLUMNS;
  standardizer normalized[by_row ? loads : ACROSS];
#pragma unroll
  for (int r = 0; !by_row && r < ACROSS; r++) normalized[r] = standardizer::of(statistics::load(a, s.slice(a, r)));
  sums mine[ACROSS] = {};
#pragma unroll 1
  while (s.next < s.length) {
    index_t at[loads], row = s.next;
    input x[loads];
    result g[loads];
    int count = s.advance(at);
    read(a.job.x, at, count, x);
    read(a.job.g, at, count, g);
#pragma unroll
    for (int j = 0; by_row && j < loads; j++)
      normalized[j] = standardizer::of(statistics::load(a, j < count ? row + j * s.step : row));
#pragma unroll
    for (int r = 0; r < ACROSS; r++) {
      sums part = {};
#pragma unroll
      for (int k = 0; k < loads * ALONG; k++) {
        int j = k / ALONG, place = r + k % ALONG;
        part.first += g[j][place];
        if (j < count) part.second = fma(g[j][place], normalized[by_row ? j : r](x[j][place]), part.second);
      }
      mine[r] = join(mine[r], part);
    }
  }
  join_threads(a, s, mine);
}

/* Of term(0) to term(count - 1), for the first lane of a warp. */
template <class Term> TC_INLINE auto join_terms(index_t count, Term term) {
  decltype(term(0)) mine = {};
#pragma unroll 1
  for (index_t i = threadIdx.x % TC_WARP; i < count; i += TC_WARP) mine = join(mine, term(i));
  return join_lanes({TC_WARP, 1, 1, TC_WARP}, mine);
}

/* A warp for each group, and for a gradient then one for each channel's parameters. */
TC_INLINE void join_groups(const tc_norm_arguments &a) {
  const tc_fused_norm_job &job = a.job;
  index_t warp = (index_t)blockIdx.x * (TC_BLOCK / TC_WARP) + threadIdx.x / TC_WARP;
  index_t slices = a.slice_count, size = job.group_size, channels = job.channels, first = warp * size;
  bool leads = threadIdx.x % TC_WARP == 0;
  const sums *totals = (const sums *)a.totals;
  if (warp < slices && !job.g) {
    moments<T> whole = join_terms(size, [&](index_t i) { return ((const moments<T> *)a.totals)[first + i]; });
    if (leads) statistics::of(whole, (T)job.eps).store(a, warp);
  } else if (warp < slices) {
    sums whole = join_terms(size, [&](index_t i) {
      T weight = value_at(job.weight, first % channels + i, 1);
      return sums{totals[first + i].first * weight, totals[first + i].second * weight};
    });
    if (leads && a.means) set_means(a, warp, whole, 1);
  } else if (job.g && warp - slices < channels) {
    sums whole = join_terms(job.samples, [&](index_t i) { return totals[i * channels + warp - slices]; });
    if (leads) set_parameter_gradients(job, warp - slices, whole);
  }
}

/* The launch that measures reads the count of batches, so this one changes it. */
TC_INLINE void write(const tc_norm_arguments &a, share s) {
  const tc_fused_norm_job &job = a.job;
  if (job.batches && (blockIdx.x | blockIdx.y | threadIdx.x) == 0 && !is_gate_closed(a.gate)) ++*job.batches;
  standardizer formula[ACROSS];
#pragma unroll
  for (int r = 0; r < ACROSS; r++) {
    index_t channel = s.channel + r;
    statistics found;
    if (job.measures) {
      found = statistics::load(a, s.slice(a, r));
    } else {
      T variance = value_at(job.running_variance, channel);
      found = {value_at(job.running_mean, channel), variance, 0, 1 / sqrt(variance + (T)job.eps)};
      if (s.works && s.next == 0) found.store(a, channel);
    }
    formula[r] = standardizer::of(found, value_at(job.weight, channel, 1), value_at(job.bias, channel));
  }
#pragma unroll 1
  while (s.next < s.length) {
    index_t at[loads];
    input x[loads];
    int count = s.advance(at);
    read(job.x, at, count, x);
#pragma unroll
    for (int j = 0; j < loads; j++) {
      T y[width];
#pragma unroll
      for (int k = 0; k < width; k++) y[k] = formula[k / ALONG](x[j][k]);
      if (j < count) result::store(job.out, at[j], y);
    }
  }
}

/* With n the normalized x and h = g * weight, the gradient is (h - mean(h) - n mean(h n)) * scale. Statistics that were
   given do not depend on x, which leaves h * scale. */
TC_INLINE void write_gradient(const tc_norm_arguments &a, share s) {
  const tc_fused_norm_job &job = a.job;
  standardizer correction[ACROSS];
  T weight[ACROSS], scale[ACROSS];
#pragma unroll
  for (int r = 0; r < ACROSS; r++) {
    statistics found = statistics::load(a, s.slice(a, r));
    weight[r] = value_at(job.weight, s.channel + r, 1);
    scale[r] = found.scale;
    correction[r] = {};
    if (!job.measures) continue;
    sums means = ((const sums *)a.means)[s.slice(a, r)];
    correction[r] = standardizer::of(found, means.second, means.first);
  }
#pragma unroll 1
  while (s.next < s.length) {
    index_t at[loads];
    input x[loads];
    result g[loads];
    int count = s.advance(at);
    read(job.x, at, job.measures ? count : 0, x);
    read(job.g, at, count, g);
#pragma unroll
    for (int j = 0; j < loads; j++) {
      T y[width];
#pragma unroll
      for (int k = 0; k < width; k++)
        y[k] = fma(g[j][k], weight[k / ALONG], -correction[k / ALONG](x[j][k])) * scale[k / ALONG];
      if (j < count) input::store(job.out, at[j], y);
    }
  }
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK, WIDE ? 1 : 2) tc_normalize(const tc_norm_arguments a) {
  if constexpr (STEP == TC_NORM_MEASURE) measure(a, a);
  if constexpr (STEP == TC_NORM_SUM || STEP == TC_NORM_SUM_COLUMNS) sum(a, a);
  if constexpr (STEP == TC_NORM_JOIN_GROUPS) join_groups(a);
  if constexpr (STEP == TC_NORM_WRITE) write(a, a);
  if constexpr (STEP == TC_NORM_WRITE_GRADIENT) write_gradient(a, a);
}
