/* Small blocks of a few sizes, for tensors' headers and small storages, recycled on each thread with no lock.
   The collector frees them by the hundred, which malloc's own per-thread cache is too short for. */
#pragma once

#include "core/call.h"

enum { TC_SMALL_STEP = 360, TC_SMALL_SIZES = 4 }; /* the size classes are the first multiples of the step */

/* Of the bytes, `counted` are a tensor's elements. A block is freed with the same two numbers. */
void *tc_small_new(tc_call *c, size_t bytes, size_t counted);
void tc_small_free(void *freed, size_t bytes, size_t counted);

/* Counted bytes in the whole process. Each other thread may not yet have reported its last 64 KiB. */
size_t tc_small_counted(void);

/* Gives this thread's spare blocks back to malloc. */
void tc_small_trim(void);
