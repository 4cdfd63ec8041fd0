/* The activations of nn.functional. */
#include "ops/nn/activations.h"
#include "binding/api/api.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/operands.h"

#include <math.h>

/* The operation's parameters follow the input. As in PyTorch, one that only selects takes integers too, and then
   drops its parameters' fractions. */
static int activate(tc_frame *f, tc_op_id op, const double *parameters, bool in_place) {
  const tc_elementwise_op *row = &tc_elementwise_ops[op];
  tc_tensor *operands[TC_MAX_ARITY] = {f->arg[0].tensor};
  f->in_place |= in_place;
  if (!(row->rules & (TC_RULE_FLOAT | TC_RULE_SELECTS)) && !tc_check_float(&f->call, operands[0])) return 0;
  for (int k = 1; parameters && k < row->arity; k++) {
    double value = parameters[k - 1];
    bool is_whole = !tc_is_float(operands[0]->dtype) && fabs(value) < 0x1p63;
    operands[k] = is_whole ? tc_int(&f->call, (int64_t)value) : tc_float(&f->call, value);
  }
  return tc_return(f, tc_apply(&f->call, op, operands, f->in_place));
}

#define ACTIVATE(op, in_place, ...) activate(f, TC_OP_##op, (double[TC_MAX_ARITY]){__VA_ARGS__}, in_place)

static int plain(tc_frame *f) { return activate(f, (tc_op_id)f->variant, NULL, false); }
static int maybe_in_place(tc_frame *f) { return activate(f, (tc_op_id)f->variant, NULL, f->arg[1].flag); }
static int leaky_relu(tc_frame *f) { return ACTIVATE(leaky_relu, f->arg[2].flag, tc_real_or(f, 1, 0.01)); }
static int relu6(tc_frame *f) { return ACTIVATE(hardtanh, f->arg[1].flag, 0, 6); }
static int hardshrink(tc_frame *f) { return ACTIVATE(hardshrink, false, tc_real_or(f, 1, 0.5)); }
static int elu(tc_frame *f) { return ACTIVATE(elu, f->arg[2].flag, tc_real_or(f, 1, 1), 1, 1); }

static int threshold(tc_frame *f) {
  return ACTIVATE(threshold, f->arg[3].flag, tc_real_or(f, 1, 0), tc_real_or(f, 2, 0));
}

static int selu(tc_frame *f) {
  const double alpha = 1.6732632423543772848, scale = 1.0507009873554804934;
  return ACTIVATE(elu, f->arg[1].flag, alpha * scale, scale, 1);
}

static int celu(tc_frame *f) {
  double alpha = tc_real_or(f, 1, 1);
  if (alpha == 0) return tc_return(f, tc_fail(&f->call, "alpha must not be 0"));
  return ACTIVATE(elu, f->arg[2].flag, alpha, 1, 1 / alpha);
}

static int softplus(tc_frame *f) { return ACTIVATE(softplus, false, tc_real_or(f, 1, 1), tc_real_or(f, 2, 20)); }

static int softshrink(tc_frame *f) {
  double lambd = tc_real_or(f, 1, 0.5);
  if (!(lambd >= 0)) return tc_return(f, tc_fail_type(f, f->arg[1].index, "lambd", "0 or more"));
  return ACTIVATE(softshrink, false, lambd);
}

static int hardtanh(tc_frame *f) {
  double low = tc_real_or(f, 1, -1), high = tc_real_or(f, 2, 1);
  if (!(low <= high)) return tc_return(f, tc_fail(&f->call, "needs min_val <= max_val"));
  return ACTIVATE(hardtanh, f->arg[3].flag, low, high);
}

static int gelu(tc_frame *f) {
  int approximate = tc_choice(f, 1, "approximate", (const char *const[]){"none", "tanh", NULL});
  return approximate < 0 ? 0 : activate(f, approximate ? TC_OP_gelu_tanh : TC_OP_gelu, NULL, false);
}

static int prelu(tc_frame *f) { return tc_return(f, tc_prelu(&f->call, f->arg[0].tensor, f->arg[1].tensor)); }
static int glu(tc_frame *f) { return tc_return(f, tc_glu(&f->call, f->arg[0].tensor, tc_integer_or(f, 1, -1))); }

static int rrelu(tc_frame *f) {
  f->in_place = f->arg[4].flag;
  return tc_return(f, tc_rrelu(&f->call, f->arg[3].flag ? &f->module->state.generator : NULL, f->arg[0].tensor,
                               tc_real_or(f, 1, 1.0 / 8), tc_real_or(f, 2, 1.0 / 3), f->in_place));
}

/* PyTorch ignores eps too, which holds a place among the positional arguments. */
static int gumbel_softmax(tc_frame *f) {
  return tc_return(f, tc_gumbel_softmax(&f->call, &f->module->state.generator, f->arg[0].tensor, tc_real_or(f, 1, 1),
                                        f->arg[2].flag, tc_integer_or(f, 4, -1)));
}

#define INPLACE " inplace:boolean?"

static const tc_function functions[] = {
    {"relu", "~input:tensor" INPLACE, maybe_in_place, TC_OP_relu},
    {"silu", "~input:tensor" INPLACE, maybe_in_place, TC_OP_silu},
    {"mish", "~input:tensor" INPLACE, maybe_in_place, TC_OP_mish},
    {"hardsigmoid", "~input:tensor" INPLACE, maybe_in_place, TC_OP_hardsigmoid},
    {"hardswish", "~input:tensor" INPLACE, maybe_in_place, TC_OP_hardswish},
    {"tanh", "~input:tensor", plain, TC_OP_tanh},
    {"sigmoid", "~input:tensor", plain, TC_OP_sigmoid},
    {"logsigmoid", "~input:tensor", plain, TC_OP_logsigmoid},
    {"softsign", "~input:tensor", plain, TC_OP_softsign},
    {"tanhshrink", "~input:tensor", plain, TC_OP_tanhshrink},
    {"leaky_relu", "~input:tensor negative_slope:number?" INPLACE, leaky_relu, 0},
    {"relu6", "~input:tensor" INPLACE, relu6, 0},
    {"hardtanh", "~input:tensor min_val:number? max_val:number?" INPLACE, hardtanh, 0},
    {"threshold", "~input:tensor threshold:number value:number" INPLACE, threshold, 0},
    {"elu", "~input:tensor alpha:number?" INPLACE, elu, 0},
    {"celu", "~input:tensor alpha:number?" INPLACE, celu, 0},
    {"selu", "~input:tensor" INPLACE, selu, 0},
    {"softplus", "~input:tensor beta:number? threshold:number? @cuda:float32", softplus, 0},
    {"softshrink", "~input:tensor lambd:number?", softshrink, 0},
    {"hardshrink", "~input:tensor lambd:number?", hardshrink, 0},
    {"gelu", "~input:tensor approximate:string?", gelu, 0},
    {"prelu", "input:tensor weight:tensor @lower", prelu, 0},
    {"rrelu", "input:tensor lower:number? upper:number? training:boolean?" INPLACE, rrelu, 0},
    {"glu", "input:tensor dim:position?", glu, 0},
    {"gumbel_softmax", "logits:tensor tau:number? hard:boolean? eps:number? dim:position? @cuda:float32",
     gumbel_softmax, 0},
    {0},
};

tc_exports tc_activations_api = {{functions, TC_IN_FUNCTIONAL}, {0}};
