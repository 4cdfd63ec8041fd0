/* Checks attention's operands, and brings them to the form of a backend's job, which never stores the scores. What no
   job takes is composed. The CPU's kernel lets a masked infinity or NaN through as NaN, so there a result that holds
   one is composed too. */
#include "ops/nn/attention.h"

#include "backend/compute.h"
#include "backend/jobs/attention.h"
#include "backend/recording.h"
#include "core/hidden_layout.h"
#include "core/integers.h"
#include "ops/basic/copy.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/linalg/matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/dimension_views.h"
#include "ops/shape/rejoin.h"

#include <inttypes.h>
#include <math.h>

/* A node's inputs, and what it saves. */
enum { QUERY, KEY, VALUE, MASK, UNROUNDED, SOFTMAX, SAVED_COUNT };

enum { MAX_FOLDED_QUERIES = 16 };

typedef struct settings {
  bool causal;
  double scale, dropout;
  tc_philox_key random;
} settings;

/* These two count dimensions from the end, and broadcast. */
static int64_t size_at(const tc_tensor *t, int back) { return t->ndim < back ? 1 : t->shape[t->ndim - back]; }
static int64_t stride_at(const tc_tensor *t, int back) { return size_at(t, back) == 1 ? 0 : t->stride[t->ndim - back]; }

static tc_heads heads_of(const tc_tensor *t) {
  if (!t) return (tc_heads){0};
  return (tc_heads){.data = tc_data(t),
                    .sample_stride = stride_at(t, 4),
                    .head_stride = stride_at(t, 3),
                    .row_stride = stride_at(t, 2),
                    .column_stride = stride_at(t, 1)};
}

static bool has_dense_rows(const tc_tensor *t) { return tc_width(t) == 1 || stride_at(t, 1) == 1; }

static tc_heads by_rows(tc_call *c, tc_tensor *t) {
  bool fits = !t || has_dense_rows(t);
  tc_heads heads = heads_of(fits ? t : tc_copy_of(c, t, t->dtype, t->device, TC_LOGICAL_ORDER));
  heads.column_stride = 1;
  return heads;
}

/* Whether a step along that dimension is shorter than one to the next position. */
static bool lies_within_position(const tc_tensor *t, int back) {
  return stride_at(t, back) > 0 && stride_at(t, back) < stride_at(t, 2);
}

static bool has_length_first(const tc_tensor *t) {
  return lies_within_position(t, 4) && stride_at(t, 4) > stride_at(t, 3);
}

/* Heads that were split from the features of each position stay side by side, so joining them copies nothing. */
static tc_tensor *empty_as(tc_call *c, const tc_tensor *like, int64_t width) {
  tc_tensor scratch;
  like = tc_as_shown(like, &scratch);
  tc_ints shape = tc_with_matrix(tc_batch_of(like), tc_height(like), width);
  tc_tensor *t = tc_empty(c, shape.count, shape.at, like->dtype, like->device);
  if (t && lies_within_position(like, 3)) {
    t->stride[t->ndim - 3] = width;
    t->stride[t->ndim - 2] = size_at(t, 3) * width;
    /* So do the samples, if the length came before them. */
    if (has_length_first(like)) {
      t->stride[0] = t->stride[2];
      t->stride[2] *= t->shape[0];
    }
  }
  return t;
}

static bool records(const tc_call *c, tc_tensor *query, tc_tensor *key, tc_tensor *value) {
  return tc_has_recorded_input(c, &(tc_recipe){TC_INPUTS(query, key, value)});
}

/* `gradients` is NULL, or receives those of the query, the key and the value, given that of the result in `out`. */
static bool run(tc_call *c, tc_tensor *const *t, const settings *s, tc_tensor *out, tc_tensor *const *gradients) {
  const tc_tensor *q = t[QUERY];
  tc_attention_job job = {.dtype = q->dtype,
                          .samples = size_at(q, 4),
                          .heads = size_at(q, 3),
                          .group = size_at(q, 3) / size_at(t[KEY], 3),
                          .queries = tc_height(q),
                          .keys = tc_height(t[KEY]),
                          .width = tc_width(q),
                          .value_width = tc_width(t[VALUE]),
                          .query = by_rows(c, t[QUERY]),
                          .key = by_rows(c, t[KEY]),
                          .value = by_rows(c, t[VALUE]),
                          .mask = heads_of(t[MASK]),
                          .mask_dtype = t[MASK] ? t[MASK]->dtype : q->dtype,
                          .causal = s->causal,
                          .scale = s->scale,
                          .dropout = s->dropout,
                          .random = s->random,
                          .unrounded = tc_data_or_null(t[UNROUNDED]),
                          .softmax = tc_data_or_null(t[SOFTMAX]),
                          .out = by_rows(c, out)};
  if (gradients) {
    job.query_gradient = by_rows(c, gradients[QUERY]);
    job.key_gradient = by_rows(c, gradients[KEY]);
    job.value_gradient = by_rows(c, gradients[VALUE]);
  }
  return !c->failed && tc_launch_attend(c, q->device, &job);
}

static bool may_have_leaked(tc_call *c, tc_tensor *t) {
  tc_tensor *largest = t->device == TC_CPU ? tc_extreme(c, TC_MAX, t, TC_ALL_DIMS, false, true) : NULL;
  tc_scalar value;
  return largest && tc_read_element(c, largest, 0, &value) && isnan(value.real);
}

static tc_attention attention_of(tc_tensor *const *t, const settings *s) {
  return (tc_attention){.query = t[QUERY],
                        .key = t[KEY],
                        .value = t[VALUE],
                        .mask = t[MASK],
                        .causal = s->causal,
                        .grouped = size_at(t[KEY], 3) != size_at(t[QUERY], 3),
                        .scale = s->scale,
                        .dropout = s->dropout};
}

/* They are composed when they are to be differentiated again. */
static bool gradients(tc_call *c, const tc_node *node, tc_tensor *const *g, const bool *wanted, tc_tensor **results) {
  (void)wanted;
  const settings *s = node->data;
  tc_tensor *saved[SAVED_COUNT];
  for (int i = 0; i < SAVED_COUNT; i++) saved[i] = tc_saved_tensor(c, node, i);
  if (c->failed) return false;
  if (!c->grad_enabled) {
    /* The gradients of the thirds of one projection are made where its own gradient has them. */
    bool packed = has_dense_rows(saved[QUERY]) && has_dense_rows(saved[KEY]) && has_dense_rows(saved[VALUE]) &&
                  tc_empty_side_by_side(c, VALUE + 1, saved, results);
    for (int i = QUERY; !packed && i <= VALUE; i++) results[i] = empty_as(c, saved[i], tc_width(saved[i]));
    if (!run(c, saved, s, g[0], results)) return false;
    /* A NaN in the value's gradient comes with one in the query's. */
    if (!may_have_leaked(c, results[QUERY]) && !may_have_leaked(c, results[KEY])) return !c->failed;
  }
  return tc_compose_attention_gradients(c, attention_of(saved, s), s->random, g[0], results);
}

static tc_tensor *empty_floats(tc_call *c, int64_t rows, int64_t columns, tc_device device) {
  return tc_empty(c, 2, (int64_t[]){rows, columns}, TC_FLOAT32, device);
}

/* Of operands that the job takes as they are. */
static tc_tensor *attend_by_job(tc_call *c, const tc_attention *a) {
  tc_device device = a->query->device;
  int64_t rows = a->query->numel / tc_width(a->query);
  tc_tensor *t[SAVED_COUNT] = {a->query, a->key, a->value, a->mask}, *out = empty_as(c, a->query, tc_width(a->value));
  if (device != TC_CPU && records(c, a->query, a->key, a->value)) {
    t[UNROUNDED] = empty_floats(c, rows, tc_width(a->value), device);
    t[SOFTMAX] = empty_floats(c, rows, 2, device);
  }
  settings s = {.causal = a->causal, .scale = a->scale, .dropout = a->dropout};
  if (c->failed) return NULL;
  uint64_t counters = a->dropout > 0 ? (uint64_t)tc_ceil_div(rows * tc_height(a->key), 4) : 0;
  if (counters) s.random = tc_take_counters(c, &c->state->generator, device, counters);
  if (!run(c, t, &s, out, NULL)) {
    c->state->generator.offset -= counters;
    return NULL;
  }
  if (may_have_leaked(c, out)) return tc_compose_attention(c, attention_of(t, &s), NULL);
  tc_recipe recipe = {.gradients = gradients,
                      .input_count = VALUE + 1,
                      .inputs = t,
                      .saved_count = SAVED_COUNT,
                      .saved = t,
                      TC_DATA(s)};
  return tc_record(c, out, &recipe);
}

/* t broadcast to the batch, but with that many heads. */
static tc_ints shape_in(tc_ints batch, const tc_tensor *t, int64_t heads) {
  if (batch.count) batch.at[batch.count - 1] = heads;
  return tc_with_matrix(batch, size_at(t, 2), size_at(t, 1));
}

static int64_t product_of(const tc_ints *sizes, int count) {
  int64_t product = 1;
  for (int d = 0; d < count; d++) product *= sizes->at[d];
  return product;
}

/* The same tensor, whose dimensions before the heads become one. */
static tc_tensor *as_samples(tc_call *c, tc_tensor *t, const tc_ints *batch, int64_t heads) {
  tc_ints shape = shape_in(*batch, t, heads);
  if (!tc_has_shape(t, shape.count, shape.at)) t = tc_expand(c, t, &shape);
  return shape.count > 4 ? tc_flatten(c, t, 0, -4) : t;
}

static tc_tensor *attend_fused(tc_call *c, tc_attention a, const tc_ints *batch) {
  bool on_cpu = a.query->device == TC_CPU, is_recorded = records(c, a.query, a.key, a.value);
  int64_t heads = batch->count ? batch->at[batch->count - 1] : 1, key_heads = size_at(a.key, 3);
  bool keeps_groups = key_heads == size_at(a.value, 3) && !(on_cpu && is_recorded);
  if (!keeps_groups) key_heads = heads;
  int64_t samples = product_of(batch, batch->count - 1), keys = samples * key_heads * tc_height(a.key);
  bool repeats = a.query->numel / tc_width(a.query) < samples * heads * tc_height(a.query) ||
                 a.key->numel / tc_width(a.key) < keys || a.value->numel / tc_width(a.value) < keys;
  /* The gradient of an operand that is repeated is summed before it is rounded. */
  bool reads_halves =
      !is_recorded && !a.causal && tc_height(a.query) <= TC_CPU_HALF_QUERIES && tc_width(a.query) >= TC_CPU_HALF_WIDTH;
  if (on_cpu ? !reads_halves : repeats && is_recorded) a = tc_widen_attention(c, a);
  if (on_cpu && !c->failed) a.mask = tc_added_mask(c, a.mask, tc_compute_dtype(a.query->dtype));
  if (!keeps_groups) a = tc_ungroup_attention(c, a);
  if (c->failed) return NULL;
  if (a.mask) {
    bool fits = a.mask->dtype == TC_BOOL || a.mask->dtype == a.query->dtype;
    a.mask = tc_to(c, a.mask, a.query->device, fits ? TC_NO_DTYPE : TC_FLOAT32);
  }
  if (a.mask && a.mask->ndim > 3 && batch->count > 2) a.mask = as_samples(c, a.mask, batch, size_at(a.mask, 3));
  a.query = as_samples(c, a.query, batch, heads);
  a.key = as_samples(c, a.key, batch, key_heads);
  a.value = as_samples(c, a.value, batch, key_heads);
  tc_tensor *out = c->failed ? NULL : attend_by_job(c, &a);
  if (!out || batch->count <= 2) return out;
  tc_ints shape = tc_with_matrix(*batch, tc_height(out), tc_width(out));
  return tc_view(c, out, &shape);
}

/* Whether the CPU had better take the queries of a group of heads as those of one head, and so read its keys once. */
static bool folds_groups(const tc_attention *a) {
  int64_t key_heads = size_at(a->key, 3);
  return a->query->device == TC_CPU && !a->causal && key_heads == size_at(a->value, 3) &&
         key_heads < size_at(a->query, 3) && tc_height(a->query) <= MAX_FOLDED_QUERIES;
}

/* t, which broadcasts to the query's heads and rows, with a group's rows one after another. */
static tc_tensor *folded(tc_call *c, const tc_attention *a, tc_tensor *t) {
  tc_ints shape = t->ndim > 3 ? tc_batch_of(t) : (tc_ints){.count = 1};
  int64_t heads = shape.at[shape.count - 1] = size_at(a->query, 3);
  shape = tc_with_matrix(shape, tc_height(a->query), size_at(t, 1));
  t = tc_expand(c, t, &shape);
  shape.at[shape.count - 3] = size_at(a->key, 3);
  shape.at[shape.count - 2] *= heads / size_at(a->key, 3);
  return tc_reshape(c, t, &shape);
}

/* A contiguous result in the layout that empty_as gives. */
static tc_tensor *laid_out_as(tc_call *c, tc_tensor *out, const tc_tensor *like) {
  tc_tensor scratch;
  like = tc_as_shown(like, &scratch);
  if (!out || !lies_within_position(like, 3)) return out;
  tc_ints rows = {1, {-2}}, place = {1, {has_length_first(like) ? 0 : -3}};
  return tc_movedim(c, tc_contiguous(c, tc_movedim(c, out, &rows, &place)), &place, &rows);
}

static tc_tensor *attend_folded(tc_call *c, const tc_attention *a, const tc_ints *batch) {
  tc_attention fewer = *a;
  fewer.grouped = false;
  fewer.query = folded(c, a, a->query);
  if (a->mask && size_at(a->mask, 3) * size_at(a->mask, 2) > 1) fewer.mask = folded(c, a, a->mask);
  tc_ints groups = *batch, shape = tc_with_matrix(*batch, tc_height(a->query), tc_width(a->value));
  groups.at[groups.count - 1] = size_at(a->key, 3);
  return c->failed ? NULL : laid_out_as(c, tc_reshape(c, attend_fused(c, fewer, &groups), &shape), a->query);
}

/* t's header, as if each head had been repeated for its group. */
static tc_tensor ungrouped(const tc_attention *a, const tc_tensor *t) {
  tc_tensor header = *t;
  if (a->grouped) header.shape[t->ndim - 3] = size_at(a->query, 3);
  return header;
}

/* `batch` is that of the scores. */
static bool can_fuse(const tc_call *c, const tc_attention *a, const tc_ints *batch) {
  const tc_tensor *q = a->query, v = ungrouped(a, a->value);
  tc_ints values = tc_with_matrix(*batch, tc_height(&v), tc_width(&v));
  if (!q->numel || !a->key->numel || !v.numel || !tc_broadcasts_to(&v, values.count, values.at)) return false;
  if (a->mask && tc_is_recorded(c, a->mask)) return false;
  double rows = (double)(tc_height(q) > tc_height(&v) ? tc_height(q) : tc_height(&v));
  for (int d = 0; d < batch->count; d++) rows *= (double)batch->at[d];
  if (q->device == TC_CPU) return a->dropout == 0 && rows < 0x1p62;
  return q->dtype != TC_FLOAT64 && tc_width(q) <= TC_GPU_ATTENTION_WIDTH && tc_width(&v) <= TC_GPU_ATTENTION_WIDTH &&
         rows <= TC_GPU_ATTENTION_ROWS;
}

static bool check_groups(tc_call *c, const tc_tensor *t, const tc_tensor *query) {
  if (t->ndim >= 3 && query->ndim >= 3 && size_at(t, 3) && size_at(query, 3) % size_at(t, 3) == 0) return true;
  return tc_fail(c, "enable_gqa needs the heads of %s to divide those of the query, %s", tc_shape_text(t).s,
                 tc_shape_text(query).s);
}

static bool check_operands(tc_call *c, const tc_tensor *q, const tc_tensor *k, const tc_tensor *v) {
  if (!tc_is_float(q->dtype) || k->dtype != q->dtype || v->dtype != q->dtype)
    return tc_fail(c, "query, key and value must have one floating-point dtype, not %s, %s and %s",
                   tc_dtype_name(q->dtype), tc_dtype_name(k->dtype), tc_dtype_name(v->dtype));
  if (q->ndim < 2 || k->ndim < 2 || v->ndim < 2 || tc_width(q) != tc_width(k) || tc_height(k) != tc_height(v))
    return tc_fail(
        c, "query, key and value must end in the sizes {queries, E}, {keys, E} and {keys, V}, but are %s, %s and %s",
        tc_shape_text(q).s, tc_shape_text(k).s, tc_shape_text(v).s);
  return tc_check_same_device(c, q->device, k->device) && tc_check_same_device(c, q->device, v->device);
}

static bool check_mask(tc_call *c, const tc_attention *a, const tc_ints *batch) {
  int64_t queries = tc_height(a->query), keys = tc_height(a->key);
  if (a->causal && queries != keys)
    return tc_fail(c,
                   "is_causal needs as many queries as keys, not %" PRId64 " and %" PRId64
                   "; say which keys each query sees with attn_mask",
                   queries, keys);
  if (!a->mask) return true;
  if (a->mask->dtype != TC_BOOL && !tc_is_float(a->mask->dtype))
    return tc_fail(c, "attn_mask must be bool or floating-point, not %s", tc_dtype_name(a->mask->dtype));
  tc_ints scores = tc_with_matrix(*batch, queries, keys);
  if (!tc_broadcasts_to(a->mask, scores.count, scores.at))
    return tc_fail(c, "attn_mask's shape %s does not broadcast to %s, which ends in queries and keys",
                   tc_shape_text(a->mask).s, tc_sizes_text(scores.count, scores.at).s);
  return tc_is_host_scalar(a->mask) || tc_check_same_device(c, a->query->device, a->mask->device);
}

tc_tensor *tc_attend(tc_call *c, tc_attention a, tc_tensor **weights) {
  if (c->failed || (a.grouped && !(check_groups(c, a.key, a.query) && check_groups(c, a.value, a.query)))) return NULL;
  if (!check_operands(c, a.query, a.key, a.value)) return NULL;
  if (a.mask && a.mask->dtype == TC_BOOL) a.mask = tc_to(c, a.mask, a.query->device, TC_NO_DTYPE);
  tc_tensor key = ungrouped(&a, a.key);
  tc_ints batch;
  if (c->failed || !tc_common_batch(c, a.query, &key, &batch) || !check_mask(c, &a, &batch)) return NULL;
  bool fuses = !weights && can_fuse(c, &a, &batch);
  if (fuses && folds_groups(&a)) return tc_cast(c, attend_folded(c, &a, &batch), a.query->dtype);
  return tc_cast(c, fuses ? attend_fused(c, a, &batch) : tc_compose_attention(c, a, weights), a.query->dtype);
}
