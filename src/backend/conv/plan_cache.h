/* The plans that a library has made for the shapes most recently met, shared by all threads. A plan leaves the cache
   while it is in use, so it has one user at a time and is never dropped under it. */
#pragma once

#include "backend/conv/convolution.h"

#include <stdatomic.h>

/* The start of a plan, which comes from malloc. */
typedef struct tc_conv_plan {
  tc_conv_shape shape;
  int64_t variant; /* all else that the plan depends on */
  struct tc_conv_plan *older;
} tc_conv_plan;

typedef struct tc_plan_cache {
  int capacity;
  void (*destroy)(tc_conv_plan *plan);
  atomic_flag busy;
  tc_conv_plan *newest;
} tc_plan_cache;

/* NULL when there is none. */
tc_conv_plan *tc_take_plan(tc_plan_cache *plans, const tc_conv_shape *shape, int64_t variant);
void tc_keep_plan(tc_plan_cache *plans, tc_conv_plan *plan);
