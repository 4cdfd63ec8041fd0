/* view, reshape, contiguous and addresses for a storage with a hidden layout (see core/hidden_layout.h): its memory has
   the channels last, but a program is shown strides with the channels first. Where the true strides cannot do what the
   shown ones promise, the storage is *moved*: copied into the shown order, with all its tensors following it.

   An operation that is under way may hold addresses and strides. So only the binding calls these, and it passes
   `may_move` as false inside a finalizer, which may have interrupted an operation. */
#pragma once

#include "core/tensor.h"

/* tc_view, or with `may_copy` tc_reshape. The result is a view exactly when the strides that are shown allow one. */
tc_tensor *tc_reshape_as_shown(tc_call *c, tc_tensor *t, const tc_ints *asked, bool may_copy, bool may_move);
tc_tensor *tc_contiguous_as_shown(tc_call *c, tc_tensor *t);
/* For a new result that follows its input's strides, where PyTorch's is contiguous. It is copied only if it must be. */
tc_tensor *tc_contiguous_result(tc_call *c, tc_tensor *result);

/* Both must precede giving t's address to outside code, and its memory then stays where it is. The first makes the
   strides that are shown true, and the second makes t contiguous if a move can. False after a failure. */
bool tc_reveal_layout(tc_call *c, tc_tensor *t, bool may_move);
bool tc_reveal_as_contiguous(tc_call *c, tc_tensor *t, bool may_move);
