/* Gives results their nodes, and rebuilds the history of a view whose base has been written to. */
#include "ops/grad/record.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/factories.h"

bool tc_record_many(tc_call *c, int count, tc_tensor *const *results, const tc_recipe *recipe) {
  if (c->failed || !tc_has_recorded_input(c, recipe)) return !c->failed;
  for (int i = 0; i < recipe->input_count; i++)
    if (!tc_refresh(c, recipe->inputs[i])) return false;
  for (int i = 0; i < recipe->saved_count; i++)
    if (!tc_refresh(c, recipe->saved[i])) return false;
  if (!tc_node_attach(c, recipe, count, results)) return false;
  /* A view or a copy of an expanded tensor only hands its gradient on to be summed. */
  bool hands_on =
      recipe->view_of || (recipe->gradient == tc_pass_gradient && results[0]->dtype == recipe->inputs[0]->dtype);
  tc_node *node = hands_on ? tc_node_of(results[0]) : NULL;
  if (node && node->inputs[0].node) node->sums |= node->inputs[0].node->sums;
  return true;
}

tc_tensor *tc_record(tc_call *c, tc_tensor *result, const tc_recipe *recipe) {
  if (!result || !tc_is_differentiable(result->dtype)) return result;
  return tc_record_many(c, 1, &result, recipe) ? result : NULL;
}

tc_tensor *tc_pass_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)c, (void)node, (void)input;
  return g[0];
}

tc_tensor *tc_new_view(tc_call *c, tc_tensor *t, int ndim, const int64_t *shape, const int64_t *stride,
                       int64_t offset) {
  tc_tensor *view = tc_alias_as(c, t, ndim, shape, stride, offset);
  if (!view) return NULL;
  view->base = tc_retain(t->base ? t->base : t);
  view->base->views++;
  view->rewrites = view->base->rewrites;
  view->untracked = t->untracked || !c->grad_enabled;
  return view;
}

tc_tensor *tc_new_view_as(tc_call *c, tc_tensor *t, const tc_window *geometry) {
  tc_tensor *view = tc_new_view(c, t, geometry->shape.count, geometry->shape.at, geometry->stride, geometry->offset);
  if (!view || geometry->is_complex == tc_is_complex(t->dtype)) return view;
  view->dtype = (geometry->is_complex ? tc_complex_dtype : tc_real_dtype)(t->dtype);
  if (view->numel == 0) view->offset = geometry->is_complex ? t->offset / 2 : 2 * t->offset;
  return view;
}

void tc_settle(tc_tensor *t) {
  /* A view with a second handle is not a new result. If it changed here, the outcome would depend on when the
     collector freed its base. */
  if (t->base && t->references == 1 && t->base->references == 1 && !tc_is_stale(t)) tc_drop_base(t);
}

/* Of a stale view only the strides are known, not the steps that made it. So its gradient goes by way of a flat vector
   that stands for the base's memory, as that of PyTorch's as_strided does. */

static int64_t real_offset(const tc_tensor *t) { return tc_is_complex(t->dtype) ? 2 * t->offset : t->offset; }

static tc_window window_of(const tc_tensor *t, int64_t origin) {
  tc_window w = {.shape = tc_shape_of(t), .is_complex = tc_is_complex(t->dtype)};
  w.offset = t->offset - (w.is_complex ? origin / 2 : origin);
  for (int d = 0; d < t->ndim; d++) w.stride[d] = t->stride[d];
  return w;
}

tc_placing tc_placing_of(const tc_tensor *view) {
  const tc_tensor *base = view->base;
  /* Complex elements start at even places, even in a real base that does not. */
  int64_t lead = tc_is_complex(view->dtype) ? real_offset(base) % 2 : 0, origin = real_offset(base) - lead;
  int64_t extent = lead + (tc_is_complex(base->dtype) ? 2 : 1) * tc_extent(base);
  return (tc_placing){window_of(view, origin), window_of(base, origin), extent};
}

static tc_tensor *window_in(tc_call *c, tc_tensor *t, const tc_window *w) {
  if (!t) return NULL;
  tc_window placed = *w;
  placed.offset += w->is_complex ? real_offset(t) / 2 : real_offset(t);
  return tc_new_view_as(c, t, &placed);
}

static tc_gradient_fn as_strided_gradient, spread_gradient, stale_view_gradient;
static tc_view_fn stale_view_of;

tc_tensor *tc_window_view(tc_call *c, tc_tensor *flat, const tc_window *w) {
  return tc_record(c, window_in(c, flat, w), &(tc_recipe){as_strided_gradient, TC_INPUTS(flat), TC_DATA(*w)});
}

/* For a window whose elements share memory: each place gets the sum of its terms, in float32 for halves. */
static bool add_overlapping(tc_call *c, tc_tensor *zeros, const tc_window *w, tc_tensor *g) {
  bool widens = tc_compute_dtype(g->dtype) != g->dtype;
  tc_tensor *sums = widens ? tc_zeros(c, 1, zeros->shape, TC_FLOAT32, g->device) : zeros;
  tc_tensor *terms = widens ? tc_copy_of(c, g, TC_FLOAT32, g->device, TC_MEMORY_ORDER) : g;
  tc_window of_positions = *w;
  of_positions.is_complex = false;
  tc_selection places = {.first = window_in(c, sums, &(tc_window){.shape = w->shape, .is_complex = w->is_complex}),
                         .positions = window_in(c, tc_positions(c, zeros->numel, g->device), &of_positions),
                         .condition = TC_INDEX,
                         .limit = zeros->numel,
                         .step = 1};
  return !c->failed && tc_scatter_elements(c, &places, terms, true) && (!widens || tc_copy_elements(c, zeros, sums));
}

/* The adjoint of as_strided: a vector of zeros, with each element of g added where the window has it. */
static tc_tensor *spread(tc_call *c, tc_tensor *g, const tc_window *w, int64_t extent) {
  tc_tensor *flat = tc_zeros(c, 1, &extent, tc_real_dtype(g->dtype), g->device), *part = window_in(c, flat, w);
  if (!part) return NULL;
  bool done = tc_overlaps_itself(part) ? add_overlapping(c, flat, w, g) : tc_copy_elements(c, part, g);
  return tc_record(c, done ? flat : NULL, &(tc_recipe){spread_gradient, TC_INPUTS(g), TC_DATA(*w)});
}

static tc_tensor *as_strided_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  return spread(c, g[0], node->data, tc_input_slot(node, input)->shape[0]);
}

static tc_tensor *spread_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  return tc_window_view(c, g[0], node->data);
}

bool tc_has_base_strides(const tc_tensor *t, const tc_placing *p) {
  for (int d = 0; d < t->ndim; d++)
    if (t->shape[d] > 1 && t->stride[d] != p->base.stride[d]) return false;
  return !p->view.is_complex || real_offset(t) % 2 == p->base.offset;
}

tc_tensor *tc_copy_with_base_strides(tc_call *c, tc_tensor *t, const tc_placing *p) {
  return tc_window_view(c, spread(c, t, &p->base, p->extent), &p->base);
}

tc_tensor *tc_placed_view(tc_call *c, tc_tensor *whole, const tc_placing *p) {
  tc_recipe recipe = {stale_view_gradient, .view_of = stale_view_of, TC_INPUTS(whole), TC_DATA(*p)};
  return tc_record(c, window_in(c, whole, &p->view), &recipe);
}

static tc_tensor *stale_view_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  const tc_placing *p = node->data;
  return tc_window_view(c, spread(c, g[0], &p->view, p->extent), &p->base);
}

static tc_tensor *stale_view_of(tc_call *c, const tc_node *node, tc_tensor *whole) {
  tc_tensor *view = tc_has_base_strides(whole, node->data) ? tc_placed_view(c, whole, node->data) : NULL;
  return view && !tc_overlaps_itself(view) ? view : NULL;
}

bool tc_refresh(tc_call *c, tc_tensor *t) {
  if (!t || !tc_is_stale(t)) return true;
  tc_placing placing = tc_placing_of(t);
  tc_tensor *fresh = tc_alias(c, t);
  tc_recipe recipe = {stale_view_gradient, .view_of = stale_view_of, TC_INPUTS(t->base), TC_DATA(placing)};
  if (!fresh || !tc_node_attach(c, &recipe, 1, &fresh)) return false;
  tc_take_history(t, fresh);
  t->rewrites = t->base ? t->base->rewrites : 0;
  return true;
}
