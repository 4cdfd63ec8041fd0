/* Computes and caches tables of roots of unity. Each root is computed in float64 by itself, so errors do not add up. */
#include "cpu/fft/tables.h"

#include "core/memory.h"
#include "core/threads.h"
#include "cpu/fft/kernels.h"
#include "cpu/kernels.h"

#include <math.h>
#include <stdlib.h>

static void destroy(tc_cache_entry *table) { free(table); }

static tc_plan_cache tables = {.capacity = 64,
                               .key_size = sizeof(tc_table_key),
                               .max_bytes = 128 << 20,
                               .destroy = destroy,
                               .busy = ATOMIC_FLAG_INIT};

static void set(tc_table *t, int64_t i, double value) {
  if (t->key.dtype == TC_FLOAT64)
    ((double *)t->data)[i] = value;
  else
    ((float *)t->data)[i] = (float)value;
}

/* Stores e^(-2 pi i k / n), for k below n, as reals i and i + gap. Whole quarter turns are taken out exactly. */
static void set_root(tc_table *t, int64_t i, int64_t gap, int64_t k, int64_t n) {
  int64_t quarters = (8 * k + n) / (2 * n);
  double angle = M_PI_2 * (double)(4 * k - quarters * n) / (double)n, cosine = cos(angle), sine = sin(angle);
  double turned[] = {cosine, 0 - sine, -cosine, sine};
  set(t, i, turned[quarters % 4]);
  set(t, i + gap, turned[(quarters + 1) % 4]);
}

static int64_t lanes_of(const tc_table_key *key) { return tc_cpu_kernels.fft[key->dtype == TC_FLOAT64]->lanes; }

static void fill(void *table, int64_t begin, int64_t end) {
  tc_table *t = table;
  int64_t n = t->key.length, count = t->key.count, lanes = lanes_of(&t->key);
  for (int64_t i = begin; i < end; i++) {
    if (t->key.kind == TC_ROOTS)
      set_root(t, 2 * i, 1, i, n);
    else if (t->key.kind == TC_CHIRP)
      set_root(t, 2 * i, 1, (int64_t)(__extension__(__int128) i * i % (2 * n)), 2 * n);
    else if (i < count * lanes)
      set_root(t, 2 * i - i % lanes, lanes, i / lanes * (i % lanes) % n, n);
    else
      set_root(t, 2 * i, 1, (i / count - lanes) * lanes * (i % count), n);
  }
}

tc_table *tc_take_table(tc_call *c, tc_table_key key) {
  enum { ROOT_COST = 100 };
  tc_table *t = c->failed ? NULL : tc_take_plan(&tables, &key);
  if (t || c->failed) return t;
  int64_t roots = key.kind == TC_CHIRP ? key.length : key.count, zeros = key.kind == TC_CHIRP ? key.count : 0;
  if (key.kind == TC_TWIDDLES) roots *= lanes_of(&key) + tc_ceil_div(key.length / key.count, lanes_of(&key));
  size_t size = 2 * tc_dtype_size((tc_dtype)key.dtype), bytes = sizeof *t + (size_t)(roots + zeros) * size;
  if (!(t = tc_malloc(c, bytes))) return NULL;
  *t = (tc_table){.entry = {.key = &t->key, .bytes = bytes}, .key = key};
  tc_parallel(c->state, roots * ROOT_COST, roots, fill, t);
  memset(t->data + (size_t)roots * size, 0, (size_t)zeros * size);
  return t;
}

void tc_keep_table(tc_table *table) {
  if (table) tc_keep_plan(&tables, &table->entry);
}
