/* Puts the gradients of a tensor's pieces together, with no zeros and no sums, and often with no copy. */
#include "ops/shape/rejoin.h"

#include "autograd/engine.h"
#include "core/layout.h"
#include "ops/shape/join.h"
#include "ops/shape/views.h"

static bool share_plain_storage(int count, tc_tensor *const *t) {
  for (int k = 0; k < count; k++)
    if (t[k]->storage != t[0]->storage || t[k]->dtype != t[0]->dtype || t[k]->numel == 0) return false;
  return !t[0]->storage->channels;
}

/* NULL with no failure when there is none. */
static tc_tensor *joined_view(tc_call *c, int count, tc_tensor *const *parts, int dim, bool dropped) {
  if (count < 2 || c->grad_enabled || !share_plain_storage(count, parts)) return NULL;
  const tc_tensor *first = parts[0];
  int64_t shape[TC_MAX_DIMS], stride[TC_MAX_DIMS], length = 0;
  int64_t step = (parts[1]->offset - first->offset) / (dropped ? 1 : first->shape[dim]);
  for (int k = 0; k < count; k++) {
    const tc_tensor *t = parts[k];
    if (step < 0 || t->offset != first->offset + length * step) return NULL;
    for (int d = 0; d < t->ndim; d++)
      if (t->shape[d] > 1 && t->stride[d] != (d == dim && !dropped ? step : first->stride[d])) return NULL;
    length += dropped ? 1 : t->shape[dim];
  }
  for (int d = 0; d < first->ndim; d++) {
    shape[d + (dropped && d >= dim)] = first->shape[d];
    stride[d + (dropped && d >= dim)] = first->stride[d];
  }
  shape[dim] = length;
  stride[dim] = step;
  return tc_alias_as(c, first, first->ndim + dropped, shape, stride, first->offset);
}

tc_tensor *tc_rejoin(tc_call *c, int count, tc_tensor *const *parts, int dim, bool dropped) {
  tc_tensor *view = c->failed ? NULL : joined_view(c, count, parts, dim, dropped);
  return view || c->failed ? view : (dropped ? tc_stack : tc_cat)(c, count, parts, dim);
}

/* Whether the box is a run along `dim`, and whole along the rest. */
static bool cuts_only(const tc_box *box, const tc_slot *whole, int dim) {
  for (int d = 0; d < whole->ndim; d++)
    if (d != dim && box->dim[d].length != whole->shape[d]) return false;
  return !(box->dropped & ~(1 << dim)) && box->dim[dim].length > 0 && box->dim[dim].step == 1;
}

tc_tensor *tc_rejoin_slices(tc_call *c, int count, tc_node *const *nodes, tc_tensor *const *gradients) {
  const tc_slot *whole = tc_input_slot(nodes[0], 0);
  const tc_box *first = tc_box_of(nodes[0]);
  int dim = 0;
  while (first && dim < whole->ndim && first->dim[dim].length == whole->shape[dim]) dim++;
  if (!first || dim == whole->ndim) return NULL;
  tc_tensor *parts[TC_MAX_JOINED];
  int64_t start = 0;
  for (int placed = 0; placed < count; placed++) {
    int k = 0;
    while (k < count && !(tc_box_of(nodes[k]) && tc_box_of(nodes[k])->dim[dim].start == start)) k++;
    const tc_box *box = k < count ? tc_box_of(nodes[k]) : NULL;
    if (!box || box->dropped != first->dropped || !cuts_only(box, whole, dim)) return NULL;
    parts[placed] = gradients[k];
    start += box->dim[dim].length;
  }
  return start == whole->shape[dim] ? tc_rejoin(c, count, parts, dim, first->dropped) : NULL;
}

/* Elements that lie in dense runs, evenly spaced. */
typedef struct runs {
  int64_t length, count, pitch;
} runs;

/* Of no runs, if t's elements do not lie so. */
static runs runs_of(const tc_tensor *t) {
  int order[TC_MAX_DIMS];
  tc_stride_order(t, order);
  runs r = {.length = 1, .count = 1};
  for (int i = 0; i < t->ndim; i++) {
    int64_t size = t->shape[order[i]], stride = t->stride[order[i]];
    if (size == 1) continue;
    if (r.count == 1 && stride == r.length) {
      r.length *= size;
      continue;
    }
    if (r.count == 1) r.pitch = stride;
    if (stride != r.pitch * r.count) return (runs){0};
    r.count *= size;
  }
  return r;
}

bool tc_empty_side_by_side(tc_call *c, int count, tc_tensor *const *like, tc_tensor **results) {
  if (!share_plain_storage(count, like)) return false;
  int64_t origin = like[0]->offset, taken = 0;
  for (int k = 1; k < count; k++) origin = like[k]->offset < origin ? like[k]->offset : origin;
  runs all = runs_of(like[0]);
  for (int placed = 0; placed < count; placed++) {
    int k = 0;
    while (k < count && like[k]->offset != origin + taken) k++;
    runs r = k < count ? runs_of(like[k]) : (runs){0};
    if (!r.count || r.count != all.count || r.pitch != all.pitch) return false;
    taken += r.length;
  }
  if (all.count > 1 && taken != all.pitch) return false;
  tc_tensor *block = tc_empty(c, 1, (int64_t[]){taken * all.count}, like[0]->dtype, like[0]->device);
  for (int k = 0; block && k < count; k++)
    results[k] = tc_alias_as(c, block, like[k]->ndim, like[k]->shape, like[k]->stride, like[k]->offset - origin);
  return !c->failed;
}
