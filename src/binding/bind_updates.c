/* What lua/tocha/optim builds its steps from. A compiled program is a userdata. */
#include "binding/interrupt.h"
#include "binding/read.h"
#include "ops/update.h"

#define PROGRAM_METATABLE "tocha.Program"

/* compile(names, output_count, statements) */
static int compile(lua_State *L) {
  const char *names = luaL_checkstring(L, 1), *statements = luaL_checkstring(L, 3);
  int output_count = (int)luaL_checkinteger(L, 2);
  if (!tc_program_parse_statements(lua_newuserdatauv(L, sizeof(tc_program), 0), names, output_count, statements))
    return luaL_error(L, "cannot compile \"%s\"", statements);
  luaL_setmetatable(L, PROGRAM_METATABLE);
  return 1;
}

/* update(program, inputs...) */
static int update(lua_State *L) {
  const tc_program *program = luaL_checkudata(L, 1, PROGRAM_METATABLE);
  lua_settop(L, 1 + program->input_count);
  tc_frame f;
  tc_frame_open(&f, L, lua_touserdata(L, lua_upvalueindex(1)), "step", false);
  tc_tensor *inputs[TC_MAX_INPUTS];
  tc_argument input = {0};
  for (int i = 0; i < program->input_count && !f.call.failed; i++) {
    (i < program->output_count ? tc_read_tensor : tc_read_operand)(
        &f, 2 + i, i ? "a gradient, state or setting" : "a parameter", &input);
    inputs[i] = input.tensor;
  }
  if (!f.call.failed) tc_update(&f.call, program, inputs);
  return tc_frame_close(&f, 0);
}

/* A number that is the same for all handles of one tensor, and that no other live tensor has. */
static int identify(tc_frame *f) { return tc_return_integer(f, (intptr_t)f->arg[0].tensor); }

static int is_placed_like(tc_frame *f) {
  const tc_tensor *a = f->arg[0].tensor, *b = f->arg[1].tensor;
  return tc_return_boolean(f, a->device == b->device && a->dtype == b->dtype);
}

void tc_open_updates(lua_State *L, tc_module *module, const tc_tables *tables) {
  static const luaL_Reg functions[] = {
      {"compile", compile}, {"update", update}, {"uninterrupted", tc_uninterrupted}, {0}};
  static const tc_function rows[] = {
      {"identify", "_input:tensor -> integer", identify, 0},
      {"is_placed_like", "_state:tensor _parameter:tensor -> boolean", is_placed_like, 0},
      {0}};
  luaL_newmetatable(L, PROGRAM_METATABLE);
  lua_pushvalue(L, tables->core);
  lua_pushlightuserdata(L, module);
  luaL_setfuncs(L, functions, 1);
  lua_pop(L, 2);
  tc_register(L, module, rows, tables->core, 0);
}
