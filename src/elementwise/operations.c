#include "elementwise/operations.h"

#include <stddef.h>

#define OPERANDS_1 "(a)"
#define OPERANDS_2 "(a, b)"

#define LOOP(name, arity, rules, parameters, real, integer, gradients)                                                 \
  {#name, arity, rules, parameters, #real, #integer, NULL, gradients},
#define REAL(name, arity, rules, parameters, real, gradients)                                                          \
  {#name, arity, rules, parameters, #real, NULL, NULL, gradients},
#define WHOLE(name, arity, rules, parameters, integer) {#name, arity, rules, parameters, NULL, #integer, NULL, ""},
#define LIBM(name, arity, rules, parameters, function, gradients)                                                      \
  {#name, arity, rules, parameters, #function OPERANDS_##arity, NULL, NULL, gradients},
#define COMPOSED(name, arity, rules, parameters, formula, gradients)                                                   \
  {#name, arity, rules, parameters, NULL, NULL, formula, gradients},

const tc_elementwise_op tc_elementwise_ops[TC_OP_COUNT] = {
#include "elementwise/operations.def"
};
