/* tocha.autocast, and the functions that ask about it. */
#include "binding/autocast.h"
#include "autograd/casts.h"
#include "binding/api/api.h"
#include "binding/guard.h"

static int value_in_force(tc_frame *f, tc_device device) {
  return tc_modes_in_force(f->L, f->module).value[tc_autocast_mode(device)];
}

/* That of the innermost region, even one that is not enabled; with none, the default. */
static tc_dtype dtype_in_force(tc_frame *f, tc_device device) {
  int value = value_in_force(f, device);
  if (value != TC_MODE_UNSET) return (tc_dtype)(value >> TC_AUTOCAST_FLAG_BITS);
  return device == TC_CPU ? TC_BFLOAT16 : TC_FLOAT16;
}

static int mode_value(tc_dtype dtype, bool enabled, bool caches) {
  return (int)dtype << TC_AUTOCAST_FLAG_BITS | (enabled ? TC_AUTOCAST_ON : 0) | (caches ? TC_AUTOCAST_CACHES : 0);
}

static int autocast(tc_frame *f) {
  enum { DEVICE, DTYPE, ENABLED, CACHE_ENABLED };
  tc_device device = f->arg[DEVICE].device;
  tc_dtype dtype = tc_dtype_or(f, DTYPE, dtype_in_force(f, device));
  bool enabled = tc_flag_or(f, ENABLED, true);
  if (tc_compute_dtype(dtype) != TC_FLOAT32 && (enabled || !tc_is_float(dtype)))
    return tc_return(f, tc_fail(&f->call, "dtype must be \"bfloat16\", \"float16\" or \"float32\", not \"%s\"",
                                tc_dtype_name(dtype)));
  if (dtype == TC_FLOAT64) dtype = dtype_in_force(f, device);
  int outer = value_in_force(f, device);
  bool caches = tc_flag_or(f, CACHE_ENABLED, outer == TC_MODE_UNSET || outer & TC_AUTOCAST_CACHES);
  return tc_return_guard(f, tc_autocast_mode(device), mode_value(dtype, enabled, caches));
}

static int is_enabled(tc_frame *f) {
  return tc_return_boolean(f, tc_autocast_dtype(f, tc_device_or(f, 0, f->gpu)) != TC_NO_DTYPE);
}

static int get_dtype(tc_frame *f) { return tc_return_text(f, tc_dtype_name(dtype_in_force(f, f->arg[0].device))); }

static int clear_cache(tc_frame *f) {
  tc_clear_casts(f->call.state);
  return 0;
}

static int full_value(tc_frame *f, tc_device device) {
  int value = value_in_force(f, device);
  return value == TC_MODE_UNSET ? mode_value(dtype_in_force(f, device), false, true) : value;
}

/* Two integers that stand for the modes of the CPU and of the GPUs. */
static int get_modes(tc_frame *f) {
  tc_return_integer(f, full_value(f, TC_CPU));
  return 1 + tc_return_integer(f, full_value(f, f->gpu));
}

/* A guard for one of those integers, or for no autocast if it is left out. */
static int restore_mode(tc_frame *f) {
  tc_device device = f->arg[0].device;
  int value = (int)tc_integer_or(f, 1, full_value(f, device) & ~TC_AUTOCAST_ON);
  return tc_return_guard(f, tc_autocast_mode(device), value);
}

static const tc_function guard = {
    "autocast", "device_type:device dtype:dtype? enabled:boolean? | cache_enabled:boolean? -> guard", autocast, 0};

static const tc_function restorer = {"restore_autocast", "_device:device _mode:integer? -> guard", restore_mode, 0};

static const tc_function functions[] = {
    {"is_autocast_enabled", "device_type:device? -> boolean", is_enabled, 0},
    {"get_autocast_dtype", "device_type:device -> dtype", get_dtype, 0},
    {"clear_autocast_cache", "-> nothing", clear_cache, 0},
    {0},
};

static const tc_function private[] = {
    {"autocast_modes", "-> integers", get_modes, 0},
    {0},
};

void tc_open_autocast(lua_State *L, tc_module *module, const tc_tables *tables) {
  tc_register_guard(L, module, &guard, TC_UP_TO_FUNCTION, tables->tocha);
  tc_register_guard(L, module, &restorer, 2, tables->core);
  tc_register(L, module, functions, tables->tocha, 0);
  tc_register(L, module, private, tables->core, 0);
}
