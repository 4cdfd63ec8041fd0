/* Flash decoding. A head's keys are cut into spans, which threads share. Each span is attended to by itself, by the
   kernels for a matrix and a few vectors, which read halves as they are. The spans' results are then averaged, each
   weighted by its share of the softmax's denominator. */
#include "cpu/ops/few_queries.h"

#include "core/threads.h"
#include "cpu/ops/tiles.h"

enum { SPAN = 384, MAX_FLOAT_QUERIES = 7 /* more fill the lanes of GEMM */ };

_Static_assert((int)TC_CPU_HALF_WIDTH >= (int)TC_SHORTEST_DOT, "the kernels take every key of halves");

typedef struct span_totals {
  double largest, sum; /* of the scores, and of their exponentials once that is subtracted */
} span_totals;

typedef struct plan {
  const tc_attention_job *job;
  tc_dtype compute;
  int64_t size, spans;
  tc_element scale;
  char *queries;       /* scaled, by head and query */
  char *results;       /* by head, span and query */
  span_totals *totals; /* likewise */
} plan;

bool tc_has_few_queries(const tc_attention_job *job) {
  if (job->dtype != tc_compute_dtype(job->dtype)) return true;
  return !job->query_gradient.data && !job->causal && job->queries <= MAX_FLOAT_QUERIES &&
         job->width >= TC_SHORTEST_DOT;
}

/* `head` counts through the samples. */
static char *row_of(const plan *p, const tc_heads *t, int64_t head, int64_t row) {
  const tc_attention_job *job = p->job;
  int64_t group = t == &job->key || t == &job->value ? job->group : 1;
  int64_t offset =
      head / job->heads * t->sample_stride + head % job->heads / group * t->head_stride + row * t->row_stride;
  return t->data + offset * (t == &job->mask ? p->size : (int64_t)tc_dtype_size(job->dtype));
}

static void copy_row(int64_t n, char *to, tc_dtype to_dtype, const char *from, tc_dtype from_dtype) {
  if (to_dtype == from_dtype)
    memcpy(to, from, (size_t)n * tc_dtype_size(to_dtype));
  else
    tc_cpu_kernels.cast[from_dtype][to_dtype](n, to, from);
}

static void scale_queries(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  const tc_attention_job *job = p->job;
  for (int64_t i = begin; i < end; i++) {
    char *scaled = p->queries + i * job->width * p->size;
    copy_row(job->width, scaled, p->compute, row_of(p, &job->query, i / job->queries, i % job->queries), job->dtype);
    tc_cpu_kernels.block[p->compute].multiply(1, job->width, scaled, scaled, NULL, &p->scale);
  }
}

static double reduced(const plan *p, tc_reducer reducer, int64_t n, const void *in) {
  const tc_reduce_kernels *k = &tc_cpu_kernels.reduce[reducer][p->compute];
  tc_element total;
  tc_scalar_store(&total, k->wide, tc_real(reducer == TC_MAX ? -INFINITY : 0));
  k->along(n, &total, in);
  return tc_float_at(k->wide, &total, 0);
}

static tc_element element_of(const plan *p, double value) {
  return p->compute == TC_FLOAT64 ? (tc_element){.f64 = value} : (tc_element){.f32 = (float)value};
}

/* Turns scores into weights, which are 0 if all are hidden. */
static span_totals softmax(const plan *p, int64_t n, char *scores) {
  const tc_block_kernels *k = &tc_cpu_kernels.block[p->compute];
  span_totals t = {.largest = reduced(p, TC_MAX, n, scores)};
  tc_element shift = element_of(p, t.largest == -INFINITY ? 0 : t.largest);
  k->subtract(1, n, scores, scores, NULL, &shift);
  tc_cpu_kernels.op[TC_OP_exp][p->compute](n, scores, scores, NULL, NULL);
  t.sum = reduced(p, TC_SUM, n, scores);
  tc_element factor = element_of(p, t.sum ? 1 / t.sum : 0);
  k->multiply(1, n, scores, scores, NULL, &factor);
  return t;
}

static void add_mask(const plan *p, int64_t head, int64_t query, int64_t first, int64_t n, char *scores) {
  const tc_heads *mask = &p->job->mask;
  tc_element buffer[SPAN];
  tc_plane row =
      tc_plane_at((tc_plane){row_of(p, mask, head, query), mask->column_stride, 0}, (size_t)p->size, first, 0);
  tc_cpu_kernels.op[TC_OP_add][p->compute](n, scores, scores, tc_read(buffer, p->compute, &row, p->compute, n, 1),
                                           NULL);
}

static void attend_spans(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  const tc_attention_job *job = p->job;
  const tc_vector_kernels *k = &tc_cpu_kernels.vectors[job->dtype];
  _Alignas(64) char scores[(size_t)TC_MAX_VECTORS * SPAN * sizeof(float)];
  _Static_assert(MAX_FLOAT_QUERIES * sizeof(double) <= TC_MAX_VECTORS * sizeof(float), "float64's scores fit");
  for (int64_t item = begin; item < end; item++) {
    int64_t head = item / p->spans, first = item % p->spans * SPAN, keys = tc_int_min(SPAN, job->keys - first);
    for (int64_t query = 0; query < job->queries; query += TC_MAX_VECTORS) {
      int64_t count = tc_int_min(TC_MAX_VECTORS, job->queries - query), slot = item * job->queries + query;
      k->dot_rows(&(tc_vector_product){.rows = keys,
                                       .columns = job->width,
                                       .stride = job->key.row_stride,
                                       .count = count,
                                       .x_stride = job->width,
                                       .out_stride = SPAN,
                                       .matrix = row_of(p, &job->key, head, first),
                                       .x = p->queries + (head * job->queries + query) * job->width * p->size,
                                       .out = scores});
      for (int64_t i = 0; i < count; i++) {
        if (job->mask.data) add_mask(p, head, query + i, first, keys, scores + i * SPAN * p->size);
        p->totals[slot + i] = softmax(p, keys, scores + i * SPAN * p->size);
      }
      k->add_scaled_rows(&(tc_vector_product){.rows = keys,
                                              .columns = job->value_width,
                                              .stride = job->value.row_stride,
                                              .count = count,
                                              .x_stride = SPAN,
                                              .out_stride = job->value_width,
                                              .matrix = row_of(p, &job->value, head, first),
                                              .x = scores,
                                              .out = p->results + slot * job->value_width * p->size});
    }
  }
}

static bool is_fully_masked(const plan *p, int64_t head, int64_t query) {
  const tc_heads *mask = &p->job->mask;
  if (!mask->data) return false;
  const char *row = row_of(p, mask, head, query);
  for (int64_t key = 0; key < p->job->keys; key++)
    if (tc_float_at(p->compute, row, key * mask->column_stride) != -INFINITY) return false;
  return true;
}

static void join_spans(void *context, int64_t begin, int64_t end) {
  const plan *p = context;
  const tc_attention_job *job = p->job;
  int64_t n = job->value_width, step = job->queries;
  for (int64_t i = begin; i < end; i++) {
    int64_t head = i / job->queries, query = i % job->queries, slot = head * p->spans * step + query;
    span_totals *t = p->totals + slot;
    double largest = -INFINITY, sum = 0;
    for (int64_t s = 0; s < p->spans; s++) largest = t[s * step].largest > largest ? t[s * step].largest : largest;
    bool sees_nothing = largest == -INFINITY && is_fully_masked(p, head, query);
    for (int64_t s = 0; s < p->spans; s++) sum += t[s * step].sum *= exp(t[s * step].largest - largest);
    char *joined = p->results + slot * n * p->size;
    for (int64_t s = 0; s < p->spans; s++) {
      char *result = joined + s * step * n * p->size;
      tc_element share = element_of(p, sees_nothing ? 0 : t[s * step].sum / sum);
      tc_cpu_kernels.block[p->compute].multiply(1, n, result, result, NULL, &share);
      if (s > 0) tc_cpu_kernels.op[TC_OP_add][p->compute](n, joined, joined, result, NULL);
    }
    copy_row(n, row_of(p, &job->out, head, query), job->dtype, joined, p->compute);
  }
}

static void *new_array(tc_call *c, int64_t heads, int64_t rows, int64_t columns, int64_t size) {
  int64_t bytes = c->failed ? -1 : tc_count_elements(c, 4, (int64_t[]){heads, rows, columns, size});
  return bytes < 0 ? NULL : tc_workspace(c, TC_CPU, (size_t)bytes);
}

bool tc_attend_few_queries(tc_call *c, const tc_attention_job *job) {
  plan p = {.job = job, .compute = tc_compute_dtype(job->dtype), .spans = tc_ceil_div(job->keys, SPAN)};
  p.size = (int64_t)tc_dtype_size(p.compute);
  p.scale = element_of(&p, job->scale);
  int64_t heads = job->samples * job->heads, rows = heads * job->queries;
  tc_scope scope = tc_scope_open(c);
  p.queries = new_array(c, heads, job->queries, job->width, p.size);
  p.results = new_array(c, rows, p.spans, job->value_width, p.size);
  p.totals = new_array(c, rows, p.spans, 1, sizeof(span_totals));
  if (p.totals) {
    double all =
        (double)heads * (double)job->keys * (double)(job->width + job->value_width) * (double)(job->queries + 3);
    tc_parallel(c->state, rows * job->width, rows, scale_queries, &p);
    tc_parallel(c->state, all < 0x1p62 ? (int64_t)all / 8 : INT64_MAX, heads * p.spans, attend_spans, &p);
    tc_parallel(c->state, rows * p.spans * job->value_width, rows, join_spans, &p);
  }
  tc_scope_close(c, scope, NULL);
  return p.totals;
}
