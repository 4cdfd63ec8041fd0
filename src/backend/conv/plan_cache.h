/* The plans that a library has made for the shapes most recently met, shared by all threads. A plan leaves the cache
   while it is in use, so it has one user at a time and is never dropped under it. */
#ifndef TC_BACKEND_CONV_PLAN_CACHE_H
#define TC_BACKEND_CONV_PLAN_CACHE_H

#include "backend/conv/convolution.h"

#include <stdatomic.h>

/* The start of a plan, which comes from malloc. */
typedef struct tc_plan {
  tc_conv_shape shape;
  int64_t variant; /* all else that the plan depends on */
  struct tc_plan *older;
} tc_plan;

typedef struct tc_plans {
  int capacity;
  void (*destroy)(tc_plan *plan);
  atomic_flag busy;
  tc_plan *newest;
} tc_plans;

/* NULL when there is none. */
tc_plan *tc_take_plan(tc_plans *plans, const tc_conv_shape *shape, int64_t variant);
void tc_keep_plan(tc_plans *plans, tc_plan *plan);

#endif
