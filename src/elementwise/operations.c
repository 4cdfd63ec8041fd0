/* operations.def as an array, with its C expressions as text for the GPU's compiler. */
#include "elementwise/operations.h"

#define OPERANDS_1 "(a)"
#define OPERANDS_2 "(a, b)"

#define ENTRY(id, count, flags, names, ...)                                                                            \
  {.name = #id, .arity = (count), .rules = (flags), .parameters = (names), __VA_ARGS__},
#define LOOP(id, count, flags, names, x, n, g)                                                                         \
  ENTRY(id, count, flags, names, .real = #x, .integer = #n, .gradients = (g))
#define REAL(id, count, flags, names, x, g) ENTRY(id, count, flags, names, .real = #x, .gradients = (g))
#define INTEGER(id, count, flags, names, n) ENTRY(id, count, flags, names, .integer = #n)
#define LIBM(id, count, flags, names, f, g)                                                                            \
  ENTRY(id, count, flags, names, .real = #f OPERANDS_##count, .gradients = (g))
#define COMPOSED(id, count, flags, names, f, g) ENTRY(id, count, flags, names, .formula = (f), .gradients = (g))

const tc_elementwise_op tc_elementwise_ops[TC_OP_COUNT] = {
#include "elementwise/operations.def"
};
