/* What nn.LSTM and nn.GRU are built from. */
#include "ops/nn/recurrent.h"
#include "binding/api/api.h"

static int recur(tc_frame *f) {
  tc_tensor *operands[TC_RNN_OPERANDS], *results[2];
  for (int i = 0; i < TC_RNN_OPERANDS; i++) operands[i] = f->arg[i].tensor;
  const tc_tensor *weight = operands[TC_RNN_STATE_WEIGHT];
  tc_recurrence how = {.reverse = f->arg[TC_RNN_OPERANDS].flag,
                       .rounds = tc_autocast_dtype(f, weight->device) == weight->dtype};
  if (!tc_recur(&f->call, operands, how, results) || !tc_return(f, results[0])) return 0;
  return 1 + tc_return(f, results[1]);
}

static const tc_function private[] = {
    {"recur",
     "input:tensor weight_ih:tensor weight_hh:tensor weight_hr:tensor? @lower bias_ih:tensor? bias_hh:tensor? h:tensor "
     "c:tensor? reverse:boolean",
     recur, 0},
    {0},
};

tc_exports tc_recurrent_api = {{private, TC_IN_CORE}, {0}};
