/* What a tensor is and holds, as plain Lua values; and packed bytes, both ways. */
#include "backend/compute.h"
#include "backend/fusion.h"
#include "backend/gpu.h"
#include "backend/recording.h"
#include "binding/api/api.h"
#include "binding/api/ops/factory.h"
#include "binding/values/shape.h"
#include "binding/values/table.h"
#include "core/hidden_layout.h"
#include "core/layout.h"
#include "ops/basic/compare.h"
#include "ops/basic/copy.h"
#include "ops/basic/operands.h"
#include "ops/shape/hidden_layout.h"
#include "ops/shape/views.h"

#include <string.h>

typedef enum fact { DIM, NUMEL, ELEMENT_SIZE, DATA_PTR, IS_CONTIGUOUS, IS_FLOATING_POINT } fact;

static int tell(tc_frame *f) {
  tc_tensor *t = f->arg[0].tensor, scratch;
  switch ((fact)f->variant) {
  case DIM: return tc_return_integer(f, t->ndim);
  case NUMEL: return tc_return_integer(f, t->numel);
  case ELEMENT_SIZE: return tc_return_integer(f, (int64_t)tc_dtype_size(t->dtype));
  case DATA_PTR:
    if (!tc_check_address_may_leave(&f->call, t->device)) return 0;
    if (!tc_reveal_layout(&f->call, t, !tc_in_finalizer(f->L)) || !tc_before_write(&f->call, t)) return 0;
    if (t->device != TC_CPU && !tc_gpu_stop_postponing(&f->call)) return 0;
    t->storage->address_given = true;
    return tc_return_integer(f, t->numel ? (intptr_t)tc_data(t) : 0);
  case IS_CONTIGUOUS: return tc_return_boolean(f, tc_is_contiguous(tc_as_shown(t, &scratch)));
  default: return tc_return_boolean(f, tc_is_float(t->dtype));
  }
}

/* The variant says whether strides are wanted. */
static int size(tc_frame *f) {
  const tc_tensor *t = f->arg[0].tensor;
  tc_tensor scratch;
  const int64_t *values = f->variant ? tc_as_shown(t, &scratch)->stride : t->shape;
  if (!tc_given(f, 1)) return tc_return_sizes(f, t->ndim, values);
  if (t->ndim == 0) return tc_return(f, tc_fail(&f->call, "a 0-d tensor has no dimensions"));
  int d = tc_wrap_dim(&f->call, f->arg[1].integer, t->ndim);
  return d < 0 ? 0 : tc_return_integer(f, values[d]);
}

static int item(tc_frame *f) {
  const tc_tensor *t = f->arg[0].tensor;
  const tc_ints *at = &f->arg[1].ints;
  if (at->count ? at->count != t->ndim : t->numel != 1)
    return tc_return(f, tc_fail(&f->call,
                                "shape %s needs %d positions to pick one element, not %d; :totable() gives them all",
                                tc_shape_text(t).s, t->ndim, at->count));
  int64_t offset = 0;
  for (int d = 0; d < at->count; d++) offset += tc_wrap_index(&f->call, t, d, at->at[d]) * t->stride[d];
  tc_scalar value;
  return !f->call.failed && tc_read_element(&f->call, t, offset, &value) ? tc_return_scalar(f, value) : 0;
}

static int is_nonzero(tc_frame *f) {
  const tc_tensor *t = f->arg[0].tensor;
  if (t->numel == 1) return tc_return_boolean(f, tc_truth(&f->call, t));
  return tc_return(f, tc_fail(&f->call, "needs one element, not shape %s; use :any() or :all()", tc_shape_text(t).s));
}

static int result_type(tc_frame *f) {
  return tc_return_text(
      f, tc_dtype_name(tc_common_dtype(&f->call, 2, (tc_tensor *[]){f->arg[0].tensor, f->arg[1].tensor})));
}

static int promote_types(tc_frame *f) {
  return tc_return_text(f, tc_dtype_name(tc_promote(f->arg[0].dtype, f->arg[1].dtype)));
}

static int totable(tc_frame *f) { return tc_return_table(f, f->arg[0].tensor); }

static int tobytes(tc_frame *f) {
  const tc_tensor *t = tc_on_host(&f->call, f->arg[0].tensor);
  return t ? tc_return_string(f, tc_data(t), (size_t)t->numel * tc_dtype_size(t->dtype)) : 0;
}

static int frombuffer(tc_frame *f) {
  tc_call *c = &f->call;
  if (lua_type(f->L, f->arg[0].index) != LUA_TSTRING)
    return tc_return(f, tc_fail_type(f, f->arg[0].index, "buffer", "a string"));
  size_t length;
  const char *bytes = lua_tolstring(f->L, f->arg[0].index, &length);
  tc_dtype dtype = tc_dtype_or(f, 1, f->module->state.default_dtype);
  if (length % tc_dtype_size(dtype))
    return tc_return(f, tc_fail(c, "%zu bytes are not a whole number of %s elements, of %zu bytes each", length,
                                tc_dtype_name(dtype), tc_dtype_size(dtype)));
  /* Bools are read as bytes, which the cast turns into 0 or 1. */
  tc_tensor *t = tc_empty(c, 1, (int64_t[]){(int64_t)(length / tc_dtype_size(dtype))},
                          dtype == TC_BOOL ? TC_UINT8 : dtype, TC_CPU);
  if (t) memcpy(tc_data(t), bytes, length);
  if (tc_given(f, 4)) t = tc_view(c, t, &f->arg[4].ints);
  return tc_factory_return(f, 1, tc_to(c, t, tc_factory_device(f, 1), dtype));
}

static const tc_function operations[] = {
    {"dim", "~input:tensor @complex -> integer", tell, DIM},
    {"numel", "~input:tensor @complex -> integer", tell, NUMEL},
    {"ndimension", "~input:tensor @complex -> integer", tell, DIM},
    {"nelement", "~input:tensor @complex -> integer", tell, NUMEL},
    {"is_nonzero", "input:tensor -> boolean", is_nonzero, 0},
    {"element_size", "~input:tensor @complex -> integer", tell, ELEMENT_SIZE},
    {"data_ptr", "input:tensor @complex -> integer", tell, DATA_PTR},
    {"is_contiguous", "~input:tensor @complex -> boolean", tell, IS_CONTIGUOUS},
    {"is_floating_point", "~input:tensor @complex -> boolean", tell, IS_FLOATING_POINT},
    {"size", "~input:tensor dim:position? @complex -> sizes", size, false},
    {"stride", "~input:tensor dim:position? @complex -> sizes", size, true},
    {"item", "_input:tensor _index:dims...? @complex -> number", item, 0},
    {"totable", "input:tensor @complex -> table", totable, 0},
    {"tolist", "input:tensor @complex -> table", totable, 0},
    {"tobytes", "input:tensor @complex -> string", tobytes, 0},
    {0},
};

static const tc_function functions[] = {
    {"frombuffer", "buffer:any" TC_FACTORY_OPTIONS " shape:sizes? @complex", frombuffer, 0},
    {"result_type", "tensor1 tensor2 @complex -> string", result_type, 0},
    {"promote_types", "type1:dtype type2:dtype @complex -> string", promote_types, 0},
    {0},
};

tc_exports tc_values_api = {{operations, TC_IN_BOTH}, {functions, TC_IN_TOCHA}, {0}};
