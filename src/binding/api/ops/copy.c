/* Copies, casts and moves between devices. */
#include "ops/basic/copy.h"
#include "backend/gpu.h"
#include "binding/api/api.h"
#include "binding/interrupt.h"
#include "ops/grad/in_place.h"
#include "ops/shape/hidden_layout.h"

enum { TO_POSITIONALS = 4, TO_DEVICE = 1 + TO_POSITIONALS, TO_DTYPE, TO_NON_BLOCKING, TO_COPY };

/* The registry's keys for core.origins and core.aliases, tables with weak keys: see lua/tocha/nn/tree.lua. */
static const char origins_key, aliases_key;

/* Takes a handle, its origin, and whether the two have one tensor. */
static int note_origin(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &origins_key);
  lua_pushvalue(L, 1);
  lua_pushvalue(L, 2);
  lua_rawset(L, -3);
  if (!lua_toboolean(L, 3)) return 0;
  lua_rawgetp(L, LUA_REGISTRYINDEX, &aliases_key);
  int aliases = lua_gettop(L);
  lua_pushvalue(L, 2);
  if (lua_rawget(L, aliases) == LUA_TNIL) {
    tc_push_weak_table(L, "k");
    lua_pushvalue(L, 2);
    lua_pushvalue(L, -2);
    lua_rawset(L, aliases);
  }
  lua_pushvalue(L, 1);
  lua_pushboolean(L, true);
  lua_rawset(L, -3);
  return 0;
}

/* Returns a conversion's result, whose handle gets the origin of the input's, if that has one. */
static int return_converted(tc_frame *f, tc_tensor *t) {
  lua_State *L = f->L;
  if (!tc_return(f, t)) return 0;
  int result = lua_gettop(L);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &origins_key);
  lua_pushcfunction(L, note_origin);
  lua_pushvalue(L, result);
  lua_pushvalue(L, f->arg[0].index);
  if (lua_rawget(L, result + 1) != LUA_TNIL) {
    lua_pushboolean(L, t == f->arg[0].tensor);
    if (lua_pcall(L, 3, 0, 0) != LUA_OK) {
      tc_keep_interrupt(L, f->module);
      tc_fail(&f->call, "not enough memory");
    }
  }
  lua_settop(L, result);
  return 1;
}

/* One of to's positional arguments is told by its type. Booleans are non_blocking, then copy. */
static bool read_destination(tc_frame *f, int index, int *booleans) {
  tc_argument *device = &f->arg[TO_DEVICE], *dtype = &f->arg[TO_DTYPE], other;
  int type = lua_type(f->L, index), which = TO_DEVICE;
  if (type == LUA_TBOOLEAN && *booleans < 2)
    which = TO_NON_BLOCKING + (*booleans)++;
  else if (type == LUA_TSTRING && tc_dtype_named(lua_tostring(f->L, index)) != TC_NO_DTYPE)
    which = TO_DTYPE;
  else if (type != LUA_TUSERDATA && (type != LUA_TSTRING || tc_device_named(lua_tostring(f->L, index)) == TC_NO_DEVICE))
    return tc_fail_type(f, index, "the destination",
                        tc_list_dtypes("a tensor, a device: " TC_DEVICE_FORMS ", or a dtype: ").s);
  if (tc_given(f, which) || (type == LUA_TUSERDATA && dtype->index))
    return tc_fail(&f->call, "%s repeats what another argument has said", tc_describe(f, index).s);
  f->arg[which].index = index;
  if (type == LUA_TBOOLEAN) return tc_read_boolean(f, index, "the flag", &f->arg[which]);
  if (type == LUA_TSTRING)
    return which == TO_DTYPE ? tc_read_dtype(f, index, "dtype", dtype) : tc_read_device(f, index, "device", device);
  if (!tc_read_tensor(f, index, "other", &other)) return false;
  device->device = other.tensor->device;
  dtype->index = index;
  dtype->dtype = other.tensor->dtype;
  return true;
}

static int move(tc_frame *f, tc_device device, tc_dtype dtype, bool non_blocking, bool always) {
  tc_tensor *t = f->arg[0].tensor;
  bool later = non_blocking && device != TC_NO_DEVICE && device != t->device;
  return return_converted(f, (later ? tc_move_later : always ? tc_copy_to : tc_to)(&f->call, t, device, dtype));
}

static int to(tc_frame *f) {
  int booleans = 0;
  for (int i = 1; i <= TO_POSITIONALS; i++)
    if (tc_given(f, i) && !read_destination(f, f->arg[i].index, &booleans)) return 0;
  if (!(tc_given(f, TO_DEVICE) || tc_given(f, TO_DTYPE) || tc_given(f, TO_NON_BLOCKING) || tc_given(f, TO_COPY)))
    return tc_return(f,
                     tc_fail(&f->call, "needs a device, a dtype or a tensor, but got nothing; a misspelt name is nil"));
  return move(f, f->arg[TO_DEVICE].device, f->arg[TO_DTYPE].dtype, f->arg[TO_NON_BLOCKING].flag, f->arg[TO_COPY].flag);
}

static int to_cpu(tc_frame *f) { return return_converted(f, tc_to(&f->call, f->arg[0].tensor, TC_CPU, TC_NO_DTYPE)); }
static int to_gpu(tc_frame *f) { return move(f, tc_device_or(f, 1, f->gpu), TC_NO_DTYPE, f->arg[2].flag, false); }
static int pin_memory(tc_frame *f) {
  return return_converted(f, tc_pin(&f->call, f->arg[0].tensor, tc_gpu_for_pinning(f->gpu)));
}
static int is_pinned(tc_frame *f) { return tc_return_boolean(f, f->arg[0].tensor->storage->pinned); }

/* Nothing for a storage that outside code can write, unseen. */
static int writes_to(tc_frame *f) {
  const tc_storage *s = f->arg[0].tensor->storage;
  return s->exposed || s->address_given ? 0 : tc_return_integer(f, (int64_t)s->version);
}

static int cast(tc_frame *f) { return return_converted(f, tc_cast(&f->call, f->arg[0].tensor, (tc_dtype)f->variant)); }

static int type_as(tc_frame *f) {
  return return_converted(f, tc_to(&f->call, f->arg[0].tensor, f->arg[1].tensor->device, f->arg[1].tensor->dtype));
}

static int duplicate(tc_frame *f) { return tc_return(f, tc_clone(&f->call, f->arg[0].tensor)); }
static int contiguous(tc_frame *f) { return return_converted(f, tc_contiguous_as_shown(&f->call, f->arg[0].tensor)); }
static int copy(tc_frame *f) {
  return tc_return(f, (f->arg[2].flag ? tc_copy_later_ : tc_copy_)(&f->call, f->arg[0].tensor, f->arg[1].tensor));
}
static int zero(tc_frame *f) { return tc_return(f, tc_fill_(&f->call, f->arg[0].tensor, tc_integer(0))); }

static int fill(tc_frame *f) {
  if (f->arg[1].tensor->ndim)
    return tc_return(f, tc_fail_type(f, f->arg[1].index, "value", "a number or a 0-d tensor"));
  tc_call *c = &f->call;
  tc_tensor *t = f->arg[0].tensor;
  /* A clone passes a gradient of zeros on. */
  if (!f->in_place) t = tc_is_recorded(c, t) ? tc_clone(c, t) : tc_empty_like(c, t, t->dtype, t->device);
  return tc_return(f, tc_copy_(c, t, f->arg[1].tensor));
}

static const tc_function operations[] = {
    {"clone", "input:tensor @complex", duplicate, 0},
    {"contiguous", "input:tensor @complex", contiguous, 0},
    {"type_as", "~input:tensor other:tensor @complex", type_as, 0},
    {"copy_", "input:tensor src non_blocking:boolean? @complex", copy, 0},
    TC_WITH_IN_PLACE("fill", "input:tensor value @complex", fill, 0),
    {"zero_", "input:tensor @complex", zero, 0},
    {0},
};

/* In the module these names mean other things. */
static const tc_function methods[] = {
    {"to",
     "~input:tensor _1:any? _2:any? _3:any? _4:any? | device:device? dtype:dtype? non_blocking:boolean? copy:boolean? "
     "@complex",
     to, 0},
    {"cpu", "input:tensor @complex", to_cpu, 0},
    {"cuda", "input:tensor device:gpu? non_blocking:boolean? @complex", to_gpu, 0},
    {"pin_memory", "input:tensor @complex", pin_memory, 0},
    {"is_pinned", "input:tensor @complex -> boolean", is_pinned, 0},
    {"bool", "~input:tensor @complex", cast, TC_BOOL},
    {"byte", "~input:tensor", cast, TC_UINT8},
    {"char", "~input:tensor", cast, TC_INT8},
    {"short", "~input:tensor", cast, TC_INT16},
    {"int", "~input:tensor", cast, TC_INT32},
    {"long", "~input:tensor", cast, TC_INT64},
    {"half", "~input:tensor", cast, TC_FLOAT16},
    {"bfloat16", "~input:tensor", cast, TC_BFLOAT16},
    {"float", "~input:tensor", cast, TC_FLOAT32},
    {"double", "~input:tensor", cast, TC_FLOAT64},
    {"cfloat", "~input:tensor @complex", cast, TC_COMPLEX64},
    {"cdouble", "~input:tensor @complex", cast, TC_COMPLEX128},
    {0},
};

static const tc_function private_functions[] = {{"writes_to", "_input:tensor @complex -> integer", writes_to, 0}, {0}};

static void add_weak_table(lua_State *L, int core, const char *name, const void *key) {
  tc_push_weak_table(L, "k");
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, key);
  lua_setfield(L, core, name);
}

void tc_open_copies(lua_State *L, tc_module *module, const tc_tables *tables) {
  add_weak_table(L, tables->core, "origins", &origins_key);
  add_weak_table(L, tables->core, "aliases", &aliases_key);
  tc_register(L, module, operations, tables->tocha, tables->methods);
  tc_register(L, module, methods, tables->methods, 0);
  tc_register(L, module, private_functions, tables->core, 0);
}
