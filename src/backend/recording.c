/* Notes what the work of a graph uses, while the graph is being recorded. */
#include "backend/recording.h"

#include "backend/graph.h"

#include <stdlib.h>

void *tc_append(tc_graph *g, void **items, int *count, int *capacity, size_t size) {
  if (!*items || *count == *capacity) {
    int larger = *capacity ? 2 * *capacity : 4;
    void *grown = realloc(*items, (size_t)larger * size);
    g->lacks_memory |= !grown;
    if (!grown) return NULL;
    *items = grown;
    *capacity = larger;
  }
  return memset((char *)*items + (size_t)(*count)++ * size, 0, size);
}

/* The key's place in a table that is not full, or else the empty one where it belongs. */
static struct tc_known *place_in(struct tc_known *table, size_t capacity, const void *key) {
  size_t i = (uintptr_t)key * 0x9e3779b97f4a7c15 >> 32;
  while (table[i % capacity].key && table[i % capacity].key != key) i++;
  return &table[i % capacity];
}

static int index_of(const tc_graph *g, const void *key) {
  const struct tc_known *found = g->known ? place_in(g->known, g->known_capacity, key) : NULL;
  return found && found->key ? found->index : -1;
}

static bool reserve_known(tc_graph *g) {
  if (2 * g->known_count < g->known_capacity) return true;
  size_t capacity = g->known ? 2 * g->known_capacity : 64;
  struct tc_known *table = calloc(capacity, sizeof *table);
  g->lacks_memory |= !table;
  if (!table) return false;
  for (size_t i = 0; g->known && i < g->known_capacity; i++)
    if (g->known[i].key) *place_in(table, capacity, g->known[i].key) = g->known[i];
  free(g->known);
  g->known = table;
  g->known_capacity = capacity;
  return true;
}

static void remember(tc_graph *g, const void *key, int index) {
  *place_in(g->known, g->known_capacity, key) = (struct tc_known){key, index};
  g->known_count++;
}

tc_use *tc_find_use(const tc_graph *g, const tc_storage *s) {
  int index = index_of(g, s);
  return index < 0 ? NULL : &g->uses.at[index];
}

tc_use *tc_note_storage(tc_graph *g, tc_storage *s) {
  tc_use *use = tc_find_use(g, s);
  if (use) return use;
  g->lacks_memory |= s->watchers == TC_MAX_WATCHERS;
  if (s->watchers == TC_MAX_WATCHERS || !reserve_known(g) || !(use = TC_APPEND(g, g->uses))) return NULL;
  bool is_local = s->recording == g->number;
  *use = (tc_use){.storage = s,
                  .data = s->data,
                  .version = s->version,
                  .is_local = is_local,
                  .is_held = !is_local,
                  .had_readers = s->readers != NULL};
  s->watchers++;
  s->references += use->is_held;
  remember(g, s, g->uses.count - 1);
  return use;
}

void tc_drop_use(tc_use *use) {
  if (!use->storage) return;
  if (use->is_held) tc_storage_release(use->storage);
  tc_storage_unwatch(use->storage);
  use->storage = NULL;
}

tc_subject *tc_note_subject(tc_graph *g, tc_tensor *t) {
  int index = index_of(g, t);
  if (index >= 0) return &g->subjects.at[index];
  if (t->device == g->device && t->storage->recording != g->number && !tc_note_storage(g, t->storage)) return NULL;
  tc_subject *subject = reserve_known(g) ? TC_APPEND(g, g->subjects) : NULL;
  if (!subject) return NULL;
  subject->tensor = tc_retain(t);
  subject->before = tc_placement_of(t);
  subject->required_grad = t->history && !t->frozen;
  if (t->grad) {
    subject->old_grad = tc_retain(t->grad);
    subject->grad_before = tc_placement_of(t->grad);
  }
  remember(g, t, g->subjects.count - 1);
  return subject;
}

void tc_note_grad_change(tc_call *c, tc_tensor *t) {
  tc_graph *g = c->state->recording;
  if (g && t->storage->recording != g->number) tc_note_subject(g, t);
}

static void on_made(tc_listener *listener, tc_storage *s) {
  tc_graph *g = (tc_graph *)listener;
  if (s->device == g->device && s->recording == g->number) tc_note_storage(g, s);
}

/* What the CPU makes from Lua values alone is a constant, since those are frozen. */
static void on_used(tc_listener *listener, tc_storage *s) {
  tc_graph *g = (tc_graph *)listener;
  if (s->recording == g->number) return;
  tc_use *use = s->device == g->device ? tc_note_storage(g, s) : NULL;
  if (use) use->is_touched = true;
  if (s->device != TC_CPU) return;
  g->only_once = true;
  g->state->refusal = "a function given to cuda.graphed cannot use a CPU tensor from outside it beside GPU work, since "
                      "a replay runs on the GPU alone; move the tensor there before the call";
}

static bool drop_graphs(tc_state *state, tc_device device) {
  bool has_dropped = false;
  for (tc_graph *g = state->graphs, *next; g; g = next) {
    next = g->next;
    if (g->is_busy || g->device != device) continue;
    tc_clear_graph(g);
    has_dropped = true;
  }
  return has_dropped;
}

void tc_prepare_graph(tc_graph *g, tc_state *state, tc_device device) {
  static _Atomic uint32_t count;
  while (!g->number) g->number = ++count;
  g->listener = (tc_listener){.made = on_made, .used = on_used};
  g->state = state;
  g->device = device;
  g->link = &state->graphs;
  if ((g->next = state->graphs)) g->next->link = &g->next;
  state->graphs = g;
  state->drop_graphs = drop_graphs;
}

bool tc_start_recording(tc_call *c, tc_graph *g) {
  if (tc_is_listening()) return tc_fail(c, "another graph is being recorded on this thread");
  if (!(g->captured = tc_gpu_begin_capture(c, g->device))) return false;
  g->state->recording = g;
  g->state->recording_number = g->number;
  tc_listen(&g->listener);
  return true;
}

void tc_stop_recording(tc_graph *g) {
  tc_listen(NULL);
  g->state->recording = NULL;
  g->state->recording_number = 0;
  g->state->refusal = NULL;
}

void tc_clear_graph(tc_graph *g) {
  if (g->link && (*g->link = g->next)) g->next->link = g->link;
  TC_EACH(subject, g->subjects) {
    tc_release(subject->tensor);
    tc_release(subject->old_grad);
  }
  TC_EACH(input, g->inputs) tc_release(input->buffer);
  TC_EACH(use, g->uses) tc_drop_use(use);
  tc_gpu_graph_free(g->captured);
  void *blocks[] = {g->uses.at, g->subjects.at, g->inputs.at, g->results.at, g->draws.at, g->known};
  for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) free(blocks[i]);
  *g = (tc_graph){0};
}

bool tc_check_address_may_leave(tc_call *c, tc_device device) {
  return !c->state->recording || device == TC_CPU ||
         tc_fail(c, "a function given to cuda.graphed cannot give a GPU tensor's address to other code, whose work "
                    "would not be recorded; do that outside the function, or use tocha.cuda.kernel");
}

const void *tc_add_variable(tc_call *c, tc_device device, const void *values, size_t bytes, int *id) {
  const tc_graph *g = c->state->recording;
  *id = 0;
  return g && tc_open_device(c, device) ? tc_gpu_add_variable(c, g->captured, values, bytes, id) : NULL;
}

bool tc_set_variable(tc_call *c, int id, const void *values, size_t bytes) {
  const tc_graph *g = c->state->replaying;
  return (g && tc_gpu_set_variable(g->captured, id, values, bytes)) || tc_fail(c, "no graph has the variable %d", id);
}

static tc_draws *draws_of(tc_call *c, tc_graph *g, tc_generator *generator) {
  TC_EACH(draws, g->draws) {
    if (draws->generator == generator) return draws;
  }
  tc_draws *draws = TC_APPEND(g, g->draws);
  if (!draws) return tc_fail_as(c, TC_OUT_OF_MEMORY, "out of memory on cpu");
  *draws = (tc_draws){.generator = generator, .first_offset = generator->offset};
  return draws;
}

void tc_note_seeding(tc_call *c, tc_generator *generator) {
  tc_draws *draws = c->state->recording ? draws_of(c, c->state->recording, generator) : NULL;
  if (!draws) return;
  draws->is_seeded = true;
}

bool tc_check_host_may_read(tc_call *c, tc_generator *generator) {
  tc_graph *g = c->state->recording;
  const tc_draws *draws = g ? draws_of(c, g, generator) : NULL;
  if (!draws || draws->is_seeded) return !c->failed;
  g->only_once = true;
  return tc_fail(c, "a function given to cuda.graphed cannot draw on the CPU or read a generator's state beside GPU "
                    "work, since a replay runs on the GPU alone; draw with {device = \"cuda\"}, or before the call");
}

/* Makes the key count from the state with which a replay begins. */
static void make_relative(tc_call *c, tc_graph *g, tc_generator *generator, tc_philox_key *key) {
  tc_draws *draws = draws_of(c, g, generator);
  if (draws && !draws->is_seeded && !draws->start) {
    int id = 0;
    const void *start = tc_add_variable(c, g->device, (uint64_t[]){key->seed, draws->first_offset}, 16, &id);
    if (!(draws = draws_of(c, g, generator))) return; /* a finalizer may have moved the list */
    draws->start = start;
    draws->variable = id;
  }
  if (draws && !draws->is_seeded) *key = (tc_philox_key){.offset = key->offset - draws->first_offset, draws->start};
}

tc_philox_key tc_take_counters(tc_call *c, tc_generator *generator, tc_device device, uint64_t count) {
  tc_graph *g = c->state->recording;
  tc_philox_key key = {.seed = generator->seed, .offset = generator->offset};
  if (g && device == TC_CPU) tc_check_host_may_read(c, generator);
  if (g && device != TC_CPU) make_relative(c, g, generator, &key);
  generator->offset += count;
  return key;
}
