/* Running sums, products and differences. */
#include "ops/reduce/scan.h"
#include "binding/api/api.h"
#include "ops/basic/copy.h"
#include "ops/grad/record.h"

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

#define SCAN "input:tensor dim:position | dtype:dtype? @cuda:float32"

static const tc_function operations[] = {
    TC_WITH_IN_PLACE("cumsum", SCAN, accumulate, SUM),
    TC_WITH_IN_PLACE("cumprod", SCAN, accumulate, PROD),
    {"diff", "input:tensor n:integer? dim:position? prepend:tensor? append:tensor?", diff, 0},
    {0},
};

tc_exports tc_scan_api = {{operations, TC_IN_BOTH}, {0}};
