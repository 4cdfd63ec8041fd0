/* Many small copies on one device, as one job. */
#ifndef TC_PORTABLE_COPIES_H
#define TC_PORTABLE_COPIES_H

#include "portable/portable.h"

/* As many as fit in a kernel's 4 KB of parameters. A kernel declares only the room that it needs. */
#ifndef TC_MAX_COPIES
#define TC_MAX_COPIES 56
#endif

enum { TC_COPY_DIMS = 4, TC_CAST_WIDTH = 4 };

/* Moves `count` units, whose bytes lie less than 2^31 from the first. Dimension 0 is the innermost, and the last has
   no size. Where the dtypes differ, each is float32 or a half, and a unit is one element or TC_CAST_WIDTH. */
typedef struct tc_copy {
  const char *source;
  char *target;
  uint32_t count, first_block; /* the second is for the backend to set */
  uint32_t size[TC_COPY_DIMS - 1];
  uint32_t source_stride[TC_COPY_DIMS], target_stride[TC_COPY_DIMS]; /* in bytes */
  uint8_t ndim, width; /* a unit has `width` elements, in 1, 2, 4, 8 or 16 bytes, and is aligned to that */
  uint8_t source_dtype, target_dtype;
} tc_copy;

/* No target overlaps another, or a source. */
typedef struct tc_copies_job {
  int32_t count;
  tc_copy copy[TC_MAX_COPIES];
} tc_copies_job;

#endif
