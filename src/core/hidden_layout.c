/* The list of a movable storage's tensors, and the arithmetic of the move. */
#include "core/hidden_layout.h"

#include "core/layout.h"

void tc_join_list(tc_tensor *t) {
  t->link = &t->storage->tensors;
  t->next = *t->link;
  if (t->next) t->next->link = &t->next;
  *t->link = t;
}

void tc_leave_list(tc_tensor *t) {
  *t->link = t->next;
  if (t->next) t->next->link = t->link;
  t->link = NULL;
}

void tc_make_movable(tc_tensor *t, int64_t channels, int64_t pixels, bool hidden) {
  if (t->numel == 0 || channels == 1 || pixels == 1 || tc_is_complex(t->dtype)) return;
  t->storage->channels = channels;
  t->storage->pixels = pixels;
  t->storage->hidden = hidden;
  if (!t->link) tc_join_list(t);
}

void tc_make_movable_like(tc_tensor *t, const tc_tensor *like) {
  const tc_storage *s = like->storage;
  tc_tensor scratch;
  if (tc_as_shown(like, &scratch) == like) {
    if (t->ndim == 4 && tc_has_channels_last(t)) tc_make_movable(t, t->shape[1], t->shape[2] * t->shape[3], false);
    return;
  }
  int64_t channels = 1, pixels = 1;
  for (int d = 0; d < t->ndim; d++) {
    if (like->stride[d] < s->channels)
      channels *= t->shape[d];
    else if (like->stride[d] < s->channels * s->pixels)
      pixels *= t->shape[d];
  }
  tc_make_movable(t, channels, pixels, true);
}

/* An offset or a stride is a number of three digits: image, pixel and channel. The move exchanges the last two, and
   that maps strides to strides so long as no step through the tensor carries from one digit into the next. */
typedef struct digits {
  int64_t image, pixel, channel;
} digits;

static digits digits_of(const tc_storage *s, int64_t distance) {
  return (digits){distance / s->channels / s->pixels, distance / s->channels % s->pixels, distance % s->channels};
}

static int64_t after_move(const tc_storage *s, int64_t distance) {
  digits at = digits_of(s, distance);
  return (at.image * s->channels + at.channel) * s->pixels + at.pixel;
}

static bool carries(const tc_tensor *t) {
  digits last = digits_of(t->storage, t->offset);
  for (int d = 0; d < t->ndim; d++) {
    digits step = digits_of(t->storage, t->stride[d]);
    last.pixel += (t->shape[d] - 1) * step.pixel;
    last.channel += (t->shape[d] - 1) * step.channel;
  }
  return last.pixel >= t->storage->pixels || last.channel >= t->storage->channels;
}

bool tc_geometry_after_move(const tc_tensor *t, tc_tensor *moved) {
  if (t->numel && carries(t)) return false;
  moved->offset = after_move(t->storage, t->offset);
  for (int64_t d = t->ndim - 1, contiguous = 1; d >= 0; d--) {
    moved->stride[d] = t->shape[d] > 1 ? after_move(t->storage, t->stride[d]) : contiguous;
    contiguous = moved->stride[d] * t->shape[d];
  }
  return true;
}

bool tc_hide_order(tc_tensor *t) {
  tc_tensor trial = *t;
  if (tc_is_contiguous(tc_as_shown(t, &trial))) return true;
  if (!tc_is_dense(t) || tc_is_complex(t->dtype)) return false;
  tc_storage memory = {.pixels = 1};
  for (int d = t->ndim - 1; d >= 0 && (t->shape[d] == 1 || t->stride[d] >= memory.channels); d--) {
    if (!memory.channels && t->shape[d] > 1) memory.channels = t->stride[d];
    memory.pixels *= t->shape[d];
  }
  trial = *t;
  trial.storage = &memory;
  if (memory.channels <= 1 || !tc_geometry_after_move(&trial, &trial) || !tc_is_contiguous(&trial)) return false;
  tc_make_movable(t, memory.channels, memory.pixels, true);
  if (t->base && !t->base->link) tc_join_list(t->base);
  return true;
}

const tc_tensor *tc_as_shown(const tc_tensor *t, tc_tensor *scratch) {
  if (!t->storage->hidden) return t;
  *scratch = *t;
  return tc_geometry_after_move(t, scratch) ? scratch : t;
}
