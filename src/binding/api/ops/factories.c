/* Functions that make tensors. */
#include "ops/basic/factories.h"
#include "binding/api/api.h"
#include "binding/api/ops/factory.h"
#include "binding/values/table.h"
#include "ops/basic/arithmetic.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/shape/triangle_indices.h"

#include <math.h>

typedef enum content { EMPTY, ZEROS, ONES } content;

static tc_dtype default_dtype(const tc_frame *f) { return f->module->state.default_dtype; }

static tc_tensor *fill(tc_frame *f, tc_tensor *t) {
  return f->variant == EMPTY ? t : tc_filled(&f->call, t, tc_integer(f->variant == ONES));
}

static int sized(tc_frame *f) {
  return tc_factory_return(f, 1, fill(f, tc_factory_empty(f, 1, &f->arg[0].ints, default_dtype(f))));
}

static int like(tc_frame *f) { return tc_factory_return(f, 1, fill(f, tc_factory_empty_like(f, 1))); }

static int full(tc_frame *f) {
  tc_scalar value = f->arg[1].number;
  tc_tensor *t = tc_factory_empty(f, 2, &f->arg[0].ints, tc_natural_dtype(&f->call, value.kind));
  return tc_factory_return(f, 2, tc_filled(&f->call, t, value));
}

static int full_like(tc_frame *f) {
  return tc_factory_return(f, 2, tc_filled(&f->call, tc_factory_empty_like(f, 2), f->arg[1].number));
}

/* Not yet filled: the sizes of argument 1, and unless the options name others the receiver's dtype and device. */
static tc_tensor *new_empty(tc_frame *f, int at) {
  const tc_tensor *t = f->arg[0].tensor;
  const tc_ints *shape = &f->arg[1].ints;
  return tc_empty(&f->call, shape->count, shape->at, tc_dtype_or(f, at, t->dtype), tc_device_or(f, at + 1, t->device));
}

static int new_sized(tc_frame *f) { return tc_factory_return(f, 2, fill(f, new_empty(f, 2))); }

static int new_full(tc_frame *f) {
  return tc_factory_return(f, 3, tc_filled(&f->call, new_empty(f, 3), f->arg[2].number));
}

static int new_tensor(tc_frame *f) {
  int index = f->arg[1].index;
  tc_dtype dtype = tc_dtype_or(f, 2, f->arg[0].tensor->dtype);
  tc_device device = tc_device_or(f, 3, f->arg[0].tensor->device);
  f->call.grad_enabled = false;
  if (!lua_isuserdata(f->L, index)) return tc_factory_return(f, 2, tc_from_data(f, index, "data", dtype, device));
  if (!tc_read_tensor(f, index, "data", &f->arg[1])) return 0;
  return tc_factory_return(f, 2, tc_copy_to(&f->call, f->arg[1].tensor, device, dtype));
}

static int scalar_tensor(tc_frame *f) {
  tc_tensor *t = tc_factory_empty(f, 1, &(tc_ints){0}, default_dtype(f));
  return tc_factory_return(f, 1, tc_filled(&f->call, t, f->arg[0].number));
}

/* The variant says whether the last value is included. */
static int arange(tc_frame *f) {
  if (!tc_given(f, 0) && !tc_given(f, 1)) return tc_return(f, tc_fail(&f->call, "end is missing"));
  tc_scalar first = tc_given(f, 0) && tc_given(f, 1) ? f->arg[0].number : tc_integer(0),
            end = f->arg[tc_given(f, 1)].number;
  tc_scalar step = tc_given(f, 2) ? f->arg[2].number : tc_integer(1);
  return tc_factory_return(f, 3,
                           tc_arange(&f->call, first, end, step, f->variant, f->arg[3].dtype, tc_factory_device(f, 3)));
}

static int linspace(tc_frame *f) {
  return tc_factory_return(f, 3,
                           tc_linspace(&f->call, tc_real_or(f, 0, 0), tc_real_or(f, 1, 0), f->arg[2].integer,
                                       tc_dtype_or(f, 3, default_dtype(f)), tc_factory_device(f, 3)));
}

/* The exponents are in float64, since a power magnifies their error. For integers PyTorch truncates the ends. */
static int logspace(tc_frame *f) {
  tc_call *c = &f->call;
  tc_dtype dtype = tc_dtype_or(f, 4, default_dtype(f));
  bool is_whole = tc_dtype_kind(dtype) == TC_KIND_INTEGER;
  double first = tc_real_or(f, 0, 0), last = tc_real_or(f, 1, 0);
  tc_tensor *exponents = tc_linspace(c, is_whole ? trunc(first) : first, is_whole ? trunc(last) : last,
                                     f->arg[2].integer, TC_FLOAT64, tc_factory_device(f, 4));
  tc_tensor *powers = tc_pow(c, tc_float(c, tc_real_or(f, 3, 10)), exponents, false);
  /* A whole power that came out a few bits short must not be truncated to the integer below. */
  if (is_whole) powers = TC_APPLY(c, mul, powers, tc_float(c, 1 + 0x1p-51));
  return tc_factory_return(f, 4, tc_cast(c, powers, dtype));
}

/* The variant says whether it is the upper triangle. */
static int triangle_indices(tc_frame *f) {
  const tc_argument *a = f->arg;
  tc_dtype dtype = tc_dtype_or(f, 3, TC_INT64);
  if (dtype != TC_INT64 && dtype != TC_INT32)
    return tc_return(f, tc_fail(&f->call, "dtype must be int32 or int64, not %s", tc_dtype_name(dtype)));
  tc_tensor *t = tc_triangle_indices(&f->call, a[0].integer, a[1].integer, a[2].integer, f->variant);
  return tc_return(f, tc_to(&f->call, t, tc_factory_device(f, 3), dtype));
}

static int eye(tc_frame *f) {
  int64_t rows = f->arg[0].integer;
  return tc_factory_return(
      f, 2,
      tc_eye(&f->call, rows, tc_integer_or(f, 1, rows), tc_dtype_or(f, 2, default_dtype(f)), tc_factory_device(f, 2)));
}

/* The variant says whether a tensor is always copied. */
static int from_data(tc_frame *f) {
  tc_call *c = &f->call;
  int index = f->arg[0].index;
  tc_dtype dtype = f->arg[1].dtype;
  tc_tensor *t = NULL;
  bool is_lone = lua_isuserdata(f->L, index);
  /* A copy of one tensor is a new leaf, as in PyTorch, and so is whatever is given requires_grad. */
  if (f->variant && (is_lone || tc_given(f, 3))) c->grad_enabled = false;
  if (!is_lone)
    t = tc_from_data(f, index, "data", dtype, f->arg[2].device);
  else if (tc_read_tensor(f, index, "data", &f->arg[0]))
    t = f->variant ? tc_copy_to(c, f->arg[0].tensor, f->arg[2].device, dtype)
                   : tc_to(c, f->arg[0].tensor, f->arg[2].device, dtype);
  return f->variant ? tc_factory_return(f, 1, t) : tc_return(f, t);
}

#define SIZED "size:sizes..." TC_FACTORY_OPTIONS " @complex"
#define NEW "input:tensor " SIZED
#define TRIANGLE "row:integer col:integer offset:integer? | dtype:dtype? device:device?"
#define LIKE "input:tensor" TC_FACTORY_OPTIONS " @complex"

static const tc_function functions[] = {
    {"tensor", "data:data" TC_FACTORY_OPTIONS " @complex", from_data, true},
    {"as_tensor", "data:data dtype:dtype? device:device? @complex", from_data, false},
    {"empty", SIZED, sized, EMPTY},
    {"zeros", SIZED, sized, ZEROS},
    {"ones", SIZED, sized, ONES},
    {"full", "size:sizes fill_value:scalar" TC_FACTORY_OPTIONS " @complex", full, 0},
    {"arange", "start:number? end:number? step:number?" TC_FACTORY_OPTIONS, arange, false},
    {"range", "start:number end:number step:number?" TC_FACTORY_OPTIONS, arange, true},
    {"linspace", "start:number end:number steps:integer" TC_FACTORY_OPTIONS, linspace, 0},
    {"logspace", "start:number end:number steps:integer base:number?" TC_FACTORY_OPTIONS, logspace, 0},
    {"scalar_tensor", "s:scalar" TC_FACTORY_OPTIONS " @complex", scalar_tensor, 0},
    {"tril_indices", TRIANGLE, triangle_indices, false},
    {"triu_indices", TRIANGLE, triangle_indices, true},
    {"eye", "n:integer m:integer?" TC_FACTORY_OPTIONS " @complex", eye, 0},
    {0},
};

static const tc_function operations[] = {
    {"empty_like", LIKE, like, EMPTY},
    {"zeros_like", LIKE, like, ZEROS},
    {"ones_like", LIKE, like, ONES},
    {"full_like", "input:tensor fill_value:scalar" TC_FACTORY_OPTIONS " @complex", full_like, 0},
    {"new_empty", NEW, new_sized, EMPTY},
    {"new_zeros", NEW, new_sized, ZEROS},
    {"new_ones", NEW, new_sized, ONES},
    {"new_full", "input:tensor size:sizes fill_value:scalar" TC_FACTORY_OPTIONS " @complex", new_full, 0},
    {"new_tensor", "input:tensor data:data" TC_FACTORY_OPTIONS " @complex", new_tensor, 0},
    {0},
};

tc_exports tc_factories_api = {{functions, TC_IN_TOCHA}, {operations, TC_IN_BOTH}, {0}};
