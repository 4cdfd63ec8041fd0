/* Elementwise programs over complex numbers, rewritten as programs over their real and imaginary parts. */
#pragma once

#include "elementwise/program.h"

/* Each mask has a bit for each input. */
typedef struct tc_complex_inputs {
  unsigned complex, conjugated;
} tc_complex_inputs;

typedef enum tc_complex_output {
  TC_BOTH_PARTS, /* two outputs */
  TC_REAL_PART,
  TC_TRUTH /* whether either part is other than 0 */
} tc_complex_output;

/* Rewrites a program of one output. A complex input becomes two, its real part first. False when a step is not defined
   for complex numbers. */
bool tc_lower_complex(tc_program *lowered, const tc_program *program, tc_complex_inputs inputs,
                      tc_complex_output output);

/* Whether the program does the same to each part by itself, as a sum does, or a product with a real input. */
bool tc_is_partwise(const tc_program *program, unsigned complex_inputs);
