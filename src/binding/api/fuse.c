/* tocha.fuse: calls a function while elementwise operations are deferred (see backend/fusion.h). */
#include "backend/fusion.h"
#include "binding/api/api.h"
#include "binding/guard.h"

enum { MODULE = 1, BODY };

/* Results that are computed together. */
enum { BATCH = 16 };

static void compute_results(tc_frame *f, int first, int last) {
  tc_tensor *batch[BATCH];
  int count = 0;
  for (int index = first; index <= last && !f->call.failed; index++) {
    const tc_handle *handle = tc_to_handle(f->L, index);
    if (handle && handle->tensor && tc_is_deferred(handle->tensor))
      batch[count++] = tc_hold(&f->call, tc_retain(handle->tensor));
    if (count < BATCH && index < last) continue;
    tc_compute_deferred(&f->call, count, batch);
    count = 0;
  }
}

/* The outermost call has a guard below its results. An inner one leaves them to the chain that it is part of. */
static int after_body(lua_State *L, int status, lua_KContext is_outermost) {
  (void)status;
  int top = lua_gettop(L);
  if (!is_outermost) return top;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  tc_frame f;
  tc_frame_open(&f, L, tc_upvalue_module(L), "fuse", false);
  compute_results(&f, TC_GUARD_SLOTS + 1, top);
  return tc_frame_close(&f, top - TC_GUARD_SLOTS);
}

static int call_fused(lua_State *L) {
  tc_frame f;
  tc_frame_open(&f, L, tc_upvalue_module(L), "fuse", false);
  bool is_outermost = !f.fusing;
  if (tc_frame_close(&f, is_outermost ? tc_return_guard(&f, TC_MODE_FUSE, true) : 0)) tc_enter_guard(L, f.module);
  int below = is_outermost ? TC_GUARD_SLOTS : 0;
  lua_pushvalue(L, lua_upvalueindex(BODY));
  lua_insert(L, 1 + below);
  lua_callk(L, lua_gettop(L) - 1 - below, LUA_MULTRET, is_outermost, after_body);
  return after_body(L, LUA_OK, is_outermost);
}

static int fuse(lua_State *L) {
  if (!tc_is_callable(L, 1))
    return tc_raise(L, tc_upvalue_module(L), "fuse",
                    lua_pushfstring(L, "expected a function, not %s", luaL_typename(L, 1)));
  if (lua_gettop(L) > 1)
    return tc_raise(L, tc_upvalue_module(L), "fuse",
                    "takes the function alone; give the arguments to the one that it returns");
  lua_pushvalue(L, lua_upvalueindex(MODULE));
  lua_insert(L, 1);
  lua_pushcclosure(L, call_fused, BODY);
  return 1;
}

void tc_open_fuse(lua_State *L, tc_module *module, const tc_tables *tables) {
  tc_register_plain(L, module, (const luaL_Reg[]){{"fuse", fuse}, {0}}, tables->tocha);
}
