/* Attention for a few queries against a cache, which takes as long as reading the cache (Dao et al., "Flash-Decoding",
   2023). There is no gradient and no dropout, and rows are aligned.

   A block takes ROWS of the queries that share a head of the keys, and one split of those keys. A team of 8, 16 or 32
   lanes shares a key, with 8 columns to a lane, and has four keys and values on their way at once. Each team keeps an
   online softmax of its own, and the block joins them in shared memory. What every query hides is never read.

   Settings: DTYPE; PANELS, a power of two that is enough for both widths; ROWS. */
#define MAX_WIDTH (PANELS * TC_PANEL)
#define MASKS true
#define DROPS false
#include "cuda/kernels/include/attention_partials.cuh"

constexpr int share = 8, lanes = PANELS * TC_PANEL / share, teams = TC_ATTENTION_THREADS / lanes, batch = 4;
constexpr int unit = TC_VECTOR_BYTES / sizeof(element), pitch = PANELS * TC_PANEL + 2;

/* The column of a lane's element j. */
TC_INLINE int column_of(int j) { return (j / unit * lanes + threadIdx.x % lanes) * unit + j % unit; }

struct row_part {
  uint4 held[share / unit];

  /* Zeros unless it is wanted. */
  __device__ __forceinline__ void fetch(const element *row, int width, bool wanted) {
    EACH(n, share / unit) {
      held[n] = wanted && column_of(n * unit) < width ? *(const uint4 *)(row + column_of(n * unit)) : uint4{};
    }
  }

  __device__ __forceinline__ float operator[](int j) const {
    element e[unit];
    memcpy(e, &held[j / unit], sizeof e);
    return convert<float>(e[j % unit]);
  }
};

extern "C" __global__ void __launch_bounds__(TC_ATTENTION_THREADS, 2) tc_attention_decode(const arguments a) {
  __shared__ float found[ROWS][teams][pitch];
  /* Rows count the queries of the group's heads, one head after another. Past the last, a block repeats it. */
  unsigned group_rows = a.group * a.queries, tiles = (group_rows + ROWS - 1) / ROWS, key_heads = a.heads / a.group;
  unsigned first_row = blockIdx.x % tiles * ROWS, team = threadIdx.x / lanes;
  int key_head = blockIdx.x / tiles % key_heads, sample = blockIdx.x / tiles / key_heads, head[ROWS], query[ROWS];
  float q[ROWS][share], sum[ROWS][share] = {}, largest[ROWS], total[ROWS] = {};
  EACH(i, ROWS) {
    unsigned row = min(first_row + i, group_rows - 1);
    head[i] = key_head * a.group + row / a.queries, query[i] = row % a.queries, largest[i] = hidden();
    row_part part;
    part.fetch(row_of(a.query, sample, head[i], query[i]), a.width, true);
    EACH(j, share) q[i][j] = part[j] * a.scale;
  }

  int end = min((blockIdx.y + 1) * a.span, a.keys);
#pragma unroll 1
  for (int first = blockIdx.y * a.span; first < end; first += teams * batch) {
    float s[ROWS][batch];
    row_part k[batch], v[batch];
    EACH(n, batch) {
      int key = first + n * teams + team;
      bool is_seen = false;
      EACH(i, ROWS) is_seen |= (s[i][n] = bias_at(a, sample, head[i], query[i], key)) != hidden();
      k[n].fetch(row_of(a.key, sample, key_head, key), a.width, is_seen);
      v[n].fetch(row_of(a.value, sample, key_head, key), a.value_width, is_seen);
    }
    EACH(i, ROWS) {
      float before = largest[i];
      EACH(n, batch) {
        float dot = 0;
        EACH(j, share) dot = fmaf(q[i][j], k[n][j], dot);
#pragma unroll
        for (int step = 1; step < lanes; step *= 2) dot += __shfl_xor_sync(all_lanes, dot, step);
        s[i][n] = biased(dot, s[i][n]);
        largest[i] = fmaxf(largest[i], s[i][n]);
      }
      float shift = shift_for(largest[i]), shrink = quick_exp(before - shift);
      total[i] *= shrink;
      EACH(j, share) sum[i][j] *= shrink;
      EACH(n, batch) {
        float weight = quick_exp(s[i][n] - shift);
        total[i] += weight;
        EACH(j, share) sum[i][j] = fmaf(weight, v[n][j], sum[i][j]);
      }
    }
  }

  EACH(i, ROWS) {
    float *part = found[i][team];
    EACH(j, share) if (column_of(j) < a.value_width) part[column_of(j)] = sum[i][j];
    if (threadIdx.x % lanes == 0) part[a.value_width] = largest[i], part[a.value_width + 1] = total[i];
  }
  __syncthreads();
#pragma unroll 1
  for (unsigned row = first_row; row < min(first_row + ROWS, group_rows); row++) {
    int its_head = key_head * a.group + row / a.queries, its_query = row % a.queries;
    int64_t place = row_number(a, sample, its_head, its_query) * a.splits + blockIdx.y;
    float *joined = a.splits > 1 ? a.partials + place * (a.value_width + 2) : nullptr;
    join_partials(a, found[row - first_row][0], teams, pitch, joined, sample, its_head, its_query);
  }
}
