/* Views, and joining. */
#include "ops/shape/views.h"
#include "binding/api/api.h"
#include "core/hidden_layout.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/shape/assemble.h"
#include "ops/shape/dimension_views.h"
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

static int ravel(tc_frame *f) {
  tc_tensor *t = f->arg[0].tensor;
  return tc_return(f, tc_contiguous(&f->call, reshape(f, t, &(tc_ints){1, {t->numel}}, true)));
}

static int as_strided(tc_frame *f) {
  tc_tensor *t = f->arg[0].tensor, scratch;
  if (!tc_is_contiguous(tc_as_shown(t, &scratch)))
    return tc_return(f, tc_fail(&f->call, "the input is not contiguous; take the strides from its :contiguous() copy"));
  tc_tensor *flat = reshape(f, t, &(tc_ints){1, {t->numel}}, false);
  if (!flat) return 0;
  return tc_return(f,
                   tc_as_strided(&f->call, flat, &f->arg[1].ints, &f->arg[2].ints, tc_integer_or(f, 3, flat->offset)));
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

static int stack_as(tc_frame *f) {
  return tc_return(f, tc_stack_as(&f->call, (tc_stacking)f->variant, f->arg[0].tensors.count, f->arg[0].tensors.at));
}

/* The variant is the number of dimensions. A lone tensor gives a tensor, and several give a sequence. */
static int atleast(tc_frame *f) {
  tc_tensors parts = f->arg[0].tensors;
  for (int i = 0; i < parts.count; i++)
    if (!(parts.at[i] = tc_atleast(&f->call, parts.at[i], f->variant))) return 0;
  bool is_lone = parts.count == 1 && !lua_istable(f->L, f->arg[0].index);
  return is_lone ? tc_return(f, parts.at[0]) : tc_return_tensors(f, parts.count, parts.at);
}

static int broadcast_tensors(tc_frame *f) {
  tc_tensors parts = f->arg[0].tensors;
  return tc_broadcast_tensors(&f->call, parts.count, parts.at) ? tc_return_tensors(f, parts.count, parts.at) : 0;
}

/* The variant says whether it is the Cartesian product. */
static int assemble(tc_frame *f) {
  tc_tensors parts = f->arg[0].tensors;
  return tc_return(f, (f->variant ? tc_cartesian_prod : tc_block_diag)(&f->call, parts.count, parts.at));
}

static int combinations(tc_frame *f) {
  return tc_return(f, tc_combinations(&f->call, f->arg[0].tensor, tc_integer_or(f, 1, 2), f->arg[2].flag));
}

#define SEVERAL "_tensors:tensors..."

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
    {"swapdims", "input:tensor dim0:position dim1:position @complex", transpose, 0},
    {"swapaxes", "input:tensor axis0:position axis1:position @complex", transpose, 0},
    {"ravel", "input:tensor @complex", ravel, 0},
    {"as_strided", "input:tensor size:sizes stride:sizes storage_offset:integer?", as_strided, 0},
    {"combinations", "input:tensor r:integer? with_replacement:boolean? @complex", combinations, 0},
    {"t", "input:tensor @complex", transpose_matrix, 0},
    {"narrow", "input:tensor dim:position start:position length:integer @complex", narrow, 0},
    {"select", "input:tensor dim:position index:position @complex", select_one, 0},
    {0},
};

static const tc_function functions[] = {
    {"cat", "tensors:tensors dim:position? @complex", join, false},
    {"stack", "tensors:tensors dim:position? @complex", join, true},
    {"concat", "tensors:tensors dim:position? @complex", join, false},
    {"concatenate", "tensors:tensors dim:position? @complex", join, false},
    {"hstack", "tensors:tensors @complex", stack_as, TC_HSTACK},
    {"vstack", "tensors:tensors @complex", stack_as, TC_VSTACK},
    {"row_stack", "tensors:tensors @complex", stack_as, TC_VSTACK},
    {"dstack", "tensors:tensors @complex", stack_as, TC_DSTACK},
    {"column_stack", "tensors:tensors @complex", stack_as, TC_COLUMN_STACK},
    {"atleast_1d", SEVERAL " @complex -> tensors", atleast, 1},
    {"atleast_2d", SEVERAL " @complex -> tensors", atleast, 2},
    {"atleast_3d", SEVERAL " @complex -> tensors", atleast, 3},
    {"broadcast_tensors", SEVERAL " @complex -> tensors", broadcast_tensors, 0},
    {"block_diag", SEVERAL " @complex", assemble, false},
    {"cartesian_prod", SEVERAL " @complex", assemble, true},
    {0},
};

tc_exports tc_views_api = {{operations, TC_IN_BOTH}, {functions, TC_IN_TOCHA}, {0}};
