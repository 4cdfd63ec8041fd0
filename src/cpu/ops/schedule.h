/* How the CPU goes through a program's steps on one tile. */
#pragma once

#include "backend/backend.h"

/* Steps that add, subtract, multiply or divide floats are too cheap to go through memory one by one. A run of them is
   a list of instructions on an accumulator, which is a few of the processor's vectors. */
typedef enum tc_opcode {
  TC_LOAD,
  TC_STORE,
  TC_PREFETCH, /* asks for the register's memory one tile further on */
  TC_ADD,
  TC_SUBTRACT,
  TC_SUBTRACT_FROM,
  TC_MULTIPLY,
  TC_DIVIDE,
  TC_DIVIDE_INTO
} tc_opcode;

typedef struct tc_instruction {
  uint8_t opcode, reg;
  int8_t moves; /* all ones; or 0 for a register of equal elements, of which only the first are read */
} tc_instruction;

/* `value` has the address of each register's n elements. */
typedef void tc_fused_kernel(int64_t n, const tc_instruction *first, const tc_instruction *end,
                             const void *const *value);

typedef struct tc_schedule {
  int buffer_count;
  uint8_t buffer[TC_MAX_STEPS]; /* for each step's result */
  /* Step i has those from first_instruction[i] to before first_instruction[i + 1]. With none, it calls its kernel. */
  uint16_t first_instruction[TC_MAX_STEPS + 1];
  tc_instruction instruction[3 * TC_MAX_STEPS + TC_MAX_OPERANDS];
} tc_schedule;

void tc_make_schedule(tc_schedule *s, const tc_map_job *job);
