/* Views, and joining. */
#include "ops/shape/views.h"
#include "binding/api/api.h"
#include "core/layout.h"
#include "ops/shape/hidden_layout.h"
#include "ops/shape/join.h"

typedef enum reshaping { VIEW, RESHAPE, EXPAND, PERMUTE } reshaping;

static tc_tensor *reshape(tc_frame *f, tc_tensor *t, const tc_ints *shape, bool may_copy) {
  if (t->storage->channels) return tc_reshape_as_shown(&f->call, t, shape, may_copy, !tc_in_finalizer(f->L));
  return (may_copy ? tc_reshape : tc_view)(&f->call, t, shape);
}

static int rearrange(tc_frame *f, const tc_ints *ints) {
  tc_tensor *t = f->arg[0].tensor;
  if (f->variant == VIEW || f->variant == RESHAPE) return tc_return(f, reshape(f, t, ints, f->variant == RESHAPE));
  return tc_return(f, (f->variant == EXPAND ? tc_expand : tc_permute)(&f->call, t, ints));
}

static int by_list(tc_frame *f) { return rearrange(f, &f->arg[1].ints); }

static int as_other(tc_frame *f) {
  tc_ints shape = tc_shape_of(f->arg[1].tensor);
  return rearrange(f, &shape);
}

static int flatten(tc_frame *f) {
  tc_tensor *t = f->arg[0].tensor;
  tc_ints shape;
  if (!tc_flattened_shape(&f->call, t, f->arg[1].integer, tc_integer_or(f, 2, -1), &shape)) return 0;
  return tc_return(f, reshape(f, t, &shape, true));
}
static int squeeze(tc_frame *f) {
  return tc_return(f, tc_squeeze(&f->call, f->arg[0].tensor, tc_given(f, 1) ? &f->arg[1].ints : NULL));
}
static int unsqueeze(tc_frame *f) { return tc_return(f, tc_unsqueeze(&f->call, f->arg[0].tensor, f->arg[1].integer)); }
static int transpose(tc_frame *f) {
  return tc_return(f, tc_transpose(&f->call, f->arg[0].tensor, f->arg[1].integer, f->arg[2].integer));
}

static int transpose_matrix(tc_frame *f) {
  tc_tensor *t = f->arg[0].tensor;
  if (t->ndim > 2)
    return tc_return(f, tc_fail(&f->call, "shape %s is no matrix; use :transpose or .mT", tc_shape_text(t).s));
  return tc_return(f, tc_reverse_dims(&f->call, t));
}

static int narrow(tc_frame *f) {
  return tc_return(f, tc_narrow(&f->call, f->arg[0].tensor, f->arg[1].integer, f->arg[2].integer, f->arg[3].integer));
}

static int select_one(tc_frame *f) {
  return tc_return(f, tc_select(&f->call, f->arg[0].tensor, f->arg[1].integer, f->arg[2].integer));
}

/* The variant says whether the parts are stacked. */
static int join(tc_frame *f) {
  return tc_return(
      f, (f->variant ? tc_stack : tc_cat)(&f->call, f->arg[0].tensors.count, f->arg[0].tensors.at, f->arg[1].integer));
}

static const tc_function operations[] = {
    {"view", "input:tensor size:sizes... @complex", by_list, VIEW},
    {"reshape", "input:tensor shape:sizes... @complex", by_list, RESHAPE},
    {"expand", "input:tensor size:sizes... @complex", by_list, EXPAND},
    {"permute", "input:tensor dims:dims... @complex", by_list, PERMUTE},
    {"view_as", "input:tensor other:tensor @complex", as_other, VIEW},
    {"reshape_as", "input:tensor other:tensor @complex", as_other, RESHAPE},
    {"expand_as", "input:tensor other:tensor @complex", as_other, EXPAND},
    {"flatten", "input:tensor start_dim:position? end_dim:position? @complex", flatten, 0},
    {"squeeze", "input:tensor dim:dims...? @complex", squeeze, 0},
    {"unsqueeze", "input:tensor dim:position @complex", unsqueeze, 0},
    {"transpose", "input:tensor dim0:position dim1:position @complex", transpose, 0},
    {"t", "input:tensor @complex", transpose_matrix, 0},
    {"narrow", "input:tensor dim:position start:position length:integer @complex", narrow, 0},
    {"select", "input:tensor dim:position index:position @complex", select_one, 0},
    {0},
};

static const tc_function functions[] = {
    {"cat", "tensors:tensors dim:position? @complex", join, false},
    {"stack", "tensors:tensors dim:position? @complex", join, true},
    {0},
};

tc_exports tc_views_api = {{operations, TC_IN_BOTH}, {functions, TC_IN_TOCHA}, {0}};
