/* tocha's interface for programs that embed Lua, and for other C modules: C99 or C++, with nothing to link.
   docs/topics/embedding.md explains it.

   Later versions only add constants, and functions at the end of tocha_api, so what is compiled against this file
   works with every later release. */
#ifndef TOCHA_H
#define TOCHA_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include <lauxlib.h>
#include <lua.h>

#define TOCHA_API_VERSION 1
#define TOCHA_API_KEY "tocha.api" /* in the registry */
#define TOCHA_MAX_DIMS 16

/* For a dtype or a device that `check` need not compare. */
#define TOCHA_ANY (-1)

#define TOCHA_CPU 0
#define TOCHA_CUDA(ordinal) (1 + (ordinal))

enum {
  TOCHA_BOOL = 1, /* a byte that holds 0 or 1 */
  TOCHA_UINT8,
  TOCHA_INT8,
  TOCHA_INT16,
  TOCHA_INT32,
  TOCHA_INT64,
  TOCHA_FLOAT16,
  TOCHA_BFLOAT16,
  TOCHA_FLOAT32,
  TOCHA_FLOAT64,
  TOCHA_COMPLEX64, /* two floats: the real part, then the imaginary part */
  TOCHA_COMPLEX128
};

/* Flags. With none, memory is writable and contiguous, and changes hands only once its GPU is idle. */
enum {
  TOCHA_READ_ONLY = 1, /* whoever receives the memory does not write to it */
  TOCHA_STRIDED = 2,   /* the elements need not be contiguous: `strides` says where they are */
  TOCHA_NO_WAIT = 4    /* your GPU work is on the legacy default stream of the primary context, as tocha's is */
};

/* Where a tensor's elements are. It owns nothing. */
typedef struct tocha_view {
  void *data; /* the first element, on the device */
  int32_t dtype, device, flags, ndim;
  int64_t shape[TOCHA_MAX_DIMS];
  int64_t strides[TOCHA_MAX_DIMS]; /* in elements; never negative */
} tocha_view;

typedef struct tocha_hold tocha_hold;

struct DLManagedTensor;
struct DLManagedTensorVersioned;

/* Failures are Lua errors, as in lauxlib.h. */
typedef struct tocha_api {
  int version;

  /* Whether the value is a tensor that has not been freed. Never fails. */
  int (*is_tensor)(lua_State *L, int index);

  /* The tensor at an index, which must have that dtype and device. `data` is good while the tensor is on the stack
     and no script runs; for longer, take a hold. Without TOCHA_READ_ONLY, autograd counts the call as a write. */
  tocha_view (*check)(lua_State *L, int index, int dtype, int device, int flags);

  /* Pushes a contiguous tensor whose elements are not set. */
  tocha_view (*push)(lua_State *L, int dtype, int device, int ndim, const int64_t *shape, int flags);

  /* Pushes a tensor over your memory, with no copy. Without TOCHA_STRIDED, the strides may be left at 0.
     `release`, unless it is NULL, runs exactly once, even if this call fails. It must not use Lua or tocha. */
  void (*wrap)(lua_State *L, const tocha_view *view, void (*release)(void *context), void *context);

  /* Keeps a tensor's memory where it is until `let_go`, which any thread may call, even after lua_close. */
  tocha_hold *(*hold)(lua_State *L, int index);
  void (*let_go)(tocha_hold *hold);

  /* As `wrap`, with the deleter as `release`. Only the flags TOCHA_READ_ONLY and TOCHA_NO_WAIT matter to DLPack. */
  void (*from_dlpack)(lua_State *L, struct DLManagedTensorVersioned *tensor, int flags);
  void (*from_legacy_dlpack)(lua_State *L, struct DLManagedTensor *tensor, int flags);

  /* As `hold`, with the deleter as `let_go`. */
  struct DLManagedTensorVersioned *(*to_dlpack)(lua_State *L, int index, int flags);
  struct DLManagedTensor *(*to_legacy_dlpack)(lua_State *L, int index, int flags);
} tocha_api;

/* Loads tocha into a state, unless it is there already. The result lasts as long as the process. */
static inline const tocha_api *tocha_open(lua_State *L) {
  const tocha_api *api;
  luaL_checkstack(L, 2, NULL);
  if (lua_getfield(L, LUA_REGISTRYINDEX, TOCHA_API_KEY) == LUA_TNIL) {
    lua_pop(L, 1);
    if (lua_getglobal(L, "require") == LUA_TNIL) luaL_error(L, "tocha_open: this state has no require");
    lua_pushliteral(L, "tocha");
    lua_call(L, 1, 0);
    lua_getfield(L, LUA_REGISTRYINDEX, TOCHA_API_KEY);
  }
  api = (const tocha_api *)lua_touserdata(L, -1);
  lua_pop(L, 1);
  if (!api || api->version < TOCHA_API_VERSION)
    luaL_error(L, "tocha_open: this program needs version %d of tocha's C interface, and found %d; update tocha",
               TOCHA_API_VERSION, api ? api->version : 0);
  return api;
}

#ifdef __cplusplus
}
#endif

#endif
