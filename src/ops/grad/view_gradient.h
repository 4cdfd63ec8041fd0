/* Gradients for views of which only the strides are known. They work on a flat stand-in for the base's storage. */
#ifndef TC_OPS_GRAD_VIEW_GRADIENT_H
#define TC_OPS_GRAD_VIEW_GRADIENT_H

#include "autograd/graph.h"

typedef struct tc_window {
  tc_ints shape;
  int64_t stride[TC_MAX_DIMS], offset;
} tc_window;

/* Where a view and its base lie among the `extent` elements that the base spans. */
typedef struct tc_placing {
  tc_window view, base;
  int64_t extent;
} tc_placing;

tc_placing tc_placing_of(const tc_tensor *view);

/* All have a tc_placing as their data. A stale view has the input (base), and an overlay (base, the view's new value).
 */
tc_gradient_fn tc_stale_view_gradient;
tc_view_fn tc_stale_view_of;
tc_gradients_fn tc_overlay_gradients;

#endif
