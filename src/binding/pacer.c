/* Runs Lua's collector as tensors' memory grows.
   Two kinds of collection, in whichever mode the host has chosen. Each gets a bounded share of the time.

   A step is, in generational mode, a young collection. It is cheap, and frees a loop's temporaries while their memory
   is still in the processor's cache. Steps grow rarer while they free little. What lives through two of them is old,
   and waits for a full collection, so they spread out when that happens, and close up again as soon as it stops.

   In incremental mode steps free nothing, and a cycle that they have begun makes a full collection dearer, so they
   are tried only now and then.

   A full collection costs time in proportion to Lua's heap, so it waits for growth of 4/3 of that heap.
   Only beside a small heap does it wait longer for its share of the time.
   Near the end of memory it does not wait: there no allocation fails, and the system kills the process. */
#include "binding/pacer.h"

#include "binding/interrupt.h"
#include "core/clock.h"
#include "core/limits.h"
#include "core/tensor.h"

enum {
  MIN_INTERVAL = 256 << 10,
  MAX_SPACING = 16, /* in checks, of which there is one for each large allocation */
  STEPS_TO_JUDGE = 4,
  MAX_PATIENCE = 16, /* in judgements, where a full collection is cheap */
  FUTILE_STEPS = 8,
  MAX_FULLS_TO_WAIT = 16,
  MIN_FULL_GROWTH = 32 << 20,
  GRACE = 32 << 20, /* how much further memory may grow while a full collection waits for its turn */
  CHEAP_HEAP = 16 << 20,
  WORK_PER_PAUSE = 4
};

/* The argument of LUA_GCSTEP, whose type nothing checks. */
#if LUA_VERSION_NUM >= 505
#define ONE_STEP ((size_t)0)
#else
#define ONE_STEP 0
#endif

static size_t larger(size_t a, size_t b) { return a > b ? a : b; }

static size_t live_bytes(const tc_module *module) {
  return tc_memory_allocated_everywhere() + module->handle_count * (sizeof(tc_tensor) + sizeof(tc_storage));
}

static size_t growth_since(size_t *minimum, size_t live) {
  if (live < *minimum) *minimum = live;
  return live - *minimum;
}

/* Freeing a handle takes about this long whenever it is done, so that time does not count against a collection. If it
   did, steps would grow too rare to keep a loop of small tensors in the processor's cache. */
static const double HANDLE_SECONDS = 200e-9;

/* Gives the time from which the next collection of its kind may start. `cost` has the seconds that the last one took.
   The smaller of the two counts, since the thread may have been preempted during either. */
static double run_collector(lua_State *L, const tc_module *module, int what, double *cost) {
  double start = tc_seconds(), handles = (double)module->handle_count, last_cost = *cost;
  lua_gc(L, what, ONE_STEP);
  double end = tc_seconds();
  *cost = end - start - (handles - (double)module->handle_count) * HANDLE_SECONDS;
  return end + WORK_PER_PAUSE * (*cost < last_cost ? *cost : last_cost);
}

static int do_nothing(lua_State *L) {
  (void)L;
  return 0;
}

/* Lua skips for good a finalizer that it lacks the memory to call. A call that succeeds leaves room for the next. */
static bool can_finalize(lua_State *L, const tc_module *module) {
  if (!lua_checkstack(L, 2)) return false;
  lua_pushcfunction(L, do_nothing);
  bool called = lua_pcall(L, 0, 1, 0) == LUA_OK;
  if (!called) tc_keep_interrupt(L, module);
  lua_pop(L, 1);
  return called;
}

void tc_collect_fully(lua_State *L, tc_module *module) {
  if (!can_finalize(L, module)) return;
  module->pacer.next_full = run_collector(L, module, LUA_GCCOLLECT, &module->pacer.full_cost);
  module->pacer.unsettled_steps = 2; /* what it has spared is old, through no fault of theirs */
  module->pacer.after_full = module->pacer.after_step = live_bytes(module);
}

/* Steps spread out when they leave a good part of what has grown behind to age; but not so far that full collections
   come first. Otherwise they try half the spacing, and bisect back while that ages. When no try has held, the next
   waits twice as long, up to a limit that follows the price of such a mistake, a full collection. */
static void adjust_spacing(tc_pacer *pacer, bool ages, size_t full_growth) {
  int before_try = pacer->spacing_before_try;
  pacer->spacing_before_try = 0;
  pacer->unsettled_steps = ages;
  pacer->calm = ages ? 0 : pacer->calm + 1;
  if (!ages) {
    if (before_try) pacer->patience = 0;
    if (pacer->calm <= pacer->patience) return;
    pacer->spacing_before_try = pacer->spacing;
    pacer->spacing /= 2;
  } else if (before_try) {
    pacer->spacing = (pacer->spacing + before_try + 1) / 2;
    if (pacer->spacing < before_try)
      pacer->spacing_before_try = before_try;
    else if (pacer->patience < full_growth / MIN_FULL_GROWTH * MAX_PATIENCE)
      pacer->patience = 2 * pacer->patience + 1;
  } else {
    pacer->patience /= 2; /* the program has moved on to other work */
    if (pacer->spacing < MAX_SPACING && pacer->grown / STEPS_TO_JUDGE < full_growth / 4) pacer->spacing++;
  }
}

static void learn_from_step(tc_pacer *pacer, size_t growth, size_t freed, size_t full_growth) {
  bool worthwhile = freed >= growth / 4;
  pacer->interval = worthwhile ? pacer->interval / 2 : larger(pacer->interval, MIN_INTERVAL) * 2;
  if (pacer->interval > full_growth / 8) pacer->interval = full_growth / 8;
  pacer->futile_steps = freed ? 0 : pacer->futile_steps + 1;
  if (pacer->futile_steps && pacer->futile_steps % FUTILE_STEPS == 0) {
    pacer->fulls_to_wait = pacer->futile_steps / FUTILE_STEPS - 1;
    if (pacer->fulls_to_wait == MAX_FULLS_TO_WAIT) pacer->futile_steps -= FUTILE_STEPS;
  }

  if (pacer->unsettled_steps) {
    pacer->unsettled_steps--;
    return;
  }
  pacer->grown += growth;
  pacer->freed += freed;
  if (++pacer->steps % STEPS_TO_JUDGE) return;
  adjust_spacing(pacer, pacer->freed < pacer->grown - pacer->grown / 6, full_growth);
  pacer->grown = pacer->freed = 0;
  /* Steps keep their place in a loop, so one that found no garbage there moves on to the next check. */
  if (!freed) pacer->checks = pacer->spacing;
}

static void step_if_due(lua_State *L, tc_module *module, size_t full_growth) {
  tc_pacer *pacer = &module->pacer;
  size_t before = live_bytes(module), growth = growth_since(&pacer->after_step, before);
  if (pacer->checks <= MAX_SPACING) pacer->checks++;
  /* A full collection makes all that it spares old, so steps that it overtook would never close up. */
  if (growth >= full_growth / 2 && pacer->checks <= pacer->spacing) pacer->spacing = pacer->checks - 1;
  if (pacer->fulls_to_wait || pacer->checks <= pacer->spacing || growth < larger(pacer->interval, MIN_INTERVAL)) return;
  if (tc_seconds() < pacer->next_step || !can_finalize(L, module)) return;
  pacer->next_step = run_collector(L, module, LUA_GCSTEP, &pacer->step_cost);
  pacer->checks = 0;
  pacer->after_step = live_bytes(module);
  learn_from_step(pacer, growth, before > pacer->after_step ? before - pacer->after_step : 0, full_growth);
}

/* Whether what may be garbage has come to half of the room that is left. */
static bool is_crowded(size_t growth, size_t heap) {
  uint64_t memory = tc_cpu_limits()->memory;
  return growth > memory / 64 && tc_memory_allocated(TC_CPU) + heap + 2 * (uint64_t)growth > memory;
}

static void collect_fully_if_due(lua_State *L, tc_module *module, size_t full_growth, size_t heap) {
  tc_pacer *pacer = &module->pacer;
  size_t growth = growth_since(&pacer->after_full, live_bytes(module));
  size_t grace = larger(GRACE, pacer->after_full / 4);
  size_t limit = larger(full_growth, larger(MIN_FULL_GROWTH, pacer->after_full / 8) + grace);
  bool is_overdue = growth > limit || is_crowded(growth, heap);
  if (!is_overdue && (growth <= full_growth || tc_seconds() < pacer->next_full)) return;
  tc_collect_fully(L, module);
  if (pacer->fulls_to_wait) pacer->fulls_to_wait--;
}

void tc_collect_if_due(lua_State *L, tc_module *module) {
  module->state.allocated = 0;
  /* It is not running inside a finalizer either. */
  if (lua_gc(L, LUA_GCISRUNNING) != 1) return;
  size_t heap = (size_t)lua_gc(L, LUA_GCCOUNT) << 10;
  size_t full_growth = larger(larger(MIN_FULL_GROWTH, heap + heap / 3), module->pacer.after_full / 8);
  step_if_due(L, module, full_growth);
  collect_fully_if_due(L, module, full_growth, heap);
}

/* A full collection is for when steps have not kept the allocator from growing, and the heap makes it cheap. */
void tc_collect_each_round(lua_State *L, tc_module *module, size_t reserved) {
  if (lua_gc(L, LUA_GCISRUNNING) != 1) return;
  if (reserved > module->pacer.reserved && (size_t)lua_gc(L, LUA_GCCOUNT) << 10 < CHEAP_HEAP)
    tc_collect_fully(L, module);
  else
    lua_gc(L, LUA_GCSTEP, ONE_STEP);
  module->pacer.reserved = reserved;
  module->pacer.checks = 0;
}
