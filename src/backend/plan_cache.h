/* The plans that were made for the problems most recently met, shared by all threads. A plan leaves the cache while it
   is in use, so it has one user at a time and is never dropped under it. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

/* The first member of a plan, which comes from malloc. */
typedef struct tc_cache_entry {
  const void *key; /* all that the plan depends on, with no padding; it lies in the plan */
  size_t bytes;    /* what counts towards the cache's max_bytes */
  struct tc_cache_entry *older;
} tc_cache_entry;

typedef struct tc_plan_cache {
  int capacity;
  size_t key_size, max_bytes;
  void (*destroy)(tc_cache_entry *plan);
  atomic_flag busy;
  tc_cache_entry *newest;
} tc_plan_cache;

/* NULL when there is none. */
void *tc_take_plan(tc_plan_cache *plans, const void *key);
void tc_keep_plan(tc_plan_cache *plans, tc_cache_entry *plan);
