/* Generators and their states. Each body serves a method, and the function for the Lua state's own generator. */
#include "backend/recording.h"
#include "binding/api/api.h"
#include "binding/recorded.h"
#include "io/rng_state.h"

/* As in PyTorch, generators that are given no seed all have this one. */
static const int64_t default_seed = 67280421310721;

/* The variant is the number of arguments that `self` takes up. */
enum { OF_STATE, OF_SELF };

static int push_generator(lua_State *L) {
  const tc_generator *initial = lua_touserdata(L, 1);
  *(tc_generator *)lua_newuserdatauv(L, sizeof *initial, 0) = *initial;
  luaL_setmetatable(L, TC_GENERATOR_METATABLE);
  return 1;
}

static int create(tc_frame *f) {
  if (!tc_protect(f, push_generator, &(tc_generator){.seed = (uint64_t)tc_integer_or(f, 0, default_seed)})) return 0;
  if (tc_note_generator(f, lua_gettop(f->L))) tc_note_seeding(&f->call, lua_touserdata(f->L, -1));
  return 1;
}

static tc_generator *subject(tc_frame *f) {
  return f->variant == OF_SELF ? f->arg[0].generator : &f->module->state.generator;
}

static int return_self(tc_frame *f) {
  if (f->variant == OF_SELF) lua_pushvalue(f->L, f->arg[0].index);
  return f->variant == OF_SELF;
}

static int manual_seed(tc_frame *f) {
  *subject(f) = (tc_generator){.seed = (uint64_t)f->arg[f->variant].integer};
  tc_note_seeding(&f->call, subject(f));
  return return_self(f);
}

static int initial_seed(tc_frame *f) { return tc_return_integer(f, (int64_t)subject(f)->seed); }

static int get_state(tc_frame *f) {
  return tc_check_host_may_read(&f->call, subject(f)) ? tc_return(f, tc_save_generator(&f->call, *subject(f))) : 0;
}

static int set_state(tc_frame *f) {
  if (!tc_restore_generator(&f->call, subject(f), f->arg[f->variant].tensor)) return 0;
  tc_note_seeding(&f->call, subject(f));
  return return_self(f);
}

static const tc_function functions[] = {
    {"Generator", "seed:integer? -> generator", create, 0},
    {"manual_seed", "seed:integer -> nothing", manual_seed, OF_STATE},
    {"initial_seed", "-> integer", initial_seed, OF_STATE},
    {"get_rng_state", "", get_state, OF_STATE},
    {"set_rng_state", "new_state:tensor -> nothing", set_state, OF_STATE},
    {0},
};

static const tc_function methods[] = {
    {"manual_seed", "_self:generator seed:integer -> generator", manual_seed, OF_SELF},
    {"initial_seed", "_self:generator -> integer", initial_seed, OF_SELF},
    {"get_state", "_self:generator", get_state, OF_SELF},
    {"set_state", "_self:generator new_state:tensor -> generator", set_state, OF_SELF},
    {0},
};

void tc_open_generator(lua_State *L, tc_module *module, const tc_tables *tables) {
  tc_register(L, module, functions, tables->tocha, 0);
  luaL_newmetatable(L, TC_GENERATOR_METATABLE);
  lua_newtable(L);
  tc_register(L, module, methods, lua_gettop(L), 0);
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
}
