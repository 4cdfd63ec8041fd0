/* Sorts, selections and searches over rows: how they are divided among threads, and the short cut to a row's top. */
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"
#include "cpu/ops/radix.h"

enum {
  SMALLEST_CHUNK = 32,
  LARGEST_CHUNK = 2048,
  SHORTEST_SHARE = 4096, /* elements of one row that are worth a thread */
  RANK_COST = 16,        /* of an element, in additions */
  CHUNK_COST = 2,
  FEW_WORDS = 512,
  SEARCHES = 64, /* that advance side by side */
};

static const tc_key_format plain_keys = {.size = sizeof(uint64_t)};

typedef struct sorting {
  const tc_sort_job *job;
  int64_t chunk;            /* its length, or 0 when whole rows are ranked */
  int64_t room;             /* the most items that are ranked at once */
  int64_t workers;          /* how many rows are in hand at once */
  int64_t words;            /* of scratch, for each of them */
  const tc_sort_team *team; /* or NULL, when threads take whole rows */
  int64_t *scratch;
} sorting;

/* One row in hand. */
typedef struct row {
  const sorting *sorting;
  const char *in;
  char *values;
  int64_t *positions;
  uint64_t *keys;
  tc_item *wanted;
  tc_packing packing;
} row;

static void run(row *r, int64_t work, int64_t count, tc_task *task) {
  const tc_sort_team *team = r->sorting->team;
  tc_parallel(team ? team->state : NULL, team ? work : 0, count, task, r);
}

static void unpack(void *context, int64_t begin, int64_t end) {
  const row *r = context;
  int size = r->sorting->job->format.size;
  tc_cpu_kernels.order[size].unpack(r->packing, end - begin, r->wanted + begin, r->positions + begin,
                                    r->values ? r->values + begin * size : NULL, r->in);
}

/* When every place is wanted, the items are sorted where their positions will be. */
static void rank_whole(row *r, int64_t *scratch) {
  const tc_sort_job *job = r->sorting->job;
  tc_item *items = job->count == job->length ? r->positions : scratch + job->length;
  r->packing = tc_rank(&(tc_ranking){.format = job->format,
                                     .in = r->in,
                                     .length = job->length,
                                     .first = job->first,
                                     .count = job->count,
                                     .items = items,
                                     .spare = scratch},
                       r->sorting->team);
  r->wanted = items + job->first;
}

static void find_minima(void *context, int64_t begin, int64_t end) {
  const row *r = context;
  const tc_sort_job *job = r->sorting->job;
  int64_t chunk = r->sorting->chunk, size = job->format.size;
  for (int64_t i = begin; i < end; i++) {
    int64_t n = tc_int_min(chunk, job->length - i * chunk);
    r->keys[i] = tc_cpu_kernels.order[size].span(job->format, n, r->in + i * chunk * size).min;
  }
}

/* Adds the keys of a chunk that are at most `limit`, and their positions, to the `found` that there are. */
static int64_t collect(const row *r, int64_t begin, uint64_t limit, int64_t found, int64_t *positions) {
  const tc_sort_job *job = r->sorting->job;
  int64_t n = tc_int_min(r->sorting->chunk, job->length - begin), size = job->format.size;
  uint64_t *keys = r->keys, *fresh = keys + found;
  tc_cpu_kernels.order[size].keys(job->format, n, fresh, r->in + begin * size);
  for (int64_t i = 0; i < n; i++) {
    uint64_t key = keys[found] = fresh[i];
    positions[found] = begin + i;
    found += key <= limit;
  }
  return found;
}

/* Sorts the ranks `first` to `first + count - 1` of r->keys, and gives their positions among those keys. */
static int64_t *rank_keys(const row *r, int64_t length, int64_t first, int64_t count, int64_t *origins) {
  tc_item *items = origins + r->sorting->room;
  tc_ranking ranking = {.format = plain_keys,
                        .in = (const char *)r->keys,
                        .length = length,
                        .first = first,
                        .count = count,
                        .items = items,
                        .spare = items + r->sorting->room};
  int bits = tc_rank(&ranking, r->sorting->team).position_bits;
  for (int64_t i = first; i < first + count; i++) items[i] = tc_item_position(items[i], bits);
  return items + first;
}

/* The first k elements lie in the k chunks whose minima come first, and none is above the last of those minima.
   So the row is read once, and little of it is moved. */
static int64_t shortlist_chunks(row *r, int64_t *origins) {
  const sorting *s = r->sorting;
  const tc_sort_job *job = s->job;
  int64_t chunks = tc_ceil_div(job->length, s->chunk), k = job->first + job->count;
  run(r, job->length * CHUNK_COST, chunks, find_minima);
  int64_t last = *rank_keys(r, chunks, k - 1, 1, origins), *chosen = origins + s->room, count = 0, found = 0;
  uint64_t limit = r->keys[last];
  for (int64_t i = 0; i < chunks; i++) {
    chosen[count] = i;
    count += (r->keys[i] < limit) | ((r->keys[i] == limit) & (i <= last));
  }
  for (int64_t i = 0; i < count; i++) found = collect(r, chosen[i] * s->chunk, limit, found, origins);
  return found;
}

static void rank_top(row *r, int64_t *scratch) {
  const sorting *s = r->sorting;
  const tc_sort_job *job = s->job;
  int64_t *origins = scratch + s->room, k = job->first + job->count;
  r->keys = (uint64_t *)scratch;
  int64_t found = s->chunk < job->length ? shortlist_chunks(r, origins)
                                         : tc_cpu_kernels.order[job->format.size].shortlist(job->format, job->length,
                                                                                            r->in, k, r->keys, origins);
  r->wanted = rank_keys(r, found, job->first, job->count, origins);
  for (int64_t i = 0; i < job->count; i++) r->wanted[i] = origins[r->wanted[i]];
  r->packing = (tc_packing){.shift = 63, .position_bits = 62}; /* positions alone */
}

static void sort_rows(void *context, int64_t begin, int64_t end) {
  const sorting *s = context;
  const tc_sort_job *job = s->job;
  int64_t size = job->format.size, *scratch = s->scratch + begin * s->words;
  for (int64_t i = job->rows * begin / s->workers; i < job->rows * end / s->workers; i++) {
    row r = {.sorting = s, .in = job->in + i * job->length * size, .positions = job->positions + i * job->count};
    r.values = job->values ? job->values + i * job->count * size : NULL;
    (s->chunk ? rank_top : rank_whole)(&r, scratch);
    run(&r, job->count * 4, job->count, unpack);
  }
}

/* Balances ranking the minima against reading the chosen chunks again. A short row is one chunk. */
static int64_t chunk_for(int64_t length, int64_t k) {
  if (k <= TC_SHORTLIST_PLACES && length > TC_FEW_ITEMS && length <= TC_SHORTLIST_ROW) return length;
  if (length / k < 2 * SMALLEST_CHUNK) return 0;
  int64_t chunk = SMALLEST_CHUNK;
  while (chunk < LARGEST_CHUNK && chunk * chunk < 4 * (length / k)) chunk *= 2;
  return chunk;
}

static bool sort_with_scratch(tc_call *c, const tc_sort_job *job) {
  int64_t k = job->first + job->count;
  sorting s = {.job = job, .chunk = chunk_for(job->length, k), .room = job->length};
  if (s.chunk) s.room = tc_int_max(tc_ceil_div(job->length, s.chunk), tc_int_min(job->length, k * s.chunk));
  s.words = s.room * (s.chunk ? 4 : job->count == job->length ? 1 : 2) + 8; /* a cache line between workers */
  int64_t work = tc_int_min(job->rows * job->length, INT32_MAX) * (s.chunk ? CHUNK_COST : RANK_COST);
  int64_t threads = work < TC_GRAIN ? 1 : tc_team_size(c->state);
  tc_sort_team team = {c->state, tc_int_min(threads, job->length / SHORTEST_SHARE), NULL};
  if (team.shares > 1 && job->rows < 4 * team.shares && job->rows % threads) s.team = &team;
  s.workers = s.team ? 1 : tc_int_min(threads, job->rows);
  int64_t words = s.workers * s.words;
  int64_t all_words = words + (s.team ? team.shares * TC_RADIX : 0), few[FEW_WORDS];
  s.scratch = all_words <= FEW_WORDS ? few : tc_workspace(c, TC_CPU, (size_t)all_words * sizeof(int64_t));
  if (!s.scratch) return false;
  team.counts = s.scratch + words;
  tc_parallel(c->state, work, s.workers, sort_rows, &s);
  return true;
}

bool tc_cpu_sort(tc_call *c, tc_device device, const tc_sort_job *job) {
  (void)device;
  tc_scope scope = tc_scope_open(c);
  bool done = sort_with_scratch(c, job);
  tc_scope_close(c, scope, NULL);
  return done;
}

typedef struct searching {
  const tc_search_job *job;
  uint64_t *keys; /* of the sorted rows, or NULL where the values are too few to repay them */
} searching;

static void make_keys(void *context, int64_t begin, int64_t end) {
  const searching *s = context;
  tc_key_format format = s->job->format;
  tc_cpu_kernels.order[format.size].keys(format, end - begin, s->keys + begin, s->job->sorted + begin * format.size);
}

static void search_values(void *context, int64_t begin, int64_t end) {
  const searching *s = context;
  const tc_search_job *job = s->job;
  int64_t size = job->format.size;
  uint64_t keys[SEARCHES];
  for (int64_t n; begin < end; begin += n) {
    int64_t i = begin / job->count;
    n = tc_int_min(SEARCHES, tc_int_min(end, (i + 1) * job->count) - begin);
    tc_cpu_kernels.order[size].keys(job->format, n, keys, job->values + begin * size);
    if (s->keys)
      tc_cpu_kernels.items.search(job, s->keys + i * job->length, n, keys, job->positions + begin);
    else
      tc_cpu_kernels.order[size].search(job, job->sorted + i * job->length * size, n, keys, job->positions + begin);
  }
}

bool tc_cpu_search(tc_call *c, tc_device device, const tc_search_job *job) {
  int64_t count = job->rows * job->count, steps = 64 - __builtin_clzll((uint64_t)job->length);
  int64_t elements = job->rows * job->length;
  searching s = {job, NULL};
  if (count >= SEARCHES && job->count * steps >= job->length) {
    if (!(s.keys = tc_workspace(c, device, (size_t)elements * sizeof *s.keys))) return false;
    tc_parallel(c->state, elements * CHUNK_COST, elements, make_keys, &s);
  }
  tc_parallel(c->state, count * steps * 4, count, search_values, &s);
  return true;
}
