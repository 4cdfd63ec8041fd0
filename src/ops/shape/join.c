/* cat and stack. */
#include "ops/shape/join.h"

#include "backend/conv/convolution.h"
#include "backend/jobs/copies.h"
#include "core/layout.h"
#include "core/small_copy.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/shape/views.h"

/* As in PyTorch, a tensor of shape {0} joins any shape, and adds nothing. */
static bool is_placeholder(const tc_tensor *t) { return t->ndim == 1 && t->numel == 0; }

/* The data: the dimension, where each part starts along it, and where the last one ends. */
static tc_tensor *cat_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  const int64_t *dim = node->data, *start = dim + 1 + input;
  if (start[1] == start[0]) return tc_zeros_for(c, tc_input_slot(node, input));
  return tc_narrow(c, g[0], *dim, start[0], start[1] - start[0]);
}

static tc_tensor *stack_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  return tc_select(c, g[0], *(const int *)node->data, input);
}

static bool check_parts(tc_call *c, int count, tc_tensor *const *parts, tc_dtype *dtype) {
  if (count == 0 || c->failed) return tc_fail(c, "needs at least one tensor");
  *dtype = parts[0]->dtype;
  for (int i = 1; i < count; i++) {
    if (!tc_check_same_device(c, parts[0]->device, parts[i]->device)) return false;
    *dtype = tc_promote(*dtype, parts[i]->dtype);
  }
  return true;
}

/* Copies a part to where it starts along `dim`; a stacked part lacks that dimension. */
static bool place(tc_call *c, tc_copies_job *copies, const tc_tensor *whole, int dim, int64_t start, tc_tensor *part) {
  if (tc_join_small(whole, dim, start, part)) return true;
  tc_tensor window = *whole;
  window.offset = start * whole->stride[dim];
  window.ndim = part->ndim;
  window.numel = part->numel;
  for (int d = 0; d < part->ndim; d++) {
    window.shape[d] = part->shape[d];
    window.stride[d] = whole->stride[d + (part->ndim < whole->ndim && d >= dim)];
  }
  return tc_add_copy(c, copies, &window, part);
}

/* With no starts, the parts are stacked. */
static bool place_all(tc_call *c, const tc_tensor *whole, int dim, const int64_t *starts, int count,
                      tc_tensor *const *parts) {
  tc_copies_job copies;
  copies.count = 0;
  for (int i = 0; i < count; i++)
    if (!place(c, &copies, whole, dim, starts ? starts[i] : i, parts[i])) return false;
  return tc_finish_copies(c, &copies, whole->device);
}

static bool differ_only_along(const tc_tensor *a, const tc_tensor *b, int dim) {
  for (int d = 0; a->ndim == b->ndim && d < a->ndim; d++)
    if (d != dim && a->shape[d] != b->shape[d]) return false;
  return a->ndim == b->ndim;
}

static bool find_starts(tc_call *c, int count, tc_tensor *const *parts, const tc_tensor *model, int dim,
                        int64_t *start) {
  start[0] = 0;
  for (int i = 0; i < count; i++) {
    const tc_tensor *t = parts[i];
    if (!is_placeholder(t) && !differ_only_along(model, t, dim))
      return tc_fail(c, "shapes %s and %s (tensor %d) may differ only in dimension %d", tc_shape_text(model).s,
                     tc_shape_text(t).s, i + 1, dim + 1);
    if (__builtin_add_overflow(start[i], is_placeholder(t) ? 0 : t->shape[dim], &start[i + 1]))
      return tc_fail(c, "the result is too large for any memory");
  }
  return true;
}

tc_tensor *tc_cat(tc_call *c, int count, tc_tensor *const *parts, int64_t dim) {
  tc_dtype dtype;
  if (!check_parts(c, count, parts, &dtype)) return NULL;
  const tc_tensor *model = parts[0];
  for (int i = 1; i < count && is_placeholder(model); i++) model = parts[i];
  if (model->ndim == 0) return tc_fail(c, "0-d tensors have no dimension to join along; use stack");
  int d = is_placeholder(model) ? 0 : tc_wrap_dim(c, dim, model->ndim);
  size_t data_size = ((size_t)count + 2) * sizeof(int64_t);
  int64_t *data = d < 0 ? NULL : tc_workspace(c, TC_CPU, data_size);
  if (!data || !find_starts(c, count, parts, model, d, data + 1)) return NULL;
  data[0] = d;
  tc_ints shape = tc_shape_of(model);
  shape.at[d] = data[1 + count];
  tc_tensor *whole = tc_is_between_convolutions(model) && !tc_is_complex(dtype)
                         ? tc_new_images(c, shape.at, dtype, model->device, TC_CHANNELS_HIDDEN)
                         : tc_empty(c, shape.count, shape.at, dtype, model->device);
  if (!whole || !place_all(c, whole, d, data + 1, count, parts)) return NULL;
  tc_recipe recipe = {cat_gradient, .input_count = count, .inputs = parts, .data = data, .data_size = data_size};
  return tc_record(c, whole, &recipe);
}

tc_tensor *tc_stack(tc_call *c, int count, tc_tensor *const *parts, int64_t dim) {
  tc_dtype dtype = TC_NO_DTYPE;
  if (!check_parts(c, count, parts, &dtype) || !tc_check_ndim(c, parts[0]->ndim + 1)) return NULL;
  const tc_tensor *model = parts[0];
  int at = tc_wrap_dim(c, dim, model->ndim + 1);
  if (at < 0) return NULL;
  for (int i = 1; i < count; i++)
    if (!tc_same_shape(model, parts[i]))
      return tc_fail(c, "shapes %s and %s (tensor %d) differ", tc_shape_text(model).s, tc_shape_text(parts[i]).s,
                     i + 1);
  int64_t shape[TC_MAX_DIMS];
  for (int d = 0; d < model->ndim; d++) shape[d + (d >= at)] = model->shape[d];
  shape[at] = count;
  tc_tensor *whole = tc_empty(c, model->ndim + 1, shape, dtype, model->device);
  if (!whole || !place_all(c, whole, at, NULL, count, parts)) return NULL;
  return tc_record(c, whole, &(tc_recipe){stack_gradient, .input_count = count, .inputs = parts, TC_DATA(at)});
}
