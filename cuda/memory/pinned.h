/* Pinned host memory, which every GPU can copy by itself. It is cached, because pinning takes longer than copying. */
#pragma once

#include "cuda/runtime/stream.h"

typedef struct tc_pinned {
  char *data;
  size_t bytes;
  tc_event *copy; /* held by the block: the last copy that uses it, or NULL */
  struct tc_pinned *next;
} tc_pinned;

/* A block that no copy uses any more, or NULL if there is none. It may wait, and never runs Lua's collector. */
tc_pinned *tc_pinned_take(const tc_gpu *gpu, size_t bytes);
/* Calls no driver function. Takes NULL. */
void tc_pinned_give(tc_pinned *block);
void tc_pinned_trim(void);
