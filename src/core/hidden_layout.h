/* Memory that has its channels last, and can be moved to have them first.

   A movable storage holds {images, pixels, channels}, and lists its tensors, so that they can all follow it to
   {images, channels, pixels}. Convolutions are fastest with the channels last, but PyTorch's results are contiguous. So
   the layout of a convolution's result is *hidden*, as is that of what is computed from it: a program is shown the
   strides that the move would give, and the move is made when it needs them. C code sees the true strides alone.
   Complex elements are never movable, since their storage has views of two dtypes. See ops/shape/hidden_layout.h. */
#pragma once

#include "core/tensor_header.h"

/* Adds t to its storage's list of tensors, and takes it out. */
void tc_join_list(tc_tensor *t);
void tc_leave_list(tc_tensor *t);

/* Both are for a new tensor that fills its storage. In the second, it has the shape and the stride order of `like`. */
void tc_make_movable(tc_tensor *t, int64_t channels, int64_t pixels, bool hidden);
void tc_make_movable_like(tc_tensor *t, const tc_tensor *like);

/* For a result that fills a new storage. Makes it seem contiguous if a move would make it so, and says whether it does.
 */
bool tc_hide_order(tc_tensor *t);

/* The layout stays as it is, and shows. */
static inline void tc_make_immovable(tc_storage *s) {
  s->hidden = false;
  s->channels = s->pixels = 0;
}

/* Sets the offset and the strides of `moved`, which may be t, to those that t would have after the move. False when
   there are none, as when one dimension runs through both the channels and the pixels. */
bool tc_geometry_after_move(const tc_tensor *t, tc_tensor *moved);

/* The geometry that a program sees: t itself, or a copy of its header in `scratch`. */
const tc_tensor *tc_as_shown(const tc_tensor *t, tc_tensor *scratch);
