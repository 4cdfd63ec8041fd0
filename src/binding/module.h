/* What the binding keeps for one Lua state. It lives in a userdata that the registry holds until the state closes. */
#ifndef TC_BINDING_MODULE_H
#define TC_BINDING_MODULE_H

#include "core/call.h"

#include <lauxlib.h>
#include <lua.h>

#define TC_TENSOR_METATABLE "tocha.Tensor"

/* A tensor's userdata. It is known by its size and its tag, which is quicker than by its metatable. */
typedef struct tc_handle {
  const void *tag;
  struct tc_module *module;
  tc_tensor *tensor; /* NULL once it has been freed; may be deferred, unlike what tc_read_tensor gives */
  int64_t pair;      /* n in values and -n in the positions that one call gave with them; otherwise 0 */
} tc_handle;

extern const char tc_handle_tag;

typedef enum tc_mode { TC_MODE_GRAD, TC_MODE_GPU, TC_MODE_FUSE, TC_MODE_COUNT } tc_mode;
enum { TC_MODE_UNSET = -1 };

/* What one thread's guards have set. */
typedef struct tc_modes {
  int value[TC_MODE_COUNT];
} tc_modes;

#define TC_NO_MODES ((tc_modes){{TC_MODE_UNSET, TC_MODE_UNSET, TC_MODE_UNSET}})

/* See pacer.c. */
typedef struct tc_pacer {
  size_t after_full, after_step; /* the least that was live since each kind of collection */
  size_t interval;
  size_t reserved;             /* on the GPU, at the last round */
  int looks, spacing;          /* looks since the last step, and how many must pass with none */
  int barren, fulls_to_wait;   /* steps in a row that freed nothing; full collections before the next one */
  size_t steps, grown, freed;  /* the last two over the latest few steps */
  double next_step, next_full; /* in seconds */
} tc_pacer;

typedef struct tc_module {
  tc_state state;
  size_t handle_count, proxy_count;
  int64_t pair_count; /* see tc_handle */
  tc_pacer pacer;
  lua_State *main_thread;
  lua_State *keeper; /* see node_callbacks.c */
  tc_modes main_modes;
  bool coroutines_have_modes;
  bool closed; /* see closing.h */
  bool host_handles_interrupts;
  lua_State *critical_thread, *critical_caller; /* see interrupt.c */
  tc_device current_gpu;
  struct tc_profiler *recordings; /* of the profiles that are being taken */
  char own_sources[512];          /* how the chunk names of tocha's Lua files begin; empty when unknown */
} tc_module;

/* NULL when tocha has not been loaded into the state. Allocates nothing. */
tc_module *tc_find_module(lua_State *L);

void tc_push_weak_table(lua_State *L, const char *mode);

/* Lets go of the tensor, unless that has been done. */
void tc_free_handle(tc_handle *handle);

/* NULL unless the value is a tensor's userdata. */
static inline tc_handle *tc_to_handle(lua_State *L, int index) {
  tc_handle *handle = lua_touserdata(L, index);
  return handle && lua_rawlen(L, index) == sizeof *handle && handle->tag == &tc_handle_tag ? handle : NULL;
}

/* The tables that each part of the binding adds its functions to, as absolute stack indices. */
typedef struct tc_tables {
  int core; /* private to lua/tocha */
  int tocha, methods, metatable, cuda, autograd, io, linalg, functional;
} tc_tables;

typedef void tc_opener(lua_State *L, tc_module *module, const tc_tables *tables);

/* Each is defined in the file of that name: tc_open_views in views.c. */
#define TC_OPENERS(X)                                                                                                  \
  X(handle)                                                                                                            \
  X(host)                                                                                                              \
  X(operators)                                                                                                         \
  X(elementwise)                                                                                                       \
  X(factories)                                                                                                         \
  X(views)                                                                                                             \
  X(indexing)                                                                                                          \
  X(shapes)                                                                                                            \
  X(copies)                                                                                                            \
  X(values)                                                                                                            \
  X(reductions)                                                                                                        \
  X(scans)                                                                                                             \
  X(statistics)                                                                                                        \
  X(order)                                                                                                             \
  X(random)                                                                                                            \
  X(generator)                                                                                                         \
  X(convolution)                                                                                                       \
  X(normalize)                                                                                                         \
  X(pool)                                                                                                              \
  X(layers)                                                                                                            \
  X(products)                                                                                                          \
  X(losses)                                                                                                            \
  X(updates)                                                                                                           \
  X(callbacks)                                                                                                         \
  X(linalg)                                                                                                            \
  X(modules)                                                                                                           \
  X(fuse)                                                                                                              \
  X(autograd)                                                                                                          \
  X(cuda)                                                                                                              \
  X(events)                                                                                                            \
  X(kernels)                                                                                                           \
  X(io)                                                                                                                \
  X(files)                                                                                                             \
  X(csv)                                                                                                               \
  X(images)                                                                                                            \
  X(repl)                                                                                                              \
  X(profile)                                                                                                           \
  X(settings)

#define TC_DECLARE_OPENER(name) tc_opener tc_open_##name;
TC_OPENERS(TC_DECLARE_OPENER)

#endif
