/* The options that every factory takes. `at` is the place of the first of them among the parameters. */
#pragma once

#include "binding/frame.h"
#include "ops/grad/backward.h"

#define TC_FACTORY_OPTIONS " | dtype:dtype? device:device? requires_grad:boolean?"

static inline tc_device tc_factory_device(const tc_frame *f, int at) {
  return tc_device_or(f, at + 1, tc_default_device(f));
}

/* Not yet filled. `dtype` is for when the options name none. */
static inline tc_tensor *tc_factory_empty(tc_frame *f, int at, const tc_ints *shape, tc_dtype dtype) {
  return tc_empty(&f->call, shape->count, shape->at, tc_dtype_or(f, at, dtype), tc_factory_device(f, at));
}

/* The same, like the first argument. */
static inline tc_tensor *tc_factory_empty_like(tc_frame *f, int at) {
  const tc_tensor *t = f->arg[0].tensor;
  return tc_empty_like(&f->call, t, tc_dtype_or(f, at, t->dtype), tc_device_or(f, at + 1, t->device));
}

static inline int tc_factory_return(tc_frame *f, int at, tc_tensor *t) {
  return t && (!f->arg[at + 2].flag || tc_set_requires_grad(&f->call, t, true)) ? tc_return(f, t) : 0;
}
