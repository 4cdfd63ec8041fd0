/* Notes the handles and the generators that a recording uses. */
#include "binding/recorded.h"

#include "backend/fusion.h"
#include "backend/graph.h"
#include "binding/interrupt.h"

const char tc_recorded_handles_key, tc_recorded_generators_key;

static int set_raw(lua_State *L) {
  lua_rawset(L, 1);
  return 0;
}

/* Sets table[position] to the value at `index`, or with a position of 0, table[value] to true. */
static bool store(tc_frame *f, const void *table, int index, lua_Integer position) {
  lua_State *L = f->L;
  index = lua_absindex(L, index);
  if (!lua_checkstack(L, 4)) return tc_fail_as(&f->call, TC_OUT_OF_MEMORY, "not enough memory");
  lua_pushcfunction(L, set_raw);
  lua_rawgetp(L, LUA_REGISTRYINDEX, table);
  if (position) lua_pushinteger(L, position);
  lua_pushvalue(L, index);
  if (!position) lua_pushboolean(L, true);
  if (lua_pcall(L, 3, 0, 0) == LUA_OK) return true;
  tc_keep_interrupt(L, f->module);
  lua_pop(L, 1);
  return tc_fail_as(&f->call, TC_OUT_OF_MEMORY, "not enough memory");
}

/* A deferred tensor from outside stands for values of the past, which a replay must not compute again. */
bool tc_note_handle(tc_frame *f, int index, tc_tensor *t) {
  tc_graph *g = f->call.state->recording;
  if (t->storage->recording == g->number) return true;
  g->only_once |= tc_is_deferred(t);
  tc_subject *subject = tc_note_subject(g, t);
  if (!subject || subject->has_handle) return true;
  subject->has_handle = true;
  return store(f, &tc_recorded_handles_key, index, subject - g->subjects.at + 1) && tc_computed(&f->call, t);
}

bool tc_note_generator(tc_frame *f, int index) {
  return !f->call.state->recording || store(f, &tc_recorded_generators_key, index, 0);
}
