/* Sums, products, extremes, any and all, with no atomics, so every run gives the same bits. Each thread accumulates
   a strided share of a result, with up to 8 loads in flight. The threads of a result then combine in a tree: through
   shared memory between warps, and by shuffles within one. Blocks that share a result write partials, which the
   last of them combines. Settings:

   REDUCER  a tc_reducer
   COMPUTE  the dtype that elements are cast to
   INPUT    the input's dtype, or TC_NO_DTYPE to read it at run time
   FLAT     whether there is one reduced dimension
   ALONG    how many elements of one result a load takes; the `reduced` shape counts loads
   ACROSS   or of how many neighbouring results it takes one each; the `kept` shape counts loads */
#include "cuda/kernels/include/block.cuh"

using T = stored<COMPUTE>;

constexpr bool is_extreme = REDUCER == TC_MIN || REDUCER == TC_MAX;
constexpr bool is_logical = REDUCER == TC_ANY || REDUCER == TC_ALL;
constexpr bool is_real_sum = REDUCER == TC_SUM && is_real<T>;

/* A float64 sum has no wider type to overflow into. It sets aside multiples of `vast`, and counts them. */
constexpr bool carries = is_real_sum && is_same<T, double>;
constexpr double vast = 0x1p1023;
constexpr bool has_position = is_extreme || carries;

/* Float sums are kept in double, so that their error does not grow with their length. Only short runs are added in
   float32, which keeps a GPU with few double units waiting for memory and not for them. */
using total_t = either<is_logical, int32_t, either<is_real_sum, double, T>>;
using run_t = either<is_logical, int32_t, T>;

/* Loads that a thread has in flight. */
constexpr int run_length = INPUT == TC_NO_DTYPE ? 1 : ALONG * ACROSS == 1 ? 8 : ALONG * ACROSS <= 8 ? 4 : 2;

/* The position is that of an extreme, or the signed count of a sum that carries. */
template <class V> struct found {
  V value;
  index_t position;
};

template <class V> TC_INLINE found<V> identity() {
  V value = REDUCER == TC_PROD || REDUCER == TC_ALL;
  if constexpr (is_extreme && is_real<V>)
    value = tc_bits_float(REDUCER == TC_MIN ? 0x7f800000 : 0xff800000);
  else if constexpr (is_extreme && is_same<V, uint8_t>)
    value = REDUCER == TC_MIN ? 255 : 0;
  else if constexpr (is_extreme)
    value = (V)((REDUCER == TC_MIN ? INT64_MAX : INT64_MIN) >> (64 - 8 * sizeof(V)));
  return {value, carries ? 0 : ~(index_t)0};
}

template <class V> TC_INLINE bool beats(V a, V b) { return (a != a && b == b) || (REDUCER == TC_MIN ? a < b : a > b); }

template <class V> TC_INLINE found<V> combine(found<V> a, found<V> b) {
  if constexpr (is_extreme) {
    bool second = beats(b.value, a.value) | (!beats(a.value, b.value) & (b.position < a.position));
    return {second ? b.value : a.value, second ? b.position : a.position};
  } else if constexpr (is_logical) {
    return {REDUCER == TC_ANY ? a.value | b.value : a.value & b.value};
  } else if constexpr (carries) {
    found<V> sum = {a.value + b.value, a.position + b.position};
    if (!isinf(sum.value) || isinf(a.value) || isinf(b.value)) return sum;
    V part = copysign(vast, sum.value);
    return {(a.value - part) + (b.value - part), sum.position + (part < 0 ? -2 : 2)};
  } else {
    using wrapping = either<is_real<V>, V, uint64_t>;
    wrapping x = a.value, y = b.value;
    return {(V)(REDUCER == TC_SUM ? x + y : x * y)};
  }
}

TC_INLINE found<run_t> element(T x, index_t position) {
  return {is_logical ? (run_t)(x != 0) : (run_t)x, carries ? 0 : position};
}

TC_INLINE found<run_t> element_at(const tc_reduce_arguments &a, const char *address, index_t position) {
  return element(load<T, INPUT>(address, a.operand[0].dtype), position);
}

/* One load. Element k along the reduction for result r is x[r][k]. */
TC_INLINE void take(const tc_reduce_arguments &a, const char *start, index_t i, found<run_t> (&x)[ACROSS][ALONG]) {
  const char *address = start + locate<1, FLAT>(a.reduced, &a.along, i).of[0];
#if ALONG * ACROSS == 1
  x[0][0] = element_at(a, address, i);
#else
  auto loaded = load_run<INPUT, ALONG * ACROSS>(address);
#pragma unroll
  for (int k = 0; k < ALONG * ACROSS; k++)
    x[k / ALONG][k % ALONG] = element(convert<T>(loaded.at[k]), i * ALONG + k % ALONG);
#endif
}

/* Takes loads i, i + step, ... in runs, while a whole run is left. */
template <int Length>
TC_INLINE void accumulate(const tc_reduce_arguments &a, const char *start, index_t &i, index_t step,
                          found<total_t> (&total)[ACROSS]) {
#pragma unroll 1
  for (; i + (Length - 1) * step < (index_t)a.reduced.count; i += Length * step) {
    found<run_t> x[Length][ACROSS][ALONG];
#pragma unroll
    for (int j = 0; j < Length; j++) take(a, start, i + j * step, x[j]);
#pragma unroll
    for (int r = 0; r < ACROSS; r++) {
      found<run_t> part = x[0][r][0];
#pragma unroll
      for (int j = 1; j < Length * ALONG; j++) part = combine(part, x[j / ALONG][r][j % ALONG]);
      found<total_t> whole = {part.value, part.position};
      if constexpr (is_real_sum && is_same<T, float> && Length * ALONG > 1) {
        /* A run that has overflowed is added again, scaled down. */
        if (!isfinite((float)part.value)) {
          float scaled = 0;
#pragma unroll
          for (int j = 0; j < Length * ALONG; j++) scaled += x[j / ALONG][r][j % ALONG].value / 128;
          whole.value = 128.0 * scaled;
        }
      }
      total[r] = combine(total[r], whole);
    }
  }
}

TC_INLINE void accumulate_tail(const tc_reduce_arguments &a, const char *start, found<total_t> &total) {
  index_t first = (index_t)a.reduced.count * ALONG;
#pragma unroll 1
  for (index_t i = first; i < first + a.tail; i++) {
    found<run_t> x = element_at(a, start + i * ((index_t)a.along.stride[0] / ALONG), i);
    total = combine(total, {x.value, x.position});
  }
}

template <class V> TC_INLINE V shuffle(V x, unsigned distance) {
  return (V)__shfl_xor_sync(~0U, (either<sizeof(V) == 1, uint32_t, V>)x, distance);
}

/* Every thread of the block calls this. Lane 0 of each column gets the whole. */
TC_INLINE found<total_t> combine_lanes(const tc_reduce_arguments &a, found<total_t> mine) {
  __shared__ total_t values[TC_BLOCK];
  __shared__ index_t positions[has_position ? TC_BLOCK : 1];
#pragma unroll 1
  for (unsigned distance = a.layout.lanes * a.layout.lane_step / 2; distance >= a.layout.lane_step; distance /= 2) {
    found<total_t> other = {};
    if (distance >= TC_WARP) {
      values[threadIdx.x] = mine.value;
      if (has_position) positions[threadIdx.x] = mine.position;
      __syncthreads();
      other = {values[threadIdx.x ^ distance], has_position ? positions[threadIdx.x ^ distance] : 0};
      __syncthreads();
    } else {
      other = {shuffle(mine.value, distance), has_position ? shuffle(mine.position, distance) : 0};
    }
    mine = combine(mine, other);
  }
  return mine;
}

TC_INLINE void finish(const tc_reduce_arguments &a, offsets<3> offset, found<total_t> total) {
  T value = (T)total.value;
  if constexpr (is_real_sum) value = (T)(a.divisor == 1 ? total.value : total.value / a.divisor);
  if constexpr (carries) {
    double count = (either<WIDE, int64_t, int32_t>)total.position;
    /* In quarters, which overflow only if the result does. The count is divided first where the sum would. */
    bool is_vast = fabs(count) > 4;
    double quarter = total.value / 4 + (is_vast ? 0 : count * (vast / 4));
    if (count && isfinite((double)total.value))
      value = 4 * (quarter / a.divisor + (is_vast ? count / a.divisor * (vast / 4) : 0));
  }
  store(a.operand[1].data + offset.of[1], a.operand[1].dtype, value);
  if (is_extreme && a.operand[2].data) *(int64_t *)(a.operand[2].data + offset.of[2]) = (int64_t)total.position + 1;
}

/* Combines the lanes' totals, and writes the results, or else this block's partials. */
TC_INLINE void conclude(const tc_reduce_arguments &a, offsets<3> offset, bool writes, tc_gpu_partial *partials,
                        found<total_t> (&total)[ACROSS]) {
  /* The totals take turns in the first place: unrolled, this loop would be most of the kernel. */
#pragma unroll 1
  for (int r = 0; r < ACROSS; r++) {
    found<total_t> whole = combine_lanes(a, total[0]);
#pragma unroll
    for (int k = 1; k < ACROSS; k++) total[k - 1] = total[k];
    if (!writes) continue;
    if (partials)
      partials[r] = {to_bits(whole.value), whole.position};
    else
      finish(a, offset, whole);
#pragma unroll
    for (int k = 1; k < 3; k++) offset.of[k] += (index_t)a.operand[k].stride[0] / ACROSS;
  }
}

TC_INLINE void read_partials(const tc_reduce_arguments &a, index_t result, unsigned lane,
                             found<total_t> (&total)[ACROSS]) {
#pragma unroll
  for (int r = 0; r < ACROSS; r++) total[r] = identity<total_t>();
#pragma unroll(ACROSS == 1 ? 4 : 1)
  for (unsigned split = lane; result < (index_t)a.kept.count && split < gridDim.y; split += a.layout.lanes) {
    const tc_gpu_partial *partials = a.partials + (split * (index_t)a.kept.count + result) * ACROSS;
#pragma unroll
    for (int r = 0; r < ACROSS; r++)
      total[r] = combine(total[r], {from_bits<total_t>(partials[r].value), (index_t)partials[r].position});
  }
}

/* Left to itself, ptxas spills registers to fit more blocks on a multiprocessor. */
extern "C" __global__ void __launch_bounds__(TC_BLOCK, ACROSS > 1 || WIDE ? 2 : 3)
    tc_reduce(const tc_reduce_arguments a) {
  unsigned lane = digit(a.layout.lane_step, a.layout.lanes), column = digit(a.layout.column_step, a.layout.columns);
  index_t results = (index_t)a.kept.count, step = gridDim.y * a.layout.lanes;
#pragma unroll 1
  for (index_t first = (index_t)blockIdx.x * a.layout.columns; first < results;
       first += (index_t)gridDim.x * a.layout.columns) {
    index_t result = first + column, i = blockIdx.y * a.layout.lanes + lane;
    offsets<3> offset = locate<3>(a.kept, a.operand, result);
    const char *start = a.operand[0].data + offset.of[0];
    found<total_t> total[ACROSS];
#pragma unroll
    for (int r = 0; r < ACROSS; r++) total[r] = identity<total_t>();
    if (result < results) {
      if (ALONG > 1 && i == 0) accumulate_tail(a, start, total[0]);
      if constexpr (run_length > 1) accumulate<run_length>(a, start, i, step, total);
      accumulate<1>(a, start, i, step, total);
    }
    tc_gpu_partial *partials = a.partials ? a.partials + (blockIdx.y * results + result) * ACROSS : nullptr;
#pragma unroll 1
    for (;; partials = nullptr) {
      conclude(a, offset, lane == 0 && result < results, partials, total);
      if (!partials || !is_last_block(first / a.layout.columns, gridDim.y)) break;
      read_partials(a, result, lane, total);
    }
  }
}
