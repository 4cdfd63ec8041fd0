/* The cache of convolution plans, as an LRU list. A thread that finds it busy does without it, so nobody waits, not
   even the child of a fork. */
#include "backend/conv/plan_cache.h"

#include <string.h>

tc_conv_plan *tc_take_plan(tc_plan_cache *plans, const tc_conv_shape *shape, int64_t variant) {
  if (atomic_flag_test_and_set(&plans->busy)) return NULL;
  tc_conv_plan **link = &plans->newest;
  while (*link && ((*link)->variant != variant || memcmp(&(*link)->shape, shape, sizeof *shape) != 0))
    link = &(*link)->older;
  tc_conv_plan *plan = *link;
  if (plan) *link = plan->older;
  atomic_flag_clear(&plans->busy);
  return plan;
}

void tc_keep_plan(tc_plan_cache *plans, tc_conv_plan *plan) {
  tc_conv_plan *dropped = plan;
  if (!atomic_flag_test_and_set(&plans->busy)) {
    plan->older = plans->newest;
    plans->newest = plan;
    tc_conv_plan **link = &plans->newest;
    for (int count = 0; *link && count < plans->capacity; count++) link = &(*link)->older;
    dropped = *link;
    *link = NULL;
    atomic_flag_clear(&plans->busy);
  }
  if (dropped) plans->destroy(dropped);
}
