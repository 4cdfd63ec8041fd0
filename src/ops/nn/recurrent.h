/* One layer of an LSTM or a GRU, in one direction, over a whole sequence. */
#pragma once

#include "autograd/graph.h"

/* The input is {length, batch, features}, and h and c are {batch, size}. A GRU has no c. The biases and an LSTM's
   projection may be NULL. */
typedef enum tc_recurrent_operand {
  TC_RNN_INPUT,
  TC_RNN_INPUT_WEIGHT,
  TC_RNN_STATE_WEIGHT,
  TC_RNN_PROJECTION,
  TC_RNN_INPUT_BIAS,
  TC_RNN_STATE_BIAS,
  TC_RNN_H,
  TC_RNN_C,
  TC_RNN_OPERANDS
} tc_recurrent_operand;

typedef struct tc_recurrence {
  bool reverse;
  bool rounds; /* with half weights, h and the gradients may be rounded for each product, as under autocast */
} tc_recurrence;

/* Gives h of every step, and an LSTM's last c. They have the weights' compute type, but h may have the weights' own
   dtype if it `rounds`. */
bool tc_recur(tc_call *c, tc_tensor *const operands[TC_RNN_OPERANDS], tc_recurrence how, tc_tensor *results[2]);

/* The same from recorded operations, for checked operands: what higher derivatives are taken of. */
bool tc_recur_composed(tc_call *c, tc_tensor *const operands[TC_RNN_OPERANDS], bool reverse, tc_tensor *results[2]);
