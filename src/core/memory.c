/* Calls into the devices' memory tables, and malloc that reclaims before it fails. */
#include "core/memory.h"

#include "core/text.h"

#include <stdlib.h>

bool tc_allocate_pinned(tc_call *c, tc_storage *s) { return c->state->cuda->allocate_pinned(c, s); }
bool tc_allocate_upload(tc_call *c, tc_storage *s) { return c->state->cuda->allocate_upload(c, s); }
void tc_trim_host_memory(tc_call *c) { c->state->cpu->trim(); }
void tc_trim_gpu_memory(tc_call *c) { c->state->cuda->trim(); }

bool tc_transfer(tc_call *c, tc_device to, void *target, tc_device from, const void *source, size_t bytes) {
  return c->state->cuda->transfer(c, to, target, from, source, bytes);
}

bool tc_transfer_pinned(tc_call *c, tc_device to, void *target, tc_device from, const void *source, size_t bytes) {
  return c->state->cuda->transfer_pinned(c, to, target, from, source, bytes);
}

bool tc_transfer_later(tc_call *c, tc_tensor *target, tc_tensor *source, bool fresh) {
  return c->state->cuda->transfer_later(c, target, source, fresh);
}

bool tc_report_waits(tc_call *c) {
  if (c->state->refusal) {
    tc_fail(c, "%s", c->state->refusal);
    c->state->refusal = NULL;
    return false;
  }
  if (!(c->state->lost_gpus | c->state->suspect_gpus)) return true;
  c->state->cuda->report_waits(c);
  return !c->failed;
}

void tc_reclaim(tc_call *c) {
  c->state->collect(c, TC_COLLECT_ALL);
  c->state->cpu->trim();
  c->state->cuda->trim();
}

static void *retry(tc_call *c, void *block, size_t bytes) {
  tc_reclaim(c);
  void *grown = realloc(block, bytes);
  return grown ? grown
               : tc_fail_as(c, TC_OUT_OF_MEMORY, "out of memory on cpu: could not allocate %s", tc_bytes_text(bytes).s);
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
