/* Padding and rolling, which are one launch each way. */
#include "ops/shape/pad.h"

#include "backend/compute.h"
#include "backend/conv/convolution.h"
#include "backend/jobs/pad.h"
#include "core/layout.h"
#include "ops/basic/complex_parts.h"
#include "ops/basic/copy.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"

#include <inttypes.h>

/* The widths, for each dimension. */
typedef struct border {
  int64_t before[TC_MAX_DIMS], after[TC_MAX_DIMS];
} border;

static int64_t added(int64_t width) { return width > 0 ? width : 0; }
static int64_t cropped(int64_t width) { return width < 0 ? -width : 0; }

/* How many of t's elements along a dimension stay. */
static int64_t kept(const tc_tensor *t, const border *b, int d) {
  return t->shape[d] - cropped(b->before[d]) - cropped(b->after[d]);
}

static bool check_widths(tc_call *c, const tc_tensor *t, const border *b, int d, tc_pad_mode mode) {
  int64_t size = t->shape[d], before = b->before[d], after = b->after[d], total;
  if (before < -size || after < -size || kept(t, b, d) < 0)
    return tc_fail(c, "padding of %" PRId64 " and %" PRId64 " crops more than dimension %d of shape %s has", before,
                   after, d + 1, tc_shape_text(t).s);
  if (__builtin_add_overflow(size, added(before), &total) || __builtin_add_overflow(total, added(after), &total))
    return tc_fail(c, "the result is too large for any memory");
  int64_t widest = added(before > after ? before : after), limit = INT64_MAX;
  if (mode == TC_PAD_REFLECT) limit = added(size - 1);
  if (mode == TC_PAD_CIRCULAR || (mode == TC_PAD_REPLICATE && size == 0)) limit = kept(t, b, d);
  return widest <= limit ||
         tc_fail(c, "in this mode, dimension %d of shape %s takes padding of at most %" PRId64 ", not %" PRId64, d + 1,
                 tc_shape_text(t).s, limit, widest);
}

/* The padding that a launch does, or whose gradient it computes. */
typedef struct padding {
  border widths;
  tc_pad_mode mode;
  bool backward;
  bool rolls; /* a circle closes over all of the input, and is cropped afterwards */
} padding;

static tc_pad_axis axis_of(const padding *p, const tc_tensor *read, int d) {
  int64_t before = p->widths.before[d], after = p->widths.after[d];
  int64_t size = read->shape[d] - (p->backward ? before + after : 0);
  /* As in PyTorch, a circle closes over what the cropping leaves, while the other modes see all of the input. */
  bool crops_first = p->mode == TC_PAD_CIRCULAR && !p->rolls;
  return (tc_pad_axis){.size = size,
                       .padded_size = size + before + after,
                       .start = crops_first ? cropped(before) : 0,
                       .length = crops_first ? size - cropped(before) - cropped(after) : size,
                       .before = crops_first ? added(before) : before,
                       .stride = read->stride[d]};
}

/* For a tensor with a dimension. */
static tc_tensor *launch_padding(tc_call *c, tc_tensor *t, const padding *p, tc_scalar value) {
  tc_pad_job job = {.dtype = t->dtype, .mode = p->mode, .backward = p->backward, .ndim = t->ndim};
  int64_t shape[TC_MAX_DIMS];
  for (int d = 0; d < t->ndim; d++) shape[d] = p->backward ? axis_of(p, t, d).size : axis_of(p, t, d).padded_size;
  if (!tc_check_fits(c, value, t->dtype)) return NULL;
  static const int channels_last[] = {0, 2, 3, 1};
  bool is_last = tc_is_between_convolutions(t);
  tc_tensor *out =
      is_last ? tc_empty_images(c, shape, t, TC_CHANNELS_HIDDEN) : tc_empty(c, t->ndim, shape, t->dtype, t->device);
  if (!out || out->numel == 0) return out;
  for (int d = 0; d < t->ndim; d++) job.axis[d] = axis_of(p, t, is_last ? channels_last[d] : d);
  tc_scalar_store(&job.value, t->dtype, value);
  job.in = tc_data(t);
  job.out = tc_data(out);
  return tc_launch_pad(c, t->device, &job) == TC_DONE ? out : NULL;
}

static tc_gradient_fn constant_gradient, copies_gradient;

/* Padding with copies and summing the copies are each the other's gradient. */
static tc_tensor *pad_with_copies(tc_call *c, tc_tensor *t, const padding *p) {
  tc_recipe recipe = {.gradient = copies_gradient, TC_INPUTS(t), TC_DATA(*p)};
  bool packs = p->backward && t->device == TC_CPU;
  tc_tensor *read = packs ? tc_packed(c, t, tc_compute_dtype(t->dtype), TC_CPU) : t;
  return tc_record(c, read ? tc_cast(c, launch_padding(c, read, p, tc_integer(0)), t->dtype) : NULL, &recipe);
}

static tc_tensor *copies_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  padding opposite = *(const padding *)node->data;
  opposite.backward = !opposite.backward;
  return pad_with_copies(c, g[0], &opposite);
}

static tc_tensor *pad_constant(tc_call *c, tc_tensor *t, const border *b, tc_scalar value) {
  tc_tensor *out = launch_padding(c, t, &(padding){.widths = *b, .mode = TC_PAD_CONSTANT}, value);
  return tc_record(c, out, &(tc_recipe){.gradient = constant_gradient, TC_INPUTS(t), TC_DATA(*b)});
}

static tc_tensor *constant_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  border back = *(const border *)node->data;
  for (int d = 0; d < g[0]->ndim; d++) {
    back.before[d] = -back.before[d];
    back.after[d] = -back.after[d];
  }
  return pad_constant(c, g[0], &back, tc_integer(0));
}

tc_tensor *tc_pad(tc_call *c, tc_tensor *t, int64_t count, const int64_t *amounts, tc_pad_mode mode, tc_scalar value) {
  if (!t) return NULL;
  if (tc_is_complex(t->dtype))
    return tc_complex_of(c, tc_pad(c, tc_real_part(c, t), count, amounts, mode, tc_real(tc_scalar_real(value))),
                         tc_pad(c, tc_imag_part(c, t), count, amounts, mode, tc_real(value.imag)));
  if (count % 2 || count / 2 > t->ndim)
    return tc_fail(c, "needs pairs of widths, at most one for each dimension of shape %s, not %" PRId64 " widths",
                   tc_shape_text(t).s, count);
  border b = {0};
  for (int i = 0, d = t->ndim - 1; i < count; i += 2, d--) {
    b.before[d] = amounts[i];
    b.after[d] = amounts[i + 1];
    if (!check_widths(c, t, &b, d, mode)) return NULL;
  }
  if (t->ndim == 0) return mode != TC_PAD_CONSTANT || tc_check_fits(c, value, t->dtype) ? tc_clone(c, t) : NULL;
  if (mode == TC_PAD_CONSTANT) return pad_constant(c, t, &b, value);
  return pad_with_copies(c, t, &(padding){.widths = b, .mode = mode});
}

static tc_tensor *roll_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  tc_ints back = *(const tc_ints *)node->data;
  for (int d = 0; d < back.count; d++) back.at[d] = back.at[d] ? g[0]->shape[d] - back.at[d] : 0;
  return tc_roll_each(c, g[0], &back);
}

tc_tensor *tc_roll_each(tc_call *c, tc_tensor *t, const tc_ints *shifts) {
  if (!t || t->numel < 2) return tc_clone(c, t);
  if (tc_is_complex(t->dtype))
    return tc_complex_of(c, tc_roll_each(c, tc_real_part(c, t), shifts), tc_roll_each(c, tc_imag_part(c, t), shifts));
  padding p = {.mode = TC_PAD_CIRCULAR, .rolls = true};
  for (int d = 0; d < t->ndim; d++) {
    p.widths.before[d] = shifts->at[d];
    p.widths.after[d] = -shifts->at[d];
  }
  return tc_record(c, launch_padding(c, t, &p, tc_integer(0)),
                   &(tc_recipe){.gradient = roll_gradient, TC_INPUTS(t), TC_DATA(*shifts)});
}
