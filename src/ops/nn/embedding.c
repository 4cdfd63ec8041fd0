/* An embedding is a selection of rows. Bags are a job of the backend, which stores no row; their gradients are
 * composed. */
#include "ops/nn/embedding.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/index/advanced_indexing.h"
#include "ops/index/gather.h"
#include "ops/index/mask.h"
#include "ops/index/sort.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/statistics.h"
#include "ops/shape/pad.h"
#include "ops/shape/views.h"
#include "portable/bags.h"

#include <inttypes.h>

static tc_tensor *rows_at(tc_call *c, tc_tensor *t, tc_tensor *ids) {
  return t && ids ? tc_take(c, t, (tc_tensor *[]){ids, NULL}) : NULL;
}

static tc_tensor *put_rows_(tc_call *c, tc_tensor *t, tc_tensor *ids, tc_tensor *rows, bool accumulate) {
  return c->failed ? NULL : tc_put_(c, t, (tc_tensor *[]){ids, NULL}, rows, accumulate);
}

/* Zeroes the rows whose id is `id`. */
static tc_tensor *without(tc_call *c, tc_tensor *rows, tc_tensor *ids, int64_t id) {
  return tc_masked_fill(c, rows, tc_unsqueeze(c, TC_APPLY(c, eq, ids, tc_int(c, id)), -1), tc_int(c, 0), false);
}

static bool add_embedded(tc_call *c, const tc_node *node, tc_tensor *rows, tc_tensor *g) {
  const tc_embedding_options *o = node->data;
  tc_tensor *ids = tc_saved_tensor(c, node, 0);
  if (o->padding) g = without(c, g, ids, o->padding);
  if (o->by_frequency) {
    tc_tensor *counts = tc_zeros(c, 2, (int64_t[]){rows->shape[0], 1}, TC_INT64, rows->device);
    g = TC_APPLY(c, div, g, rows_at(c, put_rows_(c, counts, ids, tc_int(c, 1), true), ids));
  }
  return put_rows_(c, rows, ids, g, true);
}

/* An id that repeats writes the same row each time. */
static bool renorm_(tc_call *c, tc_tensor *ids, tc_tensor *weight, const tc_embedding_options *o) {
  if (!(o->max_norm >= 0))
    return tc_fail(c, "max_norm must be 0 or more, not %s", tc_scalar_text(tc_real(o->max_norm)).s);
  if (!tc_check_float(c, weight)) return false;
  tc_scope scope = tc_scope_open(c);
  tc_tensor *table = tc_alias(c, weight), *rows = tc_widen(c, rows_at(c, table, ids)),
            *limit = tc_float(c, o->max_norm);
  tc_tensor *norms = tc_norm(c, rows, o->norm_type, 1 << ids->ndim, true);
  tc_tensor *shrunk = TC_APPLY(c, div, limit, TC_APPLY(c, add, norms, tc_float(c, 1e-7)));
  rows = TC_APPLY(c, mul, rows, TC_APPLY(c, where, TC_APPLY(c, gt, norms, limit), shrunk, tc_int(c, 1)));
  put_rows_(c, table, ids, tc_cast(c, rows, weight->dtype), false);
  tc_scope_close(c, scope, NULL);
  return !c->failed;
}

/* Checks the ids, and applies max_norm. */
static bool prepare(tc_call *c, tc_tensor *ids, tc_tensor *weight, const tc_embedding_options *o) {
  if (!ids || !weight || !tc_check_integers(c, "ids", ids)) return false;
  if (ids->device != TC_CPU && !tc_check_same_device(c, ids->device, weight->device)) return false;
  if ((weight->shape[0] || ids->numel) && !tc_check(c, ids, TC_LABEL, weight->shape[0])) return false;
  return !o->renorms || renorm_(c, ids, weight, o);
}

static tc_tensor *look_up(tc_call *c, tc_tensor *ids, tc_tensor *weight, const tc_embedding_options *o) {
  tc_recipe recipe = {
      .gradient = tc_selection_gradient, .add_to = add_embedded, TC_INPUTS(weight), TC_SAVE(ids), TC_DATA(*o)};
  return tc_record(c, rows_at(c, tc_alias(c, weight), ids), &recipe);
}

tc_tensor *tc_embedding(tc_call *c, tc_tensor *ids, tc_tensor *weight, const tc_embedding_options *o) {
  return prepare(c, ids, weight, o) ? look_up(c, ids, weight, o) : NULL;
}

/* The inputs of a node of bags, and what it saves. An id of 0 is in no bag. */
enum { TABLE, SCALES, IDS, STARTS, COUNTS, WINNERS };

static tc_tensor *at_least_one(tc_call *c, tc_tensor *t) { return TC_APPLY(c, maximum, t, tc_int(c, 1)); }

static tc_tensor *maxima_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  tc_tensor *winners = tc_saved_tensor(c, node, WINNERS), *sums = tc_zeros_for(c, tc_input_slot(node, input));
  if (!sums || sums->numel == 0) return sums;
  tc_tensor *shares = tc_masked_fill(c, g[0], TC_APPLY(c, eq, winners, tc_int(c, 0)), tc_int(c, 0), false);
  return tc_scatter_add(c, sums, 0, at_least_one(c, winners), shares, true);
}

static bool sums_gradients(tc_call *c, const tc_node *node, tc_tensor *const *g, const bool *wanted,
                           tc_tensor **results) {
  tc_tensor *ids = tc_saved_tensor(c, node, IDS), *starts = tc_saved_tensor(c, node, STARTS);
  tc_tensor *scales = tc_saved_tensor(c, node, SCALES), *counts = tc_saved_tensor(c, node, COUNTS);
  if (c->failed) return false;
  if (g[0]->numel == 0 || ids->numel == 0) {
    for (int i = TABLE; i <= SCALES; i++) results[i] = wanted[i] ? tc_zeros_for(c, tc_input_slot(node, i)) : NULL;
    return !c->failed;
  }
  /* Each id gets its bag's gradient. One that is in no bag gets a row of zeros, which follows those. */
  tc_tensor *next = tc_searchsorted(c, starts, tc_positions(c, ids->numel, ids->device), true, NULL);
  tc_tensor *bag = at_least_one(c, TC_APPLY(c, sub, next, tc_int(c, 1)));
  bag = tc_masked_fill(c, bag, TC_APPLY(c, eq, ids, tc_int(c, 0)), tc_int(c, g[0]->shape[0] + 1), false);
  tc_tensor *of_bags = counts ? TC_APPLY(c, div, g[0], at_least_one(c, counts)) : g[0];
  tc_tensor *shares = rows_at(c, tc_pad(c, of_bags, 4, (int64_t[]){0, 0, 0, 1}, TC_PAD_CONSTANT, tc_integer(0)), bag);
  ids = at_least_one(c, ids);
  if (wanted[SCALES]) {
    tc_tensor *rows = rows_at(c, tc_saved_tensor(c, node, TABLE), ids);
    results[SCALES] = tc_sum(c, TC_APPLY(c, strong_mul, shares, rows), 1 << 1, false, TC_NO_DTYPE);
  }
  if (!wanted[TABLE]) return !c->failed;
  if (scales) shares = TC_APPLY(c, strong_mul, shares, tc_unsqueeze(c, scales, 1));
  return (results[TABLE] = put_rows_(c, tc_zeros_for(c, tc_input_slot(node, TABLE)), ids, shares, true));
}

/* All tensors are as a tc_bags_job takes them. */
static tc_tensor *reduce_bags(tc_call *c, tc_tensor *table, const tc_bags *b) {
  if (c->failed) return NULL;
  int64_t shape[] = {b->offsets->numel - b->has_end, table->shape[1]};
  tc_tensor *out = tc_empty(c, 2, shape, table->dtype, table->device);
  tc_tensor *counts =
      b->mode == TC_BAG_MEAN ? tc_empty(c, 2, (int64_t[]){shape[0], 1}, table->dtype, table->device) : NULL;
  tc_tensor *winners = b->mode == TC_BAG_MAX ? tc_empty(c, 2, shape, TC_INT64, table->device) : NULL;
  if (c->failed) return NULL;
  tc_bags_job job = {.table = tc_data(table),
                     .scales = tc_data_or_null(b->scales),
                     .ids = tc_data_or_null(b->ids),
                     .starts = tc_data_or_null(b->offsets),
                     .out = tc_data(out),
                     .counts = tc_data_or_null(counts),
                     .winners = tc_data_or_null(winners),
                     .rows = table->shape[0],
                     .width = shape[1],
                     .id_count = b->ids->numel,
                     .bags = shape[0],
                     .doubles = table->dtype == TC_FLOAT64,
                     .has_end = b->has_end};
  if (out->numel && !tc_launch_bags(c, table->device, &job)) return NULL;
  tc_tensor *saved = b->scales && tc_is_recorded(c, b->scales) ? table : NULL;
  tc_recipe recipe = {.gradient = winners ? maxima_gradient : NULL,
                      .gradients = winners ? NULL : sums_gradients,
                      TC_INPUTS(table, b->scales),
                      TC_SAVE(saved, b->scales, b->ids, b->offsets, counts, winners)};
  return tc_record(c, out, &recipe);
}

/* Of offsets on a GPU only the range is checked, which needs no wait. */
static bool check_offsets(tc_call *c, tc_tensor *offsets, int64_t count) {
  if (offsets->ndim != 1) return tc_fail(c, "offsets must be a vector, not shape %s", tc_shape_text(offsets).s);
  if (!tc_check_integers(c, "offsets", offsets)) return false;
  if (offsets->device != TC_CPU) return tc_check(c, offsets, TC_LABEL, count + 1);
  const int64_t *at = tc_data_or_null(tc_packed(c, offsets, TC_INT64, TC_CPU));
  for (int64_t i = 0; at && i < offsets->numel; i++)
    if (i == 0 ? at[i] != 1 : at[i] < at[i - 1] || at[i] > count + 1)
      return tc_fail(c, "offsets must rise from 1 to at most %" PRId64 ", but offsets[%" PRId64 "] is %" PRId64 "%s",
                     count + 1, i + 1, at[i],
                     at[0] == 0 ? "; positions start at 1, so data counted from 0 needs + 1" : "");
  return !c->failed;
}

static bool check_bags(tc_call *c, const tc_bags *b, const tc_tensor *weight) {
  if (b->ids->ndim != (b->offsets ? 1 : 2))
    return tc_fail(c, "the input must be a matrix with no offsets, or a vector with offsets, but has the shape %s",
                   tc_shape_text(b->ids).s);
  if (b->offsets && !check_offsets(c, b->offsets, b->ids->numel)) return false;
  if (b->offsets && b->has_end && b->offsets->numel == 0) return tc_fail(c, "include_last_offset needs an offset");
  if (!b->scales) return true;
  if (b->mode != TC_BAG_SUM) return tc_fail(c, "per_sample_weights needs the mode \"sum\"");
  if (!tc_same_shape(b->scales, b->ids))
    return tc_fail(c, "per_sample_weights must have the input's shape %s, not %s", tc_shape_text(b->ids).s,
                   tc_shape_text(b->scales).s);
  return tc_check_same_device(c, weight->device, b->scales->device) &&
         tc_check_same_dtype(c, weight->dtype, b->scales->dtype);
}

tc_tensor *tc_embedding_bag(tc_call *c, tc_bags b, tc_tensor *weight, const tc_embedding_options *o) {
  if (!b.ids || !weight || !tc_check_float(c, weight) || !check_bags(c, &b, weight) || !prepare(c, b.ids, weight, o))
    return NULL;
  tc_device device = weight->device;
  if (!b.offsets) {
    tc_tensor *length = tc_int(c, b.ids->shape[1]);
    b.offsets =
        TC_APPLY(c, add_product, tc_int(c, 1 - b.ids->shape[1]), tc_positions(c, b.ids->shape[0], device), length);
    b.has_end = false;
  }
  tc_tensor *ids = tc_contiguous(c, tc_to(c, tc_flatten(c, b.ids, 0, -1), device, TC_INT64)), *table = weight;
  b.offsets = tc_contiguous(c, tc_to(c, b.offsets, device, TC_INT64));
  b.scales = tc_contiguous(c, tc_widen(c, tc_flatten(c, b.scales, 0, -1)));
  if (!(b.ids = ids)) return NULL;
  /* A table that the job cannot take is copied, or else only the rows that are named, if those are fewer. */
  bool is_ready = weight->dtype == tc_compute_dtype(weight->dtype) && tc_is_contiguous(weight);
  if (o->by_frequency || (!is_ready && ids->numel < weight->shape[0])) {
    /* A gradient has the whole table's size anyway, and its sums must not be rounded on the way. */
    table = tc_is_recorded(c, weight) ? tc_widen(c, weight) : weight;
    table = table ? look_up(c, ids, table, o) : NULL;
    b.ids = tc_positions(c, ids->numel, device);
  }
  if (o->padding) b.ids = tc_masked_fill(c, b.ids, TC_APPLY(c, eq, ids, tc_int(c, o->padding)), tc_int(c, 0), false);
  return tc_cast(c, reduce_bags(c, tc_contiguous(c, tc_widen(c, table)), &b), weight->dtype);
}
