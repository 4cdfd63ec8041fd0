/* Turns tensors of positions into one selection, which a backend gathers or scatters. */
#include "ops/index/advanced_indexing.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "core/small_copy.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/in_place.h"
#include "ops/shape/views.h"

tc_tensor *tc_positions_on(tc_call *c, tc_tensor *positions, tc_device device, int64_t size) {
  if (!positions || !tc_check_integers(c, "positions", positions)) return NULL;
  if (positions->device != TC_CPU && !tc_check_same_device(c, device, positions->device)) return NULL;
  if (positions->device != device && !tc_check(c, positions, TC_INDEX, size)) return NULL;
  return tc_to(c, positions, device, TC_INT64);
}

/* Several tensors of positions become one, of offsets in storage counted from 1. */
static bool combine_positions(tc_call *c, tc_tensor *t, tc_tensor *const *by_dim, int count, tc_selection *s) {
  *s = (tc_selection){.positions = count > 1 ? tc_int(c, 1) : NULL, .condition = TC_LABEL, .limit = 1, .step = 1};
  for (int d = 0; d < t->ndim && !c->failed; d++) {
    tc_tensor *positions = by_dim[d] ? tc_positions_on(c, by_dim[d], t->device, t->shape[d]) : NULL;
    if (positions && count == 1) {
      *s = (tc_selection){.positions = positions, .condition = TC_INDEX, .limit = t->shape[d], .step = t->stride[d]};
    } else if (positions && tc_check(c, positions, TC_INDEX, t->shape[d])) {
      tc_tensor *operands[] = {s->positions, positions, tc_int(c, t->shape[d]), tc_int(c, t->stride[d])};
      s->positions = tc_apply(c, t->device == TC_CPU ? TC_OP_locate_checked : TC_OP_locate, operands, false);
      s->limit = t->shape[d] && s->limit ? s->limit + (t->shape[d] - 1) * t->stride[d] : 0;
    }
  }
  return !c->failed;
}

/* How many of the untouched dimensions come before the positions' own. 0-d positions only remove a dimension. */
static int place_of_positions(const tc_tensor *t, tc_tensor *const *by_dim) {
  int untouched = 0, place = -1;
  for (int d = 0; d < t->ndim; d++) {
    untouched += !by_dim[d];
    if (!by_dim[d] || by_dim[d]->ndim == 0) continue;
    if (place >= 0 && place != untouched) return 0;
    place = untouched;
  }
  return place < 0 ? 0 : place;
}

/* s->first gets the shape of what is picked. */
static bool select_elements(tc_call *c, tc_tensor *t, tc_tensor *const *by_dim, tc_selection *s) {
  int count = 0;
  for (int d = 0; d < t->ndim; d++) count += by_dim[d] != NULL;
  if (!combine_positions(c, t, by_dim, count, s) || !s->positions) return false;
  const tc_tensor *positions = s->positions;
  int ndim = t->ndim - count + positions->ndim, place = place_of_positions(t, by_dim);
  if (!tc_check_ndim(c, ndim)) return false;
  int64_t shape[TC_MAX_DIMS], stride[TC_MAX_DIMS] = {0};
  int64_t position_shape[TC_MAX_DIMS], position_stride[TC_MAX_DIMS] = {0};
  for (int i = 0, d = 0; i < ndim; i++) {
    if (i >= place && i < place + positions->ndim) {
      shape[i] = position_shape[i] = positions->shape[i - place];
      position_stride[i] = positions->stride[i - place];
      continue;
    }
    while (by_dim[d]) d++;
    position_shape[i] = 1;
    shape[i] = t->shape[d];
    stride[i] = t->stride[d++];
  }
  if (tc_count_elements(c, ndim, shape) < 0) return false;
  s->first = tc_alias_as(c, t, ndim, shape, stride, t->offset);
  s->positions = tc_alias_as(c, positions, ndim, position_shape, position_stride, positions->offset);
  return s->first && s->positions;
}

static bool saved_positions(tc_call *c, const tc_node *node, tc_tensor **by_dim) {
  for (int d = 0; d < node->saved_count; d++) by_dim[d] = tc_saved_tensor(c, node, d);
  return !c->failed;
}

static bool add_taken(tc_call *c, const tc_node *node, tc_tensor *whole, tc_tensor *g) {
  tc_tensor *by_dim[TC_MAX_DIMS] = {0};
  return saved_positions(c, node, by_dim) && tc_put_(c, whole, by_dim, g, true);
}

tc_tensor *tc_selection_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  tc_tensor *whole = tc_zeros_for(c, tc_input_slot(node, input));
  return node->add_to(c, node, whole, g[0]) ? whole : NULL;
}

static bool picks_rows(const tc_tensor *t, tc_tensor *const *by_dim) {
  for (int d = 1; d < t->ndim; d++)
    if (by_dim[d]) return false;
  const tc_tensor *positions = t->ndim ? by_dim[0] : NULL;
  return positions && positions->ndim == 1;
}

static tc_tensor *gathered(tc_call *c, tc_tensor *t, tc_tensor *const *by_dim) {
  tc_tensor *out = picks_rows(t, by_dim) ? tc_index_small(c, t, by_dim[0]) : NULL;
  if (out || c->failed) return out;
  tc_selection s;
  if (!select_elements(c, t, by_dim, &s)) return NULL;
  out = tc_empty(c, s.first->ndim, s.first->shape, t->dtype, t->device);
  return out && tc_gather_elements(c, out, &s) ? out : NULL;
}

tc_tensor *tc_take(tc_call *c, tc_tensor *t, tc_tensor *const *by_dim) {
  tc_tensor *out = t ? gathered(c, t, by_dim) : NULL;
  if (!out) return NULL;
  tc_recipe recipe = {
      .gradient = tc_selection_gradient, .add_to = add_taken, TC_INPUTS(t), .saved_count = t->ndim, .saved = by_dim};
  return tc_record(c, out, &recipe);
}

/* Inputs: the target as it was, and the values. */
static bool put_gradients(tc_call *c, const tc_node *node, tc_tensor *const *g, const bool *wanted,
                          tc_tensor **results) {
  tc_tensor *by_dim[TC_MAX_DIMS] = {0};
  bool accumulate = *(const bool *)node->data, in_place = tc_may_overwrite(c, g[0]);
  if (!saved_positions(c, node, by_dim)) return false;
  if (wanted[1]) results[1] = tc_take(c, g[0], by_dim);
  if (wanted[0])
    results[0] = accumulate ? g[0] : tc_put_(c, in_place ? g[0] : tc_clone(c, g[0]), by_dim, tc_int(c, 0), false);
  return !c->failed;
}

bool tc_chooses_among_repeats(const tc_call *c, const tc_tensor *t, tc_tensor *values) {
  return (tc_is_recorded(c, values) && tc_is_inexact(t->dtype)) ||
         (t->dtype == TC_COMPLEX128 && t->device != TC_CPU && values->numel > 1);
}

tc_tensor *tc_kept_ordinals(tc_call *c, tc_tensor *found, int64_t count) {
  return TC_APPLY(c, clamp, found, tc_int(c, 1), tc_int(c, count));
}

/* Where a position is repeated, one value wins. A trial write of the values'
   ordinals picks the winner. The losers become constants that equal it, since a GPU may let any of them win. */
static tc_tensor *resolve_repeats(tc_call *c, const tc_tensor *t, tc_tensor *const *by_dim, const tc_selection *s,
                                  tc_tensor *values) {
  tc_ints places = tc_shape_of(t), each = tc_shape_of(s->positions), shape = tc_shape_of(s->first);
  int first = place_of_positions(t, by_dim), last = first + s->first->ndim - 1;
  for (int d = 0; d < t->ndim; d++) {
    if (by_dim[d]) continue;
    places.at[d] = 1;
    last--;
  }
  int64_t count = s->positions->numel;
  tc_tensor *ordinals = tc_view(c, tc_positions(c, count, t->device), &each);
  tc_tensor *trial = tc_put_(c, tc_empty(c, t->ndim, places.at, TC_INT64, t->device), by_dim, ordinals, false);
  tc_tensor *kept = tc_kept_ordinals(c, tc_take(c, trial, by_dim), count), *along[TC_MAX_DIMS] = {0};
  values = tc_expand(c, tc_to(c, values, t->device, TC_NO_DTYPE), &shape);
  along[first] = tc_flatten(c, kept, 0, -1);
  if (c->failed) return NULL;
  tc_tensor *equals = tc_reshape(c, tc_take(c, tc_flatten(c, tc_alias(c, values), first, last), along), &shape);
  return TC_APPLY(c, where, TC_APPLY(c, eq, kept, ordinals), values, equals);
}

tc_tensor *tc_put_(tc_call *c, tc_tensor *t, tc_tensor *const *by_dim, tc_tensor *values, bool accumulate) {
  tc_selection s;
  if (t && accumulate && tc_adds_wider(t))
    return tc_copy_(c, t, tc_put_(c, tc_cast(c, t, TC_FLOAT32), by_dim, values, true));
  if (!t || !values || !select_elements(c, t, by_dim, &s)) return NULL;
  if (values->is_number && !tc_check_fits(c, tc_value_of(values), t->dtype)) return NULL;
  if (!tc_broadcasts_to(values, s.first->ndim, s.first->shape))
    return tc_fail(c, "shape %s does not broadcast to the target's %s", tc_shape_text(values).s,
                   tc_shape_text(s.first).s);
  if (!accumulate && s.positions->numel > 1 && s.first->numel && tc_chooses_among_repeats(c, t, values))
    values = resolve_repeats(c, t, by_dim, &s, values);
  tc_recipe recipe = {
      .gradients = put_gradients, TC_INPUTS(t, values), .saved_count = t->ndim, .saved = by_dim, TC_DATA(accumulate)};
  tc_tensor *plan = tc_plan_write(c, t, NULL, &recipe);
  if (!plan) return NULL;
  tc_ints shape = tc_shape_of(s.first);
  tc_tensor *dense = tc_expand(c, tc_apart_from(c, tc_to(c, tc_alias(c, values), t->device, t->dtype), t), &shape);
  s.positions = tc_apart_from(c, s.positions, t);
  return dense && s.positions && tc_scatter_elements(c, &s, dense, accumulate) ? tc_commit_write(t, plan) : NULL;
}
