/* The kernels of ops/sort_kernels.h: packing keys for the radix sort, a branchless rank sort of up to 32 items, a
   top-k filter by the minima of 32 strided groups, and branchless binary searches side by side. */
#include "cpu/kernels/isa.h"

/* A row whose positions have so few bits is still in the L1 cache when it has been sorted. */
enum { NEAR_BITS = 11 };

/* A shortlist splits a row into GROUPS strided groups, at most its length, and tests MASK_WIDTH keys at a time. */
enum { GROUPS = 2 * TC_SHORTLIST_PLACES, MASK_WIDTH = 64 };

/* Gathers bytes that are 0 or 1 into bits. */
TC_INLINE uint64_t bits_of(const uint8_t *mask) {
  uint64_t bits = 0, eight;
  UNROLLED for (int i = 0; i < MASK_WIDTH; i += 8) {
    memcpy(&eight, mask + i, 8);
    bits |= eight * UINT64_C(0x0102040810204080) >> 56 << i;
  }
  return bits;
}

/* Searches advance side by side, so that none waits for another's load. Vector gathers would be slower. */
TC_INLINE void search(tc_key_format format, int size, const tc_search_job *job, const char *sorted, int64_t n,
                      const uint64_t *keys, int64_t *restrict at) {
  uint64_t right = job->right;
  FOR_EACH(i, n) at[i] = 1;
  /* Each answer is one of the `left` positions from at[i] on. */
  for (int64_t left = job->length + 1; left > 1; left -= left / 2) {
    int64_t half = left / 2;
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < n; i++) {
      uint64_t other = tc_key64(format, tc_bits_at(sorted, size, at[i] + half - 2));
      OPAQUE(other);
      at[i] += half & -(int64_t)(other < keys[i] + right);
    }
  }
  FOR_EACH(i, n) at[i] = keys[i] + right < right ? job->length + 1 : at[i]; /* the sum wrapped around */
}

static void search_keys(const tc_search_job *job, const void *sorted, int64_t n, const uint64_t *keys, int64_t *at) {
  search((tc_key_format){0}, sizeof *keys, job, sorted, n, keys, at);
}

/* S is an element's bits, and K its key. */
#define ORDER_KERNELS(S, K, key_of)                                                                                    \
  static tc_span span_##S(tc_key_format format, int64_t n, const void *in) {                                           \
    K min = (K)-1, max = 0;                                                                                            \
    for (int64_t i = 0; i < n; i++) {                                                                                  \
      K key = key_of(format, ((const S *)in)[i]);                                                                      \
      min = key < min ? key : min;                                                                                     \
      max = key > max ? key : max;                                                                                     \
    }                                                                                                                  \
    return (tc_span){min, max};                                                                                        \
  }                                                                                                                    \
  static void keys_##S(tc_key_format format, int64_t n, uint64_t *out, const void *in) {                               \
    FOR_EACH(i, n) out[i] = key_of(format, ((const S *)in)[i]);                                                        \
  }                                                                                                                    \
  /* As many keys as there are places are no greater than the groups' minimum of that rank. */                         \
  static int64_t shortlist_##S(tc_key_format format, int64_t n, const void *in, int64_t places, uint64_t *keys,        \
                               int64_t *positions) {                                                                   \
    _Alignas(64) K key[TC_SHORTLIST_ROW + MASK_WIDTH], min[GROUPS], below[GROUPS] = {0};                               \
    K limit = 0;                                                                                                       \
    FOR_EACH(i, n) key[i] = key_of(format, ((const S *)in)[i]);                                                        \
    FOR_EACH(i, MASK_WIDTH) key[n + i] = (K)-1;                                                                        \
    FOR_EACH(j, GROUPS) min[j] = key[j];                                                                               \
    for (int64_t i = GROUPS; i < n; i += GROUPS) {                                                                     \
      FOR_EACH(j, GROUPS) min[j] = key[i + j] < min[j] ? key[i + j] : min[j];                                          \
    }                                                                                                                  \
    for (int i = 0; i < GROUPS; i++) {                                                                                 \
      FOR_EACH(j, GROUPS) below[j] += min[i] < min[j];                                                                 \
    }                                                                                                                  \
    for (int j = 0; j < GROUPS; j++) {                                                                                 \
      K candidate = min[j] & -(K)(below[j] < (K)places);                                                               \
      limit = candidate > limit ? candidate : limit;                                                                   \
    }                                                                                                                  \
    int64_t found = 0;                                                                                                 \
    for (int64_t i = 0; i < n; i += MASK_WIDTH) {                                                                      \
      _Alignas(64) uint8_t mask[MASK_WIDTH];                                                                           \
      FOR_EACH(j, MASK_WIDTH) mask[j] = key[i + j] <= limit;                                                           \
      for (uint64_t bits = bits_of(mask) & UINT64_MAX >> tc_int_max(0, i + MASK_WIDTH - n); bits; bits &= bits - 1) {  \
        positions[found] = i + __builtin_ctzll(bits);                                                                  \
        keys[found] = key[positions[found]];                                                                           \
        found++;                                                                                                       \
      }                                                                                                                \
    }                                                                                                                  \
    return found;                                                                                                      \
  }                                                                                                                    \
  static void pack_##S(tc_packing packing, int64_t begin, int64_t end, tc_item *out, const void *in) {                 \
    for (int64_t i = begin; i < end; i++)                                                                              \
      out[i] = tc_item_of(&packing, key_of(packing.format, ((const S *)in)[i]), i);                                    \
  }                                                                                                                    \
  /* A whole key gives its element back with no load from afar. Only the zeros share a key, and the NaNs. */           \
  static void values_##S(tc_packing p, int64_t n, const tc_item *items, S *values, const S *in) {                      \
    if (p.position_bits <= NEAR_BITS) {                                                                                \
      for (int64_t i = 0; i < n; i++) values[i] = in[tc_item_position(items[i], p.position_bits)];                     \
      return;                                                                                                          \
    }                                                                                                                  \
    K sign = (K)p.format.sign, infinity = (K)p.format.infinity, flip = (K)p.format.flip;                               \
    for (int64_t i = 0; i < n; i++) {                                                                                  \
      K key = (K)((uint64_t)(items[i] >> p.position_bits) + p.base) ^ flip, rest = key - sign;                         \
      bool is_negative = infinity && key < sign;                                                                       \
      if (p.shift || (infinity && (rest == 0 || rest == infinity + 1)))                                                \
        values[i] = in[tc_item_position(items[i], p.position_bits)];                                                   \
      else                                                                                                             \
        values[i] = (S)(((rest ^ -(K)is_negative) + is_negative) | (sign & -(K)is_negative));                          \
    }                                                                                                                  \
  }                                                                                                                    \
  static void unpack_##S(tc_packing p, int64_t n, const tc_item *items, int64_t *positions, void *values,              \
                         const void *in) {                                                                             \
    if (values) values_##S(p, n, items, values, in);                                                                   \
    FOR_EACH(i, n) positions[i] = tc_item_position(items[i], p.position_bits) + 1;                                     \
  }                                                                                                                    \
  static void search_##S(const tc_search_job *job, const void *sorted, int64_t n, const uint64_t *keys, int64_t *at) { \
    search(job->format, sizeof(S), job, sorted, n, keys, at);                                                          \
  }
ORDER_KERNELS(uint8_t, uint32_t, tc_key32)
ORDER_KERNELS(uint16_t, uint32_t, tc_key32)
ORDER_KERNELS(uint32_t, uint32_t, tc_key32)
ORDER_KERNELS(uint64_t, uint64_t, tc_key64)

typedef int64_t item_vector VECTOR(VECTOR_BYTES);

/* An item's place is the number of items below it. No branch depends on the data. */
TC_INLINE void sort_within(int width, int64_t n, tc_item *out, const tc_item *in) {
  _Alignas(VECTOR_BYTES) tc_item own[TC_FEW_ITEMS], place[TC_FEW_ITEMS];
  FOR_EACH(i, width) own[i] = i < n ? in[i] : 0;
  item_vector below[TC_FEW_ITEMS / LANES64] = {0};
  for (int64_t j = 0; j < n; j++) {
    UNROLLED for (int v = 0; v < width / LANES64; v++) below[v] -= ((const item_vector *)own)[v] > in[j];
  }
  UNROLLED for (int v = 0; v < width / LANES64; v++)((item_vector *)place)[v] = below[v];
  for (int64_t i = 0; i < n; i++) out[place[i]] = own[i]; /* NOLINT(clang-analyzer-core.*): n is at most the width */
}

static void sort_few(int64_t n, tc_item *out, const tc_item *in) {
  if (n <= TC_FEW_ITEMS / 2)
    sort_within(TC_FEW_ITEMS / 2, n, out, in);
  else
    sort_within(TC_FEW_ITEMS, n, out, in);
}

static tc_trend survey(int64_t n, const tc_item *items, tc_span *span) {
  tc_item min = items[0], max = items[0], any_fall = 0, all_fall = -1;
  for (int64_t i = 1; i < n; i++) {
    min = tc_int_min(min, items[i]);
    max = tc_int_max(max, items[i]);
    any_fall |= items[i] - items[i - 1];
    all_fall &= items[i] - items[i - 1];
  }
  *span = (tc_span){(uint64_t)min, (uint64_t)max};
  return any_fall >= 0 ? TC_RISING : all_fall < 0 ? TC_FALLING : TC_MIXED;
}

void INSTALL(sort)(tc_kernels *k) {
#define ENTER(S)                                                                                                       \
  k->order[sizeof(S)] = (tc_order_kernels){span_##S, keys_##S, shortlist_##S, pack_##S, unpack_##S, search_##S}
  ENTER(uint8_t);
  ENTER(uint16_t);
  ENTER(uint32_t);
  ENTER(uint64_t);
  k->items = (tc_item_kernels){sort_few, survey, search_keys};
}
