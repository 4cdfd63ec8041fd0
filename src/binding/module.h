/* What the binding keeps for one Lua state. It lives in a userdata that the registry holds until the state closes. */
#pragma once

#include "core/call.h"

#include <lauxlib.h>
#include <lua.h>

#define TC_TENSOR_METATABLE "tocha.Tensor"

enum { TC_MAX_PARAMETERS = 13 };

/* A tensor's userdata. It is known by its size and its tag, which is quicker than by its metatable. */
typedef struct tc_handle {
  const void *tag;
  struct tc_module *module;
  tc_tensor *tensor; /* NULL once it has been freed; may be deferred, unlike what tc_read_tensor gives */
  int64_t pair;      /* n in values and -n in the positions that one call gave with them; otherwise 0 */
} tc_handle;

/* Only their addresses count: a handle's tag, and the registry's keys for the module and for the metatable of complex
   numbers. */
extern const char tc_handle_tag, tc_module_key, tc_complex_key;

typedef enum tc_mode {
  TC_MODE_GRAD,
  TC_MODE_GPU,
  TC_MODE_FUSE,
  TC_MODE_CPU_AUTOCAST, /* see autocast.h for the values of these two */
  TC_MODE_GPU_AUTOCAST,
  TC_MODE_COUNT
} tc_mode;
enum { TC_MODE_UNSET = -1 };

/* What one thread's guards have set. */
typedef struct tc_modes {
  int value[TC_MODE_COUNT];
} tc_modes;

#define TC_NO_MODES ((tc_modes){{[0 ... TC_MODE_COUNT - 1] = TC_MODE_UNSET}})

/* See pacer.c. */
typedef struct tc_pacer {
  size_t after_full, after_step; /* the minimum of live bytes since each kind of collection */
  size_t interval;
  size_t reserved;                 /* on the GPU, at the last round */
  int checks, spacing;             /* checks since the last step, and how many must pass between steps */
  int spacing_before_try;          /* while a smaller one is being tried; otherwise 0 */
  int unsettled_steps;             /* that are left out of the next judgement */
  size_t calm, patience;           /* judgements in a row that found no aging, and how many must pass before a try */
  int futile_steps, fulls_to_wait; /* steps in a row that freed nothing; full collections before the next one */
  size_t steps, grown, freed;      /* the last two over the latest few steps */
  double next_step, next_full;     /* in seconds */
  double step_cost, full_cost;     /* likewise, of the latest of each */
} tc_pacer;

typedef struct tc_module {
  tc_state state;
  size_t handle_count, proxy_count;
  int64_t pair_count; /* see tc_handle */
  tc_pacer pacer;
  lua_State *main_thread;
  lua_State *proxy_tables; /* see proxies.c */
  tc_modes main_modes;
  bool coroutines_have_modes;
  bool closed; /* see closing.h */
  bool host_handles_interrupts;
  lua_State *critical_thread, *critical_caller; /* see interrupt.c */
  tc_device current_gpu;
  struct tc_profiler *profilers; /* of the profiles that are being taken */
  char own_sources[512];         /* how the chunk names of tocha's Lua files begin; empty when unknown */
} tc_module;

/* NULL when tocha has not been loaded into the state. Allocates nothing. */
tc_module *tc_find_module(lua_State *L);

/* Sets plain Lua C functions, with the module as their upvalue, in the table at that index. */
void tc_register_plain(lua_State *L, tc_module *module, const luaL_Reg *functions, int table);

/* The module of such a function. */
static inline tc_module *tc_upvalue_module(lua_State *L) { return lua_touserdata(L, lua_upvalueindex(1)); }

/* Sets a field of the table at the top of the stack. `type` is string, integer, number, boolean or cfunction. */
#define TC_SET_FIELD(L, name, type, value) (lua_push##type(L, value), lua_setfield(L, -2, name))

void tc_push_weak_table(lua_State *L, const char *mode);

/* Lets go of the tensor, unless that has been done. */
void tc_free_handle(tc_handle *handle);

/* NULL unless the value is a tensor's userdata. */
static inline tc_handle *tc_to_handle(lua_State *L, int index) {
  tc_handle *handle = lua_touserdata(L, index);
  return handle && lua_rawlen(L, index) == sizeof *handle && handle->tag == &tc_handle_tag ? handle : NULL;
}

/* Whether the Lua that is running, which need not be that of our headers, is older than 5.4.4. */
bool tc_lua_hides_finalizers(void);

/* Inside a finalizer lua_gc gives -1. Before Lua 5.4.4 it gives 0, so there a stopped collector counts as one too. */
static inline bool tc_in_finalizer(lua_State *L) {
  int running = lua_gc(L, LUA_GCISRUNNING);
  return running < 0 || (running == 0 && tc_lua_hides_finalizers());
}
