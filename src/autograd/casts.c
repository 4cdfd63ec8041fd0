/* Keeps, checks and drops the cached casts of weights. A Lua state lists its entries. */
#include "autograd/casts.h"

#include "core/layout.h"

#include <stdlib.h>

struct tc_cached_cast {
  tc_cached_cast *next, **link, **place;
  tc_tensor *source, *cast; /* the source is an alias of the weight as it was */
  uint64_t source_version;
  uint32_t recording_number;
};

/* Code outside the library writes without counting. */
static bool counts_writes(const tc_storage *s) { return !s->exposed && !s->address_given; }

tc_tensor *tc_find_cast(const tc_call *c, const tc_cached_cast *entry, const tc_tensor *weight, tc_dtype dtype) {
  if (!entry || entry->recording_number != c->state->recording_number) return NULL;
  if (entry->cast->dtype != dtype || entry->source->storage != weight->storage) return NULL;
  if (entry->source->offset != weight->offset || !tc_same_layout(entry->source, weight)) return NULL;
  const tc_storage *from = weight->storage, *to = entry->cast->storage;
  bool unchanged = from->version == entry->source_version && to->version == 0;
  return unchanged && counts_writes(from) && counts_writes(to) ? entry->cast : NULL;
}

bool tc_keep_cast(tc_call *c, tc_cached_cast **place, const tc_tensor *weight, tc_tensor *cast) {
  tc_tensor *source = tc_alias(c, weight);
  tc_cached_cast *entry = source ? tc_malloc(c, sizeof *entry) : NULL;
  if (!entry) return false;
  if (*place) tc_drop_cast(*place);
  *entry = (tc_cached_cast){.next = c->state->casts,
                            .link = &c->state->casts,
                            .place = place,
                            .source = tc_retain(source),
                            .cast = tc_retain(cast),
                            .source_version = source->storage->version,
                            .recording_number = c->state->recording_number};
  if (entry->next) entry->next->link = &entry->next;
  *place = c->state->casts = entry;
  return true;
}

void tc_drop_cast(tc_cached_cast *entry) {
  *entry->link = entry->next;
  if (entry->next) entry->next->link = entry->link;
  *entry->place = NULL;
  tc_release(entry->source);
  tc_release(entry->cast);
  free(entry);
}

void tc_clear_casts(tc_state *state) {
  for (tc_cached_cast *entry = state->casts, *next; entry; entry = next) {
    next = entry->next;
    tc_drop_cast(entry);
  }
}
