#include "core/call.h"

#include "backend/backend.h"
#include "core/small_allocator.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool tc_report_waits(tc_call *c) {
  if (!(c->state->lost_gpus | c->state->suspect_gpus)) return true;
  c->state->cuda->report_waits(c);
  return !c->failed;
}

void tc_call_end(tc_call *c) {
  tc_report_waits(c);
  while (c->held_count) tc_release(c->held[--c->held_count]);
  if (c->held != c->first_held) free(c->held);
}

void *tc_fail(tc_call *c, const char *format, ...) {
  if (c->failed) return NULL;
  c->failed = true;
  size_t length = (size_t)snprintf(c->message, sizeof c->message, "%.100s: ", c->op);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(c->message + length, sizeof c->message - length, format, arguments);
  va_end(arguments);
  return NULL;
}

static bool grow(tc_call *c) {
  bool first = c->held == c->first_held;
  tc_tensor **held = tc_realloc(c, first ? NULL : c->held, 2 * c->held_capacity * sizeof(tc_tensor *));
  if (!held) return false;
  if (first) memcpy(held, c->first_held, sizeof c->first_held);
  c->held = held;
  c->held_capacity *= 2;
  return true;
}

tc_tensor *tc_hold_more(tc_call *c, tc_tensor *t) {
  if (grow(c)) return tc_hold(c, t);
  tc_release(t);
  return NULL;
}

tc_tensor *tc_scope_close(tc_call *c, tc_scope scope, tc_tensor *keep) {
  if (c->held_count == scope) return keep;
  if (keep) tc_retain(keep);
  while (c->held_count > scope) tc_release(c->held[--c->held_count]);
  return keep ? tc_hold(c, keep) : NULL;
}

void tc_reclaim(tc_call *c) {
  c->state->collect(c, TC_COLLECT_ALL);
  tc_small_trim();
  c->state->cpu->trim();
  c->state->cuda->trim();
}

static void *retry(tc_call *c, void *block, size_t bytes) {
  tc_reclaim(c);
  void *grown = realloc(block, bytes);
  return grown ? grown : tc_fail(c, "out of memory on cpu: could not allocate %s", tc_bytes_text(bytes).s);
}

void *tc_malloc(tc_call *c, size_t bytes) {
  c->state->allocated += bytes;
  void *block = malloc(bytes);
  return block ? block : retry(c, NULL, bytes);
}

void *tc_realloc(tc_call *c, void *block, size_t bytes) {
  void *grown = realloc(block, bytes);
  return grown ? grown : retry(c, block, bytes);
}
