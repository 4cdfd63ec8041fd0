/* tocha.cuda.kernel, and the function that it gives. */
#include "backend/custom_kernel.h"
#include "binding/api/api.h"
#include "core/layout.h"
#include "ops/grad/in_place.h"
#include "ops/grad/record.h"
#include "ops/shape/hidden_layout.h"

#include <inttypes.h>
#include <stdio.h>

/* The upvalues of a launch. */
enum { LAUNCHER = 1, SOURCE };

typedef struct launcher {
  tc_module *module;
  tc_signature options;
  const tc_custom_kernel *first, *loaded[TC_MAX_GPUS];
} launcher;

enum { GRID, BLOCK, SHARED_MEM };
static const tc_function launch_options = {"kernel", "| grid:sizes? block:sizes? shared_mem:integer? -> nothing", NULL,
                                           0};

/* The kernel's own arguments follow the table of options on the stack. */
enum { FIRST_ARGUMENT = 2 };

typedef struct argument {
  tc_tensor *tensor; /* NULL for a number */
  union {
    tc_element number;
    const void *address;
  };
} argument;

static bool read_extent(tc_frame *f, int option, const char *name, int64_t extent[3]) {
  const tc_ints *sizes = &f->arg[option].ints;
  if (!tc_given(f, option) || sizes->count < 1 || sizes->count > 3)
    return tc_fail(&f->call, "%s must be an integer, or a sequence of up to 3, as in {grid = 4, block = 256}", name);
  for (int d = 0; d < 3; d++) extent[d] = d < sizes->count ? sizes->at[d] : 1;
  return true;
}

static bool read_shape(tc_frame *f, const launcher *self, tc_launch_shape *shape) {
  if (!lua_istable(f->L, 1) || lua_rawlen(f->L, 1) > 0)
    return tc_fail_type(f, 1, "the first argument", "a table such as {grid = 4, block = 256}");
  if (!tc_read_arguments(f, &self->options, 1)) return false;
  shape->shared_bytes = tc_integer_or(f, SHARED_MEM, 0);
  return read_extent(f, GRID, "grid", shape->grid) && read_extent(f, BLOCK, "block", shape->block);
}

/* The GPU of the first tensor that a pointer gets, or else the current one. */
static const tc_custom_kernel *choose(tc_frame *f, launcher *self, int count) {
  tc_device device = f->gpu;
  for (int i = count < self->first->parameter_count ? count : self->first->parameter_count; i-- > 0;) {
    const tc_handle *handle = tc_to_handle(f->L, FIRST_ARGUMENT + i);
    if (self->first->parameter[i].is_pointer && handle && handle->tensor && handle->tensor->device != TC_CPU)
      device = handle->tensor->device;
  }
  if (!self->loaded[device])
    self->loaded[device] =
        tc_gpu_custom_kernel(&f->call, device, lua_tostring(f->L, lua_upvalueindex(SOURCE)), self->first->name);
  return self->loaded[device];
}

static bool read_pointer(tc_frame *f, int index, const char *name, tc_kernel_parameter p, tc_device device,
                         argument *out) {
  tc_call *c = &f->call;
  tc_argument given;
  if (!tc_read_tensor(f, index, name, &given)) return false;
  const tc_tensor *t = out->tensor = given.tensor;
  if (p.dtype != TC_NO_DTYPE && t->dtype != p.dtype)
    return tc_fail(c, "%s is %s, but the kernel takes a pointer to %s; convert it with :to(\"%s\")", name,
                   tc_dtype_name(t->dtype), tc_dtype_name(p.dtype), tc_dtype_name(p.dtype));
  if (t->device != device)
    return tc_fail(c, "%s is on %s, but the kernel runs on cuda:%d; move it with :to(\"cuda:%d\")", name,
                   tc_device_text(t->device).s, device, device);
  if (tc_is_recorded(c, t) || (!p.is_const && t->base && tc_is_recorded(c, t->base)))
    return tc_fail(c,
                   "%s requires grad, and a kernel has no gradient; pass t:detach(), or launch it under tocha.no_grad "
                   "or in an autograd.Function",
                   name);
  return true;
}

/* A Lua integer stands for the same 64 bits unsigned only when it is not negative. */
static bool read_integer(tc_frame *f, int index, const char *name, tc_kernel_parameter p, tc_scalar *value) {
  tc_argument given;
  if (!tc_read_integer(f, index, name, &given)) return false;
  int bits = 8 * (int)tc_dtype_size(p.dtype) - !p.is_unsigned;
  int64_t max = bits >= 63 ? INT64_MAX : (INT64_C(1) << bits) - 1, min = p.is_unsigned ? 0 : -max - 1;
  *value = tc_integer(given.integer);
  return (given.integer >= min && given.integer <= max) ||
         tc_fail(&f->call, "%s is %" PRId64 ", but the kernel takes an integer from %" PRId64 " to %" PRId64, name,
                 given.integer, min, max);
}

static bool read_number(tc_frame *f, int index, const char *name, tc_kernel_parameter p, argument *out) {
  tc_argument given = {0};
  out->tensor = NULL;
  if (tc_dtype_kind(p.dtype) == TC_KIND_INTEGER) {
    if (!read_integer(f, index, name, p, &given.number)) return false;
  } else if (p.dtype == TC_BOOL) {
    if (!tc_read_boolean(f, index, name, &given)) return false;
    given.number = tc_boolean(given.flag);
  } else if (!tc_read_number(f, index, name, &given) || given.number.kind == TC_KIND_BOOL) {
    return tc_fail_type(f, index, name, "a number");
  }
  tc_scalar_store(&out->number, p.dtype, given.number);
  return true;
}

static bool read_arguments(tc_frame *f, const tc_custom_kernel *kernel, int count, argument *arguments) {
  if (count != kernel->parameter_count)
    return tc_fail(&f->call, "the kernel takes %d argument%s after the table of options, but got %d",
                   kernel->parameter_count, kernel->parameter_count == 1 ? "" : "s", count);
  for (int i = 0; i < count; i++) {
    char name[24];
    snprintf(name, sizeof name, "argument %d", i + 1);
    tc_kernel_parameter p = kernel->parameter[i];
    if (!(p.is_pointer ? read_pointer(f, FIRST_ARGUMENT + i, name, p, kernel->device, &arguments[i])
                       : read_number(f, FIRST_ARGUMENT + i, name, p, &arguments[i])))
      return false;
  }
  return true;
}

static bool make_contiguous(tc_frame *f, int count, const argument *arguments) {
  for (int i = 0; i < count; i++) {
    tc_tensor *t = arguments[i].tensor;
    if (!t) continue;
    if (!tc_reveal_as_contiguous(&f->call, t, !tc_in_finalizer(f->L))) return false;
    if (!tc_is_contiguous(t))
      return tc_fail(&f->call,
                     "argument %d, of shape %s and strides %s, is not contiguous; pass t:contiguous(), which is a copy",
                     i + 1, tc_shape_text(t).s, tc_sizes_text(t->ndim, t->stride).s);
  }
  return true;
}

static bool prepare_writes(tc_call *c, const tc_custom_kernel *kernel, const argument *arguments) {
  for (int i = 0; i < kernel->parameter_count; i++)
    if (arguments[i].tensor && !kernel->parameter[i].is_const && !tc_check_writable(c, arguments[i].tensor))
      return false;
  return true;
}

/* Addresses are taken last, when nothing can move a tensor any more. */
static void run(tc_call *c, const tc_custom_kernel *kernel, const tc_launch_shape *shape, argument *arguments) {
  void *places[TC_MAX_KERNEL_PARAMETERS];
  for (int i = 0; i < kernel->parameter_count; i++) {
    if (arguments[i].tensor) arguments[i].address = tc_data(arguments[i].tensor);
    places[i] = &arguments[i].number;
  }
  if (!tc_gpu_launch_custom(c, kernel, shape, places)) return;
  for (int i = 0; i < kernel->parameter_count; i++)
    if (arguments[i].tensor && !kernel->parameter[i].is_const)
      tc_commit_write(arguments[i].tensor, arguments[i].tensor);
}

static int launch(lua_State *L) {
  launcher *self = lua_touserdata(L, lua_upvalueindex(LAUNCHER));
  int count = lua_gettop(L) - 1;
  tc_frame f;
  tc_frame_open(&f, L, self->module, self->first->name, false);
  tc_launch_shape shape;
  argument arguments[TC_MAX_KERNEL_PARAMETERS] = {0};
  const tc_custom_kernel *kernel = read_shape(&f, self, &shape) ? choose(&f, self, count) : NULL;
  if (kernel && tc_gpu_check_shape(&f.call, kernel, &shape) && read_arguments(&f, kernel, count, arguments) &&
      make_contiguous(&f, count, arguments) && prepare_writes(&f.call, kernel, arguments))
    run(&f.call, kernel, &shape, arguments);
  return tc_frame_close(&f, 0);
}

typedef struct request {
  tc_module *module;
  const tc_custom_kernel *kernel;
  const char *source;
} request;

static int push_launch(lua_State *L) {
  const request *r = lua_touserdata(L, 1);
  launcher *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (launcher){.module = r->module, .first = r->kernel};
  self->loaded[r->kernel->device] = r->kernel;
  tc_parse_signature(&self->options, &launch_options);
  lua_pushstring(L, r->source);
  lua_pushcclosure(L, launch, 2);
  return 1;
}

static int create(tc_frame *f) {
  const tc_custom_kernel *kernel = tc_gpu_custom_kernel(&f->call, f->gpu, f->arg[0].string, f->arg[1].string);
  return kernel ? tc_protect(f, push_launch, &(request){f->module, kernel, f->arg[0].string}) : 0;
}

static const tc_function functions[] = {{"kernel", "_source:string _name:string -> function", create, 0}, {0}};

tc_exports tc_custom_kernels_api = {{functions, TC_IN_CUDA}, {0}};
