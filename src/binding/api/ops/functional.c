/* The activations and simple layers of nn.functional. */
#include "binding/api/api.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"
#include "ops/linalg/matmul.h"
#include "ops/nn/attention.h"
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

static int activate(tc_frame *f, tc_op_id op, tc_tensor *parameter, bool in_place) {
  tc_tensor *t = f->arg[0].tensor;
  f->in_place = in_place;
  if (op != TC_OP_relu && !(tc_elementwise_ops[op].rules & TC_RULE_FLOAT) && !tc_check_float(&f->call, t)) return 0;
  return tc_return(f, tc_apply(&f->call, op, (tc_tensor *[]){t, parameter}, in_place));
}

static int plain(tc_frame *f) { return activate(f, (tc_op_id)f->variant, NULL, false); }
static int maybe_in_place(tc_frame *f) { return activate(f, (tc_op_id)f->variant, NULL, f->arg[1].flag); }
static int leaky_relu(tc_frame *f) {
  return activate(f, TC_OP_leaky_relu, tc_float(&f->call, tc_real_or(f, 1, 0.01)), f->arg[2].flag);
}

static int gelu(tc_frame *f) {
  int approximate = tc_choice(f, 1, "approximate", (const char *const[]){"none", "tanh", NULL});
  return approximate < 0 ? 0 : activate(f, approximate ? TC_OP_gelu_tanh : TC_OP_gelu, NULL, false);
}

static const tc_function functions[] = {
    {"linear", "input:tensor weight:tensor bias:tensor? @lower @complex", linear, 0},
    {"relu", "~input:tensor inplace:boolean?", maybe_in_place, TC_OP_relu},
    {"silu", "~input:tensor inplace:boolean?", maybe_in_place, TC_OP_silu},
    {"leaky_relu", "~input:tensor negative_slope:number? inplace:boolean?", leaky_relu, 0},
    {"gelu", "~input:tensor approximate:string?", gelu, 0},
    {"tanh", "~input:tensor", plain, TC_OP_tanh},
    {"sigmoid", "~input:tensor", plain, TC_OP_sigmoid},
    {0},
};

#define ATTENTION                                                                                                      \
  "query:tensor key:tensor value:tensor @lower mask:tensor? causal:boolean? dropout:number scale:number? "             \
  "grouped:boolean?"

static const tc_function private[] = {
    {"attend", ATTENTION, attend, false}, {"attend_with_weights", ATTENTION, attend, true}, {0}};

tc_exports tc_functional_api = {{functions, TC_IN_FUNCTIONAL}, {private, TC_IN_CORE}, {0}};
