/* tocha.cuda. */
#include "backend/gpu.h"
#include "binding/api/api.h"
#include "binding/guard.h"
#include "core/integers.h"

static int is_available(tc_frame *f) {
  if (tc_gpu_count(&f->call)) return tc_return_boolean(f, true);
  tc_clear_failure(&f->call);
  tc_return_boolean(f, false);
  return 1 + tc_return_text(f, f->call.message);
}

static int device_count(tc_frame *f) {
  int count = tc_gpu_count(&f->call);
  tc_clear_failure(&f->call);
  return tc_return_integer(f, count);
}

/* The GPU that the first argument names, or else the current one, opened; TC_NO_DEVICE when it cannot be. */
static tc_device chosen(tc_frame *f) {
  tc_device device = tc_device_or(f, 0, f->gpu);
  return tc_open_device(&f->call, device) ? device : TC_NO_DEVICE;
}

static int current_device(tc_frame *f) { return tc_return_integer(f, f->gpu); }

/* Inside a guard it takes effect as well, and it outlasts the guard. */
static int set_device(tc_frame *f) {
  tc_device device = chosen(f);
  if (device == TC_NO_DEVICE) return 0;
  tc_modes *guarded = tc_deciding_modes(f->L, f->module, TC_MODE_GPU);
  if (guarded) guarded->value[TC_MODE_GPU] = device;
  f->module->current_gpu = device;
  return 0;
}

static int device_guard(tc_frame *f) { return tc_return_guard(f, TC_MODE_GPU, chosen(f)); }

static int push_properties(lua_State *L) {
  const tc_gpu_properties *p = lua_touserdata(L, 1);
  lua_newtable(L);
  TC_SET_FIELD(L, "name", string, p->name);
  TC_SET_FIELD(L, "major", integer, p->major);
  TC_SET_FIELD(L, "minor", integer, p->minor);
  TC_SET_FIELD(L, "multi_processor_count", integer, p->multi_processor_count);
  TC_SET_FIELD(L, "total_memory", integer, (lua_Integer)p->total_memory);
  return 1;
}

typedef enum description { PROPERTIES, NAME, CAPABILITY } description;

static int describe(tc_frame *f) {
  tc_gpu_properties properties;
  if (!tc_gpu_describe(&f->call, tc_device_or(f, 0, f->gpu), &properties)) return 0;
  if (f->variant == PROPERTIES) return tc_protect(f, push_properties, &properties);
  if (f->variant == NAME) return tc_return_text(f, properties.name);
  tc_return_integer(f, properties.major);
  return 1 + tc_return_integer(f, properties.minor);
}

static int synchronize(tc_frame *f) {
  tc_gpu_synchronize(&f->call, tc_device_or(f, 0, f->gpu));
  return 0;
}

typedef enum statistic {
  ALLOCATED,
  PEAK_ALLOCATED,
  RESERVED,
  PEAK_RESERVED,
  SEGMENTS,
  DRIVER_ALLOCATIONS,
  DRIVER_FREES,
  EVERY_STATISTIC
} statistic;

/* Under PyTorch's keys. */
static int push_statistics(lua_State *L) {
  static const char *const keys[EVERY_STATISTIC] = {
      [ALLOCATED] = "allocated_bytes.all.current", [PEAK_ALLOCATED] = "allocated_bytes.all.peak",
      [RESERVED] = "reserved_bytes.all.current",   [PEAK_RESERVED] = "reserved_bytes.all.peak",
      [SEGMENTS] = "segment.all.current",          [DRIVER_ALLOCATIONS] = "num_device_alloc",
      [DRIVER_FREES] = "num_device_free"};
  const size_t *figures = lua_touserdata(L, 1);
  lua_newtable(L);
  for (statistic i = 0; i < EVERY_STATISTIC; i++) TC_SET_FIELD(L, keys[i], integer, (lua_Integer)figures[i]);
  return 1;
}

/* The current GPU's figures are 0 until it is used, so asking for them needs no CUDA. */
static tc_device counted(tc_frame *f) { return tc_given(f, 0) ? chosen(f) : f->gpu; }

static int memory(tc_frame *f) {
  tc_device device = counted(f);
  if (device == TC_NO_DEVICE) return 0;
  tc_gpu_memory_stats cache = tc_gpu_memory_stats_of(device);
  size_t figures[EVERY_STATISTIC] = {[ALLOCATED] = tc_memory_allocated(device),
                                     [PEAK_ALLOCATED] = tc_memory_peak(device),
                                     [RESERVED] = cache.reserved,
                                     [PEAK_RESERVED] = cache.peak_reserved,
                                     [SEGMENTS] = cache.allocations - cache.frees,
                                     [DRIVER_ALLOCATIONS] = cache.allocations,
                                     [DRIVER_FREES] = cache.frees};
  if (f->variant == EVERY_STATISTIC) return tc_protect(f, push_statistics, figures);
  return tc_return_integer(f, (int64_t)figures[f->variant]);
}

static int reset_peaks(tc_frame *f) {
  tc_device device = counted(f);
  if (device == TC_NO_DEVICE) return 0;
  tc_memory_reset_peak(device);
  tc_gpu_reset_peak_reserved(device);
  return 0;
}

static int use_exact_blocks(tc_frame *f) { return tc_return_boolean(f, tc_gpu_use_exact_blocks(f->arg[0].flag)); }

static int set_compile_threads(tc_frame *f) {
  return tc_return_integer(f, tc_gpu_set_compile_threads((int)tc_int_max(0, tc_int_min(f->arg[0].integer, INT32_MAX))));
}

static int start_postponed(tc_frame *f) {
  tc_gpu_start_postponed(&f->call);
  return 0;
}

static int mem_get_info(tc_frame *f) {
  size_t free_bytes, total_bytes;
  if (!tc_gpu_memory_info(&f->call, tc_device_or(f, 0, f->gpu), &free_bytes, &total_bytes)) return 0;
  tc_return_integer(f, (int64_t)free_bytes);
  return 1 + tc_return_integer(f, (int64_t)total_bytes);
}

/* Dead handles would keep their blocks out of the caches. The variant says whether the host's are meant. */
static int empty_cache(tc_frame *f) {
  if (lua_gc(f->L, LUA_GCISRUNNING) == 1) f->module->state.collect(&f->call, TC_COLLECT_ALL);
  (f->variant ? tc_trim_host_memory : tc_trim_gpu_memory)(&f->call);
  return 0;
}

static const tc_function functions[] = {
    {"is_available", "-> boolean, reason", is_available, 0},
    {"device_count", "-> integer", device_count, 0},
    {"current_device", "-> integer", current_device, 0},
    {"set_device", "device:gpu -> nothing", set_device, 0},
    {"get_device_name", "device:gpu? -> string", describe, NAME},
    {"get_device_capability", "device:gpu? -> major, minor", describe, CAPABILITY},
    {"get_device_properties", "device:gpu? -> table", describe, PROPERTIES},
    {"synchronize", "device:gpu? -> nothing", synchronize, 0},
    {"memory_allocated", "device:gpu? -> integer", memory, ALLOCATED},
    {"max_memory_allocated", "device:gpu? -> integer", memory, PEAK_ALLOCATED},
    {"memory_reserved", "device:gpu? -> integer", memory, RESERVED},
    {"max_memory_reserved", "device:gpu? -> integer", memory, PEAK_RESERVED},
    {"memory_stats", "device:gpu? -> table", memory, EVERY_STATISTIC},
    {"reset_peak_memory_stats", "device:gpu? -> nothing", reset_peaks, 0},
    {"mem_get_info", "device:gpu? -> free, total", mem_get_info, 0},
    {"empty_cache", "-> nothing", empty_cache, false},
    {0},
};

static const tc_function host_functions[] = {{"empty_cache", "-> nothing", empty_cache, true}, {0}};
static const tc_function private_functions[] = {
    {"use_exact_blocks", "exact:boolean -> boolean", use_exact_blocks, 0},
    {"set_compile_threads", "count:integer -> integer", set_compile_threads, 0},
    {"start_postponed", "-> nothing", start_postponed, 0},
    {0},
};

static const tc_function guard = {"device", "_device:gpu -> guard", device_guard, 0};

void tc_open_cuda(lua_State *L, tc_module *module, const tc_tables *tables) {
  tc_register(L, module, functions, tables->cuda, 0);
  tc_register(L, module, host_functions, tables->tocha, 0);
  tc_register(L, module, private_functions, tables->core, 0);
  tc_register_guard(L, module, &guard, 1, tables->cuda);
}
