/* unique by sorting or counting, isin by searching, and bincount and the histograms by scatter_add. */
#include "ops/index/counting.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/compare.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/index/advanced_indexing.h"
#include "ops/index/gather.h"
#include "ops/index/mask.h"
#include "ops/index/sort.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/scan.h"
#include "ops/shape/dimension_views.h"
#include "ops/shape/views.h"

#include <float.h>
#include <inttypes.h>

/* Whether each slice starts a run of equals, as one past the end does. */
static tc_tensor *run_starts(tc_call *c, tc_tensor *t, int dim) {
  int64_t n = t->shape[dim];
  tc_tensor *starts = tc_filled(c, tc_empty(c, 1, (int64_t[]){n + 1}, TC_BOOL, t->device), tc_boolean(true));
  if (n < 2) return starts;
  tc_tensor *differs = TC_APPLY(c, ne, tc_narrow(c, t, dim, 1, n - 1), tc_narrow(c, t, dim, 0, n - 1));
  if (t->ndim > 1) differs = tc_any(c, differs, TC_ALL_DIMS & ~(1 << dim), false);
  return tc_copy_(c, tc_narrow(c, starts, 0, 1, n - 1), differs) ? starts : NULL;
}

/* A vector's stable sort order, and whether each place in it starts a group of equals, as one past the end does. */
typedef struct grouping {
  tc_tensor *order, *starts;
} grouping;

static bool group(tc_call *c, tc_tensor *vector, grouping *g) {
  tc_tensor *sorted = tc_sort(c, vector, 0, false, &g->order);
  return sorted && (g->starts = run_starts(c, sorted, 0));
}

/* The number of each element's group, from 1. */
static tc_tensor *group_numbers(tc_call *c, const grouping *g, const tc_ints *shape) {
  tc_tensor *numbers = tc_empty(c, shape->count, shape->at, TC_INT64, g->order->device);
  tc_tensor *in_order = tc_cumsum(c, tc_narrow(c, g->starts, 0, 0, g->order->numel), 0, TC_INT64);
  return tc_scatter(c, tc_flatten(c, numbers, 0, -1), 0, g->order, in_order, true) ? numbers : NULL;
}

/* A matrix of half the width whose rows compare as these do: each element stands for two neighbours. */
static tc_tensor *pair_columns(tc_call *c, tc_tensor *rows) {
  grouping g;
  tc_ints shape = tc_shape_of(rows);
  tc_tensor *numbers = group(c, tc_flatten(c, rows, 0, -1), &g) ? group_numbers(c, &g, &shape) : NULL;
  if (!numbers) return NULL;
  int64_t height = shape.at[0], width = shape.at[1], stride[] = {width, 2};
  tc_tensor *left = tc_alias_as(c, numbers, 2, (int64_t[]){height, (width + 1) / 2}, stride, 0);
  tc_tensor *right = tc_alias_as(c, numbers, 2, (int64_t[]){height, width / 2}, stride, 1);
  tc_tensor *pairs = TC_APPLY(c, mul, left, tc_int(c, rows->numel));
  return TC_APPLY_(c, add, tc_narrow(c, pairs, 1, 0, width / 2), right) ? pairs : NULL;
}

/* A vector whose elements compare as the slices do, first element first. */
static tc_tensor *slice_keys(tc_call *c, tc_tensor *t, int dim) {
  int64_t count = t->shape[dim], max = 3000000000; /* whose square fits in an int64 */
  if (t->numel == 0) return tc_zeros(c, 1, &count, TC_BOOL, t->device);
  if (t->numel > max && t->numel > count) return tc_fail(c, "with dim, takes at most %" PRId64 " elements", max);
  tc_scope scope = tc_scope_open(c);
  tc_tensor *slices = tc_movedim(c, tc_alias(c, t), &(tc_ints){1, {dim}}, &(tc_ints){1, {0}});
  tc_tensor *rows = tc_reshape(c, slices, &(tc_ints){2, {count, t->numel / count}});
  while (rows && rows->shape[1] > 1) rows = tc_scope_close(c, scope, pair_columns(c, rows));
  return tc_flatten(c, rows, 0, -1);
}

/* Threads of a GPU that add to one counter take turns, so a few bins are counted in many copies. */
enum { COPIES = 256, FEW_BINS = 1024 };

/* Counters past these miss the cache too often to beat a sort. */
enum { MANY_BINS = 1 << 20 };

static tc_tensor *histogram_in_copies(tc_call *c, tc_tensor *labels, tc_tensor *weights, int64_t bins, int64_t count) {
  tc_ints shape = {2, {count / COPIES, COPIES}};
  tc_tensor *copies = tc_zeros(c, 2, (int64_t[]){bins, COPIES}, weights->dtype, labels->device);
  labels = tc_reshape(c, tc_narrow(c, labels, 0, 0, count), &shape);
  weights = tc_reshape(c, tc_narrow(c, weights, 0, 0, count), &shape);
  return tc_sum(c, tc_scatter_add(c, copies, 0, labels, weights, true), 1 << 1, false, TC_NO_DTYPE);
}

/* The labels, a vector, are from 1 to `bins`. With NULL, each weight is 1. */
static tc_tensor *histogram(tc_call *c, tc_tensor *labels, tc_tensor *weights, int64_t bins) {
  if (!labels) return NULL;
  int64_t n = labels->numel;
  if (!weights)
    weights =
        tc_expand(c, tc_filled(c, tc_empty(c, 0, NULL, TC_INT64, labels->device), tc_integer(1)), &(tc_ints){1, {n}});
  if (!weights) return NULL;
  bool is_contended = labels->device != TC_CPU && bins <= FEW_BINS && n >= 4 * COPIES * bins;
  int64_t done = is_contended ? n - n % COPIES : 0;
  tc_tensor *totals = done ? histogram_in_copies(c, labels, weights, bins, done)
                           : tc_zeros(c, 1, &bins, weights->dtype, labels->device);
  return tc_scatter_add(c, totals, 0, tc_narrow(c, labels, 0, done, n - done), tc_narrow(c, weights, 0, done, n - done),
                        true);
}

/* For integers among the `bins` values from `min` on. A subtraction that wraps around is undone by the addition. */
static tc_tensor *unique_by_counting(tc_call *c, tc_tensor *t, int64_t min, int64_t bins, tc_tensor **inverse,
                                     tc_tensor **counts) {
  tc_tensor *offset = tc_int(c, min - 1), *labels = tc_packed(c, t, TC_INT64, t->device);
  if (min != 1) labels = TC_APPLY(c, sub, labels, offset);
  tc_tensor *totals = labels ? histogram(c, tc_flatten(c, labels, 0, -1), NULL, bins) : NULL;
  tc_tensor *present = tc_cast(c, totals, TC_BOOL), *found = tc_flat_nonzero(c, present);
  if (!found || (counts && !(*counts = tc_take(c, totals, &found)))) return NULL;
  if (inverse && !(*inverse = tc_take(c, tc_cumsum(c, present, 0, TC_INT64), &labels))) return NULL;
  return tc_cast(c, TC_APPLY(c, add, found, offset), t->dtype);
}

tc_tensor *tc_unique(tc_call *c, tc_tensor *t, const int64_t *dim, tc_tensor **inverse, tc_tensor **counts) {
  int along = !t ? -1 : dim ? tc_wrap_dim(c, *dim, t->ndim) : 0;
  if (along < 0) return NULL;
  if (dim && t->ndim == 0) return tc_fail(c, "a 0-d tensor has no slices; leave dim out");
  if (!dim && t->device == TC_CPU && !tc_is_float(t->dtype) && t->numel >= FEW_BINS) {
    tc_scalar min, max;
    if (!tc_find_bounds(c, t, &min, &max)) return NULL;
    uint64_t range = (uint64_t)max.integer - (uint64_t)min.integer;
    if (range < (uint64_t)t->numel && range < MANY_BINS)
      return unique_by_counting(c, t, min.integer, (int64_t)range + 1, inverse, counts);
  }
  tc_ints shape = dim ? (tc_ints){1, {t->shape[along]}} : tc_shape_of(t);
  grouping g;
  if (!dim) t = tc_flatten(c, t, 0, -1);
  if (!t || !group(c, dim ? slice_keys(c, t, along) : tc_alias(c, t), &g)) return NULL;
  tc_tensor *edges = tc_flat_nonzero(c, g.starts);
  if (!edges) return NULL;
  tc_tensor *firsts = tc_narrow(c, edges, 0, 0, edges->numel - 1);
  if (counts && !(*counts = TC_APPLY(c, sub, tc_narrow(c, edges, 0, 1, edges->numel - 1), firsts))) return NULL;
  if (inverse && !(*inverse = group_numbers(c, &g, &shape))) return NULL;
  return tc_index_select(c, t, along, tc_index_select(c, g.order, 0, firsts));
}

tc_tensor *tc_unique_consecutive(tc_call *c, tc_tensor *t, const int64_t *dim, tc_tensor **inverse,
                                 tc_tensor **counts) {
  int along = !t ? -1 : dim ? tc_existing_dim(c, t, *dim) : 0;
  if (along < 0) return NULL;
  tc_ints shape = dim ? (tc_ints){1, {t->shape[along]}} : tc_shape_of(t);
  if (!dim && !(t = tc_flatten(c, t, 0, -1))) return NULL;
  tc_tensor *starts = run_starts(c, t, along), *is_first = tc_narrow(c, starts, 0, 0, t->shape[along]);
  if (inverse && !(*inverse = tc_view(c, tc_cumsum(c, is_first, 0, TC_INT64), &shape))) return NULL;
  if (t->ndim == 1 && !counts) return tc_masked_select(c, t, is_first);
  tc_tensor *edges = tc_flat_nonzero(c, starts);
  if (!edges || (counts && !(*counts = tc_diff(c, edges, 1, 0, NULL, NULL)))) return NULL;
  return tc_index_select(c, t, along, tc_narrow(c, edges, 0, 0, edges->numel - 1));
}

/* Up to this many comparisons with every element are faster than a binary search for each. */
enum { FEW_TESTS = 16 };

tc_tensor *tc_isin(tc_call *c, tc_tensor *elements, tc_tensor *tests) {
  if (!elements || !tests) return NULL;
  if (tests->ndim == 0) return TC_APPLY(c, eq, elements, tests);
  if (elements->ndim == 0) return tc_any(c, TC_APPLY(c, eq, elements, tests), TC_ALL_DIMS, false);
  if (!tc_check_same_device(c, elements->device, tests->device)) return NULL;
  if (tests->numel == 0) return tc_zeros(c, elements->ndim, elements->shape, TC_BOOL, elements->device);
  tc_dtype dtype = tc_promote(elements->dtype, tests->dtype);
  elements = tc_cast(c, tc_alias(c, elements), dtype);
  tests = tc_flatten(c, tc_cast(c, tc_alias(c, tests), dtype), 0, -1);
  if (!elements || !tests) return NULL;
  if (tests->numel <= FEW_TESTS && elements->device == TC_CPU) {
    tc_tensor *found = TC_APPLY(c, eq, elements, tc_select(c, tests, 0, 0));
    tc_scope scope = tc_scope_open(c);
    for (int64_t i = 1; i < tests->numel && !c->failed; i++) {
      TC_APPLY_(c, bitwise_or, found, TC_APPLY(c, eq, elements, tc_select(c, tests, 0, i)));
      tc_scope_close(c, scope, NULL);
    }
    return c->failed ? NULL : found;
  }
  /* The last of the tests is left out of the search, so that every place that is found has a test. */
  tc_tensor *order, *sorted = tc_sort(c, tests, 0, false, &order);
  tc_tensor *places = tc_searchsorted(c, tc_narrow(c, sorted, 0, 0, tests->numel - 1), elements, false, NULL);
  return places ? TC_APPLY(c, eq, tc_take(c, sorted, &places), elements) : NULL;
}

static bool check_labels(tc_call *c, const tc_tensor *labels, const tc_tensor *weights) {
  if (labels->ndim != 1) return tc_fail(c, "needs a vector, not shape %s", tc_shape_text(labels).s);
  if (labels->numel && !tc_check_integers(c, "labels", labels)) return false;
  if (weights && !tc_same_shape(weights, labels))
    return tc_fail(c, "weights have the shape %s, but the labels have %s", tc_shape_text(weights).s,
                   tc_shape_text(labels).s);
  return !weights || tc_check_same_device(c, labels->device, weights->device);
}

tc_tensor *tc_bincount(tc_call *c, tc_tensor *labels, tc_tensor *weights, int64_t min_length) {
  if (!labels || !check_labels(c, labels, weights)) return NULL;
  if (min_length < 0) return tc_fail(c, "minlength must not be negative, but is %" PRId64, min_length);
  tc_scalar min = tc_integer(1), max = tc_integer(0);
  if (labels->numel && !tc_find_bounds(c, labels, &min, &max)) return NULL;
  if (min.integer < 0) return tc_fail(c, "label %" PRId64 " is negative; labels start at 1", min.integer);
  if (min.integer == 0) return tc_fail_check(c, TC_LABEL, 0, max.integer);
  if (weights && weights->dtype != TC_FLOAT32 && !(weights = tc_cast(c, weights, TC_FLOAT64))) return NULL;
  labels = tc_is_float(labels->dtype) || labels->dtype == TC_BOOL ? tc_cast(c, labels, TC_INT64) : labels;
  /* An expanded view may be too long to walk; a copy of it then fails at once. */
  return histogram(c, tc_contiguous(c, labels), weights, max.integer > min_length ? max.integer : min_length);
}

static bool find_range(tc_call *c, tc_tensor *t, double *low, double *high) {
  tc_scalar min = tc_real(*low), max = tc_real(*high);
  if (*low == *high && t->numel && !tc_find_bounds(c, t, &min, &max)) return false;
  double margin = min.real == max.real ? fmax(1, fabs(min.real) * DBL_EPSILON) : 0;
  *low = min.real - margin;
  *high = max.real + margin;
  if (isfinite(*high - *low) && *low < *high) return true;
  return tc_fail(c, "the range from %s to %s is %s", tc_scalar_text(min).s, tc_scalar_text(max).s,
                 *low > *high ? "backwards: min must not be above max" : "not finite; give min and max");
}

/* Counted from 0, with `bins` for what is outside the range. Float32 elements are placed by float32 arithmetic, as in
   PyTorch, unless that would overflow or could not tell the bins apart. */
static tc_tensor *bins_of(tc_call *c, tc_tensor *t, int64_t bins, double low, double high) {
  bool fits = bins < 1 << 24 && (float)low < (float)high && isfinite(((float)high - (float)low) * (float)bins);
  const tc_program *program = tc_program_forward(isfinite((high - low) * (double)bins) ? TC_OP_bin : TC_OP_vast_bin);
  tc_tensor *operands[] = {tc_empty_like(c, t, TC_INT64, t->device), t, tc_float(c, low), tc_float(c, high),
                           tc_int(c, bins)};
  if (c->failed || !tc_map(c, program, fits ? tc_compute_dtype(t->dtype) : TC_FLOAT64, operands, NULL)) return NULL;
  return tc_alias_as(c, operands[0], 1, &t->numel, (int64_t[]){1}, 0);
}

tc_tensor *tc_histc(tc_call *c, tc_tensor *t, int64_t bins, double low, double high) {
  if (!t || !tc_check_float(c, t)) return NULL;
  if (bins < 1) return tc_fail(c, "bins must be at least 1, not %" PRId64, bins);
  if (tc_count_elements(c, 1, &bins) < 0 || !find_range(c, t, &low, &high)) return NULL;
  tc_tensor *labels = TC_APPLY_(c, add, bins_of(c, t, bins, low, high), tc_int(c, 1));
  return tc_copy_to(c, tc_narrow(c, histogram(c, labels, NULL, bins + 1), 0, 0, bins), TC_NO_DEVICE, t->dtype);
}

tc_tensor *tc_even_edges(tc_call *c, tc_tensor *values, int64_t bins, const double *range) {
  if (!values || !tc_check_float(c, values)) return NULL;
  if (bins < 1) return tc_fail(c, "bins must be at least 1, not %" PRId64, bins);
  tc_scalar low = tc_real(range ? range[0] : 0), high = tc_real(range ? range[1] : 1);
  if (tc_count_elements(c, 1, &bins) < 0 || (!range && values->numel && !tc_find_bounds(c, values, &low, &high)))
    return NULL;
  if (!isfinite(high.real - low.real) || low.real > high.real)
    return tc_fail(c, "the range from %s to %s is %s", tc_scalar_text(low).s, tc_scalar_text(high).s,
                   low.real > high.real ? "backwards" : "not finite; give a range");
  double margin = low.real == high.real ? 0.5 : 0;
  return tc_linspace(c, low.real - margin, high.real + margin, bins + 1, values->dtype, values->device);
}

/* One more bin, the first, takes what is outside the edges, and NaN. */
tc_tensor *tc_histogram(tc_call *c, tc_tensor *values, tc_tensor *edges, tc_tensor *weights, bool density) {
  if (!values || !edges || !tc_check_float(c, values) || !tc_check_same_dtype(c, values->dtype, edges->dtype))
    return NULL;
  if (edges->ndim != 1 || edges->numel < 2)
    return tc_fail(c, "bins must be a vector of at least 2 edges, not shape %s", tc_shape_text(edges).s);
  if (weights && !tc_same_shape(weights, values))
    return tc_fail(c, "weight has shape %s, but the input has %s", tc_shape_text(weights).s, tc_shape_text(values).s);
  if (weights && !(weights = tc_flatten(c, tc_cast(c, weights, TC_FLOAT64), 0, -1))) return NULL;
  int64_t bins = edges->numel - 1;
  tc_tensor *labels = tc_searchsorted(c, tc_narrow(c, edges, 0, 0, bins), values, true, NULL);
  labels = TC_APPLY_(c, masked_fill, labels,
                     TC_APPLY_(c, logical_not, TC_APPLY(c, le, values, tc_select(c, edges, 0, -1))), tc_int(c, 1));
  tc_tensor *totals = tc_narrow(c, histogram(c, tc_flatten(c, labels, 0, -1), weights, bins + 1), 0, 1, bins);
  if (density) {
    tc_tensor *widths = tc_diff(c, tc_cast(c, edges, TC_FLOAT64), 1, 0, NULL, NULL);
    totals = TC_APPLY(c, div, TC_APPLY(c, div, totals, widths), tc_sum(c, totals, TC_ALL_DIMS, false, TC_NO_DTYPE));
  }
  return tc_copy_to(c, totals, TC_NO_DEVICE, values->dtype);
}
