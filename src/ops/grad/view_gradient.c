#include "ops/grad/view_gradient.h"

#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/factories.h"
#include "ops/grad/backward.h"
#include "ops/grad/record.h"
#include "ops/index/advanced_indexing.h"
#include "ops/shape/views.h"

static tc_window window_of(const tc_tensor *t, int64_t origin) {
  tc_window w = {.shape = tc_shape_of(t), .offset = t->offset - origin};
  for (int d = 0; d < t->ndim; d++) w.stride[d] = t->stride[d];
  return w;
}

tc_placing tc_placing_of(const tc_tensor *view) {
  const tc_tensor *base = view->base;
  return (tc_placing){window_of(view, base->offset), window_of(base, base->offset), tc_extent(base)};
}

static tc_gradient_fn look_gradient;

/* `flat` is a contiguous vector. */
static tc_tensor *look(tc_call *c, tc_tensor *flat, const tc_window *w) {
  if (!flat) return NULL;
  return tc_record(c, tc_new_view(c, flat, w->shape.count, w->shape.at, w->stride, flat->offset + w->offset),
                   &(tc_recipe){.gradient = look_gradient, TC_INPUTS(flat), TC_DATA(*w)});
}

/* The adjoint of look: a vector of zeros, with each of g added where the window has it. */
static tc_tensor *spread(tc_call *c, tc_tensor *g, const tc_window *w, int64_t extent) {
  tc_tensor *flat = tc_zeros(c, 1, &extent, g->dtype, g->device), *part = look(c, flat, w);
  if (!part) return NULL;
  if (!tc_overlaps_itself(part)) return tc_copy_(c, part, g) ? flat : NULL;
  tc_tensor *positions = look(c, tc_positions(c, extent, g->device), w);
  return positions ? tc_put_(c, flat, &positions, g, true) : NULL;
}

static tc_tensor *look_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  return spread(c, g[0], node->data, tc_input_slot(node, input)->shape[0]);
}

tc_tensor *tc_stale_view_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  const tc_placing *p = node->data;
  return look(c, spread(c, g[0], &p->view, p->extent), &p->base);
}

static bool has_strides_of(const tc_tensor *t, const tc_window *w) {
  for (int d = 0; d < t->ndim; d++)
    if (t->shape[d] > 1 && t->stride[d] != w->stride[d]) return false;
  return true;
}

/* The view's place in `whole`, which has the strides of the base. */
static tc_tensor *view_in(tc_call *c, tc_tensor *whole, const tc_placing *p) {
  if (!whole) return NULL;
  const tc_window *w = &p->view;
  tc_recipe recipe = {.gradient = tc_stale_view_gradient, .view_of = tc_stale_view_of, TC_INPUTS(whole), TC_DATA(*p)};
  return tc_record(c, tc_new_view(c, whole, w->shape.count, w->shape.at, w->stride, whole->offset + w->offset),
                   &recipe);
}

tc_tensor *tc_stale_view_of(tc_call *c, const tc_node *node, tc_tensor *whole) {
  const tc_placing *p = node->data;
  tc_tensor *view = has_strides_of(whole, &p->base) ? view_in(c, whole, p) : NULL;
  return view && !tc_overlaps_itself(view) ? view : NULL;
}

/* In a run of writes one tensor goes from each overlay to the one before, and each touches only its own window. */
bool tc_overlay_gradients(tc_call *c, const tc_node *node, tc_tensor *const *g, const bool *wanted,
                          tc_tensor **results) {
  const tc_placing *p = node->data;
  bool will_do = has_strides_of(g[0], &p->base) && (!wanted[0] || tc_may_overwrite(c, g[0]));
  results[0] = will_do ? g[0] : look(c, spread(c, g[0], &p->base, p->extent), &p->base);
  tc_tensor *part = view_in(c, results[0], p);
  results[1] = wanted[1] ? tc_clone(c, part) : NULL;
  return !c->failed && (!wanted[0] || tc_fill_(c, part, tc_integer(0)));
}
