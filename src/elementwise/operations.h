/* The table of elementwise operations (operations.def), as data. */
#pragma once

#include <stdbool.h>

typedef enum tc_op_id {
#define LOOP(name, ...) TC_OP_##name,
#define REAL LOOP
#define INTEGER LOOP
#define LIBM LOOP
#define COMPOSED LOOP
#include "elementwise/operations.def"
  TC_OP_COUNT
} tc_op_id;

enum { TC_MAX_ARITY = 4 };

/* How an operation treats dtypes. "Common" is the dtype that the operands promote to. */
enum tc_op_rule {
  TC_RULE_SAME = 0,            /* the result has the common dtype */
  TC_RULE_FLOAT = 1,           /* a common dtype that is not a float becomes the default float */
  TC_RULE_BOOL = 2,            /* computed in the common dtype, stored as bool */
  TC_RULE_NO_BOOL = 4,         /* refuses bool as the common dtype */
  TC_RULE_NO_BOOL_OPERAND = 8, /* refuses any bool operand */
  TC_RULE_DIVIDES = 16,        /* among integers, b must not be zero */
  TC_RULE_CONDITION = 32,      /* a takes no part in promotion */
  TC_RULE_IN_PLACE = 64,       /* Lua has the form with a trailing underscore too */
  TC_RULE_SELECTS = 128,       /* the result is an operand or 0: it is exact, and a number must fit its dtype */
  TC_RULE_NO_GRADIENT = 256,   /* asking for a derivative that its row leaves out is an error */
  TC_RULE_WIDE = 512,          /* autocast runs it in float32 on a GPU */
  TC_RULE_COSTLY = 1024,       /* its expression takes as long as a function of the C library */
  TC_RULE_COMPLEX = 2048,      /* its Lua function takes complex operands: see complex.c */
};

typedef struct tc_elementwise_op {
  const char *name;
  int arity;
  unsigned rules;
  const char *parameters;
  const char *real, *integer; /* C source of the forward expressions; NULL where there is none */
  const char *formula;        /* of a COMPOSED operation, which has neither and is never a program's step */
  const char *gradients;      /* NULL for an operation on integers alone */
} tc_elementwise_op;

extern const tc_elementwise_op tc_elementwise_ops[TC_OP_COUNT];
