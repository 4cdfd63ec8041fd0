/* The free blocks of an arena are kept in a treap: a search tree by size and then address, and a heap by a hash of
   the address, which keeps its depth logarithmic. */
#include "cuda/memory/blocks.h"

#include <stdlib.h>

static bool precedes(const tc_block *a, const tc_block *b) {
  return a->bytes != b->bytes ? a->bytes < b->bytes : a->address < b->address;
}

static uint64_t priority(const tc_block *b) {
  uint64_t mixed = b->address * 0x9e3779b97f4a7c15;
  return (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15;
}

static tc_block **root_of(const tc_block *b) { return &b->segment->arena->free[b->segment->kind]; }

/* The block goes where its priority puts it, and the subtree that was there is divided between its children. */
static void insert(tc_block *b) {
  tc_block **link = root_of(b);
  while (*link && priority(*link) > priority(b)) link = precedes(b, *link) ? &(*link)->left : &(*link)->right;
  tc_block **left = &b->left, **right = &b->right;
  for (tc_block *rest = *link; rest;) {
    if (precedes(rest, b)) {
      *left = rest;
      left = &rest->right;
      rest = *left;
    } else {
      *right = rest;
      right = &rest->left;
      rest = *right;
    }
  }
  *left = *right = NULL;
  *link = b;
  b->is_free = true;
}

/* The block's two subtrees are joined in its place. */
static void erase(tc_block *b) {
  tc_block **link = root_of(b), *left = b->left, *right = b->right;
  while (*link != b) link = precedes(b, *link) ? &(*link)->left : &(*link)->right;
  while (left && right) {
    if (priority(left) > priority(right)) {
      *link = left;
      link = &left->right;
      left = *link;
    } else {
      *link = right;
      link = &right->left;
      right = *link;
    }
  }
  *link = left ? left : right;
  b->is_free = false;
}

void tc_arena_add(tc_arena *arena, tc_segment *segment) {
  segment->arena = arena;
  segment->next = arena->segments;
  arena->segments = segment;
  arena->bytes += segment->bytes;
  for (tc_block *b = &segment->first; b; b = b->above)
    if (b->is_free)
      insert(b);
    else
      arena->in_use += b->bytes;
}

tc_segment *tc_arena_take_empty(tc_arena *arena) {
  tc_segment *empty = NULL;
  for (tc_segment **link = &arena->segments; *link;) {
    tc_segment *s = *link;
    if (!s->first.is_free || s->first.above) {
      link = &s->next;
      continue;
    }
    erase(&s->first);
    s->first.is_free = true;
    arena->bytes -= s->bytes;
    *link = s->next;
    s->next = empty;
    empty = s;
  }
  return empty;
}

static tc_block *smallest_from(tc_block *tree, size_t bytes) {
  tc_block *best = NULL;
  while (tree) {
    if (tree->bytes >= bytes) best = tree;
    tree = tree->bytes >= bytes ? tree->left : tree->right;
  }
  return best;
}

tc_block *tc_arena_best_fit(const tc_arena *arena, size_t bytes) {
  tc_block *shared = smallest_from(arena->free[TC_SHARED_SEGMENT], bytes);
  tc_block *own = smallest_from(arena->free[tc_kind_only_for(bytes)], bytes);
  return !shared || (own && precedes(own, shared)) ? own : shared;
}

/* With no memory to describe the rest, the block stays whole. */
static void split(tc_block *b, size_t bytes) {
  tc_block *rest = b->bytes > bytes ? malloc(sizeof *rest) : NULL;
  if (!rest) return;
  *rest = (tc_block){
      .below = b, .above = b->above, .segment = b->segment, .address = b->address + bytes, .bytes = b->bytes - bytes};
  if (b->above) b->above->below = rest;
  b->above = rest;
  b->bytes = bytes;
  insert(rest);
}

void tc_block_take(tc_block *b, size_t bytes) {
  erase(b);
  split(b, bytes);
  tc_arena *arena = b->segment->arena;
  arena->in_use += b->bytes;
  if (arena->in_use > arena->peak_in_use) arena->peak_in_use = arena->in_use;
}

static void absorb_above(tc_block *b) {
  tc_block *gone = b->above;
  b->bytes += gone->bytes;
  b->above = gone->above;
  if (b->above) b->above->below = b;
  free(gone);
}

static bool merges(const tc_block *b, const tc_block *neighbour) {
  return neighbour && neighbour->is_free && !neighbour->copy && !b->copy;
}

tc_block *tc_block_free(tc_block *b) {
  b->segment->arena->in_use -= b->bytes;
  if (merges(b, b->above)) {
    erase(b->above);
    absorb_above(b);
  }
  if (merges(b, b->below)) {
    b = b->below;
    erase(b);
    absorb_above(b);
  }
  insert(b);
  return b;
}
