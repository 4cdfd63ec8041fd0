/* softmax, log_softmax and softmin. */
#include "ops/reduce/softmax.h"
#include "binding/api/api.h"
#include "ops/basic/elementwise.h"

enum { SOFTMAX, LOG_SOFTMAX, SOFTMIN };

/* Only nn.functional may leave the dimension out. */
static int softmax(tc_frame *f) {
  tc_tensor *t = f->arg[0].tensor;
  int64_t dim = tc_integer_or(f, 1, t->ndim == 2 || t->ndim > 3);
  if (f->variant == SOFTMIN) t = TC_APPLY(&f->call, neg, t);
  return tc_return(f, (f->variant == LOG_SOFTMAX ? tc_log_softmax : tc_softmax)(&f->call, t, dim, f->arg[2].dtype));
}

static const tc_function operations[] = {
    {"softmax", "input:tensor dim:position dtype:dtype? @cuda:float32", softmax, SOFTMAX},
    {"log_softmax", "input:tensor dim:position dtype:dtype? @cuda:float32", softmax, LOG_SOFTMAX},
    {0},
};

static const tc_function functional[] = {
    {"softmax", "input:tensor dim:position? | dtype:dtype? @cuda:float32", softmax, SOFTMAX},
    {"log_softmax", "input:tensor dim:position? | dtype:dtype? @cuda:float32", softmax, LOG_SOFTMAX},
    {"softmin", "input:tensor dim:position? | dtype:dtype? @cuda:float32", softmax, SOFTMIN},
    {0},
};

tc_exports tc_softmax_api = {{operations, TC_IN_BOTH}, {functional, TC_IN_FUNCTIONAL}, {0}};
