/* Attention for a block of queries at a time, so that their weights stay in the cache and are never all kept: the
   gradient computes them again. Weights lie with a row for each key, so vectors run across queries. */
#include "backend/jobs/attention.h"

#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"
#include "cpu/ops/few_queries.h"
#include "cpu/ops/tiles.h"

enum { BLOCK = 32, CACHE_LINE = 64 };

typedef struct plan {
  const tc_attention_job *job;
  int64_t blocks;        /* of a head's queries */
  int64_t items, shares; /* an item is a block, or for the gradient a whole head */
  char *scratch;         /* for each share: weights, as much again, and scaled queries */
  int64_t weights_bytes, scratch_bytes;
  tc_element scale;
  const tc_state *state;
  atomic_bool stopped; /* by Ctrl-C */
} plan;

typedef struct block {
  const plan *p;
  tc_dtype dtype;
  int64_t size, sample, head, first, queries, keys; /* the last of those that some query sees */
  tc_plane weights, spare, scaled;
} block;

static tc_plane rows_of(const block *b, const tc_heads *t, int64_t first) {
  const tc_attention_job *job = b->p->job;
  int64_t head = t == &job->key || t == &job->value ? b->head / job->group : b->head;
  int64_t offset = b->sample * t->sample_stride + head * t->head_stride + first * t->row_stride;
  return (tc_plane){t->data + offset * b->size, t->column_stride, t->row_stride};
}

static tc_plane transposed(tc_plane p) { return (tc_plane){p.data, p.row_stride, p.column_stride}; }

/* With one query, the products are of a matrix and a vector. */
static void multiply(const block *b, int64_t m, int64_t n, int64_t k, tc_plane left, tc_plane right, tc_plane out,
                     bool adds) {
  const tc_vector_kernels *vectors = &tc_cpu_kernels.vectors[b->dtype];
  if (n == 1 && k >= TC_SHORTEST_DOT && left.column_stride == 1 && right.row_stride == 1 && out.row_stride == 1)
    vectors->dot_rows(&(tc_vector_product){.rows = m,
                                           .columns = k,
                                           .count = 1,
                                           .stride = left.row_stride,
                                           .matrix = left.data,
                                           .x = right.data,
                                           .out = out.data,
                                           .accumulate = adds});
  else if (m == 1 && left.column_stride == 1 && right.column_stride == 1)
    vectors->add_scaled_rows(&(tc_vector_product){.rows = k,
                                                  .columns = n,
                                                  .count = 1,
                                                  .stride = right.row_stride,
                                                  .matrix = right.data,
                                                  .x = left.data,
                                                  .out = out.data,
                                                  .accumulate = adds});
  else
    tc_cpu_kernels.multiply[b->dtype](&(tc_product){
        .dtype = b->dtype, .m = m, .n = n, .k = k, .a = left, .b = right, .out = out, .accumulate = adds});
}

static void apply(const block *b, tc_op_id op, int64_t count, void *out, const void *first, const void *second) {
  tc_cpu_kernels.op[op][b->dtype](count, out, first, second, NULL);
}

static void set_element(const block *b, void *array, int64_t i, double value) {
  if (b->dtype == TC_FLOAT64)
    ((double *)array)[i] = value;
  else
    ((float *)array)[i] = (float)value;
}

/* Reduces the keys, to one element for each query. */
static void reduce_keys(const block *b, tc_reducer reducer, void *totals, const void *in) {
  const tc_reduce_kernels *k = &tc_cpu_kernels.reduce[reducer][b->dtype];
  tc_fill(totals, b->dtype, b->queries, &k->identity);
  if (b->queries > 1) {
    k->across(b->queries, totals, in, b->keys, b->queries);
    return;
  }
  _Alignas(tc_element) char total[sizeof(tc_element)];
  tc_cpu_kernels.cast[b->dtype][k->wide](1, total, totals);
  k->along(b->keys, total, in);
  tc_cpu_kernels.cast[k->wide][b->dtype](1, totals, total);
}

static void rescale(const block *b) {
  char *rows = b->scaled.data;
  tc_cpu_kernels.block[b->dtype].multiply(1, b->queries * b->p->job->width, rows, rows, NULL, &b->p->scale);
}

static void apply_mask(const block *b) {
  const tc_attention_job *job = b->p->job;
  if (job->mask.data) {
    tc_move(b->size, b->spare, transposed(rows_of(b, &job->mask, b->first)), b->queries, b->keys);
    apply(b, TC_OP_add, b->keys * b->queries, b->weights.data, b->weights.data, b->spare.data);
  }
  if (!job->causal) return;
  tc_element hidden[BLOCK];
  for (int64_t i = 0; i < b->queries; i++) set_element(b, hidden, i, -INFINITY);
  for (int64_t i = 1; i < b->queries; i++)
    memcpy(tc_plane_at(b->weights, (size_t)b->size, 0, b->first + i).data, hidden, (size_t)(i * b->size));
}

/* Whether the mask, which apply_mask has left in `spare`, hides every key from a query. */
static bool is_fully_masked(const block *b, int64_t query) {
  int64_t key = 0, end = b->p->job->causal ? b->first + query + 1 : b->keys;
  while (key < end && tc_float_at(b->dtype, b->spare.data, key * b->queries + query) == -INFINITY) key++;
  return key == end;
}

static void compute_weights(const block *b) {
  const tc_attention_job *job = b->p->job;
  const tc_block_kernels *k = &tc_cpu_kernels.block[b->dtype];
  tc_move(b->size, b->scaled, rows_of(b, &job->query, b->first), job->width, b->queries);
  rescale(b);
  multiply(b, b->keys, b->queries, job->width, rows_of(b, &job->key, 0), transposed(b->scaled), b->weights, false);
  apply_mask(b);

  char *w = b->weights.data;
  tc_element largest[BLOCK], sum[BLOCK];
  reduce_keys(b, TC_MAX, largest, w);
  for (int64_t i = 0; job->mask.data && i < b->queries; i++)
    if (tc_float_at(b->dtype, largest, i) == -INFINITY && is_fully_masked(b, i)) set_element(b, largest, i, 0);
  k->subtract(b->queries, b->keys, w, w, NULL, largest);
  apply(b, TC_OP_exp, b->keys * b->queries, w, w, NULL);
  reduce_keys(b, TC_SUM, sum, w);
  for (int64_t i = 0; i < b->queries; i++)
    set_element(b, sum, i, tc_float_at(b->dtype, sum, i) ? 1 / tc_float_at(b->dtype, sum, i) : 0);
  k->multiply(b->queries, b->keys, w, w, NULL, sum);
}

static void attend(const block *b) {
  const tc_attention_job *job = b->p->job;
  compute_weights(b);
  multiply(b, b->queries, job->value_width, b->keys, transposed(b->weights), rows_of(b, &job->value, 0),
           rows_of(b, &job->out, b->first), false);
}

/* The last block sees every key, so it comes first and the others add to what it wrote. */
static void differentiate(const block *b) {
  const tc_attention_job *job = b->p->job;
  const tc_block_kernels *k = &tc_cpu_kernels.block[b->dtype];
  bool adds = b->first + b->queries < job->queries;
  tc_plane g = rows_of(b, &job->out, b->first);
  compute_weights(b);
  multiply(b, b->keys, job->value_width, b->queries, b->weights, g, rows_of(b, &job->value_gradient, 0), adds);
  multiply(b, b->keys, b->queries, job->value_width, rows_of(b, &job->value, 0), transposed(g), b->spare, false);

  tc_element sum[BLOCK];
  char *scores = b->spare.data;
  apply(b, TC_OP_mul, b->keys * b->queries, scores, scores, b->weights.data);
  reduce_keys(b, TC_SUM, sum, scores);
  k->subtract_weighed(b->queries, b->keys, b->weights.data, b->weights.data, scores, sum);

  multiply(b, b->keys, job->width, b->queries, b->weights, b->scaled, rows_of(b, &job->key_gradient, 0), adds);
  multiply(b, b->queries, job->width, b->keys, transposed(b->weights), rows_of(b, &job->key, 0), b->scaled, false);
  rescale(b);
  tc_move(b->size, rows_of(b, &job->query_gradient, b->first), b->scaled, job->width, b->queries);
}

static block find_block(const plan *p, int64_t share, int64_t head, int64_t index) {
  const tc_attention_job *job = p->job;
  block b = {.p = p,
             .dtype = job->dtype,
             .size = (int64_t)tc_dtype_size(job->dtype),
             .sample = head / job->heads,
             .head = head % job->heads,
             .first = index * BLOCK};
  b.queries = tc_int_min(BLOCK, job->queries - b.first);
  b.keys = job->causal ? b.first + b.queries : job->keys;
  b.weights = (tc_plane){p->scratch + share * p->scratch_bytes, 1, b.queries};
  b.spare = (tc_plane){b.weights.data + p->weights_bytes, 1, b.queries};
  b.scaled = (tc_plane){b.spare.data + p->weights_bytes, 1, job->width};
  return b;
}

/* The first share falls to the caller's thread, which alone may ask the state. */
static bool may_go_on(plan *p, int64_t share) {
  if (share == 0 && p->state->interrupted(p->state)) atomic_store(&p->stopped, true);
  return !atomic_load_explicit(&p->stopped, memory_order_relaxed);
}

/* Blocks are taken from both ends of a head in turn, because a causal one's work grows with its position. */
static void do_item(plan *p, int64_t share, int64_t item) {
  if (p->job->query_gradient.data) {
    for (int64_t index = p->blocks - 1; index >= 0 && may_go_on(p, share); index--) {
      block b = find_block(p, share, item, index);
      differentiate(&b);
    }
    return;
  }
  int64_t turn = item % p->blocks;
  block b = find_block(p, share, item / p->blocks, turn % 2 ? p->blocks - 1 - turn / 2 : turn / 2);
  attend(&b);
}

/* No share has more items than the first, so its thread checks for Ctrl-C until the end. */
static void do_shares(void *context, int64_t begin, int64_t end) {
  plan *p = context;
  int64_t last = p->items - p->items * (p->shares - end) / p->shares;
  for (int64_t item = p->items - p->items * (p->shares - begin) / p->shares; item < last && may_go_on(p, begin); item++)
    do_item(p, begin, item);
}

bool tc_cpu_attend(tc_call *c, tc_device device, const tc_attention_job *job) {
  if (tc_has_few_queries(job)) return tc_attend_few_queries(c, job);
  plan p = {.job = job, .blocks = tc_ceil_div(job->queries, BLOCK), .state = c->state};
  int64_t heads = job->samples * job->heads,
          column = tc_int_min(BLOCK, job->queries) * (int64_t)tc_dtype_size(job->dtype);
  double all = (double)heads * (double)job->keys * (double)(job->width + job->value_width) * (double)(job->queries + 7);
  int64_t work = all < 0x1p62 ? (int64_t)all / 16 : INT64_MAX;
  p.items = job->query_gradient.data ? heads : heads * p.blocks;
  p.shares = work < TC_GRAIN ? 1 : tc_int_min(p.items, tc_team_size(c->state));
  tc_cpu_kernels.cast[TC_FLOAT64][job->dtype](1, &p.scale, &job->scale);

  if (tc_count_elements(c, 3, (int64_t[]){p.shares, column + CACHE_LINE, 2 * job->keys + job->width}) < 0) return false;
  p.weights_bytes = tc_round_up(job->keys * column, CACHE_LINE);
  p.scratch_bytes = 2 * p.weights_bytes + tc_round_up(job->width * column, CACHE_LINE);
  tc_scope scope = tc_scope_open(c);
  p.scratch = tc_workspace(c, device, (size_t)(p.shares * p.scratch_bytes));
  if (p.scratch) tc_parallel(c->state, work, p.shares, do_shares, &p);
  tc_scope_close(c, scope, NULL);
  return p.scratch && (!atomic_load(&p.stopped) || tc_fail_as(c, TC_INTERRUPTED, "interrupted"));
}
