/* The source that an elementwise program becomes. */
#pragma once

#include "core/dtype.h"
#include "elementwise/program.h"

#include <stdio.h>

/* Defines PROGRAM(OPERAND): statements that read the inputs and set the outputs, each as
   OPERAND(k), where k counts the outputs and then the inputs. The kernel supplies the type T, and
   a function `wrapped`, through which each result passes. */
void tc_gpu_write_program(FILE *out, const tc_program *p, tc_dtype compute);
