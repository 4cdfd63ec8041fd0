/* The table of a backend's primitives, and the one way to run them: tc_launch_NAME(c, device, job), for each NAME of
   primitives.def. A job comes checked, on one device, and never empty. Its work may finish after the call. */
#pragma once

#include "backend/jobs/basic.h"
#include "backend/jobs/linalg.h"
#include "backend/jobs/mask.h"
#include "core/observer.h"
#include "portable/sort.h"

#define TC_PRIMITIVE(name, job, who) typedef struct job job;
#include "backend/primitives.def"

/* An implementation returns whether it has done the job. That of an optional primitive may decline one, by returning
   false with nothing written and no failure. A backend that has none declines every job. */
typedef struct tc_backend {
#define TC_PRIMITIVE(name, job, who) bool (*name)(tc_call *, tc_device, const job *);
#include "backend/primitives.def"
} tc_backend;

extern const tc_backend tc_cpu_backend, tc_cuda_backend;

/* TC_IF_ON_CPU_##who(code) is the code if the CPU implements such a primitive, and otherwise nothing. */
#define TC_IF_ON_CPU_REQUIRED(...) __VA_ARGS__
#define TC_IF_ON_CPU_CPU_ONLY(...) __VA_ARGS__
#define TC_IF_ON_CPU_GPU_ONLY(...)
#define TC_IF_ON_GPU_REQUIRED(...) __VA_ARGS__
#define TC_IF_ON_GPU_CPU_ONLY(...)
#define TC_IF_ON_GPU_GPU_ONLY(...) __VA_ARGS__
enum { TC_ON_CPU_ONLY = 1, TC_ON_GPU_ONLY = 2, TC_ON_REQUIRED = TC_ON_CPU_ONLY | TC_ON_GPU_ONLY };

/* A required primitive is never declined, so its outcome serves as a bool. */
typedef enum tc_outcome { TC_FAILED, TC_DONE, TC_DECLINED } tc_outcome;

/* tc_offers_NAME(device) spares a caller the making of a job that is sure to be declined. */
#define TC_PRIMITIVE(name, job_type, who)                                                                              \
  static inline bool tc_offers_##name(tc_device device) {                                                              \
    return TC_ON_##who & (device == TC_CPU ? TC_ON_CPU_ONLY : TC_ON_GPU_ONLY);                                         \
  }                                                                                                                    \
  static inline tc_outcome tc_launch_##name(tc_call *c, tc_device device, const job_type *job) {                       \
    if (!tc_offers_##name(device)) return TC_DECLINED;                                                                 \
    TC_OBSERVE(c->state, launches, c->state, device, #name);                                                           \
    if ((device == TC_CPU ? &tc_cpu_backend : &tc_cuda_backend)->name(c, device, job)) return TC_DONE;                 \
    return TC_ON_##who == TC_ON_REQUIRED || c->failed ? TC_FAILED : TC_DECLINED;                                       \
  }
#include "backend/primitives.def"
