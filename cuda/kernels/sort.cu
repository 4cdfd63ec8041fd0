/* One stage of a stable merge sort, on tiles of 2048 keys in shared memory. Each thread sorts 8 in registers by
   odd-even transposition, and then sorted runs are merged in pairs. Every thread makes 8 results of a merge, and
   finds where they start by a binary search (Green, McColl and Bader, "GPU merge path", 2012). WIDE says whether
   positions in a row need 64 bits. */
#include "cuda/kernels/include/sort_keys.cuh"

/* A gap after every 32 keeps the threads' shares in different banks. */
struct tile {
  K keys[TC_SORT_TILE + TC_SORT_TILE / 32];
  index_t positions[TC_SORT_TILE + TC_SORT_TILE / 32];
  __device__ K &operator[](int i) { return keys[i + (i >> 5)]; }
  __device__ index_t &position(int i) { return positions[i + (i >> 5)]; }
};

struct share {
  K keys[TC_SORT_SHARE];
  index_t positions[TC_SORT_SHARE];
};

#define FOR_SHARE(j) _Pragma("unroll") for (int j = 0; j < TC_SORT_SHARE; j++)
#define FOR_TILE(i, count) _Pragma("unroll 2") for (int i = threadIdx.x; i < (count); i += blockDim.x)

/* Two runs that lie side by side. */
template <class I> struct pair { I begin, middle, end; };

/* How many of the first `count` results come from the first run, which wins ties. */
template <class Keys, class I> TC_INLINE I from_first(Keys &keys, pair<I> p, I count) {
  I low = max(count - (p.end - p.middle), (I)0), high = min(count, p.middle - p.begin);
  while (low < high) {
    I taken = (low + high) >> 1;
    if (keys[p.begin + taken] <= keys[p.middle + count - 1 - taken])
      low = taken + 1;
    else
      high = taken;
  }
  return low;
}

/* The share of results after the first `skipped`. Those past the pair's end mean nothing. */
TC_INLINE void merge(tile &t, pair<int> p, int skipped, share &own) {
  int a = p.begin + from_first(t, p, skipped), b = p.middle + skipped - (a - p.begin);
  K key_a = t[min(a, p.end - 1)], key_b = t[min(b, p.end - 1)];
  FOR_SHARE(j) {
    bool takes_a = b >= p.end || (a < p.middle && key_a <= key_b);
    int taken = takes_a ? a++ : b++;
    own.keys[j] = takes_a ? key_a : key_b;
    own.positions[j] = t.position(min(taken, p.end - 1));
    K next = t[min(taken + 1, p.end - 1)];
    key_a = takes_a ? next : key_a;
    key_b = takes_a ? key_b : next;
  }
}

/* Waits until every thread has read the tile, and until every thread has written it. */
TC_INLINE void put(tile &t, const share &own, bool is_active) {
  __syncthreads();
  if (is_active) FOR_SHARE(j) {
      t[threadIdx.x * TC_SORT_SHARE + j] = own.keys[j];
      t.position(threadIdx.x * TC_SORT_SHARE + j) = own.positions[j];
    }
  __syncthreads();
}

/* Only neighbours are exchanged, which keeps equal keys in order. */
TC_INLINE void sort_share(share &own) {
  FOR_SHARE(round) FOR_SHARE(j) {
    if (j % 2 != round % 2 || j + 1 == TC_SORT_SHARE) continue;
    bool swaps = own.keys[j] > own.keys[j + 1];
    K key = own.keys[j];
    index_t position = own.positions[j];
    own.keys[j] = swaps ? own.keys[j + 1] : key;
    own.keys[j + 1] = swaps ? key : own.keys[j + 1];
    own.positions[j] = swaps ? own.positions[j + 1] : position;
    own.positions[j + 1] = swaps ? position : own.positions[j + 1];
  }
}

/* Puts the first `keep` of each `width` elements in order. */
TC_INLINE void sort_tile(tile &t, int width, int keep) {
  int first = threadIdx.x * TC_SORT_SHARE;
  share own;
  FOR_SHARE(j) {
    own.keys[j] = t[first + j];
    own.positions[j] = t.position(first + j);
  }
  sort_share(own);
  put(t, own, true);
  /* A run's first `keep` are all that later merges look at, and all that earlier ones have set. */
  int kept = (keep + TC_SORT_SHARE - 1) / TC_SORT_SHARE * TC_SORT_SHARE;
#pragma unroll 1
  for (int run = TC_SORT_SHARE; run < width; run *= 2) {
    int skipped = first & (2 * run - 1), begin = first - skipped;
    if (skipped < kept) merge(t, {begin, begin + run, begin + 2 * run}, skipped, own);
    put(t, own, skipped < kept);
  }
}

TC_INLINE void fetch(const tc_sort_arguments &a, int64_t row, int64_t place, tile &t, int i) {
  int64_t at = row * a.from.length + place;
  t[i] = a.from.keys ? ((const K *)a.from.keys)[at] : key_at(a.job.format, a.job.in, at);
  t.position(i) = a.from.keys ? ((const index_t *)a.from.positions)[at] : (index_t)place;
}

TC_INLINE void emit(const tc_sort_arguments &a, int64_t row, int64_t place, tile &t, int i) {
  const tc_sort_job &job = a.job;
  index_t position = t.position(i);
  if (a.to.keys) {
    ((K *)a.to.keys)[row * a.to.length + place] = t[i];
    ((index_t *)a.to.positions)[row * a.to.length + place] = position;
  } else if (place >= job.first) {
    int64_t at = row * job.count + place - job.first;
    job.positions[at] = (int64_t)position + 1;
    if (!job.values) return;
    uint64_t bits = tc_bits_at(job.in, job.format.size, row * job.length + position);
    if (KEY_SIZE == 8) ((uint64_t *)job.values)[at] = bits;
    if (job.format.size == 4) ((uint32_t *)job.values)[at] = (uint32_t)bits;
    if (job.format.size == 2) ((uint16_t *)job.values)[at] = (uint16_t)bits;
    if (job.format.size == 1) ((uint8_t *)job.values)[at] = (uint8_t)bits;
  }
}

/* A piece is a tile of one long row, or several short rows. Gaps take the greatest key, and stay last. */
TC_INLINE void sort_piece(const tc_sort_arguments &a, int64_t piece, tile &t) {
  int size = blockDim.x * TC_SORT_SHARE, shift = 31 - __clz(a.width);
  int64_t first_row = piece / a.groups * (size >> shift), group = piece % a.groups;
  int length = (int)min(a.from.length - group * a.width, (int64_t)a.width), keep = min(length, (int)a.to.run);
  FOR_TILE(i, size) {
    int64_t row = first_row + (i >> shift);
    int place = i & (a.width - 1);
    t[i] = ~(K)0;
    t.position(i) = 0;
    if (row < a.job.rows && place < length) fetch(a, row, group * a.width + place, t, i);
  }
  __syncthreads();
  sort_tile(t, a.width, keep);
  FOR_TILE(i, size) {
    int64_t row = first_row + (i >> shift);
    int place = i & (a.width - 1);
    if (row < a.job.rows && place < keep) emit(a, row, group * a.to.run + place, t, i);
  }
}

/* A piece is a tile of the results of one pair of runs. */
TC_INLINE void merge_piece(const tc_sort_arguments &a, int64_t piece, tile &t) {
  __shared__ int64_t taken[2];
  int64_t tiles = (a.to.run - 1) / TC_SORT_TILE + 1, run = a.from.run;
  int64_t row = piece / tiles / a.groups, group = piece / tiles % a.groups, skipped = piece % tiles * TC_SORT_TILE;
  int64_t begin = 2 * run * group;
  pair<int64_t> p = {begin, min(begin + run, a.from.length), min(begin + 2 * run, a.from.length)};
  int64_t left = min(p.end - p.begin, a.to.run) - skipped;
  if (left <= 0) return;
  int count = (int)min(left, (int64_t)TC_SORT_TILE), first = threadIdx.x * TC_SORT_SHARE;
  const K *keys = (const K *)a.from.keys + row * a.from.length;
  if (threadIdx.x < 2) taken[threadIdx.x] = from_first(keys, p, skipped + threadIdx.x * count);
  __syncthreads();
  int middle = (int)(taken[1] - taken[0]);
  FOR_TILE(i, count) fetch(a, row, i + (i < middle ? p.begin + taken[0] : p.middle + skipped - taken[1]), t, i);
  __syncthreads();
  share own;
  if (first < count) merge(t, {0, middle, count}, first, own);
  put(t, own, first < count);
  FOR_TILE(i, count) emit(a, row, group * a.to.run + skipped + i, t, i);
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_sort(const tc_sort_arguments a) {
  __shared__ tile t;
#pragma unroll 1
  for (int64_t piece = blockIdx.x; piece < a.pieces; piece += gridDim.x) {
    if (a.merges)
      merge_piece(a, piece, t);
    else
      sort_piece(a, piece, t);
    __syncthreads();
  }
}
