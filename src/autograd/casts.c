/* Keeps, checks and drops the cached casts of weights. A Lua state lists its entries, and counts the rounds. */
#include "autograd/casts.h"

#include "autograd/graph.h"
#include "core/layout.h"

#include <stdlib.h>

typedef struct tc_cached_cast {
  tc_attachment attachment;
  struct tc_cached_cast *older, *newer;
  tc_state *state;
  tc_node *node;
  tc_tensor *source, *cast; /* both NULL once cleared; the source is an alias of the weight as it was */
  uint64_t source_version;
  uint64_t round; /* of its last use */
  uint32_t recording_number;
} tc_cached_cast;

static tc_cached_cast *entry_of(const tc_node *node) { return (tc_cached_cast *)node->cast; }

/* Code outside the library writes without counting. */
static bool counts_writes(const tc_storage *s) { return !s->exposed && !s->address_given; }

tc_tensor *tc_find_cast(const tc_call *c, const tc_tensor *weight, tc_dtype dtype) {
  const tc_cached_cast *entry = entry_of(tc_node_of(weight));
  if (!entry || !entry->cast || entry->cast->dtype != dtype) return NULL;
  const tc_storage *from = weight->storage, *to = entry->cast->storage;
  const tc_tensor *source = entry->source;
  bool same = source->storage == from && source->offset == weight->offset && tc_same_layout(source, weight);
  bool unchanged =
      from->version == entry->source_version && to->version == 0 && counts_writes(from) && counts_writes(to);
  return same && unchanged && entry->recording_number == c->state->recording_number ? entry->cast : NULL;
}

static void free_cast(tc_cached_cast *entry) {
  tc_release(entry->source);
  tc_release(entry->cast);
  entry->source = entry->cast = NULL;
}

static void drop_entry(tc_node *node) {
  tc_cached_cast *entry = entry_of(node);
  if (entry->older) entry->older->newer = entry->newer;
  if (entry->newer)
    entry->newer->older = entry->older;
  else
    entry->state->casts = entry->older;
  node->cast = NULL;
  free_cast(entry);
  free(entry);
}

static tc_cached_cast *find_or_add_entry(tc_call *c, tc_node *node) {
  if (node->cast) return entry_of(node);
  tc_cached_cast *entry = tc_malloc(c, sizeof *entry);
  if (!entry) return NULL;
  /* A finalizer that the allocation ran may have used the weight. */
  if (node->cast) drop_entry(node);
  *entry = (tc_cached_cast){.attachment = {drop_entry}, .older = c->state->casts, .state = c->state, .node = node};
  if (entry->older) entry->older->newer = entry;
  node->cast = &entry->attachment;
  return c->state->casts = entry;
}

bool tc_keep_cast(tc_call *c, const tc_tensor *weight, tc_tensor *cast) {
  tc_tensor *source = tc_alias(c, weight);
  tc_cached_cast *entry = source ? find_or_add_entry(c, tc_node_of(weight)) : NULL;
  if (!entry) return false;
  free_cast(entry);
  entry->source = tc_retain(source);
  entry->cast = tc_retain(cast);
  entry->source_version = source->storage->version;
  entry->recording_number = c->state->recording_number;
  return true;
}

void tc_note_cast_used(const tc_call *c, const tc_tensor *weight) {
  entry_of(tc_node_of(weight))->round = c->state->cast_round;
}

int tc_list_due_weights(const tc_call *c, const tc_tensor *weight, tc_dtype dtype, int room, tc_tensor **weights) {
  const tc_cached_cast *own = entry_of(tc_node_of(weight));
  if (!own || !counts_writes(weight->storage)) return 0;
  int count = 0;
  /* Entries are in the order of their weights' first use. */
  for (const tc_cached_cast *entry = own->newer; entry && count < room; entry = entry->newer) {
    tc_tensor *other = entry->node->outputs[0].sink;
    if (!other || entry->round != own->round || other->device != weight->device) continue;
    if (other->dtype == weight->dtype && counts_writes(other->storage) && !tc_find_cast(c, other, dtype))
      weights[count++] = tc_retain(other);
  }
  return count;
}

void tc_clear_casts(tc_state *state) {
  state->cast_round++;
  for (tc_cached_cast *entry = state->casts; entry; entry = entry->older) free_cast(entry);
}
