/* What holds for a whole Lua state, and the names of dtypes and devices. */
#include "backend/cpu.h"
#include "backend/gpu.h"
#include "binding/api/api.h"

#include <string.h>

enum { MAX_THREADS = 1024 };

static int device(tc_frame *f) {
  tc_device named = tc_parse_device(f, f->arg[0].index, "the device");
  if (named == TC_NO_DEVICE) return 0;
  if (!tc_given(f, 1)) return tc_return_text(f, named == TC_CURRENT_GPU ? "cuda" : tc_device_text(named).s);
  int64_t ordinal = f->arg[1].integer;
  if (strchr(lua_tostring(f->L, f->arg[0].index), ':'))
    return tc_return(f, tc_fail(&f->call, "the ordinal is given twice; write \"cuda:1\", or \"cuda\", 1"));
  if (ordinal < 0 || ordinal > (named == TC_CPU ? 0 : 999999999))
    return tc_return(f, tc_fail_type(f, f->arg[1].index, "the ordinal",
                                     named == TC_CPU ? "0 for \"cpu\"" : "the N of \"cuda:N\", from 0"));
  return tc_return_text(f, tc_device_text(named == TC_CPU ? TC_CPU : (tc_device)ordinal).s);
}

static int set_default_device(tc_frame *f) {
  tc_device resolved = f->arg[0].device;
  if (tc_open_device(&f->call, resolved))
    f->module->state.default_device = tc_parse_device(f, f->arg[0].index, "device");
  return 0;
}

static int set_default_dtype(tc_frame *f) {
  if (!tc_is_float(f->arg[0].dtype))
    return tc_return(f, tc_fail_type(f, f->arg[0].index, "the default dtype", "a floating-point one"));
  f->module->state.default_dtype = f->arg[0].dtype;
  return 0;
}

static int set_num_threads(tc_frame *f) {
  int64_t count = f->arg[0].integer;
  if (count < 1 || count > MAX_THREADS)
    return tc_return(f, tc_fail_type(f, f->arg[0].index, "the number of threads", "from 1 to 1024"));
  f->module->state.threads = (int)count;
  return 0;
}

static const char *const precisions[] = {[TC_HIGHEST] = "highest", [TC_HIGH] = "high", [TC_MEDIUM] = "medium", NULL};

static int set_precision(tc_frame *f) {
  int chosen = tc_choice(f, 0, "precision", precisions);
  if (chosen >= 0) f->module->state.matmul_precision = (tc_precision)chosen;
  return 0;
}

static int set_deterministic(tc_frame *f) {
  f->module->state.deterministic = f->arg[0].flag;
  return 0;
}

static int is_deterministic(tc_frame *f) { return tc_return_boolean(f, f->module->state.deterministic); }
static int get_precision(tc_frame *f) { return tc_return_text(f, precisions[f->module->state.matmul_precision]); }
static int get_default_device(tc_frame *f) { return tc_return_text(f, tc_device_text(tc_default_device(f)).s); }
static int get_default_dtype(tc_frame *f) { return tc_return_text(f, tc_dtype_name(f->module->state.default_dtype)); }
static int get_num_threads(tc_frame *f) { return tc_return_integer(f, tc_cpu_threads(&f->module->state)); }
static int memory_allocated(tc_frame *f) { return tc_return_integer(f, (int64_t)tc_memory_allocated(TC_CPU)); }

static int push_library(lua_State *L) {
  const tc_gpu_library *library = lua_touserdata(L, 1);
  lua_newtable(L);
  TC_SET_FIELD(L, "name", string, library->name);
  TC_SET_FIELD(L, "version", string, library->version);
  TC_SET_FIELD(L, "path", string, library->path);
  return 1;
}

/* Gives nothing after the last library, or with no GPU. */
static int describe_library(tc_frame *f) {
  tc_gpu_library library;
  int64_t index = f->arg[0].integer - 1;
  bool exists = index >= 0 && index < INT32_MAX && tc_gpu_count(&f->call) &&
                tc_gpu_describe_library(&f->call, (int)index, &library);
  tc_clear_failure(&f->call);
  return exists ? tc_protect(f, push_library, &library) : 0;
}

static int push_system(lua_State *L) {
  lua_newtable(L);
  TC_SET_FIELD(L, "instructions", string, tc_cpu_instructions());
  TC_SET_FIELD(L, "blas", string, tc_cpu_blas());
  TC_SET_FIELD(L, "onednn", string, tc_cpu_onednn());
  return 1;
}

static int describe_system(tc_frame *f) { return tc_protect(f, push_system, NULL); }

static const tc_function functions[] = {
    {"device", "type:any index:integer? -> string", device, 0},
    {"set_default_device", "device:device -> nothing", set_default_device, 0},
    {"get_default_device", "-> string", get_default_device, 0},
    {"set_default_dtype", "d:dtype -> nothing", set_default_dtype, 0},
    {"get_default_dtype", "-> string", get_default_dtype, 0},
    {"set_float32_matmul_precision", "precision:string -> nothing", set_precision, 0},
    {"get_float32_matmul_precision", "-> string", get_precision, 0},
    {"use_deterministic_algorithms", "mode:boolean -> nothing", set_deterministic, 0},
    {"are_deterministic_algorithms_enabled", "-> boolean", is_deterministic, 0},
    {"set_num_threads", "_count:integer -> nothing", set_num_threads, 0},
    {"get_num_threads", "-> integer", get_num_threads, 0},
    {"memory_allocated", "-> integer", memory_allocated, 0},
    {0},
};

static const tc_function private_functions[] = {
    {"system", "-> table", describe_system, 0},
    {"cuda_library", "index:integer -> table", describe_library, 0},
    {0},
};

/* core.dtypes[name]: what the Lua modules need of dtypes.def. */
static void push_dtype(lua_State *L, tc_dtype d) {
  lua_newtable(L);
  TC_SET_FIELD(L, "digits", integer, tc_dtypes[d].digits);
  TC_SET_FIELD(L, "is_float", boolean, tc_is_float(d));
  TC_SET_FIELD(L, "is_half", boolean, tc_is_float(d) && tc_compute_dtype(d) != d);
}

void tc_open_settings(lua_State *L, tc_module *module, const tc_tables *tables) {
  static const char *const aliases[TC_DTYPE_COUNT] = {
      [TC_INT16] = "short",   [TC_INT32] = "int",      [TC_INT64] = "long",       [TC_FLOAT16] = "half",
      [TC_FLOAT32] = "float", [TC_FLOAT64] = "double", [TC_COMPLEX64] = "cfloat", [TC_COMPLEX128] = "cdouble"};
  lua_newtable(L);
  for (tc_dtype d = 0; d < TC_DTYPE_COUNT; d++) {
    const char *name = tc_dtype_name(d);
    lua_pushvalue(L, tables->tocha);
    TC_SET_FIELD(L, name, string, name);
    if (aliases[d]) TC_SET_FIELD(L, aliases[d], string, name);
    lua_pop(L, 1);
    push_dtype(L, d);
    lua_setfield(L, -2, name);
  }
  lua_setfield(L, tables->core, "dtypes");
  tc_register(L, module, functions, tables->tocha, 0);
  tc_register(L, module, private_functions, tables->core, 0);
}
