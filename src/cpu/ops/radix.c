/* MSD radix sort, up to 11 bits at a time, on one thread or with the first split shared among several. */
#include "cpu/ops/radix.h"

#include "core/threads.h"
#include "cpu/kernels.h"

enum { ITEM_BITS = 63, BUCKET_BITS = 2, BLOCK = 2048 };

typedef struct sorter {
  const tc_ranking *row;
  tc_packing packing;
} sorter;

/* Items from `begin` to before `end`, which lie in `at`: the row's items or its spare ones. */
typedef struct stretch {
  tc_item *at;
  int64_t begin, end;
} stretch;

/* An item's bucket is (item - base) >> shift. Items whose keys look alike always share one. */
typedef struct digit {
  tc_item base;
  int shift;
  int64_t buckets;
} digit;

static int bit_length(uint64_t x) { return x ? 64 - __builtin_clzll(x) : 0; }

static digit digit_for(tc_span items, int position_bits, int64_t n) {
  uint64_t min = items.min >> position_bits, range = (items.max >> position_bits) - min;
  int bits = (int)tc_int_min(TC_RADIX_BITS, bit_length((uint64_t)n) - BUCKET_BITS);
  int shift = (int)tc_int_max(0, bit_length(range) - bits);
  return (digit){(tc_item)(min << position_bits), shift + position_bits, (int64_t)(range >> shift) + 1};
}

static void count(digit d, stretch s, int64_t *restrict counts) {
  for (int64_t i = s.begin; i < s.end; i++) counts[(s.at[i] - d.base) >> d.shift]++;
}

/* Turns each share's counts into the places where its items go. */
static void allot(digit d, int64_t shares, int64_t *counts, int64_t place) {
  for (int64_t bucket = 0; bucket < d.buckets; bucket++) {
    for (int64_t share = 0; share < shares; share++) {
      int64_t *own = &counts[share * TC_RADIX + bucket], size = *own;
      *own = place;
      place += size;
    }
  }
}

static bool is_wanted(const tc_ranking *row, stretch s) {
  return s.begin < s.end && s.end > row->first && s.begin < row->first + row->count;
}

/* The buckets from `first` to `last`, which hold every wanted place of a stretch. */
typedef struct window {
  int64_t first, last;
  stretch items;
} window;

/* `starts` are the first share's places, and `s` is where the items go. */
static window window_for(const tc_ranking *row, digit d, const int64_t *starts, stretch s) {
  window w = {0, d.buckets - 1, s};
  if (row->first > s.begin) {
    while (w.first < w.last && starts[w.first + 1] <= row->first) w.first++;
    w.items.begin = starts[w.first];
  }
  while (starts[w.last] >= row->first + row->count) w.items.end = starts[w.last--];
  return w;
}

/* Keeps the order within each bucket. Afterwards the last share's places are where the window's buckets end. */
static void distribute(digit d, stretch s, window w, int64_t *restrict places) {
  tc_item *restrict out = w.items.at;
  for (int64_t i = s.begin; i < s.end; i++) {
    tc_item item = s.at[i];
    int64_t bucket = (item - d.base) >> d.shift;
    if ((uint64_t)(bucket - w.first) > (uint64_t)(w.last - w.first)) continue;
    tc_item *place = out + places[bucket]++;
    *place = item;
    __builtin_prefetch(place + 8, 1); /* the processor's own prefetcher cannot follow so many streams */
  }
}

static void arrange(const sorter *x, stretch s);

/* Where a key and a position are too long for one item, items that look alike are sorted again by the next bits. */
static void refine(const sorter *x, int64_t begin, int64_t end) {
  const tc_ranking *row = x->row;
  int bits = x->packing.position_bits;
  sorter finer = *x;
  finer.packing.shift = (int)tc_int_max(0, x->packing.shift - (ITEM_BITS - bits));
  tc_item *items = row->items;
  for (int64_t next = begin + 1; begin < end; begin = next++) {
    while (next < end && (items[next] ^ items[begin]) >> bits == 0) next++;
    stretch alike = {items, begin, next};
    if (next - begin == 1 || !is_wanted(row, alike)) continue;
    for (int64_t i = begin; i < next; i++) {
      int64_t position = tc_item_position(items[i], bits);
      uint64_t key = tc_key64(row->format, tc_bits_at(row->in, row->format.size, position));
      items[i] = tc_item_of(&finer.packing, key, position);
    }
    arrange(&finer, alike);
  }
}

/* Small neighbours are taken together. */
static void arrange_buckets(const sorter *x, stretch s, const int64_t *ends) {
  while (s.begin < s.end) {
    stretch part = {s.at, s.begin, *ends++};
    while (part.end < s.end && *ends - part.begin <= TC_FEW_ITEMS) part.end = *ends++;
    arrange(x, part);
    s.begin = part.end;
  }
}

static void split(const sorter *x, stretch s, digit d) {
  int64_t places[d.buckets];
  memset(places, 0, sizeof places);
  count(d, s, places);
  allot(d, 1, places, s.begin);
  tc_item *other = s.at == x->row->items ? x->row->spare : x->row->items;
  window w = window_for(x->row, d, places, (stretch){other, s.begin, s.end});
  distribute(d, s, w, places);
  arrange_buckets(x, w.items, places + w.first);
}

/* `out` may be `in`. */
static void reverse(int64_t n, tc_item *out, const tc_item *in) {
  for (int64_t i = 0, j = n - 1; i <= j; i++, j--) {
    tc_item first = in[i];
    out[i] = in[j];
    out[j] = first;
  }
}

/* Equal keys are in the order of their positions already. The result is in the row's items. */
static void arrange(const sorter *x, stretch s) {
  int64_t n = s.end - s.begin;
  tc_item *home = x->row->items + s.begin, *items = s.at + s.begin;
  if (n <= TC_FEW_ITEMS) {
    tc_cpu_kernels.items.sort_few(n, home, items);
  } else {
    tc_span span;
    switch (tc_cpu_kernels.items.survey(n, items, &span)) {
    case TC_MIXED: split(x, s, digit_for(span, x->packing.position_bits, n)); return;
    case TC_FALLING: reverse(n, home, items); break;
    case TC_RISING:
      if (items != home) memcpy(home, items, (size_t)n * sizeof *items);
      break;
    }
  }
  if (x->packing.shift) refine(x, s.begin, s.end);
}

static tc_packing packing_for(const tc_ranking *row, tc_span keys) {
  int position_bits = bit_length((uint64_t)row->length - 1);
  int shift = (int)tc_int_max(0, bit_length(keys.max - keys.min) + position_bits - ITEM_BITS);
  return (tc_packing){.format = row->format, .base = keys.min, .shift = shift, .position_bits = position_bits};
}

static tc_packing rank_alone(const tc_ranking *row) {
  const tc_order_kernels *kernels = &tc_cpu_kernels.order[row->format.size];
  bool is_narrow = row->format.size <= 4;
  tc_span keys = is_narrow ? (tc_span){0, UINT32_MAX} : kernels->span(row->format, row->length, row->in);
  sorter x = {row, packing_for(row, keys)};
  kernels->pack(x.packing, 0, row->length, row->items, row->in);
  arrange(&x, (stretch){row->items, 0, row->length});
  return x.packing;
}

/* The threads make the first split together, each share with its own counts, and then divide the buckets. */
typedef struct parallel_sort {
  sorter sorter;
  const tc_sort_team *team;
  digit digit;
  window window;
  void (*step)(const struct parallel_sort *t, stretch share, int64_t *counts);
} parallel_sort;

static void span_share(const parallel_sort *t, stretch s, int64_t *counts) {
  const tc_ranking *row = t->sorter.row;
  int size = row->format.size;
  tc_span span = tc_cpu_kernels.order[size].span(row->format, s.end - s.begin, row->in + s.begin * size);
  memcpy(counts, &span, sizeof span);
}

static void count_share(const parallel_sort *t, stretch s, int64_t *counts) {
  const tc_ranking *row = t->sorter.row;
  memset(counts, 0, TC_RADIX * sizeof *counts);
  for (; s.begin < s.end; s.begin += BLOCK) {
    stretch block = {s.at, s.begin, tc_int_min(s.begin + BLOCK, s.end)};
    tc_cpu_kernels.order[row->format.size].pack(t->sorter.packing, block.begin, block.end, s.at, row->in);
    count(t->digit, block, counts);
  }
}

static void distribute_share(const parallel_sort *t, stretch s, int64_t *counts) {
  distribute(t->digit, s, t->window, counts);
}

/* Takes the buckets whose middles are in its part of the window. */
static void arrange_share(const parallel_sort *t, stretch s, int64_t *counts) {
  (void)s;
  const tc_sort_team *team = t->team;
  const window *w = &t->window;
  const int64_t *ends = team->counts + (team->shares - 1) * TC_RADIX;
  int64_t each = tc_ceil_div(w->items.end - w->items.begin, team->shares);
  stretch part = w->items;
  for (int64_t bucket = w->first; bucket <= w->last; part.begin = ends[bucket++]) {
    part.end = ends[bucket];
    int64_t owner = ((part.begin + part.end) / 2 - w->items.begin) / each;
    if (part.begin < part.end && counts == team->counts + owner * TC_RADIX) arrange(&t->sorter, part);
  }
}

static void do_shares(void *context, int64_t begin, int64_t end) {
  const parallel_sort *t = context;
  int64_t length = t->sorter.row->length, each = length / t->team->shares;
  for (int64_t share = begin; share < end; share++) {
    stretch s = {t->sorter.row->spare, share * each, share + 1 == t->team->shares ? length : (share + 1) * each};
    t->step(t, s, t->team->counts + share * TC_RADIX);
  }
}

static void together(parallel_sort *t, void (*step)(const parallel_sort *t, stretch share, int64_t *counts)) {
  t->step = step;
  tc_parallel(t->team->state, t->team->shares * TC_GRAIN, t->team->shares, do_shares, t);
}

static tc_packing rank_together(const tc_ranking *row, const tc_sort_team *team) {
  parallel_sort t = {.sorter = {.row = row}, .team = team};
  together(&t, span_share);
  tc_span keys = {UINT64_MAX, 0}, own;
  for (int64_t share = 0; share < team->shares; share++) {
    memcpy(&own, team->counts + share * TC_RADIX, sizeof own);
    if (own.min < keys.min) keys.min = own.min;
    if (own.max > keys.max) keys.max = own.max;
  }
  const tc_packing *packing = &t.sorter.packing;
  t.sorter.packing = packing_for(row, keys);
  t.digit = digit_for((tc_span){0, (uint64_t)tc_item_of(packing, keys.max, 0)}, packing->position_bits, row->length);
  together(&t, count_share);
  allot(t.digit, team->shares, team->counts, 0);
  t.window = window_for(row, t.digit, team->counts, (stretch){row->items, 0, row->length});
  together(&t, distribute_share);
  together(&t, arrange_share);
  return *packing;
}

tc_packing tc_rank(const tc_ranking *row, const tc_sort_team *team) {
  return team && row->length >= team->shares * TC_RADIX ? rank_together(row, team) : rank_alone(row);
}
