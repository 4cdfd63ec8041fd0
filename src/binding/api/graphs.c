/* What lua/tocha/graphs builds cuda.graphed from. A graph is a userdata, which holds the tables of binding/recorded.h.
 */
#include "binding/api/api.h"
#include "binding/modes.h"
#include "binding/recorded.h"
#include "core/layout.h"
#include "ops/grad/record.h"
#include "ops/graphs/record.h"
#include "ops/graphs/replay.h"

#define GRAPH_METATABLE "tocha.Graph"

enum { HANDLES = 1, GENERATORS };

/* Every function that takes a graph takes it first, and the sequence of its tensor arguments second. */
enum { GRAPH = 1, ARGUMENTS };

static int free_graph(lua_State *L) {
  tc_graph *g = luaL_checkudata(L, GRAPH, GRAPH_METATABLE);
  if (!g->is_busy) tc_clear_graph(g);
  return 0;
}

/* new_graph(): a graph, its handles and its generators. */
static int new_graph(lua_State *L) {
  *(tc_graph *)lua_newuserdatauv(L, sizeof(tc_graph), 2) = (tc_graph){0};
  luaL_setmetatable(L, GRAPH_METATABLE);
  int graph = lua_gettop(L);
  tc_push_weak_table(L, "v");
  lua_newtable(L);
  for (int i = HANDLES; i <= GENERATORS; i++) {
    lua_pushvalue(L, graph + i);
    lua_setiuservalue(L, graph, i);
  }
  return 3;
}

/* A number that grows with all work on a GPU, and the GPU that was used last. */
static int gpu_uses(lua_State *L) {
  const tc_state *state = &tc_upvalue_module(L)->state;
  lua_pushinteger(L, (lua_Integer)state->gpu_uses);
  lua_pushinteger(L, state->last_gpu);
  return 2;
}

/* Whether a graph for that GPU may be recorded now. */
static int may_record(lua_State *L) {
  lua_Integer device = luaL_checkinteger(L, 1);
  luaL_argcheck(L, device >= 0 && device < TC_MAX_GPUS, 1, "no GPU");
  const tc_state *state = &tc_upvalue_module(L)->state;
  lua_pushboolean(L, !tc_in_finalizer(L) && !tc_is_listening() && tc_has_own_checks_only(state, (tc_device)device));
  return 1;
}

/* A string of all the modes and settings that decide what is launched. */
static int describe_modes(lua_State *L) {
  tc_module *module = tc_upvalue_module(L);
  const tc_state *state = &module->state;
  struct {
    tc_modes modes;
    int settings[4];
  } all = {tc_modes_in_force(L, module),
           {state->default_dtype, state->default_device, state->matmul_precision, state->deterministic}};
  int *mode = all.modes.value;
  mode[TC_MODE_GRAD] = mode[TC_MODE_GRAD] != false;
  if (mode[TC_MODE_GPU] == TC_MODE_UNSET) mode[TC_MODE_GPU] = module->current_gpu;
  lua_pushlstring(L, (const char *)&all, sizeof all);
  return 1;
}

/* A string of what a graph depends on in an argument; and numbers for the tensor, its storage and that one's writes. */
static int describe_argument(tc_frame *f) {
  const tc_tensor *t = f->arg[0].tensor;
  int64_t words[2 * TC_MAX_DIMS + 2] = {t->device, t->ndim << 16 | t->dtype << 1 | tc_requires_grad(t)};
  memcpy(words + 2, t->shape, (size_t)t->ndim * sizeof *words);
  tc_buffer_strides(t, words + 2 + t->ndim);
  tc_return_string(f, (const char *)words, (size_t)(2 + 2 * t->ndim) * sizeof *words);
  tc_return_integer(f, (intptr_t)t);
  tc_return_integer(f, (intptr_t)t->storage);
  return 3 + tc_return_integer(f, (int64_t)t->storage->version);
}

static int may_overlap(tc_frame *f) { return tc_return_boolean(f, tc_may_overlap(f->arg[0].tensor, f->arg[1].tensor)); }

/* A copy that has no history. */
static int copy_result(tc_frame *f) {
  tc_tensor *t = f->arg[0].tensor, *copy = tc_empty_like(&f->call, t, t->dtype, t->device);
  return copy && tc_copy_argument(&f->call, copy, t) ? tc_return(f, copy) : 0;
}

static int add_result(tc_frame *f) {
  tc_graph *g = f->call.state->recording;
  if (g) tc_add_result(&f->call, g, f->arg[0].tensor);
  return 0;
}

static tc_tensor **new_list(tc_frame *f, int count) {
  return tc_workspace(&f->call, TC_CPU, (size_t)count * sizeof(tc_tensor *));
}

static bool read_arguments(tc_frame *f, int count, tc_tensor **tensors) {
  tc_argument read;
  for (int i = 0; tensors && i < count && !f->call.failed; i++) {
    lua_rawgeti(f->L, ARGUMENTS, i + 1);
    if (tc_read_tensor(f, lua_gettop(f->L), "an argument", &read)) tensors[i] = read.tensor;
    lua_pop(f->L, 1);
  }
  return !f->call.failed;
}

/* Calls the function under the top `count` values. Its error is raised as it is, when the frame closes. */
static bool call_program(tc_frame *f, int count) {
  if (lua_pcall(f->L, count, 0, 0) == LUA_OK) return true;
  f->error_index = lua_gettop(f->L);
  return false;
}

static void register_tables(lua_State *L, bool present) {
  for (int i = HANDLES; i <= GENERATORS; i++) {
    if (present)
      lua_getiuservalue(L, GRAPH, i);
    else
      lua_pushboolean(L, false);
    lua_rawsetp(L, LUA_REGISTRYINDEX, i == HANDLES ? &tc_recorded_handles_key : &tc_recorded_generators_key);
  }
}

/* A handle that the function has freed was a temporary one. */
static void forget_freed_handles(lua_State *L, const tc_graph *g) {
  lua_getiuservalue(L, GRAPH, HANDLES);
  for (int i = 1; i <= g->subjects.count; i++, lua_pop(L, 1)) {
    if (lua_rawgeti(L, -1, i) == LUA_TNIL || tc_to_handle(L, -1)->tensor) continue;
    lua_pushnil(L);
    lua_rawseti(L, -3, i);
  }
  lua_pop(L, 1);
}

/* The collection leaves only those handles, and those local storages, that the program has kept. */
static int record_in(tc_frame *f, tc_graph *g, int count) {
  enum { IN_PLACE = ARGUMENTS + 1, DEVICE, BODY };
  tc_call *c = &f->call;
  lua_State *L = f->L;
  tc_tensor **arguments = new_list(f, count), **given = new_list(f, count);
  if (!read_arguments(f, count, arguments)) return 0;
  tc_prepare_graph(g, c->state, (tc_device)lua_tointeger(L, DEVICE));
  for (int i = 0; i < count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, IN_PLACE, i + 1);
    if (!(given[i] = tc_add_argument(c, g, arguments[i], lua_toboolean(L, -1)))) return 0;
  }
  lua_pushvalue(L, BODY);
  if (!tc_return_tensors(f, count, given) || !tc_start_recording(c, g)) return 0;
  register_tables(L, true);
  bool has_returned = call_program(f, 1);
  register_tables(L, false);
  tc_finish_recording(c, g, arguments);
  if (!has_returned) tc_fail(c, "the function has failed");
  tc_tensor **results = c->failed ? NULL : new_list(f, g->results.count);
  if (!results || !tc_copy_results(c, g, results)) return 0;
  c->state->collect(c, TC_COLLECT_ALL);
  forget_freed_handles(L, g);
  tc_forget_temporaries(g);
  return tc_return_tensors(f, g->results.count, results) + tc_return_boolean(f, !g->only_once);
}

/* record(graph, arguments, in_place, device, body) calls body(what stands for the arguments), which calls add_result.
   Gives the results, and whether the graph may be replayed. */
static int record(lua_State *L) {
  tc_graph *g = luaL_checkudata(L, GRAPH, GRAPH_METATABLE);
  luaL_argcheck(L, !g->state, GRAPH, "it has been recorded");
  tc_frame f;
  tc_frame_open(&f, L, tc_upvalue_module(L), "graphed", false);
  f.takes_complex = true;
  g->is_busy = true;
  int results = record_in(&f, g, (int)lua_rawlen(L, ARGUMENTS));
  g->is_busy = false;
  if (f.call.failed) tc_clear_graph(g);
  return tc_frame_close(&f, results);
}

/* Gives false if the program has freed one. */
static bool find_subjects(tc_frame *f, const tc_graph *g, tc_tensor **tensors) {
  bool all_live = true;
  lua_getiuservalue(f->L, GRAPH, HANDLES);
  for (int i = g->inputs.count; i < g->subjects.count; i++, lua_pop(f->L, 1)) {
    lua_rawgeti(f->L, -1, i + 1);
    const tc_handle *handle = tc_to_handle(f->L, -1);
    tc_tensor *t = handle ? handle->tensor : g->subjects.at[i].tensor;
    all_live &= t || !handle;
    tensors[i] = t ? tc_hold(&f->call, tc_retain(t)) : NULL;
  }
  lua_pop(f->L, 1);
  return all_live;
}

enum { ADVANCE = ARGUMENTS + 1 };

static bool advance(tc_call *c) {
  tc_frame *f = (tc_frame *)c;
  if (!lua_isfunction(f->L, ADVANCE)) return true;
  lua_pushvalue(f->L, ADVANCE);
  return call_program(f, 0) || tc_fail(c, "an optimizer has failed");
}

static int replay_in(tc_frame *f, tc_graph *g) {
  static const char *const names[] = {[TC_STALE] = "stale",
                                      [TC_OTHER_SETTINGS] = "settings",
                                      [TC_OTHER_GRADIENTS] = "gradients",
                                      [TC_OTHER_ARGUMENTS] = "arguments",
                                      [TC_NOT_THIS_CALL] = "call"};
  tc_tensor **tensors = new_list(f, g->subjects.count), **results = new_list(f, g->results.count);
  if (!read_arguments(f, g->inputs.count, tensors)) return 0;
  bool all_live = find_subjects(f, g, tensors);
  if (f->call.failed) return 0;
  tc_fitness fitness = all_live ? tc_check_graph(g, tensors) : TC_STALE;
  if (fitness != TC_FITS) return tc_return_boolean(f, false) + tc_return_text(f, names[fitness]);
  return tc_replay(&f->call, g, tensors, advance, results) ? tc_return_tensors(f, g->results.count, results) : 0;
}

/* replay(graph, arguments, advance or nil) gives the results, or else false and a word for what does not fit. */
static int replay(lua_State *L) {
  tc_graph *g = luaL_checkudata(L, GRAPH, GRAPH_METATABLE);
  if (!g->captured || g->is_busy) {
    lua_pushboolean(L, false);
    lua_pushstring(L, g->is_busy ? "call" : "dropped");
    return 2;
  }
  lua_settop(L, ADVANCE);
  tc_frame f;
  tc_frame_open(&f, L, tc_upvalue_module(L), "graphed", false);
  f.takes_complex = true;
  g->is_busy = true;
  int results = replay_in(&f, g);
  g->is_busy = false;
  return tc_frame_close(&f, results);
}

void tc_open_graphs(lua_State *L, tc_module *module, const tc_tables *tables) {
  static const luaL_Reg functions[] = {{"new_graph", new_graph},
                                       {"free_graph", free_graph},
                                       {"gpu_uses", gpu_uses},
                                       {"may_record", may_record},
                                       {"describe_modes", describe_modes},
                                       {"record", record},
                                       {"replay", replay},
                                       {0}};
  static const tc_function entries[] = {
      {"describe_argument", "_input:tensor @complex -> string, tensor, storage, version", describe_argument, 0},
      {"may_overlap", "_a:tensor _b:tensor @complex -> boolean", may_overlap, 0},
      {"copy_result", "_result:tensor @complex", copy_result, 0},
      {"add_result", "_result:tensor @complex -> nothing", add_result, 0},
      {0}};
  luaL_newmetatable(L, GRAPH_METATABLE);
  TC_SET_FIELD(L, "__gc", cfunction, free_graph);
  lua_pop(L, 1);
  /* With their keys in place, setting these needs no memory. */
  register_tables(L, false);
  tc_register_plain(L, module, functions, tables->core);
  tc_register(L, module, entries, tables->core, 0);
}
