/* The modes of padding, and where each finds an element. */
#ifndef TC_PORTABLE_PAD_H
#define TC_PORTABLE_PAD_H

#include "portable/portable.h"

typedef enum tc_pad_mode { TC_PAD_CONSTANT, TC_PAD_REFLECT, TC_PAD_REPLICATE, TC_PAD_CIRCULAR } tc_pad_mode;

/* One dimension. Its `length` elements from `start` on lie from `before` on in the padded one, which crops them where
   they lie outside it. The mode fills the rest from those elements alone. */
typedef struct tc_pad_axis {
  int64_t size, padded_size, start, length, before;
  int64_t stride; /* of what is read, in elements */
} tc_pad_axis;

#endif
