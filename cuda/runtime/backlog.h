/* Work that waits, in order, behind a kernel that is still being compiled. The program runs on meanwhile, and meets
   the next kernels to compile. tc_gpu_enter starts all of the backlog first, so no other use of CUDA can overtake it.

   Work that cannot be started stays at the head, and each later tc_gpu_enter tries it again and fails with its cause.
   So nothing is skipped, and no result is read that was never computed. */
#pragma once

#include "cuda/runtime/context.h"

/* Starts some work, with the copies of what tc_gpu_postpone was given. It must neither allocate a tensor nor run the
   collector, and its call has no state. */
typedef bool tc_postponed(tc_call *c, const tc_gpu *gpu, void *head, void *tail);

typedef struct tc_bytes {
  const void *data;
  size_t size;
} tc_bytes;

/* Both give false if work cannot wait, and the caller must do it now: in a capture, for one. */
bool tc_gpu_may_postpone(const tc_gpu *gpu);
bool tc_gpu_postpone(const tc_call *c, const tc_gpu *gpu, tc_postponed *start, tc_bytes head, tc_bytes tail);

/* Whether the GPU has `bytes` free, and beyond them all that a backlog's modules and libraries may take. While there
   is a backlog, no memory can be given back for them. */
bool tc_gpu_has_room_for_backlog(const tc_gpu *gpu, size_t bytes);
/* Whether this thread is in a tc_postponed. */
bool tc_gpu_is_clearing_backlog(void);
