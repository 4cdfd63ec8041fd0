/* gather, scatter and the index_ operations, and the two lookups by label: one_hot and embedding. */
#include "ops/index/gather.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/in_place.h"
#include "ops/index/advanced_indexing.h"
#include "ops/index/mask.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/views.h"

#include <inttypes.h>

/* A 0-d tensor counts as a vector of one element. */
static int rank(const tc_tensor *t) { return t->ndim ? t->ndim : 1; }

/* `free_dim`, or -1, is a dimension along which the index may be the larger. */
static bool check_covers(tc_call *c, const tc_tensor *t, const char *name, const tc_tensor *index, int free_dim) {
  if (index->numel == 0) return true;
  if (rank(t) != rank(index))
    return tc_fail(c, "the index has shape %s, and needs as many dimensions as the %s's %s", tc_shape_text(index).s,
                   name, tc_shape_text(t).s);
  for (int d = 0; d < rank(t); d++)
    if (d != free_dim && tc_size_along(index, d) > tc_size_along(t, d))
      return tc_fail(c, "the index's shape %s exceeds the %s's %s in dimension %d", tc_shape_text(index).s, name,
                     tc_shape_text(t).s, d + 1);
  return true;
}

/* The corner of t that has the index's shape, with no history, and with a stride of 0 along `still` (or -1). */
static tc_tensor *corner(tc_call *c, const tc_tensor *t, const tc_tensor *index, int still) {
  int64_t stride[TC_MAX_DIMS];
  for (int d = 0; d < index->ndim; d++) stride[d] = d < t->ndim && d != still ? t->stride[d] : 0;
  return tc_alias_as(c, t, index->ndim, index->shape, stride, t->offset);
}

/* Gives the dimension from 0, or -1. */
static int select_along(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index, tc_selection *s) {
  int d = t && index ? tc_wrap_dim(c, dim, t->ndim) : -1;
  if (d < 0 || !check_covers(c, t, "input", index, d)) return -1;
  *s = (tc_selection){.first = corner(c, t, index, d),
                      .positions = tc_positions_on(c, index, t->device, tc_size_along(t, d)),
                      .condition = TC_INDEX,
                      .limit = tc_size_along(t, d),
                      .step = t->ndim ? t->stride[d] : 0};
  return s->first && s->positions ? d : -1;
}

static bool add_gathered(tc_call *c, const tc_node *node, tc_tensor *whole, tc_tensor *g) {
  return tc_scatter_add(c, whole, *(const int *)node->data, tc_saved_tensor(c, node, 0), tc_cast(c, g, whole->dtype),
                        true);
}

tc_tensor *tc_gather(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index) {
  tc_selection s;
  int d = select_along(c, t, dim, index, &s);
  tc_tensor *out = d < 0 ? NULL : tc_empty(c, index->ndim, index->shape, t->dtype, t->device);
  if (!out || !tc_gather_elements(c, out, &s)) return NULL;
  tc_recipe recipe = {
      .gradient = tc_selection_gradient, .add_to = add_gathered, TC_INPUTS(t), TC_SAVE(s.positions), TC_DATA(d)};
  return tc_record(c, out, &recipe);
}

typedef struct scattering {
  int dim;
  bool accumulate;
} scattering;

/* Inputs: the target as it was, and the part of the source that moved. */
static bool scatter_gradients(tc_call *c, const tc_node *node, tc_tensor *const *g, const bool *wanted,
                              tc_tensor **results) {
  const scattering *how = node->data;
  bool in_place = tc_may_overwrite(c, g[0]);
  tc_tensor *index = tc_saved_tensor(c, node, 0);
  if (wanted[1]) results[1] = tc_gather(c, g[0], how->dim, index);
  if (wanted[0]) results[0] = how->accumulate ? g[0] : tc_scatter(c, g[0], how->dim, index, tc_int(c, 0), in_place);
  return !c->failed;
}

static bool check_source(tc_call *c, const tc_tensor *t, const tc_tensor *source) {
  return tc_check_same_dtype(c, t->dtype, source->dtype) &&
         (tc_is_host_scalar(source) || tc_check_same_device(c, t->device, source->device));
}

/* What a scatter moves, on t's device: the shape of the index, or one element. */
static tc_tensor *moved_part(tc_call *c, const tc_tensor *t, tc_tensor *source, const tc_tensor *index) {
  if (source->is_number) return tc_filled(c, tc_empty(c, 0, NULL, t->dtype, t->device), tc_value_of(source));
  if (!check_source(c, t, source) || !check_covers(c, source, "source", index, -1)) return NULL;
  if (tc_chooses_among_repeats(c, t, source) && !tc_same_shape(source, index)) {
    tc_box box;
    tc_whole_box(&box, source);
    for (int d = 0; d < source->ndim; d++) box.dim[d].length = index->numel ? tc_size_along(index, d) : 0;
    tc_ints shape = tc_shape_of(index);
    source = (source->ndim ? tc_reshape : tc_expand)(c, tc_slice(c, source, &box), &shape);
  }
  return tc_to(c, source, t->device, TC_NO_DTYPE);
}

/* As resolve_repeats in advanced_indexing.c. The source has the shape of the index. */
static tc_tensor *resolve_repeats(tc_call *c, const tc_tensor *t, int dim, tc_tensor *index, tc_tensor *source) {
  int64_t count = index->shape[dim];
  tc_ints shape = tc_shape_of(index), slice = tc_kept_shape(index->ndim, index->shape, ~(1 << dim)), places = shape;
  places.at[dim] = tc_size_along(t, dim);
  tc_tensor *ordinals = tc_expand(c, tc_view(c, tc_positions(c, count, t->device), &slice), &shape);
  tc_tensor *trial = tc_empty(c, places.count, places.at, TC_INT64, t->device);
  if (c->failed) return NULL;
  tc_tensor *kept =
      tc_kept_ordinals(c, tc_gather(c, tc_scatter(c, trial, dim, index, ordinals, true), dim, index), count);
  return TC_APPLY(c, where, TC_APPLY(c, eq, kept, ordinals), source, tc_gather(c, tc_alias(c, source), dim, kept));
}

static tc_tensor *scatter_(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index, tc_tensor *source,
                           bool accumulate) {
  tc_selection s;
  scattering how = {source ? select_along(c, t, dim, index, &s) : -1, accumulate};
  source = how.dim < 0 ? NULL : moved_part(c, t, source, index);
  if (source && !accumulate && tc_chooses_among_repeats(c, t, source) && index->numel &&
      tc_size_along(index, how.dim) > 1)
    source = resolve_repeats(c, t, how.dim, s.positions, source);
  if (!source) return NULL;
  tc_recipe recipe = {.gradients = scatter_gradients, TC_INPUTS(t, source), TC_SAVE(s.positions), TC_DATA(how)};
  tc_tensor *plan = tc_plan_write(c, t, NULL, &recipe);
  tc_tensor *dense = plan ? tc_apart_from(c, corner(c, source, index, -1), t) : NULL;
  s.positions = dense ? tc_apart_from(c, s.positions, t) : NULL;
  return s.positions && tc_scatter_elements(c, &s, dense, accumulate) ? tc_commit_write(t, plan) : NULL;
}

tc_tensor *tc_scatter(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index, tc_tensor *source, bool in_place) {
  return scatter_(c, in_place ? t : tc_clone(c, t), dim, index, source, false);
}

tc_tensor *tc_scatter_add(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index, tc_tensor *source, bool in_place) {
  if (!t || !source || !tc_adds_wider(t)) return scatter_(c, in_place ? t : tc_clone(c, t), dim, index, source, true);
  if (!source->is_number && !check_source(c, t, source)) return NULL;
  tc_tensor *sums = scatter_(c, tc_cast(c, t, TC_FLOAT32), dim, index, tc_cast(c, source, TC_FLOAT32), true);
  return in_place ? tc_copy_(c, t, sums) : tc_cast(c, sums, t->dtype);
}

tc_tensor *tc_scattered_part(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor **index, tc_tensor *source) {
  tc_selection s;
  if (!source || select_along(c, t, dim, *index, &s) < 0 || !(source = moved_part(c, t, source, *index))) return NULL;
  *index = s.positions;
  return tc_same_shape(source, *index) ? source : corner(c, source, *index, -1);
}

tc_tensor *tc_scatter_reducing(tc_call *c, tc_reducer reducer, tc_tensor *t, int dim, tc_tensor *index,
                               tc_tensor *source) {
  tc_selection s;
  tc_tensor *out = t && source ? tc_clone(c, tc_alias(c, t)) : NULL;
  return select_along(c, out, dim, index, &s) >= 0 && tc_reduce_into_elements(c, reducer, &s, source) ? out : NULL;
}

tc_tensor *tc_take_along_dim(tc_call *c, tc_tensor *t, tc_tensor *index, int64_t dim) {
  int d = t && index ? tc_wrap_dim(c, dim, t->ndim) : -1;
  if (d < 0) return NULL;
  tc_ints shape = tc_shape_of(t), across = tc_shape_of(index);
  shape.at[d] = across.at[d] = 1;
  if (t->ndim != index->ndim || !tc_broadcast_with(&shape, across.count, across.at))
    return tc_fail(c, "shape %s and the index's %s must have as many dimensions, and broadcast outside dimension %d",
                   tc_shape_text(t).s, tc_shape_text(index).s, d + 1);
  shape.at[d] = -1;
  return tc_gather(c, tc_expand(c, t, &shape), d, tc_expand(c, index, &shape));
}

static tc_tensor *with_a_dimension(tc_call *c, tc_tensor *t) { return !t || t->ndim ? t : tc_unsqueeze(c, t, 0); }

/* Enters the index in `by_dim`, and gives its dimension, or -1. */
static int slices_along(tc_call *c, const tc_tensor *t, int64_t dim, tc_tensor *index, tc_tensor **by_dim) {
  int d = t && index ? tc_wrap_dim(c, dim, t->ndim) : -1;
  if (d < 0) return -1;
  if (index->ndim > 1) tc_fail(c, "the index must be a vector, not shape %s", tc_shape_text(index).s);
  if (t->ndim == 0 && index->numel != 1)
    tc_fail(c, "a 0-d tensor takes one index, not shape %s", tc_shape_text(index).s);
  by_dim[d] = with_a_dimension(c, index);
  return c->failed ? -1 : d;
}

tc_tensor *tc_index_select(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index) {
  tc_tensor *by_dim[TC_MAX_DIMS] = {0};
  if (slices_along(c, t, dim, index, by_dim) < 0) return NULL;
  return t->ndim ? tc_take(c, t, by_dim) : tc_gather(c, t, 0, tc_squeeze(c, index, NULL));
}

static bool check_slices(tc_call *c, const tc_tensor *t, int dim, const tc_tensor *index, const tc_tensor *source) {
  tc_ints shape = tc_shape_of(t);
  shape.at[dim] = index->numel;
  bool fits = rank(source) == rank(t);
  for (int d = 0; fits && d < rank(t); d++) fits = tc_size_along(source, d) == shape.at[d];
  return fits || tc_fail(c, "the source must have shape %s, a slice for each index, not %s",
                         tc_sizes_text(shape.count, shape.at).s, tc_shape_text(source).s);
}

static tc_tensor *put_slices(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index, tc_tensor *source,
                             bool accumulate, bool in_place) {
  tc_tensor *by_dim[TC_MAX_DIMS] = {0};
  int d = source ? slices_along(c, t, dim, index, by_dim) : -1;
  if (d < 0 || !check_source(c, t, source) || !check_slices(c, t, d, index, source)) return NULL;
  if (t->ndim && accumulate && !in_place && tc_adds_wider(t))
    return tc_cast(c, tc_put_(c, tc_cast(c, t, TC_FLOAT32), by_dim, source, true), t->dtype);
  if (!in_place && !(t = tc_clone(c, t))) return NULL;
  return t->ndim ? tc_put_(c, t, by_dim, source, accumulate) : scatter_(c, t, 0, index, source, accumulate);
}

tc_tensor *tc_index_copy(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index, tc_tensor *source, bool in_place) {
  return put_slices(c, t, dim, index, source, false, in_place);
}

tc_tensor *tc_index_add(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index, tc_tensor *source, tc_tensor *alpha,
                        bool in_place) {
  if (alpha && source && !tc_is_inexact(source->dtype))
    alpha = tc_filled(c, tc_empty(c, 0, NULL, source->dtype, TC_CPU), tc_value_of(alpha));
  if (c->failed) return NULL;
  return put_slices(c, t, dim, index, alpha ? TC_APPLY(c, mul, source, alpha) : source, true, in_place);
}

tc_tensor *tc_index_fill(tc_call *c, tc_tensor *t, int64_t dim, tc_tensor *index, tc_tensor *value, bool in_place) {
  if (!t || !value || !(t = in_place ? t : tc_clone(c, t))) return NULL;
  if (value->ndim)
    return tc_fail(c, "the value must be a number or a 0-d tensor, not shape %s; use index_copy",
                   tc_shape_text(value).s);
  tc_tensor *by_dim[TC_MAX_DIMS] = {0}, *view = with_a_dimension(c, t);
  return slices_along(c, view, dim, index, by_dim) >= 0 && tc_put_(c, view, by_dim, value, false) ? t : NULL;
}

/* Fails with 0. */
static int64_t count_classes(tc_call *c, tc_tensor *labels) {
  tc_scalar largest;
  if (labels->numel == 0) tc_fail(c, "there are no labels to tell the number of classes; give num_classes");
  tc_tensor *found = c->failed ? NULL : tc_extreme(c, TC_MAX, labels, TC_ALL_DIMS, false, true);
  if (!found || !tc_read_element(c, found, 0, &largest)) return 0;
  return largest.integer > 1 ? largest.integer : 1;
}

tc_tensor *tc_one_hot(tc_call *c, tc_tensor *labels, int64_t classes) {
  if (!labels || !tc_check_ndim(c, labels->ndim + 1) || !tc_check_integers(c, "labels", labels)) return NULL;
  if (classes < 1 && classes != -1) return tc_fail(c, "num_classes must be at least 1, not %" PRId64, classes);
  tc_ints shape = tc_shape_of(labels);
  tc_tensor *positions = tc_cast(c, labels, TC_INT64);
  if (positions && classes == -1) classes = count_classes(c, positions);
  shape.at[shape.count++] = classes;
  tc_tensor *out = c->failed ? NULL : tc_zeros(c, shape.count, shape.at, TC_INT64, labels->device);
  tc_tensor *one = tc_filled(c, tc_empty(c, 0, NULL, TC_INT64, labels->device), tc_integer(1));
  if (!out || !one) return NULL;
  tc_selection s = {
      .first = corner(c, out, labels, -1), .positions = positions, .condition = TC_LABEL, .limit = classes, .step = 1};
  tc_tensor *ones = corner(c, one, labels, -1);
  return s.first && ones && tc_scatter_elements(c, &s, ones, false) ? out : NULL;
}
