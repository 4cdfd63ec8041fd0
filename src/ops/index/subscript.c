/* A key's numbers and ranges make a view, and its tensors and masks then pick from that view. */
#include "ops/index/subscript.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/grad/in_place.h"
#include "ops/index/advanced_indexing.h"
#include "ops/index/mask.h"
#include "ops/shape/views.h"

#include <inttypes.h>

static int64_t wrap_position(tc_call *c, const tc_tensor *t, int dim, const tc_key_part *part) {
  return tc_wrap_index(c, t, dim, part->first - (part->first > 0));
}

bool tc_picks_element(const tc_tensor *t, const tc_key *key) {
  for (int i = 0; i < key->count; i++)
    if (key->part[i].kind != TC_PART_POSITION) return false;
  return key->count == t->ndim;
}

bool tc_get_element(tc_call *c, const tc_tensor *t, const tc_key *key, tc_scalar *value) {
  int64_t offset = 0;
  for (int d = 0; d < t->ndim; d++) offset += wrap_position(c, t, d, &key->part[d]) * t->stride[d];
  return !c->failed && tc_read_element(c, t, offset, value);
}

/* Ends are clamped as string.sub clamps them. */
static bool cut_range(tc_call *c, const tc_tensor *t, int dim, const tc_key_part *range, bool writing, tc_box *box) {
  int64_t size = t->shape[dim];
  if (writing && range->first > size && range->first > 1)
    return tc_fail(c, "the range starts at %" PRId64 ", past the end of dimension %d of shape %s", range->first,
                   dim + 1, tc_shape_text(t).s);
  int64_t start = range->first > 0 ? range->first - 1 : range->first < -size ? 0 : range->first + size;
  int64_t end = range->last > size ? size : range->last >= 0 ? range->last : range->last + size + 1;
  box->dim[dim].start = start < size ? start : size;
  box->dim[dim].length = end > start ? (end - start - 1) / range->step + 1 : 0;
  box->dim[dim].step = range->step;
  return true;
}

static bool is_mask(const tc_tensor *t) { return t->dtype == TC_BOOL; }

/* How many dimensions a part other than "..." stands for, once the new axes are there. */
static int width(const tc_key_part *part) {
  return part->kind == TC_PART_TENSOR && is_mask(part->tensor) ? part->tensor->ndim : 1;
}

/* How many dimensions "..." stands for, or -1. */
static int ellipsis_length(tc_call *c, const tc_tensor *t, const tc_key *key) {
  int ellipses = 0, used = 0;
  for (int i = 0; i < key->count; i++) {
    ellipses += key->part[i].kind == TC_PART_ELLIPSIS;
    used += key->part[i].kind == TC_PART_ELLIPSIS || key->part[i].kind == TC_PART_NEW_AXIS ? 0 : width(&key->part[i]);
  }
  if (ellipses > 1) tc_fail(c, "a key can have only one \"...\"");
  if (used > t->ndim) tc_fail(c, "too many indices for shape %s: got %d", tc_shape_text(t).s, used);
  return c->failed ? -1 : t->ndim - used;
}

static tc_tensor *with_new_axes(tc_call *c, tc_tensor *t, const tc_key *key, int skipped) {
  for (int i = 0, dim = 0; i < key->count; i++) {
    if (key->part[i].kind == TC_PART_NEW_AXIS) t = tc_unsqueeze(c, t, dim);
    dim += key->part[i].kind == TC_PART_ELLIPSIS ? skipped : width(&key->part[i]);
  }
  return t;
}

/* A key's tensors, each with its first dimension in the view that the key's other parts leave. */
typedef struct picks {
  int count, dim[TC_MAX_DIMS + 1];
  tc_tensor *tensor[TC_MAX_DIMS + 1];
} picks;

static void check_mask(tc_call *c, const tc_tensor *t, int dim, const tc_tensor *mask) {
  if (!tc_has_shape(mask, mask->ndim, t->shape + dim))
    tc_fail(c, "a mask of shape %s does not match shape %s from dimension %d on", tc_shape_text(mask).s,
            tc_shape_text(t).s, dim + 1);
}

/* The view that the key's positions and ranges leave. */
static tc_tensor *cut(tc_call *c, tc_tensor *t, const tc_key *key, bool writing, picks *p) {
  int skipped = ellipsis_length(c, t, key), dim = 0, dropped = 0;
  if (skipped < 0 || !(t = with_new_axes(c, t, key, skipped))) return NULL;
  bool whole = true;
  tc_box box;
  tc_whole_box(&box, t);
  p->count = 0;
  for (int i = 0; i < key->count && !c->failed; i++) {
    const tc_key_part *part = &key->part[i];
    if (part->kind == TC_PART_TENSOR) {
      if (is_mask(part->tensor)) check_mask(c, t, dim, part->tensor);
      p->dim[p->count] = dim - dropped;
      p->tensor[p->count++] = part->tensor;
    } else if (part->kind == TC_PART_RANGE) {
      whole &= cut_range(c, t, dim, part, writing, &box) && box.dim[dim].length == t->shape[dim];
    } else if (part->kind == TC_PART_POSITION) {
      box.dim[dim].start = wrap_position(c, t, dim, part);
      box.dim[dim].length = 1;
      box.dropped |= 1 << dim;
      dropped++;
    }
    dim += part->kind == TC_PART_ELLIPSIS ? skipped : width(part);
  }
  if (c->failed) return NULL;
  return whole && !dropped && (writing || p->count) ? t : tc_slice(c, t, &box);
}

/* Whether `count` dimensions from `first` on can be viewed as one. */
static bool merges(const tc_tensor *t, int first, int count) {
  for (int d = first + 1; d < first + count; d++)
    if (t->stride[d - 1] != t->stride[d] * t->shape[d]) return false;
  return true;
}

/* Enters the positions where a mask is true in `by_dim`, and gives the view that they are for. Where the mask's
   dimensions can be viewed as one, one vector of positions is enough. A 0-d mask gets a new dimension. */
static tc_tensor *follow_mask(tc_call *c, tc_tensor *view, int dim, tc_tensor *mask, tc_tensor **by_dim) {
  if (!merges(view, dim, mask->ndim)) {
    tc_nonzero_by_dim(c, mask, by_dim + dim);
    return view;
  }
  if (mask->ndim == 0) view = tc_unsqueeze(c, view, dim);
  if (mask->ndim > 1) view = tc_flatten(c, view, dim, dim + mask->ndim - 1);
  if (view) by_dim[dim] = tc_flat_nonzero(c, mask);
  return view;
}

/* Gives the view that `by_dim` is for. */
static tc_tensor *follow(tc_call *c, tc_tensor *view, const picks *p, tc_tensor **by_dim) {
  for (int i = 0, ndim = view->ndim; view && i < p->count; i++) {
    int dim = p->dim[i] + view->ndim - ndim;
    if (is_mask(p->tensor[i]))
      view = follow_mask(c, view, dim, p->tensor[i], by_dim);
    else
      by_dim[dim] = p->tensor[i];
  }
  return c->failed ? NULL : view;
}

static tc_tensor *lone_mask(const picks *p) { return p->count == 1 && is_mask(p->tensor[0]) ? p->tensor[0] : NULL; }

tc_tensor *tc_index(tc_call *c, tc_tensor *t, const tc_key *key) {
  picks p;
  tc_tensor *view = cut(c, t, key, false, &p);
  if (!view || p.count == 0) return view;
  tc_tensor *mask = lone_mask(&p), *by_dim[TC_MAX_DIMS] = {0};
  if (mask && mask->ndim == view->ndim) return tc_masked_select(c, view, mask);
  return tc_take(c, follow(c, view, &p, by_dim), by_dim);
}

/* As in PyTorch, a value may have more dimensions than its target, if they lead and are 1. */
static tc_tensor *without_leading_ones(tc_call *c, tc_tensor *value) {
  tc_ints ones;
  for (ones.count = 0; ones.count < value->ndim && value->shape[ones.count] == 1; ones.count++)
    ones.at[ones.count] = ones.count;
  return ones.count ? tc_squeeze(c, value, &ones) : value;
}

/* One value needs no count of the true elements, and so no wait for a GPU. */
static bool fill_masked(tc_call *c, tc_tensor *view, int dim, tc_tensor *mask, tc_tensor *value) {
  while (mask && dim + mask->ndim < view->ndim) mask = tc_unsqueeze(c, mask, -1);
  return tc_masked_fill(c, view, mask, value, true);
}

bool tc_assign(tc_call *c, tc_tensor *t, const tc_key *key, tc_tensor *value) {
  picks p;
  tc_tensor *view = value && tc_check_writable(c, t) ? cut(c, t, key, true, &p) : NULL;
  if (!view) return false;
  if (p.count == 0) return tc_copy_(c, view, value->ndim > view->ndim ? without_leading_ones(c, value) : value);
  tc_tensor *mask = lone_mask(&p), *by_dim[TC_MAX_DIMS] = {0};
  if (mask && value->numel == 1) return fill_masked(c, view, p.dim[0], mask, without_leading_ones(c, value));
  return tc_put_(c, follow(c, view, &p, by_dim), by_dim, without_leading_ones(c, value), false);
}

bool tc_accumulate(tc_call *c, tc_tensor *t, const tc_key *key, tc_tensor *value) {
  picks p;
  tc_tensor *view = value && tc_check_writable(c, t) ? cut(c, t, key, true, &p) : NULL, *by_dim[TC_MAX_DIMS] = {0};
  return view && tc_put_(c, follow(c, view, &p, by_dim), by_dim, without_leading_ones(c, value), true);
}
