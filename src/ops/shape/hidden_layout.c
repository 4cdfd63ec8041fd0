/* Moves a storage's channels to the front, with all its tensors, when a program needs them there. */
#include "ops/shape/hidden_layout.h"

#include "backend/compute.h"
#include "core/hidden_layout.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/shape/views.h"

static bool can_move(const tc_storage *s) {
  tc_tensor scratch;
  for (const tc_tensor *t = s->tensors; s->channels && t; t = t->next)
    if (!t->saved && !tc_geometry_after_move(t, &scratch)) return false;
  return s->channels != 0;
}

/* Points the storage's tensors at the copy. Those that a graph has saved stay behind, with the values and the
   strides that its gradient expects. */
static void repoint_tensors(tc_storage *from, tc_storage *to) {
  to->version = from->version;
  from->references++;
  for (tc_tensor *t = from->tensors, *next; t; t = next) {
    next = t->next;
    if (t->saved) continue;
    tc_geometry_after_move(t, t);
    tc_leave_list(t);
    t->storage = to;
    to->references++;
    from->references--;
  }
  tc_storage_release(from);
}

/* Moves t's storage, unless one of its tensors could not follow. Gives false only after a failure. */
static bool move(tc_call *c, const tc_tensor *t) {
  tc_storage *s = t->storage;
  if (!can_move(s)) return true;
  tc_scope scope = tc_scope_open(c);
  int64_t image = s->channels * s->pixels;
  int64_t shape[] = {(int64_t)(s->bytes / tc_dtype_size(t->dtype)) / image, s->channels, s->pixels};
  tc_tensor *old = tc_alias_as(c, t, 3, shape, (int64_t[]){image, 1, shape[1]}, 0);
  tc_storage *memory =
      s->pinned ? tc_storage_from(c, TC_CPU, s->bytes, tc_allocate_pinned) : tc_storage_new(c, s->device, s->bytes);
  tc_tensor *copy = tc_tensor_over(c, memory, t->dtype, 3, shape, (int64_t[]){image, shape[2], 1});
  bool copied = old && copy && tc_copy_elements(c, copy, old);
  /* Allocating may have run a finalizer, which may have given the address to outside code. */
  if (copied && can_move(s)) repoint_tensors(s, memory);
  tc_scope_close(c, scope, NULL);
  return copied;
}

tc_tensor *tc_reshape_as_shown(tc_call *c, tc_tensor *t, const tc_ints *asked, bool may_copy, bool may_move) {
  tc_ints shape;
  if (!tc_infer_shape(c, t, asked, &shape)) return NULL;
  tc_tensor view = *t, moved = *t;
  view.ndim = shape.count;
  memcpy(view.shape, shape.at, sizeof view.shape);
  bool views_now = tc_view_strides(t, &shape, view.stride), hidden = t->storage->hidden;
  /* The layout matters only if t could follow a move, and no view can be made that could follow it too. */
  if (t->storage->channels && !(views_now && tc_geometry_after_move(&view, &view)) &&
      tc_geometry_after_move(t, &moved)) {
    bool views_after_move = tc_view_strides(&moved, &shape, view.stride);
    if (views_after_move && (hidden || !(views_now || may_copy))) {
      if (may_move && !move(c, t)) return NULL;
    } else if (hidden && may_copy) {
      /* The shown strides allow no view, so the program expects a copy. */
      t = tc_contiguous_copy(c, t);
    } else if (views_now) {
      /* This view could not follow a move, so there will be none. */
      tc_make_immovable(t->storage);
    }
  }
  return (may_copy ? tc_reshape : tc_view)(c, t, &shape);
}

tc_tensor *tc_contiguous_as_shown(tc_call *c, tc_tensor *t) {
  tc_tensor scratch;
  return tc_is_contiguous(tc_as_shown(t, &scratch)) ? t : tc_contiguous_copy(c, t);
}

tc_tensor *tc_contiguous_result(tc_call *c, tc_tensor *result) {
  return !result || tc_hide_order(result) ? result : tc_contiguous_copy(c, result);
}

static bool reveal(tc_call *c, const tc_tensor *t, bool moves) {
  if (moves && !move(c, t)) return false;
  tc_make_immovable(t->storage);
  return true;
}

bool tc_reveal_layout(tc_call *c, tc_tensor *t, bool may_move) { return reveal(c, t, may_move && t->storage->hidden); }

bool tc_reveal_as_contiguous(tc_call *c, tc_tensor *t, bool may_move) {
  if (!t->storage->channels) return true;
  tc_tensor moved = *t;
  bool already = tc_is_contiguous(t), afterwards = tc_geometry_after_move(t, &moved) && tc_is_contiguous(&moved);
  /* The caller is about to refuse t, which is no reason to change anything. */
  if (!already && !(afterwards && may_move)) return true;
  return reveal(c, t, afterwards && may_move && (t->storage->hidden || !already));
}
