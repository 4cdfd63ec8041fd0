/* What one call of tocha.profile has seen. Nothing here raises, collects or allocates in Lua. */
#pragma once

#include "backend/gpu_timer.h"
#include "binding/frame.h"

enum { TC_TALLY_BUCKETS = 256, TC_MAX_SPANS = 512 }; /* Lua's limit on nested C calls keeps spans fewer */

/* Compared as bytes. An operation's tally has no place and no devices. */
typedef struct tc_tally_key {
  char name[63];
  bool backward;
  char source[LUA_IDSIZE];
  int line;
  tc_device from, to; /* `to` is TC_NO_DEVICE for a wait with no copy */
} tc_tally_key;

typedef struct tc_tally {
  struct tc_tally *next; /* in its bucket */
  tc_tally_key key;
  int64_t calls, bytes, copies, copied_bytes, waits;
  double seconds, gpu_seconds;
} tc_tally;

/* A call, or a step of a backward pass, that has been entered and not yet left. */
typedef struct tc_span {
  const tc_call *call;
  tc_tally *operation, *place; /* `place` is that of its latest copy or wait, or NULL */
  uint64_t gpus;               /* that it has used */
  double seconds;
} tc_span;

typedef struct tc_profiler {
  struct tc_profiler *next; /* among the module's */
  tc_module *module;        /* NULL once it has stopped */
  lua_State *thread;
  bool lacks_memory;
  uint64_t gpus;
  double started, since; /* `since` is when the innermost span last became so */
  double seconds;
  tc_timers timers;
  tc_tally *buckets[TC_TALLY_BUCKETS];
  int depth;
  tc_span spans[TC_MAX_SPANS];
} tc_profiler;

/* It counts the calls of `thread`, and of the coroutines that this resumes. Both must outlive it. */
void tc_profiler_start(tc_profiler *r, tc_module *module, lua_State *thread);
/* Waits for the GPUs, and completes the tallies. */
bool tc_profiler_finish(tc_call *c, tc_profiler *r);
/* Stops it if need be. It may come twice. */
void tc_profiler_free(tc_profiler *r);
