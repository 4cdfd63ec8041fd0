/* One call from Lua into the library.

   While a frame is open it holds references, so nothing in it may raise a Lua error: code reads Lua values with raw,
   non-allocating calls, and allocates only through tc_protect. A failure is raised once the frame has closed. */
#pragma once

#include "binding/error.h"
#include "core/tensor.h"

typedef struct tc_tensors {
  int count;
  tc_tensor **at;
} tc_tensors;

/* Under AddressSanitizer an argument's members lie apart, and all but the one that the signature names are poisoned.
   So a body that reads f->arg[5] as the wrong kind, or past its last parameter, is reported at that line. */
#ifdef __SANITIZE_ADDRESS__
#define TC_ONE_OF struct
#else
#define TC_ONE_OF union
#endif

/* One that was left out has an index of 0, and is NULL, false, 0, empty, TC_NO_DTYPE or TC_NO_DEVICE. */
typedef struct tc_argument {
  int index; /* on Lua's stack */
  TC_ONE_OF {
    _Alignas(8) tc_tensor *tensor;
    _Alignas(8) tc_tensors tensors;
    _Alignas(8) tc_scalar number;
    _Alignas(8) int64_t integer;
    _Alignas(8) tc_ints ints;
    _Alignas(8) bool flag;
    _Alignas(8) tc_dtype dtype;
    _Alignas(8) tc_device device;
    _Alignas(8) const char *string;
    _Alignas(8) tc_generator *generator;
  };
} tc_argument;

typedef struct tc_frame {
  tc_call call;
  lua_State *L;
  tc_module *module;
  int variant;        /* from the function's entry */
  bool in_place;      /* the function's name ends in an underscore */
  bool takes_complex; /* without it, the readers refuse complex tensors, numbers and dtypes */
  bool fusing;        /* the call comes from inside a fused function */
  int options;        /* the stack index of the trailing table, or 0 */
  tc_handle *result;  /* an empty handle, pushed before the frame opened, or NULL */
  int result_index;
  int error_index; /* of an error from the program's own code, to be raised again as it is; or 0 */
  tc_device gpu;   /* what "cuda" means in this call */
  tc_argument arg[TC_MAX_PARAMETERS];
} tc_frame;

/* For entry points that read their own arguments. With `gives_tensor`, upvalue 2 must be the tensors' metatable. */
void tc_frame_open(tc_frame *f, lua_State *L, tc_module *module, const char *op, bool gives_tensor);
int tc_frame_close(tc_frame *f, int results);

/* Runs a Lua C function, which finds `data` as its one argument, and gives the number of values that it left. */
int tc_protect(tc_frame *f, lua_CFunction function, const void *data);

/* Each pushes one value and gives 1. In an in-place function, tc_return gives the receiver. */
int tc_return(tc_frame *f, tc_tensor *t);
int tc_return_tensors(tc_frame *f, int count, tc_tensor *const *tensors);
int tc_return_string(tc_frame *f, const char *bytes, size_t length);
int tc_return_text(tc_frame *f, const char *text);

/* Pushes values and, unless they are NULL, their positions, marked for tc_check_no_spill. Gives how many it pushed. */
int tc_return_with_positions(tc_frame *f, tc_tensor *values, tc_tensor *positions);

/* May raise: only for code that runs under tc_protect. */
void tc_push_tensor(lua_State *L, tc_module *module, tc_tensor *t);
void tc_push_tensors(lua_State *L, tc_module *module, int count, tc_tensor *const *tensors);
void tc_push_scalar(lua_State *L, tc_scalar value);

int tc_return_complex(tc_frame *f, const tc_scalar *value);
static inline int tc_return_scalar(tc_frame *f, tc_scalar value) {
  if (value.kind == TC_KIND_COMPLEX) return tc_return_complex(f, &value);
  tc_push_scalar(f->L, value);
  return 1;
}

static inline int tc_return_integer(tc_frame *f, int64_t value) { return tc_return_scalar(f, tc_integer(value)); }
static inline int tc_return_boolean(tc_frame *f, bool value) { return tc_return_scalar(f, tc_boolean(value)); }

static inline bool tc_given(const tc_frame *f, int i) { return f->arg[i].index != 0; }

/* An optional argument, or its default. */
static inline int64_t tc_integer_or(const tc_frame *f, int i, int64_t otherwise) {
  return tc_given(f, i) ? f->arg[i].integer : otherwise;
}
static inline double tc_real_or(const tc_frame *f, int i, double otherwise) {
  return tc_given(f, i) ? tc_scalar_real(f->arg[i].number) : otherwise;
}
static inline bool tc_flag_or(const tc_frame *f, int i, bool otherwise) {
  return tc_given(f, i) ? f->arg[i].flag : otherwise;
}
static inline tc_dtype tc_dtype_or(const tc_frame *f, int i, tc_dtype otherwise) {
  return tc_given(f, i) ? f->arg[i].dtype : otherwise;
}
static inline tc_device tc_device_or(const tc_frame *f, int i, tc_device otherwise) {
  return tc_given(f, i) ? f->arg[i].device : otherwise;
}

static inline tc_generator *tc_generator_or_default(tc_frame *f, int i) {
  return tc_given(f, i) ? f->arg[i].generator : &f->module->state.generator;
}

static inline tc_device tc_default_device(const tc_frame *f) {
  tc_device device = f->module->state.default_device;
  return device == TC_CURRENT_GPU ? f->gpu : device;
}
