/* Attention that never stores its scores (Dao, "FlashAttention-2", 2023), in float32 with no tensor cores.

   A block of 8 x 16 threads owns 64 or 32 rows, and meets the other side 64 rows at a time. It owns queries, or in
   TC_KEY_GRADIENT keys, so that no two blocks add to one result. A thread keeps 8 or 4 rows of each tile in registers:
   4 columns of the scores, and 4 of each panel of the sums. Every step is made of two products, `dots` and
   `add_weighted`. They pass their operands through shared memory in chunks, and fetch the next while they multiply.
   That takes at most 32 KB, so two blocks share a multiprocessor of a T4. The gradient computes the weights again,
   with the same bits.

   Settings: STEP, a tc_attention_step; DTYPE; PANELS, enough for both widths; PLAIN, which promises aligned rows, no
   mask and no splits, and halves the time to compile; DROPS. */
#define MAX_WIDTH (PANELS * TC_PANEL)
#define MASKS (!PLAIN)
#include "cuda/kernels/include/attention.cuh"

constexpr bool owns_keys = STEP == TC_KEY_GRADIENT;
constexpr int threads = TC_ATTENTION_THREADS, lanes = 16, owned = TC_OWNED_ROWS(STEP, PANELS), met = 4 * lanes;
constexpr int rows = owned * lanes / threads, columns = PANELS * TC_PANEL;
constexpr int unit = TC_VECTOR_BYTES / sizeof(element);
/* A chunk of `dots` has `depth` columns, and one of `add_weighted` `height` rows. They are smaller where the sums leave
   few registers to fetch them into. Pitches avoid bank conflicts. */
constexpr bool is_crowded = DTYPE == TC_FLOAT32 && (owns_keys || (STEP == TC_QUERY_GRADIENT && PANELS > 1));
constexpr int depth = is_crowded ? 16 : 32, height = (PANELS == 1 ? 32 : 16) / (is_crowded && PANELS > 2 ? 2 : 1);
constexpr int pitch = depth + 4, weights_pitch = met + 4;
constexpr int chunks_size = (owned + met) * pitch, weights_size = owned * weights_pitch;

using tile = float[rows][4];
using sums = float[rows][4 * PANELS];

/* Both chunks of `dots`, or else the weights. */
static __shared__ __align__(16) float factors[chunks_size > weights_size ? chunks_size : weights_size];
static __shared__ __align__(16) float terms[height * columns];

/* Hides a value's origin, or the compiler would keep every address that follows from it in a register. */
template <class T> TC_INLINE T afresh(T x) {
  asm volatile("" : "+r"(x));
  return x;
}

TC_INLINE bool is_aligned(const arguments &a) { return PLAIN || a.aligned; }
TC_INLINE bool is_split(const arguments &a) { return !PLAIN && a.splits > 1; }
TC_INLINE int lane() { return threadIdx.x % lanes; }
TC_INLINE int own_row() { return threadIdx.x / lanes * rows; }
TC_INLINE run<TC_FLOAT32, 4> four_at(const float *address) { return load_run<TC_FLOAT32, 4>((const char *)address); }

/* The rows of a head from some row on, each to be multiplied by `scale`. What lies beyond them counts as 0. */
struct matrix {
  const element *data;
  int64_t stride;
  int rows, columns;
  float scale;
};

/* A part of a matrix on its way to shared memory. Dealt puts row 4 n + j at 16 j + n, so that the lanes, of which each
   takes 4 neighbouring rows, read neighbouring places. */
template <int Rows, int Columns, int Pitch, bool Dealt = false> struct chunk {
  static constexpr int across = Columns / unit, count = Rows * across / threads;
  uint4 held[count];

  TC_INLINE int place(int row) { return (Dealt ? row % 4 * lanes + row / 4 : row) * Pitch; }

  __device__ __forceinline__ void fetch(const matrix &m, int top, int left) {
    unsigned thread = afresh(threadIdx.x);
    __builtin_assume(thread < threads);
#pragma unroll
    for (int n = 0; n < count; n++) {
      unsigned i = n * threads + thread;
      int row = top + i / across, column = left + i % across * unit;
      held[n] = row < m.rows && column < m.columns ? *(const uint4 *)(m.data + row * m.stride + column) : uint4{};
    }
  }

  __device__ __forceinline__ void put(float *target, float scale) const {
#pragma unroll
    for (int n = 0; n < count; n++) {
      unsigned i = n * threads + threadIdx.x;
      element e[unit];
      memcpy(e, &held[n], sizeof e);
#pragma unroll
      for (int k = 0; k < unit; k += 4) {
        float x[4];
#pragma unroll
        for (int j = 0; j < 4; j++) x[j] = convert<float>(e[k + j]) * scale;
        store_run<TC_FLOAT32>((char *)(target + place(i / across) + i % across * unit + k), x);
      }
    }
  }

  /* Both at once, for rows that are not aligned. */
  TC_INLINE void copy(float *target, const matrix &m, int top, int left) {
#pragma unroll 2
    for (unsigned i = threadIdx.x; i < Rows * Columns; i += threads) {
      int row = top + i / Columns, column = left + i % Columns;
      float x = row < m.rows && column < m.columns ? convert<float>(m.data[row * m.stride + column]) : 0;
      target[place(i / Columns) + i % Columns] = x * m.scale;
    }
  }
};

#define EACH_OF_TILE(i, j) EACH(i, rows) EACH(j, 4)

/* s[i][j] is the dot product of the thread's row i of `own` and its row j of `other`. */
TC_INLINE void dots(tile &s, const matrix &own, const matrix &other, bool aligned) {
  chunk<owned, depth, pitch> x = {};
  chunk<met, depth, pitch, true> y = {};
  float *xs = factors, *ys = factors + owned * pitch;
  EACH_OF_TILE(i, j) s[i][j] = 0;
  /* The first turn only fetches. */
#pragma unroll 1
  for (int left = afresh(-depth); left < own.columns; left += depth) {
    if (left >= 0) {
      __syncthreads();
      if (aligned) x.put(xs, own.scale), y.put(ys, other.scale);
      if (!aligned) x.copy(xs, own, 0, left), y.copy(ys, other, 0, left);
    }
    if (aligned && left + depth < own.columns) x.fetch(own, 0, left + depth), y.fetch(other, 0, left + depth);
    if (left < 0) continue;
    __syncthreads();
#pragma unroll 1
    for (int d = 0; d < min(depth, own.columns - left); d += 4) {
      run<TC_FLOAT32, 4> v[4];
      EACH(j, 4) v[j] = four_at(ys + (j * lanes + lane()) * pitch + d);
      EACH(i, rows) {
        auto u = four_at(xs + (own_row() + i) * pitch + d);
        EACH(k, 4) EACH(j, 4) s[i][j] = fmaf(u.at[k], v[j].at[k], s[i][j]);
      }
    }
  }
}

/* sum += weights other. */
TC_INLINE void add_weighted(sums &sum, const tile &weights, const matrix &other, bool aligned) {
  chunk<height, columns, columns> y = {};
  float *own_weights = factors + own_row() * weights_pitch;
  __syncthreads();
  EACH(i, rows) store_run<TC_FLOAT32>((char *)(own_weights + i * weights_pitch + 4 * lane()), weights[i]);
#pragma unroll 1
  for (int top = afresh(-height); top < other.rows; top += height) {
    if (top > 0) __syncthreads();
    if (top >= 0 && aligned) y.put(terms, other.scale);
    if (top >= 0 && !aligned) y.copy(terms, other, top, 0);
    if (aligned && top + height < other.rows) y.fetch(other, top + height, 0);
    if (top < 0) continue;
    __syncthreads();
#pragma unroll 1
    for (int n = 0; n < min(height, other.rows - top); n += 4) {
      run<TC_FLOAT32, 4> w[rows];
      EACH(i, rows) w[i] = four_at(own_weights + i * weights_pitch + top + n);
      EACH(k, 4) EACH(panel, PANELS) {
        auto v = four_at(terms + (n + k) * columns + panel * TC_PANEL + 4 * lane());
        EACH_OF_TILE(i, j) sum[i][4 * panel + j] = fmaf(w[i].at[k], v.at[j], sum[i][4 * panel + j]);
      }
    }
  }
}

/* Stores the thread's share of a row, and says whether it needs mending. */
template <int Dtype> TC_INLINE bool store_row(stored<Dtype> *row, const float *sum, int width, bool aligned) {
  bool spoiled = false;
  EACH(panel, PANELS) {
    int column = panel * TC_PANEL + 4 * lane();
    const auto &x = *(const float(*)[4])(sum + 4 * panel);
    EACH(j, 4) spoiled |= is_spoiled(x[j]);
    if (aligned && column < width) store_run<Dtype>((char *)(row + column), x);
    EACH(j, 4) if (!aligned && column + j < width) row[column + j] = convert<stored<Dtype>>(x[j]);
  }
  return spoiled;
}

/* Moves each row up by one. A loop that reads only the first needs no unrolling to keep them in registers. */
TC_INLINE void next_row(float (&x)[rows]) { EACH(i, rows - 1) x[i] = x[i + 1]; }
TC_INLINE void next_row(sums &x) { EACH(i, rows - 1) EACH(d, 4 * PANELS) x[i][d] = x[i + 1][d]; }

template <class Join> TC_INLINE float across_lanes(float x, Join join) {
  EACH(n, 4) x = join(x, __shfl_xor_sync(all_lanes, x, 1 << n));
  return x;
}

TC_INLINE float sum_across_lanes(float x) {
  return across_lanes(x, [](float x, float y) { return x + y; });
}

/* Where a tile of scores lies: its first query and key, and the head of the queries. */
struct corner {
  int sample, head, query, key;
};

constexpr int tile_queries = owns_keys ? met : owned, tile_keys = owns_keys ? owned : met;

TC_INLINE int query_at(const corner &at, int i, int j) {
  return at.query + (owns_keys ? 4 * lane() + j : own_row() + i);
}
TC_INLINE int key_at(const corner &at, int i, int j) { return at.key + (owns_keys ? own_row() + i : 4 * lane() + j); }

TC_INLINE matrix query_rows(const arguments &a, const corner &at, const tc_gpu_heads &t, int width, float scale = 1) {
  return {row_of(t, at.sample, at.head, at.query), t.row_stride, min(tile_queries, a.queries - at.query), width, scale};
}

TC_INLINE matrix key_rows(const arguments &a, const corner &at, const tc_gpu_heads &t, int width) {
  return {row_of(t, at.sample, at.head / a.group, at.key), t.row_stride, min(tile_keys, a.keys - at.key), width, 1};
}

/* Positions past the ends are clamped, so that no load waits behind a branch. */
template <int Dtype> TC_INLINE void load_mask(tile &bias, const arguments &a, corner at) {
  at.query = afresh(at.query), at.key = afresh(at.key);
  const auto *mask =
      (const stored<Dtype> *)a.mask.data + at.sample * a.mask.sample_stride + at.head * a.mask.head_stride;
  EACH_OF_TILE(i, j) {
    int query = min(query_at(at, i, j), a.queries - 1), key = min(key_at(at, i, j), a.keys - 1);
    float x = convert<float>(mask[query * a.mask.row_stride + key * a.mask_column_stride]);
    bias[i][j] = Dtype != TC_BOOL ? x : x != 0 ? 0 : hidden();
  }
}

/* False, with nothing computed, if the mask hides the whole tile. */
TC_INLINE bool find_scores(tile &s, const arguments &a, const corner &at) {
  tile bias = {};
  bool is_masked = MASKS && a.mask.data;
  if (is_masked) {
    if (a.mask_dtype == TC_BOOL)
      load_mask<TC_BOOL>(bias, a, at);
    else if (DTYPE == TC_FLOAT32 || a.mask_dtype == TC_FLOAT32)
      load_mask<TC_FLOAT32>(bias, a, at);
    else
      load_mask<DTYPE>(bias, a, at);
    bool sees = false;
    EACH_OF_TILE(i, j) sees |= bias[i][j] != hidden();
    if (!__syncthreads_or(sees)) return false;
  }
  matrix q = query_rows(a, at, a.query, a.width, a.scale), k = key_rows(a, at, a.key, a.width);
  dots(s, owns_keys ? k : q, owns_keys ? q : k, is_aligned(a));
  if (is_masked) EACH_OF_TILE(i, j) s[i][j] = biased(s[i][j], bias[i][j]);
  int queries = afresh(a.queries);
  EACH_OF_TILE(i, j) {
    int query = query_at(at, i, j), last_key = query >= queries ? -1 : a.causal ? query : a.keys - 1;
    if (key_at(at, i, j) > last_key) s[i][j] = hidden();
  }
  return true;
}

/* A bit for each of the thread's weights that dropout keeps, from a draw for each four neighbouring keys. */
TC_INLINE unsigned draw_kept(const arguments &a, const corner &at) {
  if (!DROPS) return ~0u;
  unsigned bits = 0;
#pragma unroll 1
  for (int n = 0; n < rows; n++) {
    int i = owns_keys ? 4 * n % rows : n, j = owns_keys ? 4 * n / rows : 0;
    bits |= kept_keys(a, row_number(a, at.sample, at.head, query_at(at, i, j)), key_at(at, i, j)) << 4 * n;
  }
  return bits;
}

TC_INLINE void drop(tile &x, const arguments &a, unsigned kept) {
  if (!DROPS) return;
  EACH_OF_TILE(i, j) x[i][j] = kept >> (owns_keys ? j * rows + i : 4 * i + j) & 1 ? x[i][j] * a.dropout.scale : 0;
}

/* The block's first tile. The blocks of a head that have most work under causality come first. */
TC_INLINE corner find_corner(const arguments &a) {
  unsigned tiles = ((owns_keys ? a.keys : a.queries) + owned - 1) / owned,
           heads = owns_keys ? a.heads / a.group : a.heads;
  int index = blockIdx.x % tiles, head = blockIdx.x / tiles % heads, sample = blockIdx.x / tiles / heads;
  if (owns_keys) return {sample, head * a.group, 0, index * owned};
  return {sample, head, ((int)tiles - 1 - index) * owned, 0};
}

TC_INLINE int end_of_keys(const arguments &a, const corner &at) {
  return a.causal ? min(at.query + owned, a.keys) : a.keys;
}

/* Online softmax: when a query's largest score grows, what has been summed so far shrinks to match. */
TC_INLINE void attend(const arguments &a) {
  corner at = find_corner(a);
  int end = is_split(a) ? min((blockIdx.y + 1) * a.span, a.keys) : end_of_keys(a, at);
  float largest[rows], total[rows] = {};
  sums sum = {};
  EACH(i, rows) largest[i] = hidden();
#pragma unroll 1
  for (at.key = blockIdx.y * a.span; at.key < end; at.key += met) {
    tile s;
    if (!find_scores(s, a, at)) continue;
    EACH(i, rows) {
      float before = largest[i];
      EACH(j, 4) largest[i] = fmaxf(largest[i], s[i][j]);
      largest[i] = across_lanes(largest[i], [](float x, float y) { return fmaxf(x, y); });
      float shift = shift_for(largest[i]), shrink = quick_exp(before - shift);
      EACH(d, 4 * PANELS) sum[i][d] *= shrink;
      total[i] *= shrink;
      EACH(j, 4) total[i] += s[i][j] = quick_exp(s[i][j] - shift);
    }
    drop(s, a, draw_kept(a, at));
    add_weighted(sum, s, key_rows(a, at, a.value, a.value_width), is_aligned(a));
  }
  bool spoiled = false;
#pragma unroll 1
  for (int i = 0; i < rows; i++, next_row(sum), next_row(largest), next_row(total)) {
    int query = query_at(at, i, 0);
    total[0] = sum_across_lanes(total[0]);
    if (query >= a.queries) continue;
    int64_t row = row_number(a, at.sample, at.head, query);
    if (is_split(a)) {
      float *partial = a.partials + (row * a.splits + blockIdx.y) * (a.value_width + 2);
      store_row<TC_FLOAT32>(partial, sum[0], a.value_width, false);
      if (lane() == 0) partial[a.value_width] = largest[0], partial[a.value_width + 1] = total[0];
      continue;
    }
    float inverse = __frcp_rn(total[0]);
    EACH(d, 4 * PANELS) sum[0][d] *= inverse;
    spoiled |= store_row<DTYPE>(row_of(a.out, at.sample, at.head, query), sum[0], a.value_width, is_aligned(a));
    if (!a.softmax) continue;
    store_row<TC_FLOAT32>(a.unrounded + row * a.value_width, sum[0], a.value_width, is_aligned(a));
    if (lane() == 0) a.softmax[row] = {largest[0], inverse};
  }
  mend_results(a, spoiled, at.sample, at.head, at.query, owned);
}

/* The weights after dropout, and the gradient of the scores: weights * (gradient of the weights - delta). */
TC_INLINE bool differentiate(tile &weights, tile &gradient, const arguments &a, const corner &at) {
  if (!find_scores(weights, a, at)) return false;
  matrix g = query_rows(a, at, a.out, a.value_width), v = key_rows(a, at, a.value, a.value_width);
  dots(gradient, owns_keys ? v : g, owns_keys ? g : v, is_aligned(a));
  unsigned kept = draw_kept(a, at);
  drop(gradient, a, kept);
  int64_t first = row_number(a, at.sample, at.head, 0);
  int last = afresh(a.queries - 1);
  EACH_OF_TILE(i, j) {
    int64_t row = first + min(query_at(at, i, j), last);
    tc_row_softmax s = a.softmax[row];
    weights[i][j] = quick_exp(weights[i][j] - s.largest) * s.inverse;
    gradient[i][j] = weights[i][j] * (gradient[i][j] - a.delta[row]);
  }
  drop(weights, a, kept);
  return true;
}

TC_INLINE void find_query_gradient(const arguments &a) {
  corner at = find_corner(a);
#pragma unroll 1
  for (int i = 0; i < rows; i++) {
    int query = query_at(at, i, 0);
    float delta = sum_across_lanes(query < a.queries ? delta_share(a, at.sample, at.head, query, lane(), lanes) : 0);
    if (query < a.queries && lane() == 0) a.delta[row_number(a, at.sample, at.head, query)] = delta;
  }
  sums sum = {};
#pragma unroll 1
  for (; at.key < end_of_keys(a, at); at.key += met) {
    tile weights, gradient;
    if (differentiate(weights, gradient, a, at))
      add_weighted(sum, gradient, key_rows(a, at, a.key, a.width), is_aligned(a));
  }
  bool spoiled = false;
#pragma unroll 1
  for (int i = 0; i < rows; i++, next_row(sum)) {
    int query = query_at(at, i, 0);
    if (query >= a.queries) break;
    EACH(d, 4 * PANELS) sum[0][d] *= a.scale;
    spoiled |= store_row<DTYPE>(row_of(a.query_gradient, at.sample, at.head, query), sum[0], a.width, is_aligned(a));
  }
  mend_query_gradients(a, spoiled, at.sample, at.head, at.query, owned);
}

TC_INLINE void find_key_gradient(const arguments &a) {
  corner at = find_corner(a);
  int key_head = at.head / a.group;
  sums key_sum = {}, value_sum = {};
#pragma unroll 1
  for (; at.head < (key_head + 1) * a.group; at.head++) {
#pragma unroll 1
    for (at.query = a.causal ? at.key : 0; at.query < a.queries; at.query += met) {
      tile weights, gradient;
      if (!differentiate(weights, gradient, a, at)) continue;
      add_weighted(value_sum, weights, query_rows(a, at, a.out, a.value_width), is_aligned(a));
      add_weighted(key_sum, gradient, query_rows(a, at, a.query, a.width, a.scale), is_aligned(a));
    }
  }
  bool spoiled = false;
#pragma unroll 1
  for (int i = 0; i < rows; i++, next_row(key_sum), next_row(value_sum)) {
    int key = key_at(at, i, 0);
    if (key >= a.keys) break;
    spoiled |= store_row<DTYPE>(row_of(a.key_gradient, at.sample, key_head, key), key_sum[0], a.width, is_aligned(a));
    spoiled |= store_row<DTYPE>(row_of(a.value_gradient, at.sample, key_head, key), value_sum[0], a.value_width,
                                is_aligned(a));
  }
  mend_key_gradients(a, spoiled, at.sample, key_head, at.key, owned);
}

extern "C" __global__ void __launch_bounds__(threads, 2) tc_attention(const arguments a) {
  if constexpr (STEP == TC_ATTEND) attend(a);
  if constexpr (STEP == TC_QUERY_GRADIENT) find_query_gradient(a);
  if constexpr (STEP == TC_KEY_GRADIENT) find_key_gradient(a);
}
