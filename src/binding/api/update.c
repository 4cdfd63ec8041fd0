/* What lua/tocha/optim builds its steps from. A compiled program is a userdata. */
#include "ops/basic/update.h"
#include "backend/fusion.h"
#include "backend/gpu.h"
#include "backend/jobs/along_dimension.h"
#include "binding/api/api.h"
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
  if (program->input_count > output_count + 1 + TC_MAX_SETTINGS)
    return luaL_error(L, "cannot compile \"%s\": too many settings", statements);
  luaL_setmetatable(L, PROGRAM_METATABLE);
  return 1;
}

/* The items of one update's table, and where they are put on the stack. */
enum { PROGRAM = 1, NAMES, PARAMETER, STATE, SKIPS, FIRST_SETTING };
enum { LIST = 1, ITEMS = 2 };

static tc_tensor *pop_tensor(tc_frame *f, const char *name) {
  tc_argument read;
  tc_tensor *t = tc_read_tensor(f, lua_gettop(f->L), name, &read) ? read.tensor : NULL;
  lua_pop(f->L, 1);
  return t;
}

static bool read_update(tc_frame *f, lua_Integer which, tc_update *u) {
  lua_State *L = f->L;
  lua_settop(L, LIST);
  lua_rawgeti(L, LIST, which);
  for (int item = PROGRAM; item <= SKIPS; item++) lua_rawgeti(L, ITEMS, item);
  u->program = lua_touserdata(L, ITEMS + PROGRAM);
  u->skips = lua_toboolean(L, ITEMS + SKIPS) ? pop_tensor(f, "a count") : NULL;
  int written = u->program->output_count;
  lua_pushvalue(L, ITEMS + PARAMETER);
  u->tensors[0] = pop_tensor(f, "a parameter");
  for (int i = 1; i < written; i++) {
    lua_rawgeti(L, ITEMS + NAMES, i);
    lua_rawget(L, ITEMS + STATE);
    u->tensors[i] = pop_tensor(f, "a parameter's state");
  }
  if (f->call.failed) return false;
  if (!u->tensors[0]->grad) return tc_fail(&f->call, "a gradient was dropped during the step");
  u->tensors[written] = tc_hold(&f->call, tc_retain(u->tensors[0]->grad));
  u->tensor_count = written + 1;
  for (int i = 0; i < u->program->input_count - u->tensor_count; i++) {
    lua_rawgeti(L, ITEMS, FIRST_SETTING + i);
    u->settings[i] = lua_tonumber(L, -1);
    lua_pop(L, 1);
  }
  return tc_computed(&f->call, u->tensors[written]) && tc_check_update(&f->call, u);
}

/* update{{program, names, parameter, state, skips or false, settings...}, ...}, all or none. A program's inputs are the
   parameter, state[name] for each name, the gradient and the settings. It writes those before the gradient. */
static int update(lua_State *L) {
  luaL_checktype(L, LIST, LUA_TTABLE);
  size_t count = lua_rawlen(L, LIST), read = 0;
  tc_frame f;
  tc_frame_open(&f, L, tc_upvalue_module(L), "step", false);
  tc_update *updates = tc_workspace(&f.call, TC_CPU, count * sizeof *updates);
  while (updates && read < count && read_update(&f, (lua_Integer)read + 1, &updates[read])) read++;
  if (!f.call.failed) tc_run_updates(&f.call, count, updates);
  return tc_frame_close(&f, 0);
}

/* Adds 1 to a count of batches. A GPU skips that when it skips the update of the running statistics. */
static int count_batch(tc_frame *f) {
  tc_tensor *t = f->arg[0].tensor;
  tc_program program;
  if (!tc_program_parse_statements(&program, "count one", 1, "count = count + one")) {
    tc_fail(&f->call, "%s", tc_program_error());
    return 0;
  }
  tc_update update = {
      .program = &program, .compute = tc_compute_dtype(t->dtype), .tensor_count = 1, .tensors = {t}, .settings = {1}};
  if (tc_check_writable(&f->call, t)) tc_run_updates(&f->call, 1, &update);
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

/* A parameter's dtype and whether it is on a GPU, if it has a gradient. */
static int stepped_as(tc_frame *f) {
  const tc_tensor *t = f->arg[0].tensor;
  if (!t->grad || !tc_return_text(f, tc_dtype_name(t->dtype))) return 0;
  return 1 + tc_return_boolean(f, t->device != TC_CPU);
}

/* Whether a tensor is on a parameter's device, in the dtype in which that is computed. */
static int is_state_for(tc_frame *f) {
  const tc_tensor *state = f->arg[0].tensor, *parameter = f->arg[1].tensor;
  return tc_return_boolean(f, state->device == parameter->device && state->dtype == tc_compute_dtype(parameter->dtype));
}

/* The 2-norm of a gradient that has elements, as a float64 that no narrower dtype can overflow. It makes no copy. */
static int wide_norm(tc_frame *f) {
  tc_call *c = &f->call;
  tc_tensor *t = f->arg[0].tensor;
  int64_t ones[TC_MAX_DIMS];
  for (int d = 0; d < t->ndim; d++) ones[d] = 1;
  tc_tensor *norm = tc_empty(c, t->ndim, ones, TC_FLOAT64, t->device);
  if (!norm || !tc_reduce_slices(c, TC_LENGTH, t, norm, 1)) return 0;
  return tc_return(f, tc_alias_as(c, norm, 0, NULL, NULL, 0));
}

void tc_open_updates(lua_State *L, tc_module *module, const tc_tables *tables) {
  static const luaL_Reg functions[] = {{"compile", compile}, {"update", update}, {"gpu_checks", gpu_checks}, {0}};
  static const tc_function entries[] = {{"identify", "_input:tensor -> integer", identify, 0},
                                        {"read_skips", "_skips:tensor -> integer", read_skips, 0},
                                        {"stepped_as", "_parameter:tensor -> dtype, boolean", stepped_as, 0},
                                        {"is_state_for", "_state:tensor _parameter:tensor -> boolean", is_state_for, 0},
                                        {"wide_norm", "_gradient:tensor", wide_norm, 0},
                                        {"count_batch", "_count:tensor -> nothing", count_batch, 0},
                                        {0}};
  luaL_newmetatable(L, PROGRAM_METATABLE);
  lua_pop(L, 1);
  tc_register_plain(L, module, functions, tables->core);
  tc_register(L, module, entries, tables->core, 0);
}
