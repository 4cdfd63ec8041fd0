/* Finds two jobs that touch the same bytes with nothing to order them, in whichever order they happen to run.
 * Each job carries a vector clock from when it was queued, and each allocation remembers the last few jobs to touch it.
 */
#include "standin.h"

#include <string.h>

enum { GRANULE = 256 };

static const si_clock *running;
static unsigned running_slot;
static bool raced;

void si_join(si_clock *clock, const si_clock *other) {
  for (unsigned slot = 0; slot < SI_CLOCK_SLOTS; slot++)
    if (other->latest[slot] > clock->latest[slot]) clock->latest[slot] = other->latest[slot];
}

void si_begin_job(const si_clock *clock, unsigned slot) {
  running = clock;
  running_slot = slot;
  raced = false;
}

CUresult si_end_job(void) {
  running = NULL;
  return raced ? CUDA_ERROR_ILLEGAL_STATE : CUDA_SUCCESS;
}

/* How many granules some bytes lie in, from that of `begin`. */
static size_t granules_of(size_t begin, size_t end) { return (end + GRANULE - 1) / GRANULE - begin / GRANULE; }

static void check(const si_touch *old, size_t begin, size_t end, bool writes) {
  if (old->job <= running->latest[old->slot] || old->end <= begin || end <= old->begin || !(writes || old->writes))
    return;
  if (!memchr(old->granules + begin / GRANULE, true, granules_of(begin, end))) return;
  if (!raced)
    si_report(CUDA_ERROR_ILLEGAL_STATE, "two streams race for the bytes at offset %zu: no wait or event orders them",
              begin > old->begin ? begin : old->begin);
  raced = true;
}

void si_note_touch(si_allocation *allocation, CUdeviceptr address, size_t size, bool writes) {
  if (!running || !si_settings.races) return;
  size_t begin = address - allocation->base, end = begin + size;
  uint64_t job = running->latest[running_slot];
  si_touch *last = &allocation->touches[allocation->last_touch];
  if (last->job != job || last->writes != writes) {
    allocation->last_touch = (allocation->last_touch + 1) % SI_TOUCHES;
    last = &allocation->touches[allocation->last_touch];
    uint8_t *granules = last->granules ? last->granules : si_calloc(allocation->size / GRANULE + 1);
    memset(granules + last->begin / GRANULE, false, granules_of(last->begin, last->end));
    *last = (si_touch){job, running_slot, writes, begin, end, granules};
    allocation->contested = false;
    for (const si_touch *t = allocation->touches; t < allocation->touches + SI_TOUCHES; t++)
      allocation->contested |= t->job > running->latest[t->slot];
  }
  for (size_t at = begin / GRANULE; at * GRANULE < end; at++) last->granules[at] = true;
  if (begin < last->begin) last->begin = begin;
  if (end > last->end) last->end = end;
  for (unsigned i = 0; allocation->contested && i < SI_TOUCHES; i++) check(&allocation->touches[i], begin, end, writes);
}
