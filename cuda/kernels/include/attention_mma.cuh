/* The tiles of attention on tensor cores, which the forward kernel and those of the gradient share.

   A block of four warps keeps HELD rows of one side (queries, or keys) in shared memory, a quarter for each warp, and
   streams the other side past them STEP rows at a time. The next step's rows are copied while this step's are used,
   with one barrier a step. Rows are WIDTH elements long, with zeros past their end and past the tensor's.

   mma.sync deals rows and columns to the lanes in turn. Tiles lie in shared memory in the order that undoes this, so a
   thread's scores are a dense patch of `rows` held by `columns` streamed positions. It reads its mask in runs, and
   needs all four words of a draw for dropout. The four lanes of a quad have the same held rows.

   The settings are DTYPE, WIDTH_UNITS, HELD_UNITS, STEP, MASK (its dtype, or TC_NO_DTYPE) and DROPS. */
#pragma once

#include "cuda/kernels/include/attention_mma.h"

#define MAX_WIDTH (WIDTH_UNITS * TC_MMA_UNIT)
#define MASKS (MASK != TC_NO_DTYPE)
#include "cuda/kernels/include/attention.cuh"
#include "cuda/kernels/include/mma.cuh"

constexpr int WIDTH = WIDTH_UNITS * TC_MMA_UNIT, HELD = HELD_UNITS * TC_MMA_UNIT;
constexpr int warp_rows = HELD / 4, rows = warp_rows / 8, columns = STEP / 4;
constexpr bool is_tf32 = DTYPE == TC_FLOAT32;
constexpr int element_size = sizeof(element), data_bytes = element_size * WIDTH;
constexpr int row_bytes = data_bytes + TC_MMA_ROW_PADDING, held_bytes = HELD * row_bytes, step_bytes = STEP * row_bytes;

using scores = float[rows][columns];
/* A thread's part of its held rows of a result, in runs that the lanes of a quad take in turn. */
using sums = float[rows][WIDTH / 4];
constexpr int sum_run = is_tf32 ? 8 : 2;

extern __shared__ __align__(16) char tiles[];

TC_INLINE int warp_start() { return threadIdx.x / TC_WARP * warp_rows; }
TC_INLINE int first_row() { return threadIdx.x / 4 * rows; }
TC_INLINE int quad_lane() { return threadIdx.x % 4; }
TC_INLINE int first_column() { return quad_lane() * columns; }
TC_INLINE int element_of_sum(int i) { return (i / sum_run * 4 + quad_lane()) * sum_run + i % sum_run; }

TC_INLINE float quad_sum(float x) {
  x += __shfl_xor_sync(all_lanes, x, 1);
  return x + __shfl_xor_sync(all_lanes, x, 2);
}

TC_INLINE float quad_max(float x) {
  x = fmaxf(x, __shfl_xor_sync(all_lanes, x, 1));
  return fmaxf(x, __shfl_xor_sync(all_lanes, x, 2));
}

/* Where a block's held rows are, among `length` in each of `heads`. A head's blocks run together and share the cache.
 */
struct place {
  int sample, head, first;
};

TC_INLINE place find_place(int length, int heads, bool from_the_end) {
  unsigned blocks = (length + HELD - 1) / HELD, index = blockIdx.x % blocks, head = blockIdx.x / blocks;
  return {int(head / heads), int(head % heads), int(from_the_end ? blocks - 1 - index : index) * HELD};
}

/* ---- Moving tiles ---- */

/* The row that lies at a position of a tile. Both only reorder bits. */
TC_INLINE int held_row(unsigned at) { return at / warp_rows * warp_rows + at % 8 * rows + at % warp_rows / 8; }
TC_INLINE int streamed_row(unsigned at) { return at % 8 / 2 * columns + at / 8 * 2 + at % 2; }

/* Each thread moves 16 bytes. Eight neighbours take one row or, if that is no multiple of 128 bytes, two rows that are
   four apart, and so use every bank once. */
constexpr int row_lanes = data_bytes % 128 ? 4 : 8;
static_assert(STEP * row_lanes >= TC_MMA_THREADS, "every thread has a part of a streamed tile");

TC_INLINE int position_moved_by(unsigned thread) {
  unsigned n = thread / row_lanes;
  return row_lanes == 8 ? n : n / 8 * 8 + n % 2 * 4 + n % 8 / 2;
}

/* The rows of one head. */
struct matrix {
  char *data;
  int length;
  uint32_t stride, width; /* in bytes */
};

/* One instruction, which the compiler would make five. */
TC_INLINE char *skip_rows(const char *start, int count, uint32_t stride) {
  char *row;
  asm("mad.wide.u32 %0, %1, %2, %3;" : "=l"(row) : "r"(count), "r"(stride), "l"(start));
  return row;
}

TC_INLINE matrix matrix_of(const tc_gpu_heads &t, int sample, int head, int length, int width) {
  return {(char *)row_of(t, sample, head, 0), length, element_size * (uint32_t)t.row_stride,
          element_size * (uint32_t)width};
}

/* Starts to copy the rows from `first` to the tile at that offset in shared memory. */
template <bool Held> TC_INLINE void fetch(int tile, const matrix &m, int first) {
  constexpr int together = TC_MMA_THREADS / row_lanes;
  int at = position_moved_by(threadIdx.x), start = threadIdx.x % row_lanes * 16;
  uint32_t target = shared_address(tiles) + tile + at * row_bytes + start;
  first += Held ? held_row(at) : streamed_row(at);
  EACH(pass, (Held ? HELD : STEP) / together) {
    int row = first + (Held ? held_row(pass * together) : streamed_row(pass * together));
    const char *source = skip_rows(m.data + start, row, m.stride);
    EACH(part, data_bytes / 16 / row_lanes) {
      int skipped = part * 16 * row_lanes;
      copy_async<16>(target + pass * together * row_bytes + skipped, source + skipped,
                     row < m.length && start + skipped < m.width);
    }
  }
}

/* Halves go by way of the warp's part of a held tile, to be stored 16 bytes at a time. */
TC_INLINE void store_halves(const matrix &m, int first, const sums &x, int tile) {
  char *own = tiles + tile + warp_start() * row_bytes;
  __syncwarp();
  EACH(r, rows) {
    char *row = own + (8 * r + lane_id() / 4) * row_bytes;
    EACH(i, WIDTH / 8) * (uint32_t *)(row + 2 * element_of_sum(2 * i)) = pack_pair<DTYPE>(x[r][2 * i], x[r][2 * i + 1]);
  }
  __syncwarp();
  constexpr int together = TC_WARP / row_lanes;
  EACH(pass, warp_rows / together) {
    int at = pass * together + position_moved_by(lane_id()), row = first + warp_start() + held_row(at);
    EACH(part, data_bytes / 16 / row_lanes) {
      int start = (part * row_lanes + lane_id() % row_lanes) * 16;
      uint4 run = *(const uint4 *)(own + at * row_bytes + start);
      if (row < m.length && start < m.width) *(uint4 *)(skip_rows(m.data, row, m.stride) + start) = run;
    }
  }
}

/* Stores the block's rows of a result, and may overwrite a held tile. Gives whether this thread had a sum that is not
   finite, which may only mean that a factor overflowed when it was rounded. */
TC_INLINE bool store_sums(const matrix &m, int first, const sums &x, int tile) {
  float zero = 0;
  EACH(r, rows) {
    int row = first + first_row() + r;
    if (row >= m.length) continue;
    EACH(i, WIDTH / 4) zero = fmaf(x[r][i], 0, zero);
    EACH(i, is_tf32 ? WIDTH / 16 : 0) {
      const float *run = &x[r][4 * i];
      int start = element_size * element_of_sum(4 * i);
      if (start < m.width) *(float4 *)(skip_rows(m.data, row, m.stride) + start) = {run[0], run[1], run[2], run[3]};
    }
  }
  if constexpr (!is_tf32) store_halves(m, first, x, tile);
  return zero != 0;
}

/* ---- Products ---- */

TC_INLINE void load_factor(uint32_t (&m)[4], uint32_t row) {
  load_matrices<false>(m, row);
  EACH(i, is_tf32 ? 4 : 0) m[i] = as_tf32(tc_bits_float(m[i]));
}

/* The dot product of each held row with each streamed row. */
TC_INLINE void dot_rows(scores &s, int held, int streamed) {
  int lane = lane_id();
  uint32_t left = shared_address(tiles) + held + (warp_start() + lane % 16) * row_bytes + lane / 16 * 16;
  uint32_t right = shared_address(tiles) + streamed + (lane / 16 * 8 + lane % 8) * row_bytes + lane / 8 % 2 * 16;
  EACH(r, rows) { EACH(i, columns) s[r][i] = 0; }
  /* Unrolled whole, the widest rows would have more fragments in flight than there are registers for. */
  constexpr int unrolled = WIDTH > 128 ? 4 : data_bytes / 32;
#pragma unroll unrolled
  for (int k = 0; k < data_bytes / 32; k++) {
    uint32_t a[rows / 2][4], b[4];
    EACH(m, rows / 2) load_factor(a[m], left + 16 * m * row_bytes + 32 * k);
    EACH(n, STEP / 16) {
      load_factor(b, right + 16 * n * row_bytes + 32 * k);
      EACH(m, rows / 2) {
        EACH(i, 2) multiply_add<DTYPE>(&s[2 * m][4 * n + 2 * i], &s[2 * m + 1][4 * n + 2 * i], a[m], b + 2 * i);
      }
    }
  }
}

#if DTYPE != TC_FLOAT32
/* Adds the streamed rows to each held row's sum, with weights that are rounded to DTYPE. */
TC_INLINE void add_weighted_rows(sums &x, const scores &weights, int streamed) {
  uint32_t right = shared_address(tiles) + streamed + lane_id() % 16 * row_bytes + lane_id() / 16 * 16;
  EACH(k, STEP / 16) {
    uint32_t a[rows / 2][4], b[4];
    EACH(r, rows) {
      const float *w = &weights[r][4 * k];
      EACH(i, 2) a[r / 2][2 * i + r % 2] = pack_pair<DTYPE>(w[2 * i], w[2 * i + 1]);
    }
    EACH(n, WIDTH / 16) {
      load_matrices<true>(b, right + 16 * k * row_bytes + 32 * n);
      EACH(m, rows / 2) {
        EACH(i, 2) multiply_add<DTYPE>(&x[2 * m][4 * n + 2 * i], &x[2 * m + 1][4 * n + 2 * i], a[m], b + 2 * i);
      }
    }
  }
}
#else
/* ldmatrix cannot transpose words. So a lane reads four elements from each of the two rows whose weights it has, and
   gives one of each to four products. */
TC_INLINE void add_weighted_rows(sums &x, const scores &weights, int streamed) {
  const char *right = tiles + streamed + 2 * quad_lane() * row_bytes + lane_id() / 4 * 16;
  EACH(k, STEP / 8) {
    uint32_t a[rows / 2][4];
    EACH(r, rows) { EACH(i, 2) a[r / 2][2 * i + r % 2] = as_tf32(weights[r][2 * k + i]); }
    EACH(n, WIDTH / 32) {
      const char *at = right + 8 * k * row_bytes + 128 * n;
      auto even = load_run<DTYPE, 4>(at), odd = load_run<DTYPE, 4>(at + row_bytes);
      EACH(i, 4) {
        uint32_t b[] = {as_tf32(even.at[i]), as_tf32(odd.at[i])};
        EACH(m, rows / 2) multiply_add<DTYPE, 4>(&x[2 * m][8 * n + i], &x[2 * m + 1][8 * n + i], a[m], b);
      }
    }
  }
}
#endif

TC_INLINE void scale_sums(sums &x, float factor) {
  EACH(r, rows) { EACH(i, WIDTH / 4) x[r][i] *= factor; }
}

/* ---- Masks and dropout ---- */

constexpr bool has_mask = MASK != TC_NO_DTYPE, adds_mask = has_mask && MASK != TC_BOOL;
constexpr int mask_size = MASK == TC_BOOL ? 1 : MASK == TC_FLOAT32 ? 4 : 2;

/* Unless a mask is added, a dot product stands for its score, and is scaled only inside the exponential. */
TC_INLINE float score_unit(const arguments &a) { return adds_mask ? 1 : a.scale; }

/* A thread's queries and keys in one step, given the first of the block's. */
template <bool HoldsKeys> struct patch {
  static constexpr int queries = HoldsKeys ? columns : rows, keys = HoldsKeys ? rows : columns;
  static constexpr int run_bytes = keys * mask_size < 16 ? keys * mask_size : 16, draws = (keys + 3) / 4;
  static_assert(!DROPS || queries * draws <= 8, "`kept` has room");

  const arguments &a;
  int sample, head, query, key;
  bool is_empty, is_whole; /* whether causality and the ends leave the warp no pair, or all */
  uint32_t mask[queries][(keys * mask_size + 3) / 4];
  uint32_t kept; /* four bits for each draw of dropout */

  __device__ __forceinline__ patch(const arguments &a, int sample, int head, int first_query, int first_key)
      : a(a), sample(sample), head(head) {
    query = first_query + (HoldsKeys ? first_column() : first_row());
    key = first_key + (HoldsKeys ? first_row() : first_column());
    (HoldsKeys ? first_key : first_query) += warp_start();
    int last_query = first_query + (HoldsKeys ? STEP : warp_rows) - 1;
    int last_key = first_key + (HoldsKeys ? warp_rows : STEP) - 1;
    is_empty = first_query >= a.queries || first_key >= a.keys || (a.causal && first_key > last_query);
    is_whole = last_query < a.queries && last_key < a.keys && !(a.causal && last_key > first_query);
  }

  /* Comes before the product of the scores, which hides the mask's latency. */
  __device__ __forceinline__ void prepare() {
    if constexpr (DROPS) draw();
    if constexpr (has_mask) read_mask();
  }

  /* Threads that have two keys each share four with the next quad's, and take turns to draw. */
  __device__ __forceinline__ void draw() {
    constexpr int sharers = keys < 4 ? 2 : 1;
    int64_t row = row_number(a, sample, head, query);
    kept = 0;
#pragma unroll 1
    for (unsigned turn = 0; turn < queries * draws; turn += sharers) {
      unsigned n = turn + key / 2 % sharers;
      kept |= kept_keys(a, row + n / draws, (key & ~3) + n % draws * 4) << 4 * n;
    }
    if constexpr (sharers == 2) kept = (kept | __shfl_xor_sync(all_lanes, kept, 4)) >> (key & 2);
  }

  __device__ __forceinline__ void read_mask() {
    using bits = either<mask_size == 1, uint8_t, words<mask_size>>;
    const bits *origin = (const bits *)a.mask.data + sample * a.mask.sample_stride + head * a.mask.head_stride;
    bool aligned = ((uint64_t)origin | a.mask.row_stride * mask_size) % run_bytes == 0;
    const char *row[queries];
    EACH(q, queries)
    row[q] = skip_rows((const char *)origin, min(query + q, a.queries - 1), a.mask.row_stride * mask_size);
    if (aligned && a.mask_column_stride == 1 && key + keys <= a.keys) {
      EACH(q, queries) EACH(part, keys * mask_size / run_bytes) {
        auto run = __ldg((const words<run_bytes> *)(row[q] + key * mask_size) + part);
        mask[q][4 * part] = 0;
        memcpy(&mask[q][4 * part], &run, run_bytes);
      }
      return;
    }
    EACH(k, keys) {
      EACH(q, queries) {
        uint32_t &word = mask[q][k * mask_size / 4], shift = k * mask_size % 4 * 8;
        const char *at = skip_rows(row[q], min(key + k, a.keys - 1), a.mask_column_stride * mask_size);
        word = (shift ? word : 0) | (uint32_t)__ldg((const bits *)at) << shift;
      }
    }
  }

  __device__ __forceinline__ float bias(int q, int k) const {
    if constexpr (!has_mask) return 0;
    uint32_t bits = mask[q][k * mask_size / 4] >> k * mask_size % 4 * 8;
    if constexpr (!adds_mask) return bits & 0xff ? 0 : hidden();
    return MASK == TC_FLOAT32 ? tc_bits_float(bits) : convert<float>(from_bits<element>(bits));
  }

  /* Turns dot products into scores, in score_unit. Gives a bit for each query that sees a key. */
  __device__ __forceinline__ unsigned apply_mask(scores &s) const {
    unsigned seeing = has_mask ? 0 : ~0u;
    if (!has_mask && is_whole) return seeing;
    EACH(q, queries) {
      int count = query + q < a.queries ? (a.causal ? query + q + 1 : a.keys) - key : 0;
      bool sees = false;
      EACH(k, keys) {
        float &score = HoldsKeys ? s[k][q] : s[q][k], added = bias(q, k);
        bool shown = k < count && added != hidden();
        score = !shown ? hidden() : adds_mask ? fmaf(score, a.scale, added) : score;
        sees |= shown;
      }
      seeing |= sees << q;
    }
    return seeing;
  }

  /* Zero where dropout drops the weight. */
  __device__ __forceinline__ float if_kept(int row, int column, float x) const {
    return !DROPS || kept >> (HoldsKeys ? column * 4 * draws + row : row * 4 * draws + column) & 1 ? x : 0;
  }

  /* Turns a score into its weight after dropout, unscaled, and the weight's gradient into the score's. */
  __device__ __forceinline__ void differentiate(scores &s, scores &gradients, int row, int column,
                                                tc_row_softmax softmax, float delta) const {
    float weight = quick_exp(s[row][column] * score_unit(a) - softmax.largest) * softmax.inverse;
    float of_weight = if_kept(row, column, gradients[row][column]);
    gradients[row][column] = weight * (DROPS ? fmaf(of_weight, a.dropout.scale, -delta) : of_weight - delta);
    s[row][column] = if_kept(row, column, weight);
  }
};

/* Calls `use(first_key, key_tile, value_tile)` for each step of the keys from `begin` that the block's queries see
   before `end`. The tiles take four steps' bytes from `buffers`. */
template <class F> TC_INLINE void stream_keys(const arguments &a, place p, int begin, int end, int buffers, F use) {
  matrix key = matrix_of(a.key, p.sample, p.head / a.group, a.keys, a.width);
  matrix value = matrix_of(a.value, p.sample, p.head / a.group, a.keys, a.value_width);
  end = min(end, a.causal ? min(p.first + HELD, a.keys) : a.keys);
  int filled = buffers, spare = buffers + 2 * step_bytes;
  /* The first turn only fetches. */
#pragma unroll 1
  for (int first = begin - STEP; first < end; first += STEP) {
    if (first >= begin) await_copies();
    if (first + STEP < end) {
      fetch<false>(spare, key, first + STEP);
      fetch<false>(spare + step_bytes, value, first + STEP);
    }
    if (first >= begin) use(first, filled, filled + step_bytes);
    int used = filled;
    filled = spare;
    spare = used;
  }
}
