/* An LSTM's and a GRU's formulas, as recorded operations in the compute type. */
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/linalg/matmul.h"
#include "ops/nn/recurrent.h"
#include "ops/shape/join.h"

typedef struct state {
  tc_tensor *h, *c;
} state;

static tc_tensor *gate(tc_call *c, tc_tensor *gates, int count, int k) {
  return gates ? tc_narrow(c, gates, 1, gates->shape[1] / count * k, gates->shape[1] / count) : NULL;
}

static tc_tensor *sigmoid_gate(tc_call *c, tc_tensor *gates, int count, int k) {
  return TC_APPLY(c, sigmoid, gate(c, gates, count, k));
}

static state lstm_cell(tc_call *c, tc_tensor *from_input, tc_tensor *from_state, state s) {
  tc_tensor *gates = TC_APPLY(c, add, from_input, from_state);
  tc_tensor *added = TC_APPLY(c, mul, sigmoid_gate(c, gates, 4, 0), TC_APPLY(c, tanh, gate(c, gates, 4, 2)));
  s.c = TC_APPLY(c, add, TC_APPLY(c, mul, sigmoid_gate(c, gates, 4, 1), s.c), added);
  s.h = TC_APPLY(c, mul, sigmoid_gate(c, gates, 4, 3), TC_APPLY(c, tanh, s.c));
  return s;
}

static state gru_cell(tc_call *c, tc_tensor *from_input, tc_tensor *from_state, state s) {
  tc_tensor *gates = TC_APPLY(c, add, from_input, from_state);
  tc_tensor *kept = TC_APPLY(c, mul, sigmoid_gate(c, gates, 3, 0), gate(c, from_state, 3, 2));
  tc_tensor *candidate = TC_APPLY(c, tanh, TC_APPLY(c, add, gate(c, from_input, 3, 2), kept));
  return (state){.h = TC_APPLY(c, lerp, candidate, s.h, sigmoid_gate(c, gates, 3, 1))};
}

bool tc_recur_composed(tc_call *c, tc_tensor *const operands[TC_RNN_OPERANDS], bool reverse, tc_tensor *results[2]) {
  tc_tensor *t[TC_RNN_OPERANDS];
  for (int i = 0; i < TC_RNN_OPERANDS; i++) t[i] = tc_widen(c, operands[i]);
  int64_t length = operands[TC_RNN_INPUT]->shape[0];
  tc_tensor **outputs = c->failed ? NULL : tc_workspace(c, TC_CPU, (size_t)length * sizeof(tc_tensor *));
  if (!outputs) return false;
  tc_tensor *from_inputs = tc_linear(c, t[TC_RNN_INPUT], t[TC_RNN_INPUT_WEIGHT], t[TC_RNN_INPUT_BIAS]);
  state s = {.h = t[TC_RNN_H], .c = t[TC_RNN_C]};
  for (int64_t step = 0; step < length && !c->failed; step++) {
    int64_t time = reverse ? length - 1 - step : step;
    tc_tensor *from_state = tc_linear(c, s.h, t[TC_RNN_STATE_WEIGHT], t[TC_RNN_STATE_BIAS]);
    s = (t[TC_RNN_C] ? lstm_cell : gru_cell)(c, tc_select(c, from_inputs, 0, time), from_state, s);
    if (t[TC_RNN_PROJECTION]) s.h = tc_linear(c, s.h, t[TC_RNN_PROJECTION], NULL);
    outputs[time] = s.h;
  }
  results[0] = c->failed ? NULL : tc_stack(c, (int)length, outputs, 0);
  results[1] = s.c;
  return !c->failed;
}
