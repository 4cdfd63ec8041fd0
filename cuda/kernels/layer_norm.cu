/* Layer and RMS normalization, or the gradient of its input, in one launch. Up to 256 lanes share a row, and each keeps
   up to 32 elements in registers between the sums and the result, so only rows past 8,192 elements are read twice.
   Settings:

   BACKWARD   whether the job has a g
   DTYPE      of x
   RESULT     of the result and g
   PARAMETER  of the weight and the bias
   WIDTH      how many neighbouring elements one access takes */
#include "cuda/kernels/include/normalize.cuh"

constexpr int kept = TC_KEPT_ELEMENTS(WIDTH), loads = kept / WIDTH;
using input = packet<DTYPE, WIDTH>;
using result = packet<RESULT, WIDTH>;
using parameter = packet<PARAMETER, WIDTH>;

/* A thread's packets of a row are `lane`, `lane + lanes`, ... below `length`. It takes `loads` of them at a time. */
struct share {
  index_t row, start, length;
  unsigned lane, lanes;

  __device__ bool is_kept() const { return length <= lanes * loads; }

  template <class P> __device__ void read(const char *data, index_t first, P (&x)[loads]) const {
#pragma unroll
    for (int j = 0; j < loads; j++) x[j] = P::load(data, start + first + j * lanes, first + j * lanes < length);
  }
};

/* Joins the lanes' moments by plain sums around their rough mean, which is cheaper than join() and commutes. */
TC_INLINE moments<T> join_row(const tc_launch_layout &layout, moments<T> mine, T count) {
  T unit = reduce_lanes(layout, mine.unit, [](T a, T b) { return fmax(a, b); });
  mine = in_unit(mine, unit);
  T rough = reduce_lanes(layout, mine.mean.value * mine.count, [](T a, T b) { return a + b; }) / count;
  T gap = (mine.mean.value - rough) + mine.mean.error;
  sums whole = join_lanes(layout, sums{gap * mine.count, fma(gap * mine.count, gap, mine.squares.value)});
  T offset = whole.first / count, squares = whole.second - whole.first * offset;
  return {count, unit, add<T>({rough, 0}, offset), {squares < 0 ? 0 : squares, 0}};
}

TC_INLINE void forward(const tc_norm_arguments &a, const share &s) {
  const tc_fused_norm_job &job = a.job;
  input x[loads];
  moments<T> mine = {};
#pragma unroll 1
  for (index_t first = s.lane; first < s.length; first += loads * s.lanes) {
    s.read(job.x, first, x);
    T values[kept];
    int count = 0;
#pragma unroll
    for (int j = 0; j < loads; j++) count += first + j * s.lanes < s.length ? WIDTH : 0;
#pragma unroll
    for (int k = 0; k < kept; k++) values[k] = x[k / WIDTH][k % WIDTH];
    mine = join(mine, moments_of(values, count, job.centers));
  }
  statistics found = statistics::of(join_row(a.layout, mine, (T)(index_t)job.channels), (T)job.eps);
  if (s.lane == 0 && s.length) found.store(a, s.row);
  standardizer normalized = standardizer::of(found);
#pragma unroll 1
  for (index_t first = s.lane; first < s.length; first += loads * s.lanes) {
    if (!s.is_kept()) s.read(job.x, first, x);
#pragma unroll
    for (int j = 0; j < loads; j++) {
      index_t i = first + j * s.lanes;
      if (i >= s.length) break;
      parameter weight = parameter::load(job.weight.data, i, job.weight.data);
      parameter bias = parameter::load(job.bias.data, i, job.bias.data);
      T y[WIDTH];
#pragma unroll
      for (int k = 0; k < WIDTH; k++) y[k] = fma(normalized(x[j][k]), job.weight.data ? weight[k] : 1, bias[k]);
      result::store(job.out, s.start + i, y);
    }
  }
}

/* The normalized x as n, and g times the weight as h. Both are 0 past the end of the row. */
TC_INLINE void read_terms(const tc_fused_norm_job &job, const share &s, index_t first, standardizer normalized,
                          T (&n)[kept], T (&h)[kept]) {
  input x[loads];
  result g[loads];
  s.read(job.x, first, x);
  s.read(job.g, first, g);
#pragma unroll
  for (int j = 0; j < loads; j++) {
    bool exists = first + j * s.lanes < s.length;
    parameter weight = parameter::load(job.weight.data, first + j * s.lanes, exists && job.weight.data);
#pragma unroll
    for (int k = 0; k < WIDTH; k++) {
      n[j * WIDTH + k] = exists ? normalized(x[j][k]) : 0;
      h[j * WIDTH + k] = job.weight.data ? g[j][k] * weight[k] : g[j][k];
    }
  }
}

/* The gradient is (h - mean(h) - n mean(h n)) * scale. */
TC_INLINE void backward(const tc_norm_arguments &a, const share &s) {
  const tc_fused_norm_job &job = a.job;
  statistics found = statistics::load(a, s.length ? s.row : 0);
  standardizer normalized = standardizer::of(found);
  T n[kept], h[kept];
  sums mine = {};
#pragma unroll 1
  for (index_t first = s.lane; first < s.length; first += loads * s.lanes) {
    read_terms(job, s, first, normalized, n, h);
    sums part = {};
#pragma unroll
    for (int k = 0; k < kept; k++) part = {part.first + h[k], fma(h[k], n[k], part.second)};
    mine = join(mine, part);
  }
  sums whole = join_lanes(a.layout, mine);
  T count = (T)(index_t)job.channels, shift = job.centers ? whole.first / count : 0, slope = whole.second / count;
#pragma unroll 1
  for (index_t first = s.lane; first < s.length; first += loads * s.lanes) {
    if (!s.is_kept()) read_terms(job, s, first, normalized, n, h);
#pragma unroll
    for (int j = 0; j < loads; j++) {
      T y[WIDTH];
#pragma unroll
      for (int k = 0; k < WIDTH; k++) y[k] = fma(-n[j * WIDTH + k], slope, h[j * WIDTH + k] - shift) * found.scale;
      if (first + j * s.lanes < s.length) input::store(job.out, s.start + first + j * s.lanes, y);
    }
  }
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK, WIDE ? 1 : 2) tc_layer_norm(const tc_norm_arguments a) {
  const tc_launch_layout layout = a.layout;
  index_t row = (index_t)blockIdx.x * layout.columns + digit(layout.column_step, layout.columns);
  index_t length = (index_t)a.job.channels / WIDTH;
  share s = {row, row * length, row < (index_t)a.job.outer ? length : 0, digit(1, layout.lanes), layout.lanes};
  if constexpr (BACKWARD)
    backward(a, s);
  else
    forward(a, s);
}
