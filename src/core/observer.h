/* What the library tells a profile about its work. With no profile, each costs one test. */
#pragma once

#include "core/call.h"

struct tc_observer {
  /* A span of a call that is timed on its own. Spans nest, and each is left even after a failure. */
  void (*enter)(tc_call *c, const char *name, bool backward);
  void (*leave)(tc_call *c);
  /* These count for the innermost span. `uses_gpu` precedes any work on that GPU, which is open. */
  void (*allocates)(tc_state *state, size_t bytes);
  void (*uses_gpu)(tc_state *state, tc_device gpu);
  void (*copies)(tc_state *state, tc_device to, tc_device from, size_t bytes);
  void (*waits)(tc_state *state, tc_device gpu);
  void (*launches)(tc_state *state, tc_device device, const char *primitive); /* see backend/backend.h */
};

#define TC_OBSERVE(state, event, ...)                                                                                  \
  (__builtin_expect((state)->observer != NULL, 0) ? (state)->observer->event(__VA_ARGS__) : (void)0)
