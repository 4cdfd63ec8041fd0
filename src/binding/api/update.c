/* What lua/tocha/optim builds its steps from. A compiled program is a userdata. */
#include "ops/basic/update.h"
#include "backend/fusion.h"
#include "backend/gpu.h"
#include "backend/recording.h"
#include "binding/api/api.h"
#include "core/layout.h"
#include "ops/grad/in_place.h"
#include "ops/grad/record.h"

#define PROGRAM_METATABLE "tocha.Program"

/* compile(names, output_count, statements) */
static int compile(lua_State *L) {
  const char *names = luaL_checkstring(L, 1), *statements = luaL_checkstring(L, 3);
  int output_count = (int)luaL_checkinteger(L, 2);
  tc_program *program = lua_newuserdatauv(L, sizeof *program, 0);
  if (!tc_program_parse_statements(program, names, output_count, statements))
    return luaL_error(L, "cannot compile \"%s\": %s", statements, tc_program_error());
  if (program->input_count > output_count + 2 + TC_MAX_SETTINGS)
    return luaL_error(L, "cannot compile \"%s\": too many settings", statements);
  luaL_setmetatable(L, PROGRAM_METATABLE);
  return 1;
}

/* The fields of a batch and of its rows: see lua/tocha/optim/step.lua. */
enum { PROGRAM = 1, NAMES, NUMBERS, ROWS, VARIABLE };
enum { PARAMETER = 1, STATE, SKIPS, ATTEMPTS, ROW = ATTEMPTS };
enum { MAX_WORDS = TC_MAX_VARIABLE_BYTES / sizeof(tc_element) };

/* A batch, with its fields above it on the stack. */
typedef struct batch {
  int index, row_count, setting_count;
  tc_update common;
} batch;

/* Of the batch at the top of the stack. */
static batch open_batch(lua_State *L) {
  batch b = {.index = lua_gettop(L)};
  for (int field = PROGRAM; field <= VARIABLE; field++) lua_rawgeti(L, b.index, field);
  b.common.program = lua_touserdata(L, b.index + PROGRAM);
  b.row_count = (int)(lua_rawlen(L, b.index + ROWS) / ROW);
  for (; b.setting_count < TC_MAX_SETTINGS; b.setting_count++) {
    bool is_given = lua_rawgeti(L, b.index + NUMBERS, b.setting_count + 1) == LUA_TNUMBER;
    b.common.settings[b.setting_count] = lua_tonumber(L, -1);
    lua_pop(L, 1);
    if (!is_given) break;
  }
  return b;
}

static int push_from_row(lua_State *L, const batch *b, int row, int field) {
  return lua_rawgeti(L, b->index + ROWS, (lua_Integer)row * ROW + field);
}

static int64_t attempts_of(lua_State *L, const batch *b, int row) {
  push_from_row(L, b, row, ATTEMPTS);
  int64_t attempts = lua_tointeger(L, -1);
  lua_pop(L, 1);
  return attempts;
}

/* What a CUDA graph keeps for a batch: the settings, and then each row's attempts. Gives the bytes. */
static size_t write_variable(lua_State *L, const batch *b, tc_element *words) {
  int count = 0;
  for (int i = 0; i < b->setting_count; i++) words[count++] = tc_setting_of(&b->common, i);
  for (int row = 0; row < b->row_count && count < MAX_WORDS; row++) words[count++].i64 = attempts_of(L, b, row);
  return (size_t)count * sizeof *words;
}

static void record_batch(tc_frame *f, batch *b, tc_update *updates) {
  tc_element words[MAX_WORDS];
  int id = 0;
  b->common.compute = updates->compute;
  const tc_element *address =
      tc_add_variable(&f->call, updates->tensors[0]->device, words, write_variable(f->L, b, words), &id);
  for (int row = 0; address && row < b->row_count; row++) {
    updates[row].replayed_settings = address;
    updates[row].replayed_attempts = address + b->setting_count + row;
  }
  lua_pushinteger(f->L, id);
  lua_rawseti(f->L, b->index, VARIABLE);
}

static tc_tensor *pop_tensor(tc_frame *f, const char *name) {
  tc_argument read;
  tc_tensor *t = tc_read_tensor(f, lua_gettop(f->L), name, &read) ? read.tensor : NULL;
  lua_pop(f->L, 1);
  return t;
}

/* On the parameter's device, in the dtype in which that is computed, and in its layout if it is dense. */
static bool suits(const tc_tensor *state, const tc_tensor *parameter) {
  return state->device == parameter->device && state->dtype == tc_compute_dtype(parameter->dtype) &&
         (!tc_same_shape(state, parameter) || tc_same_strides(state, parameter) || !tc_is_dense(parameter) ||
          parameter->numel == 0);
}

/* False with no failure if the state must be made ready first. */
static bool read_row(tc_frame *f, const batch *b, int row, bool is_ready, tc_update *u) {
  lua_State *L = f->L;
  *u = b->common;
  push_from_row(L, b, row, PARAMETER);
  tc_tensor *parameter = u->tensors[0] = pop_tensor(f, "a parameter");
  if (!parameter) return false;
  int written = u->program->output_count, state = lua_gettop(L) + 1;
  push_from_row(L, b, row, STATE);
  for (int i = 1; i < written && !f->call.failed; i++) {
    lua_rawgeti(L, b->index + NAMES, i);
    if (lua_rawget(L, state) == LUA_TNIL && !is_ready) return false;
    u->tensors[i] = pop_tensor(f, "a parameter's state");
    if (u->tensors[i] && !is_ready && !suits(u->tensors[i], parameter)) return false;
  }
  if (push_from_row(L, b, row, SKIPS) != LUA_TBOOLEAN) {
    u->skips = pop_tensor(f, "a count");
    u->attempts = attempts_of(L, b, row);
  }
  lua_settop(L, state - 1);
  if (f->call.failed || (u->skips && u->skips->device != parameter->device && !is_ready)) return false;
  if (!parameter->grad) return tc_fail(&f->call, "a gradient was dropped during the step");
  u->tensors[written] = tc_hold(&f->call, tc_retain(parameter->grad));
  u->tensor_count = written + 1;
  return u->tensors[written] && tc_computed(&f->call, u->tensors[written]) && tc_check_update(&f->call, u);
}

/* The arguments of `update`. */
enum { BATCHES = 1, VETO, IS_READY };

static size_t count_rows(lua_State *L) {
  size_t count = 0;
  for (lua_Integer i = 1; lua_rawgeti(L, BATCHES, i) == LUA_TTABLE; i++, lua_settop(L, IS_READY))
    count += (size_t)open_batch(L).row_count;
  lua_settop(L, IS_READY);
  return count;
}

static bool read_batches(tc_frame *f, tc_update *updates) {
  lua_State *L = f->L;
  tc_argument given = {0};
  if (lua_toboolean(L, VETO) && !tc_read_tensor(f, VETO, "a veto", &given)) return false;
  tc_replicas veto = {.source = given.tensor};
  for (lua_Integer i = 1; lua_rawgeti(L, BATCHES, i) == LUA_TTABLE; i++, lua_settop(L, IS_READY)) {
    batch b = open_batch(L);
    for (int row = 0; row < b.row_count; row++) {
      if (!read_row(f, &b, row, lua_toboolean(L, IS_READY), &updates[row])) return false;
      updates[row].veto = tc_replica_on(&f->call, &veto, updates[row].tensors[0]->device);
    }
    if (f->call.state->recording && updates->skips) record_batch(f, &b, updates);
    updates += b.row_count;
  }
  return !f->call.failed;
}

/* update(batches, veto or false, is_ready), all or none. Unless the states are known to be ready, it
   gives false, and does nothing, if one lacks a tensor or has one that does not suit its parameter. */
static int update(lua_State *L) {
  luaL_checktype(L, BATCHES, LUA_TTABLE);
  lua_settop(L, IS_READY);
  size_t count = count_rows(L);
  tc_frame f;
  tc_frame_open(&f, L, tc_upvalue_module(L), "step", false);
  tc_update *updates = tc_workspace(&f.call, TC_CPU, count * sizeof *updates);
  bool is_done = updates && read_batches(&f, updates) && tc_run_updates(&f.call, count, updates);
  return tc_frame_close(&f, tc_return_boolean(&f, is_done));
}

/* Hands a recorded batch's settings and attempts to the replay that is about to start. */
static int replay_update(tc_frame *f) {
  tc_element words[MAX_WORDS];
  lua_pushvalue(f->L, f->arg[0].index);
  batch b = open_batch(f->L);
  b.common.compute = tc_compute_dtype(f->arg[1].dtype);
  tc_set_variable(&f->call, (int)lua_tointeger(f->L, b.index + VARIABLE), words, write_variable(f->L, &b, words));
  return 0;
}

/* How many failed checks have been reported so far, and whether a GPU has checks that no wait has yet reported on. */
static int gpu_checks(lua_State *L) {
  const tc_module *module = lua_touserdata(L, lua_upvalueindex(1));
  lua_pushinteger(L, (lua_Integer)module->state.failed_checks);
  lua_pushboolean(L, module->state.unverified_gpus != 0);
  return 2;
}

/* Reads an update's count of skips. It leaves a failed check to the program's own next wait. */
static int read_skips(tc_frame *f) {
  const tc_tensor *t = f->arg[0].tensor;
  int64_t skips = 0;
  if (t->device == TC_CPU)
    memcpy(&skips, tc_data(t), sizeof skips);
  else
    tc_gpu_peek(&f->call, t->device, &skips, tc_data(t), sizeof skips);
  return tc_return_integer(f, skips);
}

/* A number that is the same for all handles of one tensor, and that no other live tensor has. */
static int identify(tc_frame *f) { return tc_return_integer(f, (intptr_t)f->arg[0].tensor); }

/* If a parameter has a gradient: a number for its dtype and device, and whether that is a GPU. */
static int stepped_as(tc_frame *f) {
  const tc_tensor *t = f->arg[0].tensor;
  if (!t->grad) return 0;
  tc_return_integer(f, (int64_t)(t->device - TC_CPU) * TC_DTYPE_COUNT + t->dtype);
  return 1 + tc_return_boolean(f, t->device != TC_CPU);
}

static int is_state_for(tc_frame *f) { return tc_return_boolean(f, suits(f->arg[0].tensor, f->arg[1].tensor)); }

void tc_open_updates(lua_State *L, tc_module *module, const tc_tables *tables) {
  static const luaL_Reg functions[] = {{"compile", compile}, {"update", update}, {"gpu_checks", gpu_checks}, {0}};
  static const tc_function entries[] = {{"identify", "_input:tensor @complex -> integer", identify, 0},
                                        {"read_skips", "_skips:tensor -> integer", read_skips, 0},
                                        {"stepped_as", "_parameter:tensor -> integer, boolean", stepped_as, 0},
                                        {"is_state_for", "_state:tensor _parameter:tensor -> boolean", is_state_for, 0},
                                        {"replay_update", "_batch:any _dtype:dtype -> nothing", replay_update, 0},
                                        {0}};
  luaL_newmetatable(L, PROGRAM_METATABLE);
  lua_pop(L, 1);
  tc_register_plain(L, module, functions, tables->core);
  tc_register(L, module, entries, tables->core, 0);
}
