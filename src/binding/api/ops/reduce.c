/* Reductions. Each has the parameters input, dim and keepdim, in that order. */
#include "ops/reduce/reduce.h"
#include "binding/api/api.h"
#include "ops/basic/compare.h"
#include "ops/basic/elementwise.h"

typedef enum accumulation { SUM, MEAN, PROD } accumulation;

static int accumulate(tc_frame *f) {
  static tc_tensor *(*const ways[])(tc_call *, tc_tensor *, int, bool, tc_dtype) = {tc_sum, tc_mean, tc_prod};
  int dims = tc_reduced_dims(f, 0, 1);
  return dims < 0 ? 0
                  : tc_return(f, ways[f->variant](&f->call, f->arg[0].tensor, dims, f->arg[2].flag, f->arg[3].dtype));
}

/* With no dimension the answer is a Lua boolean, because every tensor is true in an `if`. */
static int test(tc_frame *f) {
  int dims = tc_given(f, 1) && f->arg[1].ints.count == 0 ? 0 : tc_reduced_dims(f, 0, 1);
  tc_tensor *t =
      dims < 0 ? NULL : (f->variant == TC_ANY ? tc_any : tc_all)(&f->call, f->arg[0].tensor, dims, f->arg[2].flag);
  return tc_given(f, 1) || f->arg[2].flag ? tc_return(f, t) : tc_return_boolean(f, tc_truth(&f->call, t));
}

static int return_extreme(tc_frame *f, bool nan_wins) {
  int dims = tc_reduced_dims(f, 0, 1);
  if (dims < 0) return 0;
  return tc_return(f, tc_extreme(&f->call, (tc_reducer)f->variant, f->arg[0].tensor, dims, f->arg[2].flag, nan_wins));
}

static int values(tc_frame *f) { return return_extreme(f, false); }

static int positions(tc_frame *f) {
  int dims = tc_reduced_dims(f, 0, 1);
  tc_tensor *at = NULL;
  f->call.grad_enabled = false;
  return dims >= 0 && tc_extreme_at(&f->call, (tc_reducer)f->variant, f->arg[0].tensor, dims, f->arg[2].flag, &at)
             ? tc_return(f, at)
             : 0;
}

/* max(t), max(t, dim [, keepdim]) and max(t, other). */
static int extreme(tc_frame *f) {
  tc_call *c = &f->call;
  int second = f->arg[1].index;
  if (second && !tc_given(f, 3) && lua_isuserdata(f->L, second)) {
    if (!tc_read_tensor(f, second, "other", &f->arg[3])) return 0;
    second = 0;
  }
  if (f->arg[3].tensor) {
    if (second || tc_given(f, 2))
      return tc_return(f, tc_fail(c, "takes another tensor, or dim and keepdim, but not both"));
    return tc_return(f, tc_apply(c, f->variant == TC_MAX ? TC_OP_maximum : TC_OP_minimum,
                                 (tc_tensor *[]){f->arg[0].tensor, f->arg[3].tensor}, false));
  }
  if (!second) return return_extreme(f, true);
  int dims = tc_read_dims(f, second, "dim", &f->arg[1]) ? tc_reduced_dims(f, 0, 1) : -1;
  tc_tensor *at = NULL;
  if (dims < 0) return 0;
  tc_tensor *found = tc_extreme_at(c, (tc_reducer)f->variant, f->arg[0].tensor, dims, f->arg[2].flag, &at);
  return tc_return_with_positions(f, found, at);
}

#define REDUCTION "input:tensor dim:dims? keepdim:boolean?"
#define EXTREME "input:tensor dim:list? keepdim:boolean? | other:tensor?"

static const tc_function operations[] = {
    {"sum", REDUCTION " | dtype:dtype? @cuda:float32 @complex", accumulate, SUM},
    {"mean", REDUCTION " | dtype:dtype? @complex", accumulate, MEAN},
    {"prod", REDUCTION " | dtype:dtype? @float32", accumulate, PROD},
    {"any", REDUCTION " @complex", test, TC_ANY},
    {"all", REDUCTION " @complex", test, TC_ALL},
    {"amin", REDUCTION, values, TC_MIN},
    {"amax", REDUCTION, values, TC_MAX},
    {"argmin", REDUCTION, positions, TC_MIN},
    {"argmax", REDUCTION, positions, TC_MAX},
    {"min", EXTREME, extreme, TC_MIN},
    {"max", EXTREME, extreme, TC_MAX},
    {0},
};

tc_exports tc_reduce_api = {{operations, TC_IN_BOTH}, {0}};
