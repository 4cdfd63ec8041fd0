/* The observer behind tocha.profile. Time goes to the innermost span alone, so no moment is counted twice. */
#include "binding/api/profiler.h"

#include "core/clock.h"
#include "core/observer.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The state is the first member of its module. */
#define FOR_EACH_PROFILER(r, state) for (tc_profiler *r = ((tc_module *)(state))->profilers; r; r = r->next)

static tc_span *innermost(tc_profiler *r) { return r->depth ? &r->spans[r->depth - 1] : NULL; }

static tc_tally *tally_of(tc_profiler *r, const tc_tally_key *key) {
  unsigned hash = (unsigned)key->line;
  for (const char *at = key->name; *at; at++) hash = hash * 31 + (uint8_t)*at;
  tc_tally **bucket = &r->buckets[hash % TC_TALLY_BUCKETS], *tally = *bucket;
  while (tally && memcmp(&tally->key, key, sizeof *key) != 0) tally = tally->next;
  if (tally) return tally;
  tally = malloc(sizeof *tally);
  r->lacks_memory |= !tally;
  if (!tally) return NULL;
  *tally = (tc_tally){.next = *bucket, .key = *key};
  return *bucket = tally;
}

static void pause_span(tc_profiler *r, tc_span *span) {
  span->seconds += tc_seconds() - r->since;
  if (span->gpus) tc_timers_stop(&r->timers);
}

static void resume_span(tc_profiler *r, const tc_span *span) {
  for (uint64_t gpus = span->gpus; gpus; gpus &= gpus - 1)
    tc_timers_start(&r->timers, __builtin_ctzll(gpus), &span->operation->gpu_seconds);
  r->since = tc_seconds();
}

/* A thread that has yielded, or has died of an error, has another status. */
static void enter(tc_call *c, const char *name, bool backward) {
  tc_tally_key key = {.backward = backward, .from = TC_NO_DEVICE, .to = TC_NO_DEVICE};
  memcpy(key.name, name, strnlen(name, sizeof key.name - 1));
  FOR_EACH_PROFILER(r, c->state) {
    tc_tally *operation = lua_status(r->thread) == LUA_OK && r->depth < TC_MAX_SPANS ? tally_of(r, &key) : NULL;
    if (!operation) continue;
    if (r->depth) pause_span(r, innermost(r));
    operation->calls++;
    r->spans[r->depth++] = (tc_span){.call = c, .operation = operation};
    resume_span(r, innermost(r));
  }
}

/* A profiler knows nothing of the calls that were open when it started. */
static void leave(tc_call *c) {
  FOR_EACH_PROFILER(r, c->state) {
    tc_span *span = innermost(r);
    if (!span || span->call != c) continue;
    pause_span(r, span);
    span->operation->seconds += span->seconds;
    if (span->place) span->place->seconds += span->seconds;
    if (--r->depth) resume_span(r, innermost(r));
  }
}

static void allocates(tc_state *state, size_t bytes) {
  FOR_EACH_PROFILER(r, state) {
    if (r->depth) innermost(r)->operation->bytes += (int64_t)bytes;
  }
}

static void uses_gpu(tc_state *state, tc_device gpu) {
  uint64_t bit = (uint64_t)1 << gpu;
  FOR_EACH_PROFILER(r, state) {
    tc_span *span = innermost(r);
    if (!span || span->gpus & bit) continue;
    span->gpus |= bit;
    r->gpus |= bit;
    tc_timers_start(&r->timers, gpu, &span->operation->gpu_seconds);
  }
}

/* A wait shares the tally of the copy that it ends. Every span's call is the first member of a frame. */
static tc_tally *place_of(tc_profiler *r, tc_span *span, tc_device to, tc_device from) {
  tc_tally *last = span->place;
  if (last && last->key.from == from && (last->key.to == to || to == TC_NO_DEVICE)) return last;
  tc_tally_key key = span->operation->key;
  key.from = from;
  key.to = to;
  lua_Debug caller;
  if (tc_find_caller(((const tc_frame *)span->call)->L, r->module, &caller) ||
      tc_find_caller(r->thread, r->module, &caller)) {
    (void)snprintf(key.source, sizeof key.source, "%s", caller.short_src);
    key.line = caller.currentline;
  }
  return span->place = tally_of(r, &key);
}

static void copies(tc_state *state, tc_device to, tc_device from, size_t bytes) {
  FOR_EACH_PROFILER(r, state) {
    tc_span *span = innermost(r);
    tc_tally *tallies[] = {span ? place_of(r, span, to, from) : NULL, span ? span->operation : NULL};
    for (int i = 0; i < 2 && tallies[i]; i++) {
      tallies[i]->copies++;
      tallies[i]->copied_bytes += (int64_t)bytes;
    }
  }
}

/* Several of a call's threads may each be waiting for a copy. */
static void waits(tc_state *state, tc_device gpu) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  FOR_EACH_PROFILER(r, state) {
    tc_span *span = innermost(r);
    tc_tally *place = span ? place_of(r, span, TC_NO_DEVICE, gpu) : NULL;
    if (!place) continue;
    place->waits++;
    span->operation->waits++;
  }
  pthread_mutex_unlock(&lock);
}

static void launches(tc_state *state, tc_device device, const char *primitive) {
  (void)primitive;
  if (device != TC_CPU) uses_gpu(state, device);
}

static const tc_observer observer = {.enter = enter,
                                     .leave = leave,
                                     .allocates = allocates,
                                     .uses_gpu = uses_gpu,
                                     .copies = copies,
                                     .waits = waits,
                                     .launches = launches};

/* Earlier work is waited for, so that it is not charged to the first wait. */
void tc_profiler_start(tc_profiler *r, tc_module *module, lua_State *thread) {
  memset(r, 0, offsetof(tc_profiler, spans));
  tc_timers_wait(&r->timers, UINT64_MAX);
  r->module = module;
  r->thread = thread;
  r->next = module->profilers;
  module->profilers = r;
  module->state.observer = &observer;
  r->started = tc_seconds();
}

static void stop(tc_profiler *r) {
  if (!r->module) return;
  tc_profiler **link = &r->module->profilers;
  while (*link != r) link = &(*link)->next;
  *link = r->next;
  if (!r->module->profilers) r->module->state.observer = NULL;
  r->module = NULL;
}

bool tc_profiler_finish(tc_call *c, tc_profiler *r) {
  stop(r);
  tc_timers_wait(&r->timers, r->gpus);
  r->seconds = tc_seconds() - r->started;
  return tc_timers_count(c, &r->timers) &&
         (!r->lacks_memory || tc_fail_as(c, TC_OUT_OF_MEMORY, "out of memory on cpu"));
}

void tc_profiler_free(tc_profiler *r) {
  stop(r);
  tc_timers_free(&r->timers);
  for (int i = 0; i < TC_TALLY_BUCKETS; i++) {
    while (r->buckets[i]) {
      tc_tally *tally = r->buckets[i];
      r->buckets[i] = tally->next;
      free(tally);
    }
  }
}
