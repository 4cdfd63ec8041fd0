/* Running reductions, differences and integrals. */
#include "ops/reduce/scan.h"
#include "binding/api/api.h"
#include "core/layout.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/grad/record.h"
#include "ops/reduce/calculus.h"

enum { SUM, PROD };

static int accumulate(tc_frame *f) {
  tc_call *c = &f->call;
  tc_tensor *t = f->arg[0].tensor;
  tc_dtype dtype = tc_dtype_or(f, 2, f->in_place ? t->dtype : TC_NO_DTYPE);
  if (f->in_place && dtype != t->dtype)
    return tc_return(
        f, tc_fail(c, "dtype must be the receiver's, %s, not %s", tc_dtype_name(t->dtype), tc_dtype_name(dtype)));
  /* A product's gradient needs the values that the write replaces. */
  tc_tensor *source = f->in_place && f->variant == PROD && tc_is_recorded(c, t) ? tc_clone(c, t) : t;
  tc_tensor *y = (f->variant == SUM ? tc_cumsum : tc_cumprod)(c, source, f->arg[1].integer, dtype);
  return tc_return(f, f->in_place ? tc_copy_(c, t, y) : y);
}

static int diff(tc_frame *f) {
  return tc_return(f, tc_diff(&f->call, f->arg[0].tensor, tc_integer_or(f, 1, 1), tc_integer_or(f, 2, -1),
                              f->arg[3].tensor, f->arg[4].tensor));
}

static int extreme(tc_frame *f) {
  tc_tensor *at = NULL;
  tc_tensor *values = tc_cumulative_extreme(&f->call, (tc_reducer)f->variant, f->arg[0].tensor, f->arg[1].integer, &at);
  return tc_return_with_positions(f, values, at);
}

static int logcumsumexp(tc_frame *f) {
  return tc_return(f, tc_logcumsumexp(&f->call, f->arg[0].tensor, f->arg[1].integer));
}

/* A step, as a Lua number, or a vector of coordinates. */
static bool read_spacing(tc_frame *f, int index, const char *name, tc_argument *out) {
  tc_argument step;
  if (!tc_read_operand(f, index, name, out)) return false;
  return out->tensor->ndim ||
         (tc_read_number(f, index, name, &step) && (out->tensor = tc_number(&f->call, step.number)));
}

static int gradient(tc_frame *f) {
  enum { INPUT, SPACING, DIM, EDGE_ORDER };
  tc_call *c = &f->call;
  tc_tensor *t = f->arg[INPUT].tensor, *results[TC_MAX_DIMS];
  tc_ints dims = {.count = t->ndim};
  for (int d = 0; d < t->ndim; d++) dims.at[d] = d;
  if (tc_given(f, DIM)) dims = f->arg[DIM].ints;
  if (tc_wrap_dims(c, &dims, t->ndim) < 0) return 0;
  int given = f->arg[SPACING].index;
  bool is_list = given && lua_istable(f->L, given);
  if (is_list && tc_sequence_length(f, given, "spacing") != dims.count)
    return tc_return(f, tc_fail(c, "spacing needs an entry for each of %d dimensions", dims.count));
  tc_argument spacing = {.tensor = tc_int(c, 1)};
  if (given && !is_list && !read_spacing(f, given, "spacing", &spacing)) return 0;
  for (int i = 0; i < dims.count; i++) {
    if (is_list && !tc_read_item(f, given, i + 1, "spacing", read_spacing, &spacing)) return 0;
    if (!(results[i] = tc_sampled_gradient(c, t, dims.at[i], spacing.tensor, tc_integer_or(f, EDGE_ORDER, 1))))
      return 0;
  }
  return tc_return_tensors(f, dims.count, results);
}

/* The variant says whether it is cumulative. */
static int trapezoid(tc_frame *f) {
  if (tc_given(f, 1) && tc_given(f, 2)) return tc_return(f, tc_fail(&f->call, "takes x or dx, but not both"));
  return tc_return(f, tc_trapezoid(&f->call, f->arg[0].tensor, f->arg[1].tensor, tc_real_or(f, 2, 1),
                                   tc_integer_or(f, 3, -1), f->variant));
}

#define TRAPEZOID "input:tensor x:tensor? | dx:number? dim:position?"
#define SCAN "input:tensor dim:position | dtype:dtype? @cuda:float32"

static const tc_function operations[] = {
    TC_WITH_IN_PLACE("cumsum", SCAN, accumulate, SUM),
    TC_WITH_IN_PLACE("cumprod", SCAN, accumulate, PROD),
    {"cummax", "input:tensor dim:position", extreme, TC_MAX},
    {"cummin", "input:tensor dim:position", extreme, TC_MIN},
    {"logcumsumexp", "input:tensor dim:position", logcumsumexp, 0},
    {"gradient", "input:tensor | spacing:any? dim:dims? edge_order:integer? -> tensors", gradient, 0},
    {"trapezoid", TRAPEZOID, trapezoid, false},
    {"trapz", TRAPEZOID, trapezoid, false},
    {"cumulative_trapezoid", TRAPEZOID, trapezoid, true},
    {"diff", "input:tensor n:integer? dim:position? prepend:tensor? append:tensor?", diff, 0},
    {0},
};

tc_exports tc_scan_api = {{operations, TC_IN_BOTH}, {0}};
