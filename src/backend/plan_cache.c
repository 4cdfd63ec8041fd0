/* A cache of plans, as an LRU list. A thread that finds it busy does without it, so nobody waits, not even the child of
   a fork. */
#include "backend/plan_cache.h"

#include <string.h>

void *tc_take_plan(tc_plan_cache *plans, const void *key) {
  if (atomic_flag_test_and_set(&plans->busy)) return NULL;
  tc_cache_entry **link = &plans->newest;
  while (*link && memcmp((*link)->key, key, plans->key_size) != 0) link = &(*link)->older;
  tc_cache_entry *plan = *link;
  if (plan) *link = plan->older;
  atomic_flag_clear(&plans->busy);
  return plan;
}

void tc_keep_plan(tc_plan_cache *plans, tc_cache_entry *plan) {
  tc_cache_entry *dropped = plan;
  plan->older = NULL;
  if (plan->bytes <= plans->max_bytes && !atomic_flag_test_and_set(&plans->busy)) {
    plan->older = plans->newest;
    plans->newest = plan;
    tc_cache_entry **link = &plans->newest;
    size_t bytes = 0;
    for (int count = 0; *link && count < plans->capacity && (bytes += (*link)->bytes) <= plans->max_bytes; count++)
      link = &(*link)->older;
    dropped = *link;
    *link = NULL;
    atomic_flag_clear(&plans->busy);
  }
  for (tc_cache_entry *next; dropped; dropped = next) {
    next = dropped->older;
    plans->destroy(dropped);
  }
}
