/* The basic views, which change only the shape, the strides and the offset: reshape, permute, expand and slice. */
#include "ops/shape/views.h"

#include "core/hidden_layout.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/factories.h"
#include "ops/grad/record.h"

#include <inttypes.h>

bool tc_check_ndim(tc_call *c, int ndim) {
  return ndim <= TC_MAX_DIMS || tc_fail(c, "a tensor has at most %d dimensions, not %d", TC_MAX_DIMS, ndim);
}

static tc_tensor *reshape_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  tc_ints shape = tc_slot_shape(tc_input_slot(node, input));
  return tc_reshape(c, g[0], &shape);
}

static tc_tensor *reshaped(tc_call *c, const tc_node *node, tc_tensor *whole) {
  tc_ints shape = tc_slot_shape(&node->outputs[0]);
  int64_t stride[TC_MAX_DIMS];
  return tc_view_strides(whole, &shape, stride) ? tc_view(c, whole, &shape) : NULL;
}

bool tc_infer_shape(tc_call *c, const tc_tensor *t, const tc_ints *asked, tc_ints *shape) {
  *shape = *asked;
  int unknown = 0;
  while (unknown < shape->count && shape->at[unknown] != -1) unknown++;
  for (int d = unknown + 1; d < shape->count; d++)
    if (shape->at[d] == -1)
      return tc_fail(c, "only one size can be -1 in %s", tc_sizes_text(asked->count, asked->at).s);
  if (unknown < shape->count) shape->at[unknown] = 1;
  int64_t known = tc_count_elements(c, shape->count, shape->at);
  if (known < 0) return false;
  if (unknown == shape->count ? known != t->numel : known == 0 || t->numel % known != 0)
    return tc_fail(c, "shape %s does not fit the %" PRId64 " elements of shape %s",
                   tc_sizes_text(asked->count, asked->at).s, t->numel, tc_shape_text(t).s);
  if (unknown < shape->count) shape->at[unknown] = t->numel / known;
  return true;
}

static tc_tensor *reshape(tc_call *c, tc_tensor *t, const tc_ints *asked, bool may_copy) {
  tc_ints shape;
  int64_t stride[TC_MAX_DIMS];
  if (!t || !tc_infer_shape(c, t, asked, &shape)) return NULL;
  if (tc_view_strides(t, &shape, stride))
    return tc_record(c, tc_new_view(c, t, shape.count, shape.at, stride, t->offset),
                     &(tc_recipe){.gradient = reshape_gradient, .view_of = reshaped, TC_INPUTS(t)});
  if (may_copy) return reshape(c, tc_contiguous(c, t), &shape, false);
  tc_tensor scratch;
  const int64_t *shown = tc_as_shown(t, &scratch)->stride;
  return tc_fail(c, "shape %s with strides %s cannot be viewed as %s; use :reshape, which copies when it must",
                 tc_shape_text(t).s, tc_sizes_text(t->ndim, shown).s, tc_sizes_text(shape.count, shape.at).s);
}

tc_tensor *tc_view(tc_call *c, tc_tensor *t, const tc_ints *shape) { return reshape(c, t, shape, false); }
tc_tensor *tc_reshape(tc_call *c, tc_tensor *t, const tc_ints *shape) { return reshape(c, t, shape, true); }

bool tc_flattened_shape(tc_call *c, const tc_tensor *t, int64_t first, int64_t last, tc_ints *shape) {
  int from = tc_wrap_dim(c, first, t->ndim), to = tc_wrap_dim(c, last, t->ndim);
  if (from < 0 || to < 0) return false;
  if (from > to) return tc_fail(c, "start_dim %d comes after end_dim %d", from + 1, to + 1);
  *shape = (tc_ints){.count = t->ndim ? 0 : 1, .at = {1}};
  for (int d = 0; d < t->ndim; d++) {
    if (d > from && d <= to)
      shape->at[from] *= t->shape[d];
    else
      shape->at[shape->count++] = t->shape[d];
  }
  return true;
}

tc_tensor *tc_flatten(tc_call *c, tc_tensor *t, int64_t first, int64_t last) {
  tc_ints shape;
  shape.count = 0;
  return t && tc_flattened_shape(c, t, first, last, &shape) ? tc_reshape(c, t, &shape) : NULL;
}

tc_tensor *tc_squeeze(tc_call *c, tc_tensor *t, const tc_ints *dims) {
  int mask = !t ? -1 : dims ? tc_wrap_dims(c, dims, t->ndim) : INT32_MAX;
  if (mask < 0) return NULL;
  int ndim = 0;
  int64_t shape[TC_MAX_DIMS], stride[TC_MAX_DIMS];
  for (int d = 0; d < t->ndim; d++) {
    if (mask >> d & 1 && t->shape[d] == 1) continue;
    shape[ndim] = t->shape[d];
    stride[ndim++] = t->stride[d];
  }
  return tc_record(c, tc_new_view(c, t, ndim, shape, stride, t->offset),
                   &(tc_recipe){.gradient = reshape_gradient, .view_of = reshaped, TC_INPUTS(t)});
}

tc_tensor *tc_unsqueeze(tc_call *c, tc_tensor *t, int64_t dim) {
  int at = t && tc_check_ndim(c, t->ndim + 1) ? tc_wrap_dim(c, dim, t->ndim + 1) : -1;
  if (at < 0) return NULL;
  int64_t shape[TC_MAX_DIMS], stride[TC_MAX_DIMS];
  for (int d = 0; d < t->ndim; d++) {
    shape[d + (d >= at)] = t->shape[d];
    stride[d + (d >= at)] = t->stride[d];
  }
  shape[at] = 1;
  stride[at] = at < t->ndim ? t->shape[at] * t->stride[at] : 1;
  return tc_record(c, tc_new_view(c, t, t->ndim + 1, shape, stride, t->offset),
                   &(tc_recipe){.gradient = reshape_gradient, .view_of = reshaped, TC_INPUTS(t)});
}

typedef struct permutation {
  uint8_t from[TC_MAX_DIMS];
} permutation;

static tc_gradient_fn permute_gradient;
static tc_view_fn permuted;

static tc_tensor *permute(tc_call *c, tc_tensor *t, const permutation *p) {
  int64_t shape[TC_MAX_DIMS], stride[TC_MAX_DIMS];
  for (int d = 0; d < t->ndim; d++) {
    shape[d] = t->shape[p->from[d]];
    stride[d] = t->stride[p->from[d]];
  }
  return tc_record(c, tc_new_view(c, t, t->ndim, shape, stride, t->offset),
                   &(tc_recipe){.gradient = permute_gradient, .view_of = permuted, TC_INPUTS(t), TC_DATA(*p)});
}

static tc_tensor *permuted(tc_call *c, const tc_node *node, tc_tensor *whole) { return permute(c, whole, node->data); }

static tc_tensor *permute_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  const permutation *forward = node->data;
  permutation back = {0};
  for (int d = 0; d < g[0]->ndim; d++) back.from[forward->from[d]] = (uint8_t)d;
  return permute(c, g[0], &back);
}

tc_tensor *tc_permute(tc_call *c, tc_tensor *t, const tc_ints *dims) {
  if (!t) return NULL;
  if (dims->count != t->ndim)
    return tc_fail(c, "shape %s needs %d dimensions, not %d", tc_shape_text(t).s, t->ndim, dims->count);
  if (tc_wrap_dims(c, dims, t->ndim) < 0) return NULL;
  permutation p = {0};
  for (int d = 0; d < t->ndim; d++) p.from[d] = (uint8_t)tc_wrap_dim(c, dims->at[d], t->ndim);
  return permute(c, t, &p);
}

tc_tensor *tc_transpose(tc_call *c, tc_tensor *t, int64_t a, int64_t b) {
  if (!t) return NULL;
  int first = tc_wrap_dim(c, a, t->ndim), second = tc_wrap_dim(c, b, t->ndim);
  if (first < 0 || second < 0) return NULL;
  permutation p = {0};
  for (int d = 0; d < t->ndim; d++) p.from[d] = (uint8_t)(d == first ? second : d == second ? first : d);
  return permute(c, t, &p);
}

tc_tensor *tc_reverse_dims(tc_call *c, tc_tensor *t) {
  if (!t) return NULL;
  permutation p = {0};
  for (int d = 0; d < t->ndim; d++) p.from[d] = (uint8_t)(t->ndim - 1 - d);
  return permute(c, t, &p);
}

tc_tensor *tc_expand(tc_call *c, tc_tensor *t, const tc_ints *asked) {
  if (!t) return NULL;
  tc_ints shape = *asked;
  int64_t stride[TC_MAX_DIMS] = {0};
  int added = shape.count - t->ndim;
  for (int d = 0; added >= 0 && d < t->ndim; d++) {
    if (shape.at[added + d] == -1) shape.at[added + d] = t->shape[d];
    if (shape.at[added + d] == t->shape[d]) stride[added + d] = t->stride[d];
  }
  if (!tc_broadcasts_to(t, shape.count, shape.at))
    return tc_fail(c, "shape %s does not expand to %s; only sizes of 1 can grow", tc_shape_text(t).s,
                   tc_sizes_text(asked->count, asked->at).s);
  if (tc_count_elements(c, shape.count, shape.at) < 0) return NULL;
  return tc_record(c, tc_new_view(c, t, shape.count, shape.at, stride, t->offset),
                   &(tc_recipe){.gradient = tc_pass_gradient, .sums = true, TC_INPUTS(t)});
}

void tc_whole_box(tc_box *box, const tc_tensor *t) {
  box->dropped = 0;
  for (int d = 0; d < t->ndim; d++) {
    box->dim[d].start = 0;
    box->dim[d].length = t->shape[d];
    box->dim[d].step = 1;
  }
}

static tc_tensor *sliced(tc_call *c, const tc_node *node, tc_tensor *whole) { return tc_slice(c, whole, node->data); }

const tc_box *tc_box_of(const tc_node *node) { return node->view_of == sliced ? node->data : NULL; }

tc_tensor *tc_view_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  tc_tensor *whole = tc_zeros_for(c, tc_input_slot(node, input));
  return tc_copy_(c, node->view_of(c, node, whole), g[0]) ? whole : NULL;
}

/* A slice that leaves nothing out is a reshape. */
static tc_tensor *slice_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  const tc_slot *slot = tc_input_slot(node, input);
  const tc_box *box = node->data;
  for (int d = 0; d < slot->ndim; d++)
    if (box->dim[d].length != slot->shape[d]) return tc_view_gradient(c, node, g, input);
  return reshape_gradient(c, node, g, input);
}

tc_tensor *tc_slice(tc_call *c, tc_tensor *t, const tc_box *box) {
  if (!t) return NULL;
  int ndim = 0;
  int64_t shape[TC_MAX_DIMS], stride[TC_MAX_DIMS], offset = t->offset;
  for (int d = 0; d < t->ndim; d++) {
    offset += box->dim[d].start * t->stride[d];
    if (box->dropped >> d & 1) continue;
    shape[ndim] = box->dim[d].length;
    stride[ndim++] = t->stride[d] * (box->dim[d].length > 1 ? box->dim[d].step : 1);
  }
  size_t used = offsetof(tc_box, dim) + (size_t)t->ndim * sizeof box->dim[0];
  tc_recipe recipe = {.gradient = slice_gradient, .view_of = sliced, TC_INPUTS(t), .data = box, .data_size = used};
  return tc_record(c, tc_new_view(c, t, ndim, shape, stride, offset), &recipe);
}

int tc_existing_dim(tc_call *c, const tc_tensor *t, int64_t dim) {
  if (t && t->ndim == 0) tc_fail(c, "a 0-d tensor has no dimensions");
  return t && t->ndim ? tc_wrap_dim(c, dim, t->ndim) : -1;
}

tc_tensor *tc_narrow(tc_call *c, tc_tensor *t, int64_t dim, int64_t start, int64_t length) {
  int d = tc_existing_dim(c, t, dim);
  if (d < 0) return NULL;
  tc_box box;
  tc_whole_box(&box, t);
  int64_t size = t->shape[d], from = start < 0 ? start + size : start;
  if (from < 0 || length < 0 || length > size - from)
    return tc_fail(c, "%" PRId64 " elements from position %" PRId64 " are out of range for dimension %d of shape %s",
                   length, start < 0 ? start : start + 1, d + 1, tc_shape_text(t).s);
  box.dim[d].start = from;
  box.dim[d].length = length;
  return tc_slice(c, t, &box);
}

int64_t tc_wrap_index(tc_call *c, const tc_tensor *t, int dim, int64_t index) {
  int64_t size = t->shape[dim];
  if (index >= -size && index < size) return index < 0 ? index + size : index;
  tc_fail(c, "index %" PRId64 " is out of range for dimension %d of shape %s", index < 0 ? index : index + 1, dim + 1,
          tc_shape_text(t).s);
  return -1;
}

tc_tensor *tc_select(tc_call *c, tc_tensor *t, int64_t dim, int64_t index) {
  int d = tc_existing_dim(c, t, dim);
  if (d < 0) return NULL;
  tc_box box;
  tc_whole_box(&box, t);
  box.dim[d].start = tc_wrap_index(c, t, d, index);
  box.dim[d].length = 1;
  box.dropped = 1 << d;
  return box.dim[d].start < 0 ? NULL : tc_slice(c, t, &box);
}
