/* The argument of the kernel that writes a graph's variables: nearly the 4 KB that any GPU allows. */
#ifndef TC_CUDA_KERNELS_INCLUDE_VARIABLES_H
#define TC_CUDA_KERNELS_INCLUDE_VARIABLES_H

#include "portable/portable.h"

enum { TC_VARIABLE_WORDS = 500 };

typedef struct tc_variables_arguments {
  uint64_t *target;
  uint64_t count;
  uint64_t words[TC_VARIABLE_WORDS];
} tc_variables_arguments;

#endif
