/* tocha.cuda.Event. */
#include "backend/gpu.h"
#include "binding/api/api.h"

#define EVENT_METATABLE "tocha.cuda.Event"

typedef struct event {
  tc_gpu_event *recorded; /* NULL until it is */
  bool timing, blocking, finalized;
} event;

static int push_event(lua_State *L) {
  const event *initial = lua_touserdata(L, 1);
  *(event *)lua_newuserdatauv(L, sizeof *initial, 0) = *initial;
  luaL_setmetatable(L, EVENT_METATABLE);
  return 1;
}

static int create(tc_frame *f) {
  return tc_protect(f, push_event, &(event){.timing = tc_flag_or(f, 0, true), .blocking = f->arg[1].flag});
}

static int finalize(lua_State *L) {
  event *e = luaL_testudata(L, 1, EVENT_METATABLE);
  if (!e) return 0;
  tc_gpu_event_free(e->recorded);
  *e = (event){.finalized = true};
  return 0;
}

static event *event_at(tc_frame *f, int i) {
  event *e = luaL_testudata(f->L, f->arg[i].index, EVENT_METATABLE);
  if (!e) tc_fail_type(f, f->arg[i].index, i ? "end_event" : "self", "a tocha.cuda.Event");
  return e && e->finalized ? tc_fail(&f->call, "the event has been collected") : e;
}

static int record(tc_frame *f) {
  event *e = event_at(f, 0);
  if (e) tc_gpu_event_record(&f->call, &e->recorded, f->gpu, e->timing, e->blocking);
  return 0;
}

static int query(tc_frame *f) {
  const event *e = event_at(f, 0);
  return e ? tc_return_boolean(f, !e->recorded || tc_gpu_event_query(&f->call, e->recorded)) : 0;
}

static int synchronize(tc_frame *f) {
  const event *e = event_at(f, 0);
  if (e && e->recorded) tc_gpu_event_wait(&f->call, e->recorded);
  return 0;
}

static int elapsed_time(tc_frame *f) {
  const event *start = event_at(f, 0), *end = event_at(f, 1);
  if (!start || !end) return 0;
  if (!start->timing || !end->timing)
    return tc_return(f, tc_fail(&f->call, "an event was made with enable_timing = false"));
  if (!start->recorded || !end->recorded)
    return tc_return(f, tc_fail(&f->call, "the %s event has not been recorded; call record on both",
                                start->recorded ? "second" : "first"));
  float milliseconds;
  if (!tc_gpu_event_elapsed(&f->call, start->recorded, end->recorded, &milliseconds)) return 0;
  lua_pushnumber(f->L, milliseconds);
  return 1;
}

static const tc_function functions[] = {
    {"Event", "enable_timing:boolean? blocking:boolean? -> event", create, 0},
    {0},
};

static const tc_function methods[] = {
    {"record", "_self:any -> nothing", record, 0},
    {"query", "_self:any -> boolean", query, 0},
    {"synchronize", "_self:any -> nothing", synchronize, 0},
    {"elapsed_time", "_self:any end_event:any -> number", elapsed_time, 0},
    {0},
};

void tc_open_events(lua_State *L, tc_module *module, const tc_tables *tables) {
  tc_register(L, module, functions, tables->cuda, 0);
  luaL_newmetatable(L, EVENT_METATABLE);
  TC_SET_FIELD(L, "__gc", cfunction, finalize);
  lua_newtable(L);
  tc_register(L, module, methods, lua_gettop(L), 0);
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
}
