/* The simple layers of nn.functional. */
#include "binding/api/api.h"
#include "ops/linalg/matmul.h"
#include "ops/nn/attention.h"
#include "ops/nn/rotary.h"
#include "ops/shape/views.h"

#include <math.h>

static int linear(tc_frame *f) {
  return tc_return(f, tc_linear(&f->call, f->arg[0].tensor, f->arg[1].tensor, f->arg[2].tensor));
}

/* The variant says whether the weights are a second result. */
static int attend(tc_frame *f) {
  tc_attention a = {.query = f->arg[0].tensor,
                    .key = f->arg[1].tensor,
                    .value = f->arg[2].tensor,
                    .mask = f->arg[3].tensor,
                    .causal = f->arg[4].flag,
                    .grouped = f->arg[7].flag,
                    .dropout = tc_scalar_real(f->arg[5].number)};
  a.scale = tc_real_or(f, 6, a.query->numel && a.query->ndim ? 1 / sqrt((double)a.query->shape[a.query->ndim - 1]) : 1);
  tc_tensor *weights = NULL, *out = tc_attend(&f->call, a, f->variant ? &weights : NULL);
  int count = tc_return(f, out);
  return count && weights ? count + tc_return(f, weights) : count;
}

static int rotate(tc_frame *f) {
  return tc_return(f, tc_rotate(&f->call, f->arg[0].tensor, f->arg[1].tensor, f->arg[2].tensor));
}

static const tc_function functions[] = {
    {"linear", "input:tensor weight:tensor bias:tensor? @lower @complex", linear, 0},
    {0},
};

#define ATTENTION                                                                                                      \
  "query:tensor key:tensor value:tensor @lower mask:tensor? causal:boolean? dropout:number scale:number? "             \
  "grouped:boolean?"

static const tc_function private[] = {{"attend", ATTENTION, attend, false},
                                      {"attend_with_weights", ATTENTION, attend, true},
                                      {"rotate", "input:tensor cosine:tensor sine:tensor", rotate, 0},
                                      {0}};

tc_exports tc_functional_api = {{functions, TC_IN_FUNCTIONAL}, {private, TC_IN_CORE}, {0}};
