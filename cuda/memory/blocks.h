/* Segments of GPU memory, cut into blocks: the best fit, splitting and merging. Nothing here calls the driver or takes
   a lock. */
#pragma once

#include "cuda/runtime/stream.h"

/* Small and large blocks share segments only up to a size: a small one could keep a huge segment from the driver for
   good. */
enum { TC_LARGE_BLOCK = 128 << 10, TC_LARGEST_SHARED_SEGMENT = 32 << 20 };
typedef enum tc_segment_kind { TC_SHARED_SEGMENT, TC_SMALL_ONLY, TC_LARGE_ONLY, TC_SEGMENT_KINDS } tc_segment_kind;

static inline tc_segment_kind tc_kind_only_for(size_t bytes) {
  return bytes < TC_LARGE_BLOCK ? TC_SMALL_ONLY : TC_LARGE_ONLY;
}

typedef struct tc_block {
  struct tc_block *left, *right;  /* in the tree of free blocks */
  struct tc_block *below, *above; /* its neighbours in memory, or NULL at the segment's ends */
  struct tc_segment *segment;
  CUdeviceptr address;
  size_t bytes;
  tc_event *copy;  /* held: a copy that may still use it. Such a block merges with no other. */
  tc_event *fence; /* held, by a spare upload buffer: it follows the last kernel that used the block */
  bool is_free, is_upload;
} tc_block;

/* One allocation of the driver's. */
typedef struct tc_segment {
  struct tc_segment *next;
  struct tc_arena *arena;
  size_t bytes;
  tc_segment_kind kind;
  tc_block first;
} tc_segment;

/* Segments that serve the same requests. */
typedef struct tc_arena {
  tc_segment *segments;
  tc_block *free[TC_SEGMENT_KINDS]; /* the roots of the trees */
  size_t bytes, in_use, peak_in_use;
} tc_arena;

/* Adds a segment, with whichever of its blocks are free. */
void tc_arena_add(tc_arena *arena, tc_segment *segment);
/* Removes the segments that are one free block, and gives them, linked by `next`. */
tc_segment *tc_arena_take_empty(tc_arena *arena);

/* The smallest free block that will do, and the lowest of those; or NULL. */
tc_block *tc_arena_best_fit(const tc_arena *arena, size_t bytes);
/* Puts a free block in use, and leaves what it has beyond `bytes` free. */
void tc_block_take(tc_block *block, size_t bytes);
/* Frees a block, and gives the one that it has become part of. */
tc_block *tc_block_free(tc_block *block);
