/* tocha.cuda. */
#include "backend/gpu.h"
#include "binding/api/api.h"
#include "binding/guard.h"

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

/* The variant says whether the name alone is wanted. */
static int describe(tc_frame *f) {
  tc_gpu_properties properties;
  if (!tc_gpu_describe(&f->call, tc_device_or(f, 0, f->gpu), &properties)) return 0;
  return f->variant ? tc_return_text(f, properties.name) : tc_protect(f, push_properties, &properties);
}

static int synchronize(tc_frame *f) {
  tc_gpu_synchronize(&f->call, tc_device_or(f, 0, f->gpu));
  return 0;
}

typedef enum statistic { ALLOCATED, PEAK, RESERVED, RESET_PEAK } statistic;

/* The current GPU's figures are 0 until it is used, so asking for them needs no CUDA. */
static int memory(tc_frame *f) {
  static size_t (*const figures[])(tc_device) = {tc_memory_allocated, tc_memory_peak, tc_gpu_memory_reserved};
  tc_device device = tc_given(f, 0) ? chosen(f) : f->gpu;
  if (device == TC_NO_DEVICE) return 0;
  if (f->variant != RESET_PEAK) return tc_return_integer(f, (int64_t)figures[f->variant](device));
  tc_memory_reset_peak(device);
  return 0;
}

static int mem_get_info(tc_frame *f) {
  size_t free_bytes, total_bytes;
  if (!tc_gpu_memory_info(&f->call, tc_device_or(f, 0, f->gpu), &free_bytes, &total_bytes)) return 0;
  tc_return_integer(f, (int64_t)free_bytes);
  return 1 + tc_return_integer(f, (int64_t)total_bytes);
}

/* Dead handles would keep their blocks out of the cache, and so out of the driver's hands. */
static int empty_cache(tc_frame *f) {
  if (lua_gc(f->L, LUA_GCISRUNNING) == 1) f->module->state.collect(&f->call, TC_COLLECT_ALL);
  tc_trim_gpu_memory(&f->call);
  return 0;
}

static const tc_function functions[] = {
    {"is_available", "-> boolean, reason", is_available, 0},
    {"device_count", "-> integer", device_count, 0},
    {"current_device", "-> integer", current_device, 0},
    {"set_device", "device:gpu -> nothing", set_device, 0},
    {"get_device_name", "device:gpu? -> string", describe, true},
    {"get_device_properties", "device:gpu? -> table", describe, false},
    {"synchronize", "device:gpu? -> nothing", synchronize, 0},
    {"memory_allocated", "device:gpu? -> integer", memory, ALLOCATED},
    {"max_memory_allocated", "device:gpu? -> integer", memory, PEAK},
    {"memory_reserved", "device:gpu? -> integer", memory, RESERVED},
    {"reset_peak_memory_stats", "device:gpu? -> nothing", memory, RESET_PEAK},
    {"mem_get_info", "device:gpu? -> free, total", mem_get_info, 0},
    {"empty_cache", "-> nothing", empty_cache, 0},
    {0},
};

static const tc_function guard = {"device", "_device:gpu -> guard", device_guard, 0};

void tc_open_cuda(lua_State *L, tc_module *module, const tc_tables *tables) {
  tc_register(L, module, functions, tables->cuda, 0);
  tc_register_guard(L, module, &guard, 1, tables->cuda);
}
