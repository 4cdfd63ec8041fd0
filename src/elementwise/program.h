/* Small elementwise programs over the operations of operations.def: what a backend maps over tensors.

   A formula is text such as "g * (1 - y * y)": the variables a, b, c, d, y and g, numbers such as 2 or 1e-6, operations
   called by name, + - * /, comparisons, & and | (logical), and parentheses. */
#pragma once

#include "elementwise/operations.h"

#include <stdint.h>

enum { TC_MAX_INPUTS = 20, TC_MAX_OUTPUTS = 4, TC_MAX_CONSTANTS = 16, TC_MAX_STEPS = 120 };
/* Statements may have more outputs, where they have as many inputs fewer. */
enum { TC_MAX_REWRITTEN = 8 };

/* Registers are numbered: inputs from 0, then constants, then the result of each step. */
enum {
  TC_NO_REGISTER = -1,
  TC_FIRST_CONSTANT = TC_MAX_INPUTS,
  TC_FIRST_STEP = TC_FIRST_CONSTANT + TC_MAX_CONSTANTS,
  TC_REGISTER_COUNT = TC_FIRST_STEP + TC_MAX_STEPS
};

typedef enum tc_variable { TC_VAR_A, TC_VAR_B, TC_VAR_C, TC_VAR_D, TC_VAR_Y, TC_VAR_G, TC_VARIABLE_COUNT } tc_variable;

typedef struct tc_step {
  uint8_t op;         /* a tc_op_id, never a COMPOSED one */
  uint8_t operand[3]; /* earlier registers */
} tc_step;

/* Every register has one compute type; a comparison gives 0 or 1 in it. Unused entries are zero, so programs
   compare as bytes. An output may be any register: with no steps, a program is a copy or a cast. */
typedef struct tc_program {
  uint64_t hash; /* of all that follows */
  uint8_t input_count, output_count, constant_count, step_count;
  uint8_t output[TC_MAX_REWRITTEN];
  uint8_t variable[TC_MAX_INPUTS]; /* the tc_variable that each input stands for */
  tc_step step[TC_MAX_STEPS];
  double constant[TC_MAX_CONSTANTS];
} tc_program;

/* Builds a program piece by piece; the caller counts its inputs and sets its outputs. Each piece gives the register of
   its result, or TC_NO_REGISTER when there is no room. A step that is there already is shared. */
void tc_program_begin(tc_program *program);
int tc_program_add_constant(tc_program *program, double value);
int tc_program_add_step(tc_program *program, tc_op_id op, const int *operands);
/* `inputs` are the registers that the part's inputs stand for. */
int tc_program_add_program(tc_program *program, const tc_program *part, const int *inputs);
void tc_program_add_outputs(tc_program *program, const tc_program *part, const int *inputs, int *outputs);
void tc_program_finish(tc_program *program);

/* Compiles statements such as "m = m * k + g; p = p - m", over inputs that have the given names, separated by spaces.
   The first `output_count` of those are also the outputs. A statement may introduce a name of its own.
   After a failure, tc_program_error gives this thread the cause and its place. */
__attribute__((warn_unused_result)) bool tc_program_parse_statements(tc_program *program, const char *names,
                                                                     int output_count, const char *statements);
const char *tc_program_error(void);

/* Compiles operations.def, once for the process, and gives its first mistake or NULL. Must precede the functions below.
 */
const char *tc_programs_prepare(void);
const tc_program *tc_program_copy(void);
const tc_program *tc_program_forward(tc_op_id op);
/* NULL when that operand has no gradient. It gives 0 where g is 0, so that a result that nothing uses, such as the
   other branch of a `where`, spreads no NaN. If the result was `rounded` to a half, it computes y again. */
const tc_program *tc_program_gradient(tc_op_id op, int operand, bool rounded);
